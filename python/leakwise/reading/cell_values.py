"""Numbers and clock times as people and instruments write them in a cell."""

import math
import re
from datetime import datetime
from typing import Literal

from leakwise.reading.metadata import iso_time

Kind = Literal["number", "clock", "missing", "text"]

NUMBER = re.compile(r"[-+\u2212]?(?:\d[\d.,']*\d|\d\.?|[.,]\d+)(?:[eE][-+]?\d+)?|[-+]?(?:nan|inf)", re.IGNORECASE)
_DATE = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[- ][^\W\d]{3,9}[- ]\d{2,4}|[^\W\d]{3,9} \d\d?,? \d{4}"
_CLOCK = re.compile(rf"(?:({_DATE})[T ] *)?(?:(\d\d?):)?(\d\d):(\d\d(?:[.,]\d+)?)(Z|[-+][\d:]+)?")
_MISSING = {"", "na", "n/a", "#n/a", "null", "none", "-"}


def kind_of(cell: str) -> Kind:
    if NUMBER.fullmatch(cell):
        return "number"
    if cell.lower() in _MISSING:
        return "missing"
    return "clock" if _CLOCK.fullmatch(cell) else "text"


def parse_number(cell: str, decimal_comma: bool) -> float:
    if cell.lower() in _MISSING:
        return math.nan
    point, group = ",." if decimal_comma else ".,"
    if group not in cell:
        try:
            return float(cell.replace(point, "."))
        except ValueError:
            pass  # It may have a typographer's minus, or spaces between its thousands.
    cell = cell.replace("\u2212", "-")
    if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}([{group}' \u00a0\u202f]\d{{3}})+([{point}]\d*)?", cell):
        cell = re.sub(rf"[{group}' \u00a0\u202f]", "", cell)
    if group in cell:
        raise ValueError(cell)
    return float(cell.replace(point, "."))


def parse_clock(cell: str) -> float:
    """Seconds since midnight."""
    match = _CLOCK.fullmatch(cell)
    if not match:
        raise ValueError(cell)
    return int(match[2] or 0) * 3600 + int(match[3]) * 60 + float(match[4].replace(",", "."))


def parse_moment(cell: str) -> datetime | None:
    """The date and time in a cell, if the date can be read only one way.

    >>> parse_moment("14/03/2024 02:00:00"), parse_moment("04/03/2024 02:00:00")
    (datetime.datetime(2024, 3, 14, 2, 0), None)
    """
    match = _CLOCK.fullmatch(cell)
    if not match or not re.search(r"\d{4}", match[1] or ""):
        return None
    if re.match(r"\d{4}", cell):
        return iso_time(cell.replace("/", "-"))
    from dateutil import parser

    try:
        readings = {parser.parse(cell, dayfirst=dayfirst) for dayfirst in (True, False)}
    except ValueError:
        return None
    return readings.pop() if len(readings) == 1 else None
