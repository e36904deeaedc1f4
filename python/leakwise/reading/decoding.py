"""What every format's decoder takes and returns."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from leakwise._support.errors import LeakwiseError
from leakwise.reading import limits

if TYPE_CHECKING:
    from leakwise.reading.source import SourceFile

Block = NDArray[np.float32]
INT24 = "int24"  # NumPy has no such type, but headerless files do.
CUT_SHORT = "The file is cut short; the sound that it holds was read."
DAMAGED = "Part of the sound is damaged or cut short, and could not be decoded."


class FileFault(Exception):
    """What is wrong with a file, as a sentence. `open_recording` adds the file's name."""


@dataclass(frozen=True, slots=True)
class Hints:
    """What the caller says about a file that does not say it itself."""

    sample_rate: float | None = None
    dtype: Any = None
    channels: int | None = None
    max_seconds: float | None = None
    columns: Sequence[str | int] | None = None

    def __post_init__(self) -> None:
        if self.sample_rate is not None and not limits.MIN_SAMPLE_RATE <= self.sample_rate <= limits.MAX_SAMPLE_RATE:
            raise LeakwiseError(
                f"sample_rate={self.sample_rate} is out of range. "
                f"Give {limits.MIN_SAMPLE_RATE} to {limits.MAX_SAMPLE_RATE:,} Hz."
            )
        if self.channels is not None and self.channels not in range(1, limits.MAX_CHANNELS + 1):
            raise LeakwiseError(f"channels={self.channels} is out of range. Give 1 to {limits.MAX_CHANNELS}.")
        if self.max_seconds is not None and not self.max_seconds > 0:
            raise LeakwiseError(f"max_seconds={self.max_seconds} allows no sound. Give a positive number, or None.")
        if self.columns is not None and not _are_columns(self.columns):
            raise LeakwiseError(f"columns={self.columns!r} is not a list of headings or of positions from 0.")
        if self.dtype is not None and not _is_sample_type(self.dtype):
            raise LeakwiseError(
                f"dtype={self.dtype!r} is not a type of sample. Give uint8, int8, int16, int24, int32, float32 or "
                "float64, or a NumPy spelling such as '>i2' for big-endian."
            )

    def rate(self, why: str = "The file holds no sample rate.") -> float:
        if self.sample_rate is None:
            raise FileFault(f"{why} Give the rate with --rate (sample_rate=).")
        return self.sample_rate


def _are_columns(columns: Any) -> bool:
    if isinstance(columns, str | bytes) or not isinstance(columns, Sequence):
        return False
    return all(isinstance(column, str) or (isinstance(column, int) and column >= 0) for column in columns)


def _is_sample_type(dtype: Any) -> bool:
    try:
        return str(dtype) == INT24 or np.dtype(dtype).str[1:] in ("u1", "i1", "i2", "i4", "f4", "f8")
    except TypeError, ValueError, SyntaxError:
        return False


@dataclass(slots=True)
class Notes:
    """What the user should know about how a file was read. Decoders add to it until their last block."""

    sentences: list[str] = field(default_factory=list)
    is_partial: bool = False

    def add(self, sentence: str) -> None:
        if sentence not in self.sentences:
            self.sentences.append(sentence)

    def add_missing(self, sentence: str) -> None:
        """Say that the file holds, or held, what may be sound and was not read."""
        self.add(sentence)
        self.is_partial = True


@dataclass(slots=True)
class Request:
    """An open file, at its start."""

    file: SourceFile
    name: str
    head: bytes  # Its first bytes.
    hints: Hints
    cleanup: ExitStack  # Closed with the recording.
    notes: Notes = field(default_factory=Notes)


@dataclass(slots=True)
class Decoded:
    """A recording whose header has been read. `blocks` does its work only when iterated."""

    sample_rate: float
    channels: int
    frames: int | None  # None unless the count is certain.
    blocks: Iterator[Block]
    start_time: datetime | None = None
    device: str | None = None
    channel_offsets_s: tuple[float, ...] = ()  # Empty if the channels start together.
    channel_names: tuple[str, ...] = ()  # Both are empty if the format has none.
    channel_units: tuple[str, ...] = ()


def check_length(seconds: float, max_seconds: float | None) -> None:
    if max_seconds is not None and seconds > max_seconds:
        raise FileFault(f"The recording is longer than the limit of {max_seconds:g} s (max_seconds).")


def block_frames(channels: int) -> int:
    return limits.BLOCK_SAMPLES // channels


def gap_blocks(channels: int, frames: int) -> Iterator[Block]:
    """Stand-ins for sound that is not there, so that what follows keeps its time."""
    step = block_frames(channels)
    for first in range(0, frames, step):
        yield np.full((channels, min(step, frames - first)), np.nan, np.float32)


def as_block(samples: NDArray[Any]) -> Block:
    """Convert (channels, n) PCM or floats to contiguous float32."""
    from leakwise.dsp import as_samples  # Here, so that scanning folders and reading tables need no kernels.

    try:
        return as_samples(samples)
    except LeakwiseError as error:
        raise FileFault(str(error)) from error


def whole_rate(rate: float, tolerance: float = 1e-9) -> float:
    """The whole number of hertz that `rate` is within its relative `tolerance` of, else `rate`."""
    return float(round(rate)) if math.isfinite(rate) and abs(rate - round(rate)) <= tolerance * rate else rate


def interleaved_blocks(file: SourceFile, start: int, frames: int, channels: int, dtype: Any) -> Iterator[Block]:
    """Decode `frames` frames of uncompressed samples that begin at byte `start`."""
    frame_bytes = channels * sample_bytes(dtype)
    step = block_frames(channels)
    for first in range(0, frames, step):
        # A buffer of our own, so that arrays made from it are writable.
        data = bytearray(file.read_at(start + first * frame_bytes, min(step, frames - first) * frame_bytes))
        samples = _widen_int24(data) if dtype is INT24 else np.frombuffer(data, dtype)
        yield as_block(samples.reshape(-1, channels).T)


def sample_type(dtype: Any) -> Any:
    return INT24 if str(dtype) == INT24 else np.dtype(dtype)


def sample_bytes(dtype: Any) -> int:
    return 3 if dtype is INT24 else int(dtype.itemsize)


def _widen_int24(data: bytearray) -> NDArray[np.int32]:
    # Each sample is read as the top three bytes of an int32 that overlaps its neighbour.
    overlapping = np.ndarray(len(data) // 3, "<i4", b"\0" + data, strides=3)
    return overlapping & np.int32(-256)
