"""Dates and coordinates as people type them into a table."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import datetime, timedelta

from dateutil import parser

_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([-/. ]) ?(\d\d?)\2 ?(?:\d{4}|\d\d)(?![\d:])")
_SPREADSHEET_DAY = re.compile(r"[345]\d{4}([.,]\d+)?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_ANGLE = re.compile(
    r"([NSEW])?\s*([-+]?[\d.]+(?:E[-+]?\d+)?)\s*°?\s*(?:([\d.]+)\s*['\u2032]\s*(?:([\d.]+)\s*\")?)?\s*([NSEW])?"
)
_BLANKS = {"", "-", "--", "\u2013", "\u2014", "n/a", "#n/a", "na", "nan", "none", "null"}


def is_blank(text: str) -> bool:
    return text.casefold() in _BLANKS


def is_day_first(texts: Iterable[str]) -> bool | None:
    """Whether a table's numeric dates start with the day; None if they do not show it, or contradict each other."""
    orders = set()
    for match in filter(None, map(_YEAR_LAST.search, texts)):
        if int(match[1]) > 12 or match[2] == ".":
            orders.add(True)
        if int(match[3]) > 12:
            orders.add(False)
    return orders.pop() if len(orders) == 1 else None


def parse_time(text: str, day_first: bool | None) -> datetime:
    """A local time; a bare date gives its midnight. Raises ValueError with the cause."""
    text = unicodedata.normalize("NFKC", text).removeprefix("'")
    if _SPREADSHEET_DAY.fullmatch(text):
        return _SPREADSHEET_EPOCH + timedelta(minutes=round(1440 * float(text.replace(",", "."))))
    numeric = _YEAR_LAST.search(text)
    if numeric and day_first is None and int(numeric[1]) != int(numeric[3]):
        raise ValueError("the table does not show whether the day or the month comes first")
    # Told that the day comes first, dateutil would also read 2024-03-05 as the 3rd of May.
    swapped = bool(numeric and day_first)
    try:
        # It fills in what is missing from its default, so two defaults show whether anything is.
        times = {
            parser.parse(text, default=datetime(year, month, month), dayfirst=swapped, ignoretz=True)
            for year, month in ((2000, 1), (2004, 3))
        }
    except (ValueError, OverflowError) as error:
        raise ValueError("it is not a date") from error
    if len(times) > 1:
        raise ValueError("it lacks a day, a month or a year")
    return times.pop()


def parse_degrees(text: str, limit: float) -> float:
    """Decimal degrees, or degrees, minutes and seconds. Raises ValueError with the cause."""
    text = unicodedata.normalize("NFKC", text.replace("\u2033", '"').replace("º", "°")).removeprefix("'")
    match = _ANGLE.fullmatch(text.upper().replace(",", ".").replace("\u2212", "-"))
    if not match:
        raise ValueError("it is not a number")
    size = abs(float(match[2])) + float(match[3] or 0) / 60 + float(match[4] or 0) / 3600
    if size > limit:
        raise ValueError(f"it is not within {limit:g} degrees")
    return -size if match[2].startswith("-") or (match[1] or match[5]) in ("S", "W") else size


def grid_readings(text: str) -> list[float]:
    """What an easting or northing may mean: "836,120" is 836120 or 836.12, and only the grid can tell which."""
    text = re.sub(r"[\s'\u2019]|m$", "", unicodedata.normalize("NFKC", text)).replace("\u2212", "-")
    readings = []
    for thousands, point in (",.", ".,"):
        pattern = rf"[-+]?(\d+|\d{{1,3}}([{thousands}]\d{{3}})+)([{point}]\d*)?([Ee]\+?\d+)?"
        if re.fullmatch(pattern, text):
            readings.append(float(text.replace(thousands, "").replace(point, ".")))
    if not readings:
        raise ValueError("it is not a number")
    return sorted(set(readings))
