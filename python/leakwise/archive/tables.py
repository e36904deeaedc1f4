"""Tables of results in CSV, JSON Lines and Parquet: writing them, and reading them back."""

import json
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import IO, Any

from leakwise._support.cells import CSV_ENCODING, unguard_cell, write_csv_rows
from leakwise._support.errors import LeakwiseError
from leakwise._support.extras import require
from leakwise._support.paths import FilePath
from leakwise.archive.journal_format import cleaned_row
from leakwise.archive.rows import LATER_COLUMNS, PERS, RECORDING_COLUMNS, ResultRow, columns
from leakwise.archive.saved_cells import CellFault, SavedCells
from leakwise.reading.decoding import FileFault
from leakwise.reading.tables import HEAD_ROWS, Line, plain, read_lines

FORMATS = ("csv", "jsonl", "parquet")
_SPREADSHEET_FORMATS = ("csv", "tsv", "txt", "xlsx", "xls", "ods")
_PARQUET_GROUP_ROWS = 8192
_SIGNATURE = {"path", "status", "verdict", "probability", "model"}
_COLUMN_BY_HEADING = {plain(name): name for name in (*RECORDING_COLUMNS, "channel")}


def format_of(path: Path) -> str:
    kind = _extension(path)
    if kind not in FORMATS:
        raise LeakwiseError(f"{path} is not a kind of table that leakwise writes. End it in .csv, .jsonl or .parquet.")
    if kind == "parquet":
        _parquet()
    return kind


def write_table(path: Path, kind: str, rows: Iterable[ResultRow], per: str) -> None:
    if kind == "parquet":
        _write_parquet(path, iter(rows), per)
    else:
        with open(path, "w", encoding=CSV_ENCODING if kind == "csv" else "utf-8", newline="") as file:
            write_text(file, kind, rows, per)


def write_text(file: IO[str], kind: str, rows: Iterable[ResultRow], per: str) -> None:
    if kind == "csv":
        write_csv_rows(file, columns(per), (row.values() for row in rows))
        return
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
    # JSON allows these raw, but a terminal obeys some of them, and others end a line for some readers.
    escapes = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}
    for line in map(encode, rows):
        file.write((line if line.isascii() else line.translate(escapes)) + "\n")


def _parquet() -> Any:
    return require("pyarrow.parquet", "formats", "Parquet")


def _write_parquet(path: Path, rows: Iterator[ResultRow], per: str) -> None:
    arrow = require("pyarrow", "formats", "Parquet")
    types = {str: arrow.string(), float: arrow.float64(), int: arrow.int64(), bool: arrow.bool_()}
    schema = arrow.schema({name: types[kind] for name, kind in columns(per).items()})
    with open(path, "wb") as file, _parquet().ParquetWriter(file, schema) as writer:
        while group := list(islice(rows, _PARQUET_GROUP_ROWS)):
            writer.write_table(arrow.Table.from_pylist(group, schema))


def is_results_table(path: FilePath) -> bool:
    """Tell a table of results from other files, by its columns.

    Parameters
    ----------
    path : path
        Any file, which need not exist.

    Returns
    -------
    bool

    Examples
    --------
    >>> is_results_table("recording.wav")
    False
    """
    return set(_column_names(Path(path))) >= _SIGNATURE


def has_our_columns(path: Path) -> bool:
    """Whether `path` has exactly the columns that some version of leakwise writes, so nobody has added their own."""
    names = [name for name in _column_names(path) if name not in LATER_COLUMNS]
    return any(names == [name for name in columns(per) if name not in LATER_COLUMNS] for per in PERS)


def _column_names(path: Path) -> list[str]:
    if _extension(path) not in (*FORMATS, *_SPREADSHEET_FORMATS) or not path.is_file():
        return []
    try:
        if _extension(path) in _SPREADSHEET_FORMATS:  # It may have been cut off after its header.
            with open(path, "rb") as file:
                return _header(read_lines(file, _has_header))
        with closing(_stored_rows(path)) as rows:
            return list(next(rows, (0, {}))[1])
    except FileFault, LeakwiseError, OSError, ValueError, TypeError:
        return []


