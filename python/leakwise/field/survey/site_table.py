"""The user's table of loggers: which one stood where, and when."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise

from leakwise._support.errors import LeakwiseError
from leakwise._support.paths import FilePath
from leakwise.field.survey.cells import is_blank, is_day_first, parse_degrees, parse_time
from leakwise.reading import Row, read_table
from leakwise.reading.tables import plain

_ID_WORDS = ("", "id", "no", "number", "serial", "serial no", "serial number")
_COLUMNS = {
    "logger": [*(f"{thing} {word}" for thing in ("logger", "device", "sensor") for word in _ID_WORDS), *_ID_WORDS[4:]],
    "id": ["unit", "unit id", "site id", "site code"],
    "site": ["site name", "site id", "location", "name", "address", "street", "place"],
    "from": [
        *("from date", "date from", "start", "start date", "since", "valid from", "installed", "installed on"),
        *("install date", "installation date", "date installed", "deployed", "date deployed"),
    ],
    "to": ["to date", "date to", "end", "end date", "until", "valid to", "removed", "removed on", "date removed"],
    "latitude": ["lat", "latitude deg", "gps lat"],
    "longitude": ["lon", "lng", "long", "longitude deg", "gps lon"],
    "kind": ["logger kind", "logger type", "logger model", "device type", "sensor type", "type", "model"],
}
_DAY, _NOON = timedelta(days=1), timedelta(hours=12)


@dataclass(frozen=True, slots=True, kw_only=True)
class Deployment:
    """One logger's stay at one site, from `start` up to but not including `end`."""

    row: int
    logger: str
    site: str
    start: datetime = datetime.min
    end: datetime = datetime.max
    latitude: float | None = None
    longitude: float | None = None
    kind: str = ""


def loose_id(text: str) -> str:
    """What is left of an id after a spreadsheet or a typist: no case, leading zeros, apostrophe or ".0"."""
    text = unicodedata.normalize("NFKC", text).casefold().strip().removeprefix("'")
    if number := re.fullmatch(r'(?:=")?(\d+|\d{1,3}(?:[, ]\d{3})+)(?:[.,]0+)?"?', text):
        return re.sub(r"\D", "", number[1]).lstrip("0") or "0"
    return re.sub(r"[-_\s]+", " ", text)


def read_sites(path: FilePath) -> list[Deployment]:
    rows = read_table(path, _COLUMNS)
    id_column = next((name for name in ("logger", "id", "site") if any(row[name] for row in rows)), None)
    if id_column is None:
        raise LeakwiseError(f"{path} lists no loggers. It needs a column headed logger, with a row for each.")
    day_first = is_day_first(row[column] for row in rows for column in ("from", "to"))
    stays: dict[str, list[Deployment]] = defaultdict(list)
    try:
        for row in rows:
            if _is_remark(row, id_column):
                continue
            stay = _deployment(row, id_column, day_first)
            stays[stay.logger or f"row {row.number}"].append(stay)
        return [stay for each in stays.values() for stay in _in_sequence(each)]
    except ValueError as error:
        raise LeakwiseError(f"{path}: {error}") from error


def _is_remark(row: Row, id_column: str) -> bool:
    """Whether a row holds units, a total or a note, and so no logger."""
    name, filled = row[id_column].casefold(), [cell for cell in row.cells.values() if cell]
    if not plain(name + row["site"]):
        return not re.search(r"\d", "".join(filled))
    is_prose = name.startswith(("note:", "notes:", "source:", "# ")) or (id_column != "site" and len(name.split()) > 3)
    return plain(name) in ("total", "totals", "grandtotal") or (len(filled) == 1 and is_prose)


def _deployment(row: Row, id_column: str, day_first: bool | None) -> Deployment:
    logger = "" if is_blank(row[id_column]) else re.sub(r"^'|(?<=\d)[.,]0+$", "", row[id_column])
    if re.fullmatch(r"\d[.,]\d+[Ee]\+\d+", logger):
        raise ValueError(
            f"Row {row.number}: a spreadsheet has rounded the logger's id to {logger}. "
            "Format that column as text and enter the ids again."
        )
    site = " ".join(row["site"].split()) or logger
    if not site:
        raise ValueError(f"Row {row.number} names neither a logger nor a site. Fill it in or delete it.")
    start, end = (_time(row, column, day_first) for column in ("from", "to"))
    if end and end.hour == end.minute == 0:
        end += _DAY  # A last day counts whole.
    if start and end and end <= start:
        raise ValueError(f"Row {row.number}: it ends ({row['to']}) before it starts ({row['from']}). Swap the dates.")
    latitude, longitude = _degrees(row, "latitude", 90), _degrees(row, "longitude", 180)
    if (latitude is None) != (longitude is None):
        raise ValueError(f"Row {row.number} has only one of latitude and longitude. Give both, or neither.")
    return Deployment(
        row=row.number,
        logger=logger,
        site=site,
        start=start or datetime.min,
        end=end or datetime.max,
        latitude=latitude,
        longitude=longitude,
        kind="" if is_blank(row["kind"]) else unicodedata.normalize("NFKC", row["kind"]).casefold().rstrip("."),
    )


def _time(row: Row, column: str, day_first: bool | None) -> datetime | None:
    text = row[column]
    if is_blank(text) or (column == "to" and text.casefold() in ("now", "present", "current", "ongoing", "open")):
        return None
    try:
        time = parse_time(text, day_first)
    except ValueError as error:
        raise ValueError(f"Row {row.number}: cannot read {column} {text!r}: {error}. Write YYYY-MM-DD.") from error
    return time if 1900 < time.year < 9999 else None  # Databases write these for "no date".


def _degrees(row: Row, column: str, limit: float) -> float | None:
    try:
        return None if is_blank(row[column]) else parse_degrees(row[column], limit)
    except ValueError as error:
        raise ValueError(
            f"Row {row.number}: cannot read {column} {row[column]!r}: {error}. Give WGS 84 degrees, such as 22.3193."
        ) from error


def _in_sequence(stays: list[Deployment]) -> list[Deployment]:
    """One logger's stays, without overlap. A move on a day that both sites claim is taken to be at noon."""
    distinct = {replace(stay, row=0): stay for stay in reversed(stays)}
    ordered = sorted(distinct.values(), key=lambda stay: (stay.start, stay.end))
    for before, after in pairwise(range(len(ordered))):
        old, new = ordered[before], ordered[after]
        if new.start == old.start == datetime.min and old.end < new.end:
            ordered[after] = replace(new, start=old.end - (_NOON if old.end.hour == old.end.minute == 0 else 0 * _DAY))
            ordered[before] = replace(old, end=ordered[after].start)
        elif old.start < new.start and (old.end == datetime.max or new.start < old.end <= new.start + _DAY):
            move = new.start + _NOON if new.start.hour == new.start.minute == 0 else new.start
            ordered[before], ordered[after] = replace(old, end=move), replace(new, start=move)
        elif old.end > new.start:
            raise ValueError(
                f"Rows {min(old.row, new.row)} and {max(old.row, new.row)} put logger {old.logger} in two places at "
                "once. If it was moved, give each row its dates in columns headed from and to."
            )
    return ordered
