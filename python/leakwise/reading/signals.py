"""Samples in CSV, text or a workbook. The rate depends on the last row, so they are parsed into a temporary file."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from leakwise.reading import limits
from leakwise.reading.decoding import (
    INT24,
    Block,
    Decoded,
    FileFault,
    Hints,
    Request,
    as_block,
    check_length,
    interleaved_blocks,
    sample_type,
    whole_rate,
)
from leakwise.reading.signal_layout import Layout, cell_at, find_layout, fit, parse_clock, parse_number
from leakwise.reading.tables import HEAD_ROWS, Line, read_lines

_BATCH_CELLS = 1 << 16
_DAY_S = 86_400
_LOWEST_RATE = 100  # Hz. Anything slower is a log of readings.
_MAX_RATE_ERROR = 0.005


class _Axis:
    """A column of times or sample numbers, kept with its row numbers until the last one is known."""

    def __init__(self, spool: IO[bytes], is_clock: bool) -> None:
        self._spool, self._is_clock = spool, is_clock
        self.count = 0
        self.first = self.last = math.nan
        self.rounding = 0.0

    def add(self, rows: list[int], values: NDArray[np.float64]) -> None:
        if not np.isfinite(values).all():
            raise FileFault(f"Row {rows[int(np.isfinite(values).argmin())]} has no time. Fill it in or remove the row.")
        if not self.count:
            self.first = self.last = float(values[0])
        if self._is_clock:
            values = np.unwrap(np.append(self.last, values), period=_DAY_S)[1:]  # Past midnight.
        self.count, self.last = self.count + len(values), float(values[-1])
        if len(values) > 20 or self.count == len(values):
            self.rounding = max(self.rounding, _rounding(values[-200:]))
        self._spool.write(np.column_stack([rows, values]).tobytes())

    @property
    def span(self) -> float:
        return self.last - self.first

    def check_even(self) -> None:
        step = self.span / max(self.count - 1, 1)
        is_exact = abs(self.rounding - step) < 0.02 * step  # Such as 1 kHz in whole milliseconds.
        allowed = 0.4 * step if is_exact else max(0.4 * step, 1.01 * self.rounding)
        self._spool.seek(0)
        done, previous, worst, worst_row, is_even = 0, self.first - step, -1.0, 0, step > 0
        while data := self._spool.read(16 * _BATCH_CELLS):
            rows, values = np.frombuffer(data).reshape(-1, 2).T
            drift = values - self.first - step * np.arange(done, done + len(values))
            jumps = np.abs(np.diff(values, prepend=previous) - step)
            is_even = is_even and np.abs(drift).max() <= allowed
            if jumps.max() > worst:
                worst, worst_row = jumps.max(), int(rows[jumps.argmax()])
            done, previous = done + len(values), values[-1]
        if not is_even:
            raise FileFault(
                f"The times or sample numbers do not rise evenly (see row {worst_row}). Sort the rows or split the "
                "table at the gap; or remove that column and give the rate with --rate (sample_rate=)."
            )


def _rounding(values: NDArray[np.float64]) -> float:
    """The last decimal place that the values use."""
    for places in range(10):
        scaled = values * 10.0**places
        if np.abs(scaled - scaled.round()).max() <= 1e-4 + 4 * np.spacing(np.abs(scaled).max()):
            return 10.0**-places
    return 1e-10


def decode(request: Request) -> Decoded:
    lines = read_lines(request.file, fit)
    head = list(islice(lines, HEAD_ROWS))
    layout = find_layout(head)
    channels = len(layout.signals)
    if channels > limits.MAX_CHANNELS:
        raise FileFault(f"The table has {channels} columns of samples, over the limit of {limits.MAX_CHANNELS}.")
    spool, axis_spool = (request.cleanup.enter_context(SpooledTemporaryFile(limits.SPOOL_BYTES)) for _ in range(2))  # noqa: SIM115
    axis = _Axis(axis_spool, layout.axis_is_clock)
    notes: list[str] = []
    body = _without_footer(chain(head[layout.first_line :], lines), layout, notes)
    parse = partial(parse_number, decimal_comma=layout.decimal_comma)
    frames, all_whole, peak = 0, True, 0.0
    while batch := list(islice(body, _BATCH_CELLS // layout.width)):
        samples = np.column_stack([_column(batch, column, parse, layout) for column in layout.signals])
        finite = samples[np.isfinite(samples)]
        all_whole, peak = all_whole and bool((finite == finite.round()).all()), np.abs(finite).max(initial=peak)
        spool.write(samples.tobytes())
        frames += len(batch)
        if layout.axis is not None:
            times = _column(batch, layout.axis, parse_clock if layout.axis_is_clock else parse, layout)
            axis.add([number for number, _ in batch], times)
        if layout.seconds_per_unit:
            check_length(axis.span * layout.seconds_per_unit, request.hints.max_seconds)
        elif layout.axis is None and (rate := layout.stated_rate or request.hints.sample_rate):
            check_length(frames / rate, request.hints.max_seconds)
    rate = _rate(layout, axis, request.hints)
    blocks = interleaved_blocks(spool, 0, frames, channels, np.dtype(np.float64))
    if all_whole and peak > 1:
        blocks = _scaled_counts(blocks, peak, request.hints.dtype)
    return Decoded(rate, channels, frames, blocks, notes, layout.start_time)


def _without_footer(lines: Iterator[Line], layout: Layout, notes: list[str]) -> Iterator[Line]:
    """Drop comments, and closing rows such as totals. Text with samples after it is kept, to be reported."""
    column = layout.signals[0] if layout.axis is None else layout.axis
    held: list[Line] = []
    for line in lines:
        cell = cell_at(line[1], column)
        if cell[-1:].isdigit() and (cell[0].isdigit() or cell[0] in "+-.,\u2212"):
            yield from held
            held.clear()
            yield line
        elif line[1][0].startswith(("# ", "//")):
            continue
        elif len(held) < 20 and cell.lower() != "nan":
            held.append(line)
        else:
            yield from held
            held.clear()
            yield line
    if held:
        notes.append(f"The text from row {held[0][0]} on, below the samples, was not read.")


def _column(batch: list[Line], column: int, parse: Callable[[str], float], layout: Layout) -> NDArray[np.float64]:
    if not layout.decimal_comma and max(len(cells) for _, cells in batch) <= layout.width:
        try:
            return np.array([float(cells[column]) for _, cells in batch])
        except (ValueError, IndexError):
            pass  # The careful way, below, copes or names the row.
    values = np.empty(len(batch))
    for index, (number, cells) in enumerate(batch):
        if len(cells) > layout.width and cells[-1][-1].isdigit():
            raise FileFault(f"Row {number} has {len(cells)} cells, but the rows above it have {layout.width}.")
        try:
            values[index] = parse(cell_at(cells, column))
        except ValueError:
            raise FileFault(
                f"Row {number}, column {column + 1}: {cell_at(cells, column)[:40]!r} is not a number like those "
                "around it. Correct it."
            ) from None
    return values


def _rate(layout: Layout, axis: _Axis, hints: Hints) -> float:
    def otherwise(why: str) -> float:
        return layout.stated_rate or hints.rate(why)

    if layout.axis is None or axis.count < 2 or (axis.span == 0 and layout.seconds_per_unit):
        return otherwise("The table has no column of times that gives its sample rate.")
    axis.check_even()
    rate = (axis.count - 1) / axis.span / (layout.seconds_per_unit or 1)
    # With no stated unit, the times are seconds only if a smaller unit would give an impossible rate.
    if layout.seconds_per_unit is None and round(rate) * 1000 <= limits.MAX_SAMPLE_RATE:
        return otherwise("The table has no column of times in a stated unit, such as 'Time (s)' or 'time_ms'.")
    if layout.seconds_per_unit is None and layout.stated_rate:
        return layout.stated_rate
    if rate < _LOWEST_RATE:
        raise FileFault(f"At {rate:.3g} Hz the table is a log of readings, not a recording of sound.")
    error = axis.rounding / axis.span
    is_exact = math.isclose(axis.rounding * (axis.count - 1), axis.span)
    if error > _MAX_RATE_ERROR and not is_exact:
        return otherwise("The times are rounded too coarsely to give the sample rate.")
    known = layout.stated_rate or hints.sample_rate
    return known if known and abs(known - rate) <= error * rate else whole_rate(rate, max(error, 1e-7))


def _scaled_counts(blocks: Iterator[Block], peak: float, dtype: Any) -> Iterator[Block]:
    """Whole numbers are a converter's counts. Taken as they are, they would be thousands of times too loud."""
    if dtype is None:
        raise FileFault(
            f"The samples are whole numbers up to {peak:.0f}, so their full scale is not known. Give the converter's "
            "type with --dtype (dtype=), such as int16, or float32 to take them as they are."
        )
    dtype = sample_type(dtype)
    if dtype is not INT24 and dtype.kind == "f":
        return blocks
    zero, full_scale = _pcm_scale(dtype)
    if peak > zero + full_scale:
        raise FileFault(f"The samples reach {peak:.0f}, too much for {dtype}. Give a wider --dtype (dtype=).")
    return (as_block((block - zero) / full_scale) for block in blocks)


def _pcm_scale(dtype: Any) -> tuple[int, int]:
    full_scale = 2**23 if dtype is INT24 else 2 ** (8 * dtype.itemsize - 1)
    return (full_scale if dtype is not INT24 and dtype.kind == "u" else 0), full_scale
