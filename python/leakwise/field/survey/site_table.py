"""The user's table of loggers: which one stood where, and when."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import pairwise

from leakwise._support.errors import LeakwiseError
from leakwise._support.paths import FilePath
from leakwise.field.survey.cells import is_blank, is_day_first, parse_degrees, parse_time
from leakwise.field.survey.grids import Grid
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
    "kind": [
        *("logger kind", "make", "logger make", "make and model", "manufacturer", "brand"),
        *("logger type", "logger model", "device type", "sensor type", "type", "model"),
    ],
}
# Read from the table's own columns, so that they also pass through to the outputs.
_EASTINGS = ("easting", "eastings", "eastingm", "x", "xcoord", "xcoordinate")
_NORTHINGS = ("northing", "northings", "northingm", "y", "ycoord", "ycoordinate")
_DAY, _NOON = timedelta(days=1), timedelta(hours=12)


@dataclass(frozen=True, slots=True, kw_only=True)
class Stay:
    """One logger's stay at one site, from `start` up to but not including `end`."""

    row: int
    logger: str
    site: str
    start: datetime = datetime.min
    end: datetime = datetime.max
    latitude: float | None = None
    longitude: float | None = None
    kind: str = ""
    extra: dict[str, str] = field(default_factory=dict, compare=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class SiteTable:
    stays: list[Stay]
    extra_columns: tuple[str, ...]  # The headings that mean nothing to a survey, as typed.
    notes: tuple[str, ...]


def loose_id(text: str) -> str:
    """What is left of an id after a spreadsheet or a typist: no case, leading zeros, apostrophe or ".0"."""
    text = unicodedata.normalize("NFKC", text).casefold().strip().removeprefix("'")
    if number := re.fullmatch(r'(?:=")?(\d+|\d{1,3}(?:[, ]\d{3})+)(?:[.,]0+)?"?', text):
        return re.sub(r"\D", "", number[1]).lstrip("0") or "0"
    return re.sub(r"[-_\s]+", " ", text)


def read_sites(path: FilePath, crs: str | None) -> SiteTable:
    grid = None if crs is None else Grid(crs)
    rows = read_table(path, _COLUMNS)
    id_column = next((name for name in ("logger", "id", "site") if any(row[name] for row in rows)), None)
    if id_column is None:
        raise LeakwiseError(f"{path} lists no loggers. It needs a column headed logger, with a row for each.")
    day_first = is_day_first(row[column] for row in rows for column in ("from", "to"))
    extra_columns = tuple(dict.fromkeys(heading for row in rows for heading in row.extra))
    axes = [heading for names in (_EASTINGS, _NORTHINGS) for heading in _first_named(extra_columns, names)]
    if grid and len(axes) < 2:
        raise LeakwiseError(f"{path} has no columns headed easting and northing for --crs (crs=) to convert.")
    by_logger: dict[str, list[Stay]] = defaultdict(list)
    try:
        for row in rows:
            if is_remark(row, id_column, is_free_text=id_column == "site"):
                continue
            stay = _stay(row, id_column, day_first)
            if grid and stay.latitude is None:
                stay = _on_grid(stay, grid, *axes)
            by_logger[stay.logger or f"row {row.number}"].append(stay)
        stays = [stay for each in by_logger.values() for stay in _in_sequence(each)]
    except ValueError as error:
        raise LeakwiseError(f"{path}: {error}") from error
    notes = []
    if len(axes) == 2 and not grid and any(stay.latitude is None for stay in stays):
        notes.append(
            f"The sites table has {axes[0]} and {axes[1]}, but does not say of which map grid. "
            "For a map and incidents, name it with --crs, such as EPSG:27700."
        )
    return SiteTable(stays=stays, extra_columns=extra_columns, notes=tuple(notes))


def _first_named(headings: tuple[str, ...], names: tuple[str, ...]) -> list[str]:
    return [heading for name in names for heading in headings if plain(heading) == name][:1]


def is_remark(row: Row, id_column: str, *, is_free_text: bool) -> bool:
    """Whether a row holds units, a total or a note. An id that `is_free_text` may be several words long."""
    name, filled = row[id_column].casefold(), [cell for cell in row.cells.values() if cell]
    if not plain(name + row["site"]):
        return not re.search(r"\d", "".join(filled))
    is_prose = name.startswith(("note:", "notes:", "source:", "# ")) or (not is_free_text and len(name.split()) > 3)
    return plain(name) in ("total", "totals", "grandtotal") or (len(filled) == 1 and is_prose)


def _on_grid(stay: Stay, grid: Grid, *axes: str) -> Stay:
    easting, northing = (stay.extra.get(heading, "") for heading in axes)
    if is_blank(easting) and is_blank(northing):
        return stay
    try:
        latitude, longitude = grid.position(easting, northing)
    except ValueError as error:
        raise ValueError(
            f"Row {stay.row}: cannot place easting {easting!r}, northing {northing!r}: {error}. Check them and --crs."
        ) from error
    return replace(stay, latitude=latitude, longitude=longitude)


def _stay(row: Row, id_column: str, day_first: bool | None) -> Stay:
    logger = "" if is_blank(row[id_column]) else re.sub(r"^'|(?<=\d)[.,]0+$", "", row[id_column])
    if re.fullmatch(r"\d[.,]\d+[Ee]\+\d+", logger):
        raise ValueError(
            f"Row {row.number}: a spreadsheet has rounded the logger's id to {logger}. "
            "Format that column as text and enter the ids again."
        )
    site = " ".join(unicodedata.normalize("NFC", row["site"]).split()) or logger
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
    return Stay(
        row=row.number,
        logger=logger,
        site=site,
        start=start or datetime.min,
        end=end or datetime.max,
        latitude=latitude,
        longitude=longitude,
        kind="" if is_blank(row["kind"]) else row["kind"],
        extra=dict(row.extra),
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
            f"Row {row.number}: cannot read {column} {row[column]!r}: {error}. "
            "Give WGS 84 degrees, such as 22.3193, or head the columns easting and northing and give --crs."
        ) from error


def _in_sequence(stays: list[Stay]) -> list[Stay]:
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
