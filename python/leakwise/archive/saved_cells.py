"""The cells of a results table, as leakwise wrote them or as a spreadsheet spelled them when it saved it again."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, get_args

from leakwise.archive.rows import RECORDING_COLUMNS, ResultRow
from leakwise.model.verdicts import Status, Verdict
from leakwise.reading.clock import time_from_name

# As spreadsheets write them in the larger European languages.
_TRUE = "true wahr vrai verdadero verdadeiro vero waar sant sand tosi prawda pravda igaz истина 1 yes y".split()  # noqa: SIM905
_FALSE = "false falsch faux falso onwaar falskt falsk usann epätosi fałsz nepravda hamis ложь 0 no n".split()  # noqa: SIM905
_TRUTHS = {"": False} | dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)
_WORDS = {"status": get_args(Status), "verdict": get_args(Verdict)}
_EMPTY = {"", "-", "\u2013", "\u2014", "na", "n/a", "#n/a", "nan", "null", "none"}  # As R and pandas write it, too.

_EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # As in 8,000 and 4.096.
_DECIMAL_MARK = re.compile(r"[-+]?\d*([.,])\d+%?")
_ROUNDED_ID = re.compile(r"\d(?:[.,]\d+)?E\+\d+")
_DAY_OR_MONTH = re.compile(r"(\d\d?)([-/. ])\s?(\d\d?)\2\s?(?:\d\d){1,2}(?!\d)")
_SERIAL_DAY = re.compile(r"[2-6]\d{4}(?:[.,]\d+)?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)


class CellFault(ValueError):
    """A cell that cannot be read with certainty."""


class SavedCells:
    """Gives a table's rows their types. `rows` reads the table anew, when a cell's spelling is open to two readings."""

    def __init__(self, rows: Callable[[], Iterable[ResultRow]]) -> None:
        self._rows = rows

    def typed(self, stored: ResultRow) -> ResultRow:
        row = {}
        for name, kind in RECORDING_COLUMNS.items():
            value = stored.get(name)
            try:
                row[name] = self._cell(value, name, kind, stored)
            except (ValueError, TypeError, OverflowError) as error:
                cause = error if isinstance(error, CellFault) else "is not as leakwise wrote it"
                raise CellFault(f"the {name} {value!r} {cause}") from error
        if not row["path"] or not row["status"]:
            raise CellFault("the path or the status is empty")
        if (row["status"] == "ok") != (row["verdict"] is not None):
            raise CellFault(f"the status {row['status']!r} does not go with the verdict {row['verdict'] or ''!r}")
        if row["verdict"] and row["probability"] is None:
            raise CellFault("the verdict has no probability")
        return row

    def _cell(self, value: Any, name: str, kind: type, stored: ResultRow) -> Any:
        text = "" if value is None else str(value)
        word = unicodedata.normalize("NFKC", text).strip().casefold()
        if kind is bool:
            if word not in _TRUTHS:
                raise CellFault("is neither true nor false")
            return _TRUTHS[word]
        if not text or (word in _EMPTY and name != "path"):
            return None
        if name == "start_time":
            return self._time(text, str(stored.get("path")))
        if name in _WORDS:
            word = re.sub("[ -]", "_", word)
            if word not in _WORDS[name]:
                raise CellFault(f"is none of {', '.join(_WORDS[name])}")
            return word
        if name == "device" and _ROUNDED_ID.fullmatch(text):
            raise CellFault("is an id that a spreadsheet took for a number and rounded")
        if kind is not float:
            return text
        number = self._number(word) if isinstance(value, str) else float(value)
        if not math.isfinite(number) or (name == "probability" and not 0 <= number <= 1):
            raise CellFault("is out of range; a spreadsheet may have dropped its decimal point")
        return number

    def _number(self, text: str) -> float:
        text = re.sub(r"[\s'\u2019]", "", text).replace("\u2212", "-")
        if text.endswith("%"):
            return round(self._number(text[:-1]) / 100, 10)
        if text.startswith("(") and text.endswith(")"):
            return -self._number(text[1:-1])
        marks = re.findall("[.,]", text)
        if _EITHER_MARK.fullmatch(text):
            decimal = self._decimal_mark
        else:  # A mark that comes twice parts thousands.
            decimal = marks[-1] if marks and marks.count(marks[-1]) == 1 else ""
        return float(text.translate({ord(mark): "." if mark == decimal else None for mark in ".,"}))

    @cached_property
    def _decimal_mark(self) -> str:
        for row in self._rows():
            for name in ("probability", "floor_db", "spread_db", "duration_s"):
                text = str(row.get(name))
                if (match := _DECIMAL_MARK.fullmatch(text)) and not _EITHER_MARK.fullmatch(text):
                    return match[1]
        return "."

    def _time(self, text: str, path: str) -> datetime:
        if "T" in text:
            with suppress(ValueError):
                return datetime.fromisoformat(text)
        readings = _readings(text)
        time = readings[0] if readings[0] == readings[-1] else readings[0 if self._is_day_first else -1]
        # A spreadsheet keeps only what it shows, often without the seconds or the time of day. The name has them.
        named = time_from_name(path)
        if named and not time.tzinfo:
            minute = named.replace(second=0, microsecond=0, tzinfo=None)
            if time == minute or (":" not in text and time == minute.replace(hour=0, minute=0)):
                return named
        return time

    @cached_property
    def _is_day_first(self) -> bool:
        orders = set()
        for row in self._rows():
            text = str(row.get("start_time")).strip()
            if not (match := _DAY_OR_MONTH.match(text)):
                continue
            first, second = int(match[1]), int(match[3])
            named = time_from_name(str(row.get("path")))
            if max(first, second) > 12 or match[2] == ".":
                orders.add(second <= 12)
            elif named and first != second and {first, second} == {named.day, named.month}:
                orders.add(first == named.day)
        if len(orders) != 1:
            raise CellFault("may have the day or the month first, and the table does not show which")
        return orders.pop()


def _readings(text: str) -> list[datetime]:
    """The time with its day first and with its month first, or the one time that it can be."""
    from dateutil.parser import parse

    text = unicodedata.normalize("NFKC", text).strip()
    if _SERIAL_DAY.fullmatch(text):
        return [_SPREADSHEET_EPOCH + timedelta(seconds=round(86_400 * float(text.replace(",", "."))))]
    orders = (True, False) if _DAY_OR_MONTH.match(text) else (False,)
    readings = [parse(text, default=datetime(2000, 1, 1), dayfirst=is_day_first) for is_day_first in orders]
    if readings[0] != parse(text, default=datetime(2004, 3, 3), dayfirst=orders[0]):
        raise CellFault("lacks its day, month or year")
    return readings
