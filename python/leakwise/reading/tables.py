"""The one reader of tables as people save them: CSV with any separator, text and workbooks."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, time
from itertools import chain, islice
from typing import IO, Any

from leakwise._support.errors import LeakwiseError
from leakwise._support.extras import require
from leakwise._support.paths import FilePath
from leakwise.reading import limits
from leakwise.reading.decoding import FileFault
from leakwise.reading.formats import WORKBOOK_MARKS

HEAD_ROWS = 300  # The header must lie within this many rows of the top.
_SEPARATORS = "\t;,| "
_END = "\uffff"  # A last line that is no character. An unclosed quote swallows it, as it did the rows before.

Line = tuple[int, list[str]]  # A row's number, as a spreadsheet shows it, and its cells.
Fit = Callable[[list[Line]], float]


@dataclass(frozen=True, slots=True)
class Row:
    """One row of a table. `row["site"]` is the cell's trimmed text, or "" if the cell or column is absent."""

    number: int  # From 1, as a spreadsheet shows it.
    cells: dict[str, str]
    extra: dict[str, str] = field(default_factory=dict)  # The other headed columns, by heading as written.

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")


def read_table(path: FilePath, columns: Mapping[str, Collection[str]], *, required: Collection[str] = ()) -> list[Row]:
    """Read the named columns of a CSV, text or workbook table.

    Parameters
    ----------
    columns : mapping
        Each column's name, and the other headings that mean the same, best first. Case, spaces and punctuation in
        headings do not matter. Other columns go into each row's `extra`.
    required : collection of str
        The columns that the header must have; by default, any one. Titles above the header and empty rows are skipped.
    """
    headings = {column: [plain(name) for name in (column, *others)] for column, others in columns.items()}

    def is_header(cells: list[str]) -> bool:
        found = _positions(cells, headings)
        return bool(found) and all(column in found for column in required)

    def fit(lines: list[Line]) -> float:
        return max((len(_positions(cells, headings)) for _, cells in lines if is_header(cells)), default=0)

    try:
        with open(path, "rb") as file:
            lines = read_lines(file, fit)
            head = list(islice(lines, HEAD_ROWS))
            best = fit(head)
            if not best:
                wanted = " and ".join(required) or " or ".join(columns)
                found = f"The first row is: {', '.join(head[0][1])[:200]}" if head else "The table is empty."
                raise FileFault(f"No header row names the columns {wanted}. {found}")
            top = next(index for index, line in enumerate(head) if fit([line]) == best)
            return _rows(head[top], chain(head[top + 1 :], lines), headings)
    except FileFault as fault:
        raise LeakwiseError(f"{os.fspath(path)}: {fault}") from fault
    except OSError as error:
        raise LeakwiseError(f"{os.fspath(path)}: {error.strerror}.") from error


def plain(text: str) -> str:
    """`text` without case, spaces or punctuation, for comparing headings and words."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def _positions(cells: list[str], headings: Mapping[str, list[str]]) -> dict[str, list[int]]:
    names = [plain(cell) for cell in cells]
    positions = {}
    for column, spellings in headings.items():
        if spelling := next((spelling for spelling in spellings if spelling in names), None):
            positions[column] = [index for index, name in enumerate(names) if name == spelling]
    return positions


def _rows(header: Line, lines: Iterable[Line], headings: Mapping[str, list[str]]) -> list[Row]:
    positions = _positions(header[1], headings)
    named = set(chain.from_iterable(positions.values()))
    others = {index: heading for index, heading in enumerate(header[1]) if heading and index not in named}
    rows: list[Row] = []
    for number, cells in lines:
        if cells == header[1]:
            continue  # Tables pasted end to end.
        if len(rows) == limits.MAX_TABLE_ROWS:
            raise FileFault(f"The table has more than {limits.MAX_TABLE_ROWS:,} rows. Split it.")
        found = {}
        for column, indices in positions.items():
            values = {cells[index] if index < len(cells) else "" for index in indices}
            if len(values) > 1:
                raise FileFault(f"Row {number}: the columns headed {column} disagree. Keep only one of them.")
            found[column] = values.pop()
        if any(found.values()):
            extra = {heading: cells[index] if index < len(cells) else "" for index, heading in others.items()}
            rows.append(Row(number, found, extra))
    return rows


def read_lines(file: IO[bytes], fit: Fit) -> Iterator[Line]:
    """The rows that are not empty, cells trimmed. `fit` rates a table's top rows, to choose the separator or sheet."""
    is_workbook = file.read(4) in WORKBOOK_MARKS
    file.seek(0)
    return _workbook_lines(file, fit) if is_workbook else _text_lines(file, fit)


