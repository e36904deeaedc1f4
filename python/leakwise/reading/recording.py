"""Opening one recording, whatever its form."""

import io
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from typing import IO, Any, Self, TypedDict

import numpy as np

from leakwise._support.errors import LeakwiseError, UnreadableError
from leakwise._support.paths import FilePath
from leakwise.reading import formats, limits
from leakwise.reading.clock import time_from_name
from leakwise.reading.decoding import Block, Decoded, FileFault, Hints, Request, check_length

Source = FilePath | bytes | bytearray | memoryview | IO[bytes]


class ReadingOptions(TypedDict, total=False):
    """The keywords of `read` that other functions pass on to it."""

    sample_rate: float | None
    dtype: Any
    channels: int | None
    columns: Sequence[str | int] | None
    max_seconds: float | None
    time_pattern: str | None


_NO_SAMPLES = "The file holds no samples."


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Recording:
    """A whole recording in memory."""

    samples: Block  # (channels, n), full scale ±1.
    sample_rate: float
    start_time: datetime | None = None  # Has a zone only where the file states one.
    device: str | None = None
    notes: tuple[str, ...] = ()  # Damage that did not stop the reading.
    is_partial: bool = False  # The file holds, or held, sound that was not read; `notes` says what.
    channel_offsets_s: tuple[float, ...] = ()  # Each channel's start, after the earliest.

    @property
    def duration_s(self) -> float:
        return float(self.samples.shape[-1] / self.sample_rate)


class OpenRecording:
    """A recording whose header has been read. Made by `open_recording`."""

    def __init__(
        self, name: str, decoded: Decoded, start_time: datetime | None, max_seconds: float | None, cleanup: ExitStack
    ) -> None:
        self.name = name
        rate = float(decoded.sample_rate)
        self.sample_rate: float = int(rate) if rate.is_integer() else rate
        self.channels = decoded.channels
        self.frames = decoded.frames  # None for compressed formats, whose headers can be wrong.
        self.start_time = start_time
        self.device = decoded.device
        self.channel_offsets_s = decoded.channel_offsets_s or (0.0,) * decoded.channels
        self._decoded, self._max_seconds, self._cleanup = decoded, max_seconds, cleanup
        self._spent = False

    @property
    def notes(self) -> tuple[str, ...]:
        """Damage that did not stop the reading. Some shows only at the end, so look after the last block."""
        return tuple(self._decoded.notes)

    @property
    def is_partial(self) -> bool:
        """Whether the file holds, or held, sound that was not read. Look after the last block."""
        return bool(self._decoded.notes)

    def blocks(self) -> Iterator[Block]:
        """Yield float32 blocks of shape (channels, n), once through."""
        if self._spent:
            raise LeakwiseError(f"{self.name} has already been read or closed. Open it again.")
        self._spent = True
        frames = 0
        try:
            for block in self._decoded.blocks:
                frames += block.shape[1]
                check_length(frames / self.sample_rate, self._max_seconds)
                yield block
            if not frames:
                raise FileFault(_NO_SAMPLES)
        except Exception as error:
            raise _unreadable(self.name, error) from error

    def close(self) -> None:
        self._spent = True
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def open_recording(
    source: Source,
    *,
    sample_rate: float | None = None,
    dtype: Any = None,
    channels: int | None = None,
    columns: Sequence[str | int] | None = None,
    max_seconds: float | None = None,
    name: str | None = None,
    time_pattern: str | None = None,
) -> OpenRecording:
    """Open a recording, to read it block by block in bounded memory. Use it in a `with` statement.

    Parameters
    ----------
    source : path, bytes or binary file
        A file object is read from its start if it can seek, and is left open.
    sample_rate, dtype, channels : optional
        For files that do not state them. They never override what a file states.
    max_seconds : float, optional
        Refuse a longer recording, whatever its header claims.
    name : str, optional
        Stands for the source in messages, and supplies its extension and clock time.
    time_pattern : str, optional
        How names spell the clock time, in `strptime` codes, such as "%d-%m-%Y_%H%M".

    Raises
    ------
    UnreadableError
        For every fault of the file, here or from `blocks()`.
    """
    hints = Hints(sample_rate, dtype, channels, max_seconds, columns)
    is_path = isinstance(source, str | os.PathLike)
    if not is_path and not isinstance(source, bytes | bytearray | memoryview) and not _is_binary_file(source):
        raise LeakwiseError(f"Cannot read a {type(source).__name__}. Give a path, bytes or a file opened with 'rb'.")
    name = name or _name_of(source)
    patterned_time = None if time_pattern is None else time_from_name(name, time_pattern)
    cleanup = ExitStack()
    try:
        file, size = _open_path(source, cleanup) if is_path else _open_contents(source, cleanup)
        decoded = formats.decode(Request(file, size, hints, cleanup), name)
        _check_header(decoded, max_seconds)
    except Exception as error:
        cleanup.close()
        raise _unreadable(name, error) from error
    start_time = patterned_time or decoded.start_time or time_from_name(name)
    return OpenRecording(name, decoded, start_time, max_seconds, cleanup)


