"""Locating a leak, or measuring the speed, from files."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypedDict, Unpack

from numpy.typing import DTypeLike

from leakwise._support.errors import LeakwiseError
from leakwise._support.paths import FilePath
from leakwise.dsp import resample
from leakwise.field.location.fourier import Values
from leakwise.field.location.locating import locate
from leakwise.field.location.pipe import GivenSection
from leakwise.field.location.result import Location
from leakwise.field.location.sensors import check_size, offsets_for
from leakwise.field.location.speed_measurement import MeasuredSpeed, measure_speed
from leakwise.reading import ReadingOptions, Recording, read

Files = FilePath | Sequence[FilePath]


class _PipeOptions(TypedDict, total=False):
    """The keywords of `locate` that `locate_files` passes on to it."""

    distance: float | None
    speed: float | None
    material: str | None
    diameter_mm: float | None
    wall_mm: float | None
    sections: Sequence[GivenSection] | None
    speed_uncertainty: float | None
    measured_speed: MeasuredSpeed | None
    band: tuple[float, float] | None


@dataclass(frozen=True, slots=True, eq=False)
class _ReadPair:
    """One recording by both sensors."""

    samples: tuple[Values, Values]
    sample_rates: tuple[float, float]
    offset_s: float
    notes: list[str]


@dataclass(frozen=True, slots=True, eq=False)
class _ReadPairs:
    """All the recordings, at one rate."""

    a: list[Values]
    b: list[Values]
    sample_rate: float
    offsets_s: list[float]
    notes: list[str]


def locate_files(
    a: Files,
    b: Files | None = None,
    *,
    offset_s: float | Sequence[float] | None = None,
    channels: tuple[int, int] | None = None,
    sample_rate: float | None = None,
    dtype: DTypeLike | None = None,
    file_channels: int | None = None,
    columns: Sequence[str | int] | None = None,
    **pipe: Unpack[_PipeOptions],
) -> Location:
    """Place a leak from one two-channel file, from two files, or from several recordings of either kind.

    Parameters
    ----------
    a, b : path, or lists of paths
        Leave out `b` if `a` holds both sensors. Lists hold several recordings, which are combined.
    offset_s : float, or one for each recording
        How many seconds after a's first sample b's was taken. Two files need it: 0 if they are synchronised. For one
        file, it is by default what the file says of its channels' starts.
    channels : (int, int)
        The channels of a and of b, counted from 0.
    sample_rate, dtype, file_channels, columns
        For files that do not state them: as for `read`, where `file_channels` is called `channels`.
    **pipe
        `distance`, `speed`, `material`, `sections` and the other keywords of `locate`.

    Returns
    -------
    Location

    Examples
    --------
    >>> import tempfile, numpy as np, soundfile
    >>> hiss = np.random.default_rng(0).normal(scale=0.1, size=20_000)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     soundfile.write(f"{folder}/pair.wav", np.column_stack([hiss[200:], hiss[:-200]]), 4000)
    ...     location = locate_files(f"{folder}/pair.wav", distance=150, speed=1250)
    >>> round(location.position, 2)
    43.75
    """
    reading = ReadingOptions(sample_rate=sample_rate, dtype=dtype, channels=file_channels, columns=columns)
    pairs = _read_pairs(a, b, offset_s, channels, reading)
    location = locate(pairs.a, pairs.b, pairs.sample_rate, offset_s=pairs.offsets_s, **pipe)
    return replace(location, message=" ".join([location.message, *pairs.notes]))


def measure_speed_files(
    a: Files,
    b: Files | None = None,
    *,
    distance: float,
    band: tuple[float, float] | None = None,
    offset_s: float | Sequence[float] | None = None,
    channels: tuple[int, int] | None = None,
    sample_rate: float | None = None,
    dtype: DTypeLike | None = None,
    file_channels: int | None = None,
    columns: Sequence[str | int] | None = None,
) -> MeasuredSpeed:
    """Measure the speed of sound between two sensors, from files that hold a noise made past one of them.

    Parameters
    ----------
    a, b, offset_s, channels, sample_rate, dtype, file_channels, columns
        As for `locate_files`.
    distance, band
        As for `measure_speed`.

    Returns
    -------
    MeasuredSpeed

    Examples
    --------
    >>> import tempfile, numpy as np, soundfile
    >>> hydrant = np.random.default_rng(0).normal(scale=0.1, size=20_000)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     soundfile.write(f"{folder}/hydrant.wav", np.column_stack([hydrant[480:], hydrant[:-480]]), 4000)
    ...     measured = measure_speed_files(f"{folder}/hydrant.wav", distance=150)
    >>> round(measured.speed)
    1250
    """
    reading = ReadingOptions(sample_rate=sample_rate, dtype=dtype, channels=file_channels, columns=columns)
    pairs = _read_pairs(a, b, offset_s, channels, reading)
    measured = measure_speed(
        pairs.a, pairs.b, pairs.sample_rate, distance=distance, offset_s=pairs.offsets_s, band=band
    )
    return replace(measured, message=" ".join([measured.message, *pairs.notes]))


def _read_pairs(
    a: Files,
    b: Files | None,
    offset_s: float | Sequence[float] | None,
    channels: tuple[int, int] | None,
    reading: ReadingOptions,
) -> _ReadPairs:
    if b is not None and offset_s is None:
        raise LeakwiseError(
            "Two files may come from two clocks, and 10 ms between them moves the answer by 6 m on metal pipe. "
            "If they started at the same instant, say --synchronised (offset_s=0); "
            "otherwise give --offset (offset_s): the seconds by which the second started after the first. "
            "If each file holds both sensors, say --combine (give a list)."
        )
    files_a = _listed(a)
    files_b = [None] * len(files_a) if b is None else _listed(b)
    offsets = [None] * len(files_a) if offset_s is None else offsets_for(offset_s, len(files_a))
    if not files_a or len(files_a) != len(files_b):
        raise LeakwiseError(f"There are {len(files_a)} file(s) for a and {len(files_b)} for b. Give as many of each.")

    pairs: list[_ReadPair] = []
    for file_a, file_b, offset in zip(files_a, files_b, offsets, strict=True):
        pairs.append(_read_pair(file_a, file_b, offset, channels, reading))
        check_size("Sensor a", len(files_a), sum(len(pair.samples[0]) for pair in pairs))
    rate = min(min(pair.sample_rates) for pair in pairs)
    from_a, from_b = ([_at_rate(pair.samples[i], pair.sample_rates[i], rate) for pair in pairs] for i in (0, 1))
    notes = dict.fromkeys(note for pair in pairs for note in pair.notes)
    return _ReadPairs(from_a, from_b, rate, [pair.offset_s for pair in pairs], list(notes))


def _listed(files: Files) -> list[FilePath]:
    return [files] if isinstance(files, str | os.PathLike) else list(files)


def _at_rate(samples: Values, sample_rate: float, wanted_rate: float) -> Values:
    return samples if sample_rate == wanted_rate else resample(samples, sample_rate, wanted_rate)


def _read_pair(
    a: FilePath, b: FilePath | None, offset_s: float | None, channels: tuple[int, int] | None, reading: ReadingOptions
) -> _ReadPair:
    first = read(a, **reading)
    second = first if b is None else read(b, **reading)
    channel_a, channel_b = _picked_channels(a, b, (len(first.samples), len(second.samples)), channels)
    notes = [note.rstrip(".") + "." for note in (*first.notes, *second.notes)]

    between_channels_s = second.channel_offsets_s[channel_b] - first.channel_offsets_s[channel_a]
    if offset_s is None:
        offset_s = between_channels_s
        if offset_s:
            notes.append(f"The file says that b starts {_after_or_before(offset_s)} a; this was allowed for.")
    else:
        stamped_s = between_channels_s + _seconds_between_starts(first, second)
        notes += _doubts_about(offset_s, stamped_s)
    return _ReadPair(
        samples=(first.samples[channel_a].copy(), second.samples[channel_b].copy()),
        sample_rates=(first.sample_rate, second.sample_rate),
        offset_s=offset_s,
        notes=notes,
    )


def _picked_channels(
    a: FilePath, b: FilePath | None, counts: tuple[int, int], channels: tuple[int, int] | None
) -> tuple[int, int]:
    held = f"{a} has {counts[0]} channel(s)" + ("" if b is None else f" and {b} has {counts[1]}")
    if channels is None and counts != ((2, 2) if b is None else (1, 1)):
        raise LeakwiseError(
            f"{held}. Give one two-channel file or two one-channel files, or pick two with --channels A B (from 0). "
            "For an interleaved raw file, give --file-channels N."
        )
    picked = channels or ((0, 1) if b is None else (0, 0))
    if not all(0 <= channel < count for channel, count in zip(picked, counts, strict=True)):
        raise LeakwiseError(f"Cannot use channels {picked[0]} and {picked[1]}: {held}. Channels count from 0.")
    return picked


def _seconds_between_starts(first: Recording, second: Recording) -> float:
    """0 unless both state a time, and either both or neither a zone."""
    if first.start_time and second.start_time and bool(first.start_time.tzinfo) == bool(second.start_time.tzinfo):
        return (second.start_time - first.start_time).total_seconds()
    return 0.0


def _doubts_about(offset_s: float, stamped_s: float) -> list[str]:
    """Most stamps are whole seconds, and say nothing of an offset finer than that."""
    tolerance_s = 1.0 if float(stamped_s).is_integer() else 0.001
    if stamped_s == 0 or abs(stamped_s - offset_s) < tolerance_s:
        return []
    return [f"By their own stamps the sensors start {stamped_s:g} s apart, not {offset_s:g} s: check the offset."]


def _after_or_before(offset_s: float) -> str:
    return f"{1000 * abs(offset_s):g} ms {'after' if offset_s > 0 else 'before'}"
