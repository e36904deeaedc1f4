"""Writing CSV that a spreadsheet opens rightly: accents intact, and users' text never run as a formula."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

from leakwise._support.outputs import replacing
from leakwise._support.text import as_text

CSV_ENCODING = "utf-8-sig"  # Without the byte order mark, Excel reads UTF-8 as the computer's old code page.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(path: Path, header: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    """Write a table in one step, as `replacing` does. Give numbers as numbers: text such as "-1" is guarded."""
    with replacing(path) as scratch, open(scratch, "w", encoding=CSV_ENCODING, newline="") as file:
        write_csv_rows(file, header, rows)


def write_csv_rows(file: IO[str], header: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    """As `write_csv`, to a file opened with newline="". None is an empty cell."""
    writer = csv.writer(file)
    writer.writerow(_cells(header))
    writer.writerows(map(_cells, rows))


def _cells(row: Iterable[Any]) -> list[Any]:
    return [guard_cell(as_text(value)) if isinstance(value, str) else value for value in row]


def guard_cell(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula. Numbers pass unchanged.

    >>> guard_cell("=1+1.wav"), guard_cell(-42.5)
    ("'=1+1.wav", -42.5)
    """
    # Text that already looks guarded is guarded again, so that reading it back is exact.
    return "'" + value if isinstance(value, str) and value.lstrip("'").startswith(_FORMULA_STARTS) else value


def unguard_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and text.lstrip("'").startswith(_FORMULA_STARTS) else text
