"""Tables of records, such as labels and sites, as people save them: CSV with any separator, text and workbooks."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import IO

from leakwise._support.errors import LeakwiseError
from leakwise._support.paths import FilePath
from leakwise.reading import limits
from leakwise.reading.decoding import FileFault
from leakwise.reading.formats import WORKBOOK_MARKS
from leakwise.reading.headings import plain
from leakwise.reading.text import (
    HEAD_ROWS,
    NOT_TEXT,
    Fit,
    Line,
    bounded_lines,
    cell_at,
    open_text,
    read_head,
    split_lines,
)

_CELL_ERROR = re.compile(r"#(N/A|DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!|SPILL!|CALC!)")


class NoHeaderError(LeakwiseError):
    """A table lacks the columns that were asked for, so it may be of another kind."""


@dataclass(frozen=True, slots=True)
class Row:
    """One row of a table, as `read_table` returns it.

    Parameters
    ----------
    number : int
        From 1, as a spreadsheet shows it.
    cells : dict
        The trimmed text of the columns that were asked for. `row["site"]` gives one, or "" if it is absent.
    extra : dict
        The other columns, by their headings as written.

    Examples
    --------
    >>> row = Row(2, {"site": "Mill Lane"})
    >>> row["site"], row["latitude"]
    ('Mill Lane', '')
    """

    number: int
    cells: dict[str, str]
    extra: dict[str, str] = field(default_factory=dict)

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")


def read_table(path: FilePath, columns: Mapping[str, Collection[str]], *, required: Collection[str] = ()) -> list[Row]:
    r"""Read the named columns of a CSV, text or workbook table.

    Parameters
    ----------
    path : path
    columns : mapping
        Each column's name, and the other headings that mean the same, best first. Case, spaces and punctuation in
        headings do not matter. Other columns go into each row's `extra`.
    required : collection of str
        The columns that the header must have; by default, any one. Titles above the header and empty rows are skipped.

    Returns
    -------
    list of Row

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "sites.csv")
    ...     _ = path.write_bytes("Site ID;Make\nCafé;Acme\n".encode("cp1252"))
    ...     read_table(path, {"site": ["site id"]})
    [Row(number=2, cells={'site': 'Café'}, extra={'Make': 'Acme'})]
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
                raise NoHeaderError(f"{os.fspath(path)}: No header row names the columns {wanted}. {found}")
            top = next(index for index, line in enumerate(head) if fit([line]) == best)
            return _rows(head[top], chain(head[top + 1 :], lines), headings)
    except FileFault as fault:
        raise LeakwiseError(f"{os.fspath(path)}: {fault}") from fault
    except OSError as error:
        raise LeakwiseError(f"{os.fspath(path)}: {error.strerror}.") from error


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
            values = {cell_at(cells, index) for index in indices}
            if len(values) > 1:
                raise FileFault(f"Row {number}: the columns headed {column} disagree. Keep only one of them.")
            found[column] = values.pop()
            if _CELL_ERROR.fullmatch(found[column]):
                raise FileFault(
                    f"Row {number}: the {column} is {found[column]}, a formula's error. Correct or clear it."
                )
        if any(found.values()):
            extra = {heading: cell_at(cells, index) for index, heading in others.items()}
            rows.append(Row(number, found, extra))
    return rows


def read_lines(file: IO[bytes], fit: Fit) -> Iterator[Line]:
    """The rows that are not empty, cells trimmed. `fit` rates a table's top rows, to choose the separator or sheet."""
    is_workbook = file.read(4) in WORKBOOK_MARKS
    file.seek(0)
    if not is_workbook:
        return _text_lines(file, fit)
    from leakwise.reading.workbooks import workbook_lines

    return workbook_lines(file, fit)


def _text_lines(file: IO[bytes], fit: Fit) -> Iterator[Line]:
    text = open_text(file, is_numbers=False)
    try:
        head, separator = read_head(text, fit)
        yield from split_lines(chain(head, bounded_lines(text)), separator)
    except UnicodeError as error:
        raise FileFault(NOT_TEXT) from error
    finally:
        if not file.closed:
            text.detach()  # The file is the caller's to close.
