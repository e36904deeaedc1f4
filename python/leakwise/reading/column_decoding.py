"""From a file's columns to a recording."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from leakwise.reading import headings, limits
from leakwise.reading.column_choice import choose_columns
from leakwise.reading.columns import Column
from leakwise.reading.decoding import INT24, Block, Decoded, FileFault, Request, block_frames, check_length, sample_type
from leakwise.reading.time_axis import RowOf, sample_rate

Scale = tuple[int, int]  # The value of silence, and full scale.
_AS_THEY_ARE = 0, 1


def decode_columns(columns: list[Column], request: Request, row_of: RowOf = lambda index: index + 1) -> Decoded:
    longest = max((column.length for column in columns), default=0)
    check_length(longest / limits.MAX_SAMPLE_RATE, request.hints.max_seconds)  # Before any column is scanned.
    sound, axis = choose_columns(columns, request.hints.columns, request.notes)
    if len(sound) > limits.MAX_CHANNELS:
        raise FileFault(
            f"The file has {len(sound)} columns of samples, over the limit of {limits.MAX_CHANNELS}. "
            "Choose some with --columns (columns=)."
        )
    rate = sample_rate(sound[0], axis, request, row_of)
    blocks = _blocks(sound, _scales(sound, request.hints.dtype))
    start_time, offsets_s = _starts(sound)
    clock_time = next((column.start_time for column in columns if column.is_clock), None)
    names, heading_units = zip(*(headings.split_unit(column.path) for column in sound), strict=True)
    units = tuple(column.unit or unit for column, unit in zip(sound, heading_units, strict=True))
    return Decoded(rate, len(sound), sound[0].length, blocks, start_time or clock_time, None, offsets_s, names, units)


def _starts(sound: list[Column]) -> tuple[datetime | None, tuple[float, ...]]:
    """The earliest start, and each channel's start after it."""
    zero = min((column.start_time for column in sound if column.start_time), default=None)
    starts_s = [
        column.start_s + ((column.start_time - zero).total_seconds() if column.start_time and zero else 0.0)
        for column in sound
    ]
    earliest_s = min(starts_s)
    start_time = zero + timedelta(seconds=earliest_s) if zero else None
    return start_time, tuple(start_s - earliest_s for start_s in starts_s)


def _blocks(sound: list[Column], scales: list[Scale]) -> Iterator[Block]:
    frames, step = sound[0].length, block_frames(len(sound))
    for first in range(0, frames, step):
        block = np.empty((len(sound), min(step, frames - first)), np.float32)
        for row, column, (zero, full_scale) in zip(block, sound, scales, strict=True):
            values = column.read(first, len(row))
            with np.errstate(over="ignore", invalid="ignore"):  # Infinity or NaN marks a sample as invalid.
                row[:] = values if full_scale == 1 else (values - np.float64(zero)) / full_scale
        yield block


def _scales(sound: list[Column], given: Any) -> list[Scale]:
    """Whole numbers of no known width are a converter's counts. As they are, they would be far too loud."""
    counts = {column: peak for column in sound if (peak := _peak_of_counts(column)) is not None}
    peak = max(counts.values(), default=0)
    scale = _AS_THEY_ARE
    if peak > 1 and given is not None:
        zero, full_scale = scale = _pcm_scale(sample_type(given))
        if scale != _AS_THEY_ARE and peak > zero + full_scale:
            raise FileFault(
                f"The samples reach {peak:.0f}, too much for {sample_type(given)}. Give a wider --dtype (dtype=)."
            )
    elif peak > 1 and len(counts) == len(sound):
        raise FileFault(
            f"The samples are whole numbers up to {peak:.0f}, so their full scale is not known. Give the converter's "
            "type with --dtype (dtype=), such as int16, or float32 to take them as they are."
        )
    return [scale if column in counts else _pcm_scale(column.dtype) for column in sound]


def _peak_of_counts(column: Column) -> float | None:
    """The largest magnitude, if all values are whole and their type does not give their scale."""
    if column.dtype is not None and (column.dtype.kind == "f" or column.dtype.itemsize < 8):
        return None
    peak = 0.0
    for values in column.scan():
        values = values[np.isfinite(values)]
        if (values != values.round()).any():
            return None
        peak = np.abs(values).max(initial=peak)
    return peak


def _pcm_scale(dtype: Any) -> Scale:
    if dtype is INT24:
        return 0, 2**23
    if dtype is None or dtype.kind == "f":
        return _AS_THEY_ARE
    full_scale = 2 ** (8 * dtype.itemsize - 1)
    return (full_scale if dtype.kind == "u" else 0), full_scale
