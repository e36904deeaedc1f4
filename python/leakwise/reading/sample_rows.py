"""The rows of a table of samples, gathered into columns."""

import io
import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO

import numpy as np
from numpy.typing import NDArray

from leakwise.reading import fast_numbers, limits
from leakwise.reading.cell_values import kind_of, parse_clock, parse_number
from leakwise.reading.columns import Column, Spool
from leakwise.reading.decoding import FileFault, Request, check_length
from leakwise.reading.headings import is_other_quantity, is_time, time_unit
from leakwise.reading.table_layout import Layout
from leakwise.reading.text import Line, bounded_lines, cell_at, split_lines

_CHUNK_CHARACTERS = 1 << 20
_BATCH_CELLS = 1 << 16
_MAX_FOOTER_ROWS = 20
_DAY_S = 86_400
_SPARSEST_SOUND = 40  # Rows to a sample. In a table at 4 kHz, that is the lowest rate of sound.


def text_chunks(text: IO[str], start: str = "") -> Iterator[str]:
    """`start` and the rest of `text`, in whole lines."""
    while chunk := start + text.read(_CHUNK_CHARACTERS):
        start = ""
        yield chunk if chunk.endswith("\n") else chunk + next(bounded_lines(text), "")


class SampleRows:
    """Takes a table's rows, as cells or as text, in bounded memory."""

    def __init__(self, layout: Layout, request: Request) -> None:
        if len(layout.kinds) > limits.MAX_COLUMNS:
            raise FileFault(f"The table has over {limits.MAX_COLUMNS} columns. Write one sample on each line.")
        self._layout, self._request = layout, request
        sharing = len(layout.parsed) + 1
        self._spools = {column: Spool(request.cleanup, sharing) for column in layout.parsed}
        self._runs = Spool(request.cleanup, sharing)  # Of rows that follow each other: the first's index and number.
        self._first_values: dict[int, float] = {}
        self._last_values: dict[int, float] = {}
        self._footer: list[Line] = []  # Rows of text, which are a fault if samples follow them.

    def add_text(self, chunks: Iterable[str], separator: str, first_number: int) -> None:
        for chunk in chunks:
            end = chunk.rfind("\n") + 1
            lines, unfinished = chunk[:end], chunk[end:]
            count = _count_lines(lines)
            values = None if self._footer else fast_numbers.parse_lines(lines, count, separator, self._layout)
            if values is None:
                self.add_lines(_one_line_rows(split_lines(io.StringIO(lines), separator, first_number)))
            else:
                self._append([first_number], values)
            first_number += count
            for line in split_lines([unfinished], separator, first_number):
                self._add_unfinished(line, unfinished.count(separator))

    def add_lines(self, lines: Iterable[Line]) -> None:
        samples = self._without_text(lines)
        while batch := list(islice(samples, _BATCH_CELLS // len(self._layout.kinds))):
            values = np.array([self._parse(line) for line in batch])
            self._append([number for number, _ in batch], list(values.T))

    def _add_unfinished(self, line: Line, separators: int) -> None:
        """The last line, which has no line end. Either its writer adds none, or the file stops inside it."""
        number, cells = line
        kinds = self._layout.kinds
        last = len(cells) - 1
        is_cut_number = cell_at(kinds, last) in ("number", "clock") and kind_of(cells[last]) == "text"
        is_cut_row = "number" in kinds[separators + 1 :] and not self._is_text(cells)
        if is_cut_row or (is_cut_number and cells[last][0] in "0123456789+-."):
            self._request.notes.add_missing(f"The file is cut short: it ends inside row {number}.")
        else:
            self.add_lines([line])

    def row_of(self, index: int) -> int:
        run = bisect_right(range(self._runs.length // 2), index, key=lambda run: self._runs.read(2 * run, 1)[0]) - 1
        first_index, first_number = self._runs.read(2 * run, 2)
        return int(first_number + index - first_index)

    def columns(self) -> list[Column]:
        """Every column of the table, once all its rows are in."""
        layout = self._layout
        if self._footer:
            self._request.notes.add(f"The text from row {self._footer[0][0]} on, below the samples, was not read.")
        columns = []
        for position, (heading, kind) in enumerate(zip(layout.headings, layout.kinds, strict=True)):
            column = Column(heading, rate=layout.stated_rate, is_clock=kind == "clock")
            if position in layout.misspelt:
                column.unusable = f"cells such as {layout.misspelt[position][:20]!r} are not plain numbers"
                column.may_be_sound = not is_other_quantity(heading)
            elif kind == "text":
                column.unusable = "text"
            else:
                column.length, column.read = self._spools[position].length, self._spools[position].read
                column.start_time = layout.start_time if column.is_clock else None
                if kind == "missing":
                    _judge_if_filled(column)
            columns.append(column)
        return columns

    @property
    def _length(self) -> int:
        return self._spools[self._layout.key_column].length

    def _is_text(self, cells: list[str]) -> bool:
        key = self._layout.key_column
        cell = cell_at(cells, key)
        if cell[-1:].isdigit() and cell[0] in "0123456789+-.,\u2212":
            return False
        kind = kind_of(cell)
        is_timed = self._layout.kinds[key] == "clock" or is_time(self._layout.headings[key])
        return kind == "text" or (kind == "missing" and (is_timed or kind_of(cells[0]) == "text"))

    def _without_text(self, lines: Iterable[Line]) -> Iterator[Line]:
        """Drop comments and repeated headers, and hold back what may be closing rows, such as totals."""
        for line in lines:
            if line[1][0].startswith(("# ", "//")) or line[1] == self._layout.header:
                continue
            if len(self._footer) < _MAX_FOOTER_ROWS and self._is_text(line[1]):
                self._footer.append(line)
            else:
                yield from self._footer  # To be reported.
                self._footer.clear()
                yield line

    def _parse(self, line: Line) -> list[float]:
        number, cells = line
        kinds = self._layout.kinds
        if any(cell[-1:].isdigit() for cell in cells[len(kinds) :]):
            raise FileFault(f"Row {number} has {len(cells)} cells, but the rows above it have {len(kinds)}.")
        values = []
        for column in self._spools:
            cell = cell_at(cells, column)
            try:
                is_clock = kinds[column] == "clock"
                values.append(parse_clock(cell) if is_clock else parse_number(cell, self._layout.decimal_comma))
            except ValueError:
                if kinds[column] != "missing":
                    raise FileFault(
                        f"Row {number}, column {column + 1}: {cell[:40]!r} is not a number like those around it. "
                        "Correct it."
                    ) from None
                values.append(math.nan)  # A remark, in a column that was empty.
        return values

    def _append(self, row_numbers: list[int], columns: list[NDArray[np.float64]]) -> None:
        """Rows past the last of `row_numbers` follow it without a gap."""
        self._runs.append(np.ravel(list(enumerate(row_numbers, self._length))))
        for (column, spool), values in zip(self._spools.items(), columns, strict=True):
            first = self._first_values.setdefault(column, float(values[0]))
            if self._layout.kinds[column] == "clock":  # Past midnight.
                values = np.unwrap(np.append(self._last_values.get(column, first), values), period=_DAY_S)[1:]
            self._last_values[column] = float(values[-1])
            spool.append(values)
        if self._request.hints.max_seconds is not None:
            check_length(self._least_seconds(), self._request.hints.max_seconds)

    def _least_seconds(self) -> float:
        layout, key = self._layout, self._layout.key_column
        heading = layout.headings[key]
        unit_s = 1.0 if layout.kinds[key] == "clock" else is_time(heading) and time_unit(heading)
        if unit_s:
            return (self._last_values[key] - self._first_values[key]) * unit_s
        given = self._request.hints.sample_rate if len(self._spools) == 1 else None  # Another column may be times.
        return self._length / (layout.stated_rate or given or limits.MAX_SAMPLE_RATE)


def _count_lines(text: str) -> int:
    """Five times as fast as `str.count`."""
    return int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))


def _one_line_rows(lines: Iterator[Line]) -> Iterator[Line]:
    for number, cells in lines:
        if any("\n" in cell for cell in cells):
            raise FileFault(f"Row {number} opens a quote that hides the rows below it. Close it or remove it.")
        yield number, cells


def _judge_if_filled(column: Column) -> None:
    """A column that is empty at the top may begin later, stay empty, or hold a slower reading on some rows."""
    filled = neighbours = 0
    for values in column.scan():
        is_filled = ~np.isnan(values)
        filled += int(is_filled.sum())
        neighbours += int((is_filled[1:] & is_filled[:-1]).sum())
    if neighbours * 2 <= filled:
        column.unusable = "mostly empty" if filled else "empty"
        column.may_be_sound = filled * _SPARSEST_SOUND > column.length
