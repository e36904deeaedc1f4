"""Tables of results in CSV, JSON Lines and Parquet: writing them, and reading them back."""

import csv
import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice, starmap
from pathlib import Path
from typing import IO, Any

from leakwise._support.cells import guard_cell, unguard_cell
from leakwise._support.errors import LeakwiseError
from leakwise._support.extras import require
from leakwise._support.paths import FilePath
from leakwise.archive.rows import PERS, RECORDING_COLUMNS, Row, columns
from leakwise.reading.decoding import FileFault
from leakwise.reading.tables import Line, read_lines

FORMATS = ("csv", "jsonl", "parquet")
_PARQUET_GROUP_ROWS = 8192
_SIGNATURE = {"path", "status", "verdict", "probability", "model"}


def format_of(path: Path) -> str:
    kind = path.suffix.lower().lstrip(".")
    if kind not in FORMATS:
        raise LeakwiseError(f"{path} is not a kind of table that leakwise writes. End it in .csv, .jsonl or .parquet.")
    if kind == "parquet":
        _parquet()
    return kind


def write_table(path: Path, kind: str, rows: Iterable[Row], per: str) -> None:
    if kind == "parquet":
        _write_parquet(path, iter(rows), per)
    else:
        with open(path, "w", encoding="utf-8", newline="") as file:
            write_text(file, kind, rows, per)


def write_text(file: IO[str], kind: str, rows: Iterable[Row], per: str) -> None:
    if kind == "jsonl":
        encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
        # These three end a line for some readers, and JSON allows them raw.
        breaks = {ord(mark): f"\\u{ord(mark):04x}" for mark in "\x85\u2028\u2029"}
        for line in map(encode, rows):
            file.write((line if line.isascii() else line.translate(breaks)) + "\n")
        return
    writer = csv.writer(file)
    writer.writerow(columns(per))
    for row in rows:
        for name in ("path", "model", "message", "reasons", "device"):
            row[name] = guard_cell(row[name])
        writer.writerow(row.values())


def _parquet() -> Any:
    return require("pyarrow.parquet", "formats", "Parquet")


def _write_parquet(path: Path, rows: Iterator[Row], per: str) -> None:
    arrow = require("pyarrow", "formats", "Parquet")
    types = {str: arrow.string(), float: arrow.float64(), int: arrow.int64(), bool: arrow.bool_()}
    schema = arrow.schema({name: types[kind] for name, kind in columns(per).items()})
    with open(path, "wb") as file, _parquet().ParquetWriter(file, schema) as writer:
        while group := list(islice(rows, _PARQUET_GROUP_ROWS)):
            writer.write_table(arrow.Table.from_pylist(group, schema))


def is_results_table(path: FilePath) -> bool:
    """Whether `path` is a table of results, judging by its first row."""
    return set(_column_names(Path(path))) >= _SIGNATURE


def has_our_columns(path: Path) -> bool:
    """Whether `path` has exactly the columns that leakwise writes, so that nobody has added their own."""
    names = _column_names(path)
    return any(names == list(columns(per)) for per in PERS)


def _column_names(path: Path) -> list[str]:
    if path.suffix.lower().lstrip(".") not in FORMATS or not path.is_file():
        return []
    try:
        if path.suffix.lower() == ".csv":  # It may have been cut off after its header.
            with open(path, "rb") as file:
                return next(read_lines(file, _has_header), (0, []))[1]
        return list(next(_stored_rows(path), (0, {}))[1])
    except (FileFault, OSError, ValueError, TypeError):
        return []


def read_results(path: FilePath) -> Iterator[Row]:
    """Yield the rows of a per-recording table as typed dicts. `start_time` is a datetime; an empty cell is None."""
    path = Path(path)
    format_of(path)
    try:
        yield from starmap(_typed_row, _stored_rows(path))
    except (FileFault, OSError, ValueError) as fault:
        raise LeakwiseError(f"{path}: {fault}") from fault


def _typed_row(number: int, stored: Any) -> Row:
    if not isinstance(stored, dict) or not stored.keys() >= _SIGNATURE:
        raise FileFault("This is not a table of results. Write one with `leakwise score --out`.")
    if "channel" in stored:
        raise FileFault("The table has rows finer than recordings. Write it again with --per recording.")
    try:
        row = {name: _typed(stored.get(name), kind) for name, kind in RECORDING_COLUMNS.items()}
        return row | {"start_time": datetime.fromisoformat(row["start_time"]) if row["start_time"] else None}
    except (ValueError, TypeError) as error:
        raise FileFault(f"Row {number} is not as leakwise wrote it ({error}). Write the table again.") from error


def _stored_rows(path: Path) -> Iterator[tuple[int, Row]]:
    with open(path, "rb") as file:
        if path.suffix.lower() == ".parquet":
            groups = _parquet().ParquetFile(file).iter_batches(_PARQUET_GROUP_ROWS, use_threads=False)
            yield from enumerate((row for group in groups for row in group.to_pylist()), start=1)
        elif path.suffix.lower() == ".jsonl":
            yield from ((number, json.loads(line)) for number, line in enumerate(file, start=1) if line.strip())
        else:
            lines = read_lines(file, _has_header)
            _, header = next(lines, (0, []))
            for number, cells in lines:
                yield number, dict.fromkeys(header) | dict(zip(header, map(unguard_cell, cells), strict=False))


def _has_header(top: list[Line]) -> bool:
    return bool(top) and set(top[0][1]) >= _SIGNATURE


def _typed(value: Any, kind: type) -> Any:
    if kind is bool:
        return str(value).lower() == "true"
    if value is None or value == "":
        return None
    return float(str(value).replace(",", ".")) if kind is float else value