def read(
    source: Source,
    *,
    sample_rate: float | None = None,
    dtype: Any = None,
    channels: int | None = None,
    columns: Sequence[str | int] | None = None,
    max_seconds: float | None = None,
    name: str | None = None,
    time_pattern: str | None = None,
) -> Recording:
    """Read a whole recording into memory. The parameters and errors are those of `open_recording`."""
    with open_recording(
        source,
        sample_rate=sample_rate,
        dtype=dtype,
        channels=channels,
        columns=columns,
        max_seconds=max_seconds,
        name=name,
        time_pattern=time_pattern,
    ) as opened:
        blocks, held = [], 0
        for block in opened.blocks():
            held += block.size
            if max(held, (opened.frames or 0) * opened.channels) > limits.MAX_READ_SAMPLES:
                raise UnreadableError(
                    f"{opened.name}: More than {limits.MAX_READ_SAMPLES:,} samples are too many to hold at once. "
                    "Use Detector.score_file or open_recording, which read in blocks."
                )
            blocks.append(block)
        return Recording(
            samples=blocks[0] if len(blocks) == 1 else np.concatenate(blocks, axis=1),
            sample_rate=opened.sample_rate,
            start_time=opened.start_time,
            device=opened.device,
            notes=opened.notes,
            is_partial=opened.is_partial,
            channel_offsets_s=opened.channel_offsets_s,
        )


def _is_binary_file(source: object) -> bool:
    return hasattr(source, "read") and not isinstance(source, io.TextIOBase)


def _name_of(source: Source) -> str:
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return os.fspath(name) if isinstance(name, str | os.PathLike) else "<upload>"


def _open_path(path: Any, cleanup: ExitStack) -> tuple[IO[bytes], int]:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):  # Opening a named pipe would wait for ever.
        if stat.S_ISDIR(status.st_mode):
            os.scandir(path).close()  # Raises the reason, if this folder could not be scanned.
            raise FileFault("This is a folder, not a file.")
        raise FileFault("This is a pipe or a device, not a file.")
    return cleanup.enter_context(open(path, "rb")), status.st_size


def _open_contents(source: Any, cleanup: ExitStack) -> tuple[IO[bytes], int]:
    file = source if hasattr(source, "read") else io.BytesIO(source)
    if not (hasattr(file, "seekable") and file.seekable()):
        from tempfile import SpooledTemporaryFile

        file = cleanup.enter_context(SpooledTemporaryFile(limits.SPOOL_BYTES))  # noqa: SIM115
        while data := source.read(1 << 20):
            file.write(data)
            if file.tell() > limits.MAX_PIPED_BYTES:
                raise FileFault(f"The stream is longer than {limits.MAX_PIPED_BYTES:,} bytes. Save it to a file.")
    file.seek(0, os.SEEK_END)
    size = file.tell()
    file.seek(0)
    return file, size


def _check_header(decoded: Decoded, max_seconds: float | None) -> None:
    if not 1 <= decoded.channels <= limits.MAX_CHANNELS:
        raise FileFault(f"The file has {decoded.channels} channels; leakwise reads 1 to {limits.MAX_CHANNELS}.")
    if not limits.MIN_SAMPLE_RATE <= decoded.sample_rate <= limits.MAX_SAMPLE_RATE:
        raise FileFault(
            f"The sample rate is {decoded.sample_rate:,.10g} Hz; "
            f"leakwise reads {limits.MIN_SAMPLE_RATE} to {limits.MAX_SAMPLE_RATE:,} Hz."
        )
    if decoded.frames == 0:
        raise FileFault(_NO_SAMPLES)
    check_length((decoded.frames or 0) / decoded.sample_rate, max_seconds)


def _unreadable(name: str, error: Exception) -> UnreadableError:
    if isinstance(error, ImportError):
        raise error  # A broken installation is not the file's fault.
    if isinstance(error, FileFault | LeakwiseError):
        cause = str(error)
    elif isinstance(error, OSError) and error.strerror:
        dangling = isinstance(error, FileNotFoundError) and os.path.islink(name)
        cause = "It is a link to a file that does not exist." if dangling else f"{error.strerror}."
    else:  # The format libraries raise whatever a damaged file happens to trip.
        cause = f"The file is damaged or not in the form that it claims ({type(error).__name__}: {error})."
    return UnreadableError(f"{name}: {cause}")