def _numbered(rows: Iterable[Sequence[str]]) -> Iterator[Line]:
    for number, row in enumerate(rows, start=1):
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield number, cells


def _text_lines(file: IO[bytes], fit: Fit) -> Iterator[Line]:
    text = io.TextIOWrapper(file, encoding="utf-8-sig", newline="")
    try:
        lines = _bounded_lines(text)
        head = list(islice(lines, HEAD_ROWS))
        separator = max(_SEPARATORS, key=lambda candidate: fit(list(_split(head, candidate))))
        for number, cells in _split(chain(head, lines, [_END]), separator):
            if cells == [_END]:
                return
            if cells[-1].endswith(_END):
                raise FileFault(f"Row {number} opens a quote that is never closed. Close it or remove it.")
            yield number, cells
    except UnicodeError as error:
        raise FileFault("The file is not UTF-8 text. Save it as 'CSV UTF-8' or as .xlsx.") from error
    except csv.Error as error:
        raise FileFault(f"The table cannot be split into cells ({error}). Look for an unclosed quote.") from error
    finally:
        if not file.closed:
            text.detach()  # The file is the caller's to close.


def _bounded_lines(text: IO[str]) -> Iterator[str]:
    while line := text.readline(limits.MAX_LINE_CHARACTERS):
        if "\0" in line:
            raise UnicodeError
        if len(line) == limits.MAX_LINE_CHARACTERS:
            raise FileFault(f"A line is over {len(line):,} characters long. Write one sample or record on each line.")
        yield line


def _split(lines: Iterable[str], separator: str) -> Iterator[Line]:
    return _numbered(csv.reader(lines, delimiter=separator, skipinitialspace=True))


def _workbook_lines(file: IO[bytes], fit: Fit) -> Iterator[Line]:
    import zipfile

    calamine = require("python_calamine", "formats", "Reading a workbook")
    try:
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as package:
                has_merges = "content.xml" not in package.namelist()  # Those of OpenDocument cannot be read.
                size = sum(member.file_size for member in package.infolist())
        else:
            size, has_merges = file.seek(0, os.SEEK_END), True
        if size > limits.MAX_WORKBOOK_BYTES:
            raise FileFault(f"The workbook unpacks to over {limits.MAX_WORKBOOK_BYTES:,} bytes. Save the sheet as CSV.")
        file.seek(0)
        workbook = calamine.CalamineWorkbook.from_filelike(file)
        sheets = [
            workbook.get_sheet_by_name(sheet.name, load_merged_cells=has_merges)
            for sheet in workbook.sheets_metadata
            if sheet.typ == calamine.SheetTypeEnum.WorkSheet and sheet.visible == calamine.SheetVisibleEnum.Visible
        ]
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise FileFault(f"This is not a workbook that can be read ({error}). Save it as .xlsx or CSV.") from error
    sheets = [sheet for sheet in sheets if sheet.height]
    fitting = [sheet for sheet in sheets if fit(list(islice(_numbered(_sheet_rows(sheet, has_merges)), HEAD_ROWS))) > 0]
    if len(fitting) > 1:
        names = ", ".join(repr(sheet.name) for sheet in fitting)
        raise FileFault(f"Several sheets hold such a table: {names}. Save the one you mean by itself.")
    return _numbered(_sheet_rows((fitting or sheets)[0], has_merges)) if sheets else iter(())


def _sheet_rows(sheet: Any, has_merges: bool) -> Iterator[list[str]]:
    """A cell merged down several rows, such as a site's name, is repeated in each of them."""
    merges: dict[int, list[tuple[int, int]]] = {}
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        merges.setdefault(top, []).append((left - sheet.start[1], bottom))  # Rows begin at the first used column.
    repeated: list[tuple[int, int, str]] = []
    for index, row in enumerate(sheet.iter_rows()):
        cells = [_cell_text(value) for value in row]
        repeated = [merge for merge in repeated if merge[1] >= index]
        for column, _, text in repeated:
            cells[column] = text
        repeated += [(left, bottom, cells[left]) for left, bottom in merges.get(index, ()) if 0 <= left < len(cells)]
        yield cells


def _cell_text(value: object) -> str:
    if isinstance(value, date | time):
        return value.isoformat()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
