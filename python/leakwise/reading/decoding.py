"""What every format's decoder takes and returns."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from leakwise._support.errors import LeakwiseError
from leakwise.reading import limits

Block = NDArray[np.float32]
INT24 = "int24"  # NumPy has no such type, but headerless files do.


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
        if self.dtype is not None and not _is_sample_type(self.dtype):
            raise LeakwiseError(
                f"dtype={self.dtype!r} is not a type of sample. Give uint8, int8, int16, int24, int32, float32 or "
                "float64, or a NumPy spelling such as '>i2' for big-endian."
            )

    def rate(self, why: str = "The file holds no sample rate.") -> float:
        if self.sample_rate is None:
            raise FileFault(f"{why} Give the rate with --rate (sample_rate=).")
        return self.sample_rate


def _is_sample_type(dtype: Any) -> bool:
    try:
        return str(dtype) == INT24 or np.dtype(dtype).str[1:] in ("u1", "i1", "i2", "i4", "f4", "f8")
    except (TypeError, ValueError, SyntaxError):
        return False


@dataclass(slots=True)
class Request:
    """An open, seekable file, at its start."""

    file: IO[bytes]
    size: int
    hints: Hints
    cleanup: ExitStack  # Closed with the recording.


@dataclass(slots=True)
class Decoded:
    """A recording whose header has been read. `blocks` does its work only when iterated."""

    sample_rate: float
    channels: int
    frames: int | None  # None unless the count is certain.
    blocks: Iterator[Block]
    notes: list[str] = field(default_factory=list)  # `blocks` may add to them.
    start_time: datetime | None = None
    device: str | None = None
    channel_offsets_s: tuple[float, ...] = ()  # Empty if the channels start together.


def check_length(seconds: float, max_seconds: float | None) -> None:
    if max_seconds is not None and seconds > max_seconds:
        raise FileFault(f"The recording is longer than the limit of {max_seconds:g} s (max_seconds).")


def block_frames(channels: int) -> int:
    return limits.BLOCK_SAMPLES // channels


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


def interleaved_blocks(file: IO[bytes], start: int, frames: int, channels: int, dtype: Any) -> Iterator[Block]:
    """Decode `frames` frames of uncompressed samples that begin at byte `start`."""
    frame_bytes = channels * sample_bytes(dtype)
    step = block_frames(channels)
    file.seek(start)
    for first in range(0, frames, step):
        data = read_exactly(file, min(step, frames - first) * frame_bytes)
        samples = _widen_int24(data) if dtype is INT24 else np.frombuffer(data, dtype)
        yield as_block(samples.reshape(-1, channels).T)


def sample_type(dtype: Any) -> Any:
    return INT24 if str(dtype) == INT24 else np.dtype(dtype)


def sample_bytes(dtype: Any) -> int:
    return 3 if dtype is INT24 else int(dtype.itemsize)


def read_exactly(file: IO[bytes], size: int) -> bytearray:
    """Read into a buffer of our own, so that arrays made from it are writable."""
    data = bytearray(file.read(size))
    while len(data) < size and (more := file.read(size - len(data))):
        data += more
    if len(data) < size:
        raise FileFault("The file ends sooner than it did when it was opened. Is it being rewritten?")
    return data


def _widen_int24(data: bytearray) -> NDArray[np.int32]:
    # Each sample is read as the top three bytes of an int32 that overlaps its neighbour.
    overlapping = np.ndarray(len(data) // 3, "<i4", b"\0" + data, strides=3)
    return overlapping & np.int32(-256)
