"""Joining recordings to sites. What does not match is listed, and a logger that the table lacks is still ranked."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

from leakwise.field.survey.readings import Reading
from leakwise.field.survey.site_table import Deployment, loose_id


@dataclass(frozen=True, slots=True, kw_only=True)
class Unmatched:
    """A file that belongs to no listed site, or a listed site that has no file."""

    what: str  # "file" or "site".
    name: str
    logger: str
    verdict: str
    reason: str


@dataclass(slots=True, kw_only=True)
class Place:
    name: str
    stays: list[Deployment] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=list)
    note: str = ""
    left: date | None = None  # The day on which its last logger was taken away.


def place_readings(readings: list[Reading], table: list[Deployment] | None) -> tuple[list[Place], list[Unmatched]]:
    places: dict[tuple[bool, str], Place] = {}
    for listed in table or ():
        places.setdefault((True, listed.site.casefold()), Place(name=listed.site)).stays.append(listed)
    index = _Index(table or [], {name for reading in readings for name in _ids(reading)})
    unmatched = []
    for reading in readings:
        reason = ""
        if reading.time is None:
            reason = "Its time is in neither its metadata, its name nor its folder. Give --time-pattern."
        elif not reading.logger:
            reason = "Its path does not fit the logger pattern."
        else:
            stays = next(filter(None, map(index.find, _ids(reading))), [])
            if stay := next((stay for stay in stays if stay.start <= reading.time < stay.end), None):
                reading.logger = stay.logger or reading.logger
                places[True, stay.site.casefold()].readings.append(reading)
                continue
            if stays:
                reading.logger = stays[0].logger or reading.logger
                reason = f"The sites table does not say where logger {reading.logger} was at that time."
            elif table is not None:
                reason = f"Logger {reading.logger} is not in the sites table."
            name = f"{reading.logger} (unplaced)" if stays else reading.logger
            place = places.setdefault((False, name), Place(name=name, note=reason))
            place.readings.append(reading)
            later = [stay.start.date() for stay in stays if stay.start > reading.time]
            if len(place.readings) == 1 or reading.time >= (place.readings[-2].time or reading.time):
                place.left = min(later, default=None)
        if reason:
            verdict = reading.verdict or ""
            unmatched.append(
                Unmatched(what="file", name=reading.path, logger=reading.logger, verdict=verdict, reason=reason)
            )

    for place in places.values():
        if place.stays and (end := max(stay.end for stay in place.stays)) < datetime.max:
            place.left = (end - timedelta(minutes=1)).date()
        if not place.readings:
            loggers = ", ".join(dict.fromkeys(stay.logger for stay in place.stays))
            reason = "No recording matches its logger and dates." if loggers else "The table gives it no logger."
            unmatched.append(Unmatched(what="site", name=place.name, logger=loggers, verdict="", reason=reason))
    return [part for place in places.values() for part in _one_logger_at_a_time(place)], unmatched


def _ids(reading: Reading) -> tuple[str, ...]:
    return reading.other_ids or (reading.logger,)


class _Index:
    """Finds a logger's stays by its exact id, else by a loose spelling that fits only one, else by its site's name."""

    def __init__(self, table: list[Deployment], ids_in_files: set[str]) -> None:
        self._exact: dict[str, list[Deployment]] = defaultdict(list)
        self._by_site: dict[str, list[Deployment]] = defaultdict(list)
        for stay in table:
            self._exact[stay.logger].append(stay)
            self._by_site[loose_id(stay.site)].append(stay)
        in_table: dict[str, list[str]] = defaultdict(list)
        for name in self._exact.keys() - ids_in_files:
            in_table[loose_id(name)].append(name)
        self._unclaimed = in_table
        self._in_files: dict[str, list[str]] = defaultdict(list)
        for name in ids_in_files - self._exact.keys():
            self._in_files[loose_id(name)].append(name)
        self._found: dict[str, list[Deployment]] = {}

    def find(self, name: str) -> list[Deployment]:
        if name not in self._found:
            self._found[name] = self._exact.get(name) or self._loosely(name)
        return self._found[name]

    def _loosely(self, name: str) -> list[Deployment]:
        key = loose_id(name)
        if len({spelling.casefold() for spelling in self._in_files[key]}) > 1:
            return []  # 07 and 007 both record, and the table's 7 could be either.
        spellings = self._unclaimed.get(key, [])
        return self._exact[spellings[0]] if len(spellings) == 1 else self._by_site.get(key, [])


def _one_logger_at_a_time(place: Place) -> list[Place]:
    """Loggers that share a site are ranked apart, or a deaf one would clear the other's alarm."""
    nights: dict[date, set[str]] = defaultdict(set)
    for reading in place.readings:
        nights[reading.night].add(reading.logger)
    standing = {stay.logger for stay in place.stays if stay.end == datetime.max and stay.start == datetime.min}
    if sum(len(loggers) > 1 for loggers in nights.values()) < 2 and len(standing) < 2:
        return [place]
    parts = []
    for logger in dict.fromkeys(stay.logger for stay in place.stays):
        stays = [stay for stay in place.stays if stay.logger == logger]
        end = max(stay.end for stay in stays)
        parts.append(
            Place(
                name=f"{place.name} ({logger})",
                stays=stays,
                readings=[reading for reading in place.readings if reading.logger == logger],
                left=(end - timedelta(minutes=1)).date() if end < datetime.max else None,
            )
        )
    return parts
