"""Opening one recording, whatever its form."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self, TypedDict

import numpy as np

from leakwise._support.errors import LeakwiseError, UnreadableError
from leakwise.reading import decoders, formats, limits
from leakwise.reading.clock import time_from_name
from leakwise.reading.decoding import Block, Decoded, FileFault, Hints, Request, block_frames, check_length
from leakwise.reading.source import Source, SourceFile, open_source

__all__ = ["OpenRecording", "ReadingOptions", "Recording", "Source", "open_recording", "read"]

_NO_SAMPLES = "The file holds no samples."


class ReadingOptions(TypedDict, total=False):
    """The keywords of `read` that other functions pass on to it. See `open_recording` for their meaning.

    Examples
    --------
    >>> options = ReadingOptions(sample_rate=8000, dtype="int16")
    >>> read(bytes(16000), **options).duration_s
    1.0
    """

    sample_rate: float | None
    dtype: Any
    channels: int | None
    columns: Sequence[str | int] | None
    max_seconds: float | None
    time_pattern: str | None


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Recording:
    """A whole recording in memory, as `read` returns it.

    Parameters
    ----------
    samples : ndarray of float32, shape (channels, n)
        Full scale is ±1. A gap is NaN.
    sample_rate : float
        In hertz.
    start_time : datetime or None
        Has a zone only where the file or its name states one.
    device : str or None
        The recorder's serial number, where the file states it.
    notes : tuple of str
        What was left out, and damage that did not stop the reading.
    is_partial : bool
        Whether the file holds, or held, what may be sound and was not read. `notes` says what.
    channel_offsets_s : tuple of float
        Each channel's start, in seconds after the earliest. The samples are not shifted.
    channel_names, channel_units : tuple of str
        As a table or an instrument's file states them. Audio has none.

    Examples
    --------
    >>> recording = read(bytes(16001), sample_rate=8000, dtype="int16")
    >>> recording.samples.shape, recording.is_partial
    ((1, 8000), True)
    """

    samples: Block
    sample_rate: float
    start_time: datetime | None = None
    device: str | None = None
    notes: tuple[str, ...] = ()
    is_partial: bool = False
    channel_offsets_s: tuple[float, ...] = ()
    channel_names: tuple[str, ...] = ()
    channel_units: tuple[str, ...] = ()

    @property
    def duration_s(self) -> float:
        """The length in seconds, gaps included."""
        return float(self.samples.shape[-1] / self.sample_rate)


class OpenRecording:
    """A recording whose header has been read. Made by `open_recording`.

    Attributes
    ----------
    name : str
        The path, or the name given for the source.
    channels : int
    frames : int or None
        Samples in each channel. None for compressed formats, whose headers can be wrong.
    sample_rate, start_time, device, channel_offsets_s, channel_names, channel_units, notes, is_partial
        As in `Recording`. Some damage shows only at the end, so look at the last two after the last block.

    Examples
    --------
    >>> with open_recording(bytes(16000), sample_rate=8000, dtype="int16") as recording:
    ...     recording.channels, recording.frames
    (1, 8000)
    """

    def __init__(self, request: Request, decoded: Decoded, start_time: datetime | None) -> None:
        self.name = request.name
        rate = float(decoded.sample_rate)
        self.sample_rate: float = int(rate) if rate.is_integer() else rate
        self.channels = decoded.channels
        self.frames = decoded.frames
        self.start_time = start_time
        self.device = decoded.device
        self.channel_offsets_s = decoded.channel_offsets_s or (0.0,) * decoded.channels
        self.channel_names, self.channel_units = decoded.channel_names, decoded.channel_units
        self._request, self._blocks = request, decoded.blocks
        self._spent = False

    @property
    def notes(self) -> tuple[str, ...]:
        """What was left out, and damage that did not stop the reading."""
        return tuple(self._request.notes.sentences)

    @property
    def is_partial(self) -> bool:
        """Whether the file holds, or held, what may be sound and was not read."""
        return self._request.notes.is_partial

    def blocks(self) -> Iterator[Block]:
        """Yield float32 blocks of shape (channels, n), once through."""
        if self._spent:
            raise LeakwiseError(f"{self.name} has already been read or closed. Open it again.")
        self._spent = True
        file, frames, step = self._request.file, 0, block_frames(self.channels)
        try:
            for decoded in self._blocks:
                file.check()
                frames += decoded.shape[1]
                check_length(frames / self.sample_rate, self._request.hints.max_seconds)
                for first in range(0, decoded.shape[1], step):
                    yield np.ascontiguousarray(decoded[:, first : first + step])
            file.check()
            if not frames:
                raise FileFault(_NO_SAMPLES)
        except Exception as error:
            raise _reported(self.name, error, file) from error

    def close(self) -> None:
        """Release the file. One that the caller opened stays open."""
        self._spent = True
        self._request.cleanup.close()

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
    columns : sequence of str or int, optional
        The columns, channels or variables that hold sound, by name or by position from 0. Audio and video ignore it.
    max_seconds : float, optional
        Refuse a longer recording, whatever its header claims.
    name : str, optional
        Stands for the source in messages, and supplies its extension and clock time.
    time_pattern : str, optional
        How names spell the clock time, in `strptime` codes, such as "%d-%m-%Y_%H%M".

    Returns
    -------
    OpenRecording

    Raises
    ------
    UnreadableError
        For every fault of the file and every failure to read it, here or from `blocks()`.

    Examples
    --------
    >>> with open_recording(bytes(16000), sample_rate=8000, dtype="int16") as recording:
    ...     [block.shape for block in recording.blocks()]
    [(1, 8000)]
    """
    hints = Hints(sample_rate, dtype, channels, max_seconds, columns)
    if not isinstance(source, str | os.PathLike | bytes | bytearray | memoryview) and not _is_binary_file(source):
        raise LeakwiseError(f"Cannot read a {type(source).__name__}. Give a path, bytes or a file opened with 'rb'.")
    name = name or _name_of(source)
    patterned_time = None if time_pattern is None else time_from_name(name, time_pattern)
    file = None
    with ExitStack() as cleanup:
        try:
            file = open_source(source, cleanup)
            request = Request(file, name, file.read_at(0, formats.HEAD_BYTES), hints, cleanup)
            decoded = decoders.decode(request)
            file.check()
            _check_header(decoded, max_seconds)
        except Exception as error:
            raise _reported(name, error, file) from error
        request.cleanup = cleanup.pop_all()
    return OpenRecording(request, decoded, patterned_time or decoded.start_time or time_from_name(name))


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
    r"""Read a whole recording into memory.

    Parameters
    ----------
    source : path, bytes or binary file
        Audio, video, an array or a table of samples.
    sample_rate, dtype, channels, columns, max_seconds, name, time_pattern : optional
        As for `open_recording`.

    Returns
    -------
    Recording

    Raises
    ------
    UnreadableError
        For every fault of the file and every failure to read it.

    Examples
    --------
    >>> table = b"Time (ms),Valve,Hydrant\n0,0.5,0.1\n1,-0.25,0.2\n2,0.75,0.1\n"
    >>> recording = read(table, columns=["Valve"])
    >>> recording.sample_rate, recording.samples.tolist()
    (1000, [[0.5, -0.25, 0.75]])
    """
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
            channel_names=opened.channel_names,
            channel_units=opened.channel_units,
        )


def _is_binary_file(source: object) -> bool:
    return hasattr(source, "read") and not isinstance(source, io.TextIOBase)


def _name_of(source: Source) -> str:
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return os.fspath(name) if isinstance(name, str | os.PathLike) else "<upload>"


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


def _reported(name: str, error: Exception, file: SourceFile | None) -> UnreadableError:
    """What the caller gets for `error`. A failure to get the bytes outranks whatever a decoder made of it."""
    cause = error if file is None or file.failure is None else file.failure
    if isinstance(cause, ImportError) or not isinstance(cause, Exception):
        raise cause  # Neither a broken installation nor Ctrl-C is the file's fault.
    if isinstance(cause, FileFault | LeakwiseError):
        sentence = str(cause)
    elif isinstance(cause, FileNotFoundError) and os.path.islink(name):
        sentence = "It is a link to a file that does not exist."
    elif file is None or file.failure is not None:
        reason = getattr(cause, "strerror", None) or f"{type(cause).__name__}: {cause}"
        sentence = f"The file could not be read ({reason})."
    else:  # The format libraries raise whatever a damaged file happens to trip.
        sentence = f"The file is damaged or not in the form that it claims ({type(cause).__name__}: {cause})."
    return UnreadableError(f"{name}: {sentence}")