def read_results(path: FilePath) -> Iterator[ResultRow]:
    """Read a table that has a row for each recording, even after a spreadsheet has saved it again.

    Parameters
    ----------
    path : path
        A .csv, .jsonl or .parquet table, or a workbook.

    Returns
    -------
    iterator of dict
        The rows, lazily, by column. `start_time` is a datetime; an empty cell is None.

    Raises
    ------
    LeakwiseError
        For a cell that cannot be read with certainty, with its row and the cause.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     table = pathlib.Path(folder, "results.csv")
    ...     _ = table.write_text("path;status;verdict;probability;model\\na.wav;ok;leak;0,98;water")
    ...     [(row["path"], row["probability"]) for row in read_results(table)]
    [('a.wav', 0.98)]
    """
    path = Path(path)
    if _extension(path) not in _SPREADSHEET_FORMATS:
        format_of(path)
    cells = SavedCells(lambda: (row for _, row in _stored_rows(path)))
    try:
        for number, stored in _stored_rows(path):
            yield _typed_row(number, stored, cells)
    except (FileFault, OSError, ValueError) as fault:
        raise LeakwiseError(f"{path}: {fault}") from fault


def _typed_row(number: int, stored: Any, cells: SavedCells) -> ResultRow:
    if not isinstance(stored, dict) or not stored.keys() >= _SIGNATURE:
        raise FileFault("This is not a table of results. Write one with `leakwise score --out`.")
    if "channel" in stored:
        raise FileFault("The table has rows finer than recordings. Write it again with --per recording.")
    try:
        return cells.typed(cleaned_row(dict.fromkeys(RECORDING_COLUMNS) | stored))
    except CellFault as fault:
        raise FileFault(
            f"In row {number}, {fault}. Correct it, or run `leakwise score --out` again to get the table back."
        ) from fault


def _stored_rows(path: Path) -> Generator[tuple[int, ResultRow]]:
    with open(path, "rb") as file:
        if _extension(path) == "parquet":
            groups = _parquet().ParquetFile(file).iter_batches(_PARQUET_GROUP_ROWS, use_threads=False)
            yield from enumerate((row for group in groups for row in group.to_pylist()), start=1)
        elif _extension(path) == "jsonl":
            yield from ((number, json.loads(line)) for number, line in enumerate(file, start=1) if line.strip())
        else:
            yield from _spreadsheet_rows(read_lines(file, _has_header))


def _spreadsheet_rows(lines: Iterator[Line]) -> Iterator[tuple[int, ResultRow]]:
    header = _header(lines)
    if not header:
        raise FileFault("This is not a table of results. Write one with `leakwise score --out`.")
    if repeated := [name for name in RECORDING_COLUMNS if header.count(name) > 1]:
        raise FileFault(f"Several columns are headed {repeated[0]}. Keep only one of them.")
    for number, cells in lines:
        row = dict.fromkeys(header) | dict(zip(header, map(unguard_cell, cells), strict=False))
        is_header = plain(row["status"] or "") == "status"  # Of a table pasted under this one.
        is_remark = not row["status"] and not row["verdict"] and not row["model"]  # Such as a total under the table.
        if not is_header and not is_remark:
            yield number, row


def _header(lines: Iterator[Line]) -> list[str]:
    """The columns' names, after any titles above them. Empty if there are none."""
    return next((names for _, cells in islice(lines, HEAD_ROWS) if set(names := _names(cells)) >= _SIGNATURE), [])


def _has_header(top: list[Line]) -> bool:
    return bool(_header(iter(top)))


def _names(headings: list[str]) -> list[str]:
    return [_COLUMN_BY_HEADING.get(plain(heading), heading) for heading in headings]


def _extension(path: Path) -> str:
    return path.suffix.lower().lstrip(".")
