"""Dates and coordinates as people type them into a table."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import datetime, timedelta

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_TIME = re.compile(
    r"(?:T|,?\s+)(\d\d?):(\d\d)(?::\d\d(?:[.,]\d+)?)?\s*(?:([ap])\.?m\.?)?\s*(?:Z|UTC|[+-]\d\d:?\d\d)?$", re.I
)
_NUMERIC = re.compile(r"(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{4}|\d\d)")
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.](\d\d?)[-/.](\d\d?)|(\d\d)(\d\d))")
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
    for text in texts:
        if match := _NUMERIC.fullmatch(_TIME.sub("", text)):
            if int(match[1]) > 12 or "." in match[0]:
                orders.add(True)
            if int(match[2]) > 12:
                orders.add(False)
    return orders.pop() if len(orders) == 1 else None


def parse_time(text: str, day_first: bool | None) -> datetime:
    """A local time; a bare date gives its midnight. Raises ValueError with the cause."""
    text = unicodedata.normalize("NFKC", text)
    if re.fullmatch(r"[345]\d{4}([.,]\d+)?", text):
        return _SPREADSHEET_EPOCH + timedelta(minutes=round(1440 * float(text.replace(",", "."))))
    hour = minute = 0
    if clock := _TIME.search(text):
        hour, minute, text = int(clock[1]), int(clock[2]), text[: clock.start()]
        if clock[3]:
            hour = hour % 12 + 12 * (clock[3] in "pP")
    named = [_MONTHS.index(word[:3]) + 1 for word in re.findall("[a-z]+", text.casefold()) if word[:3] in _MONTHS]
    numbers = re.findall(r"\d+", text)
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day = map(int, filter(None, match.groups()))
    elif len(named) == 1 and len(numbers) == 2:
        month, (day, year) = named[0], map(int, numbers[::-1] if len(numbers[0]) == 4 else numbers)
    elif match := _NUMERIC.fullmatch(text):
        day, month, year = map(int, match.groups())
        if day_first is None and day != month:
            raise ValueError("the table does not show whether the day or the month comes first")
        if day_first is False:
            day, month = month, day
    else:
        raise ValueError("it is not a date")
    return datetime(year + 2000 * (year < 100), month, day, hour, minute)


def parse_degrees(text: str, limit: float) -> float:
    """Decimal degrees, or degrees, minutes and seconds. Raises ValueError with the cause."""
    text = unicodedata.normalize("NFKC", text.replace("\u2033", '"').replace("º", "°"))
    match = _ANGLE.fullmatch(text.upper().replace(",", ".").replace("\u2212", "-"))
    if not match:
        raise ValueError("it is not a number")
    size = abs(float(match[2])) + float(match[3] or 0) / 60 + float(match[4] or 0) / 3600
    if size > limit:
        raise ValueError(f"it is not within {limit:g} degrees")
    return -size if match[2].startswith("-") or (match[1] or match[5]) in ("S", "W") else size
