"""Joining recordings to sites. What does not match is listed, and a logger that the table lacks is still ranked."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from itertools import pairwise

from leakwise.field.survey.findings import Visit
from leakwise.field.survey.nights import Night
from leakwise.field.survey.periods import Period
from leakwise.field.survey.readings import Reading
from leakwise.field.survey.site_table import Stay, loose_id


@dataclass(frozen=True, slots=True, kw_only=True)
class Unmatched:
    """A file that belongs to no listed site, a listed site that has no file, or a finding at an unknown site.

    Attributes
    ----------
    what : "file", "site" or "finding"
    name : str
        The file's path, or the site's name.
    logger, verdict : str
        Empty where there is none.
    reason : str
    extra : dict
        For a site, the sites table's own columns.

    Examples
    --------
    >>> from leakwise import survey
    >>> paths = ["Quay/20240302.wav", "Quay/test.wav"]
    >>> rows = [{"path": path, "status": "ok", "verdict": "unsure", "floor_db": -52.0} for path in paths]
    >>> [(each.what, each.name) for each in survey(rows).unmatched]
    [('file', 'Quay/test.wav')]
    """

    what: str
    name: str
    logger: str = ""
    verdict: str = ""
    reason: str
    extra: dict[str, str] = field(default_factory=dict)


@dataclass(slots=True, kw_only=True, eq=False)
class Place:
    """All that the files and the tables hold of one site."""

    name: str
    stays: list[Stay] = field(default_factory=list)  # In order of time.
    readings: list[Reading] = field(default_factory=list)
    nights: list[Night] = field(default_factory=list)
    visits: list[Visit] = field(default_factory=list)
    note: str = ""
    left: date | None = None  # The day on which its last logger was taken away.

    @property
    def extra(self) -> dict[str, str]:
        """The table's own columns, each from the latest row that fills it."""
        return {heading: cell for stay in self.stays for heading, cell in stay.extra.items() if cell}

    def until(self, day: date) -> Place:
        """What was known of it on that night."""
        nights = [night for night in self.nights if night.date <= day]
        return replace(self, nights=nights, visits=[visit for visit in self.visits if visit.date <= day])

    def kind_of(self, logger: str, sample_rate: float | None) -> str:
        listed = next((stay.kind for stay in reversed(self.stays) if stay.logger == logger and stay.kind), "")
        return listed or (f"{sample_rate:g} Hz" if sample_rate else "")


def place_readings(
    readings: list[Reading], table: list[Stay] | None, period: Period
) -> tuple[list[Place], list[Unmatched]]:
    listed = _listed_places(table or [])
    unlisted: dict[str, Place] = {}
    index = _Index(table or [], readings)
    unmatched = []
    for reading in sorted(readings, key=lambda each: each.time or datetime.min):
        if reading.time is None:
            reason = "Its time is in neither its metadata, its name nor its folder. Give --time-pattern."
        elif not reading.origin.name:
            reason = "Its path does not fit the logger pattern."
        else:
            stays = index.stays_of(reading)
            if stays:
                reading.logger = stays[0].logger or reading.logger
            if stay := next((stay for stay in stays if stay.start <= reading.time < stay.end), None):
                reading.logger = stay.logger or reading.logger
                listed[stay.row].readings.append(reading)
                continue
            if stays:
                name = f"{reading.logger} (unplaced)"
                reason = f"The sites table does not say where logger {reading.logger} was at that time."
            else:
                name = reading.origin.name
                reason = "" if table is None else f"Logger {reading.logger} is not in the sites table."
            place = unlisted.get(name) or unlisted.setdefault(name, Place(name=name, note=reason))
            place.readings.append(reading)
            place.left = min((stay.start.date() for stay in stays if stay.start > reading.time), default=None)
        if reason:
            facts = {"name": reading.path, "logger": reading.logger, "verdict": reading.verdict or ""}
            unmatched.append(Unmatched(what="file", reason=reason, extra={}, **facts))
    places = list(dict.fromkeys(listed.values()))
    unmatched.sort(key=lambda each: each.name)
    unmatched += [_without_files(place) for place in places if not place.readings]
    return [part for place in (*places, *unlisted.values()) for part in _by_source(place, period)], unmatched


def _listed_places(table: list[Stay]) -> dict[int, Place]:
    """By row. Loggers that share a site are ranked apart, or a deaf one would clear the other's alarm."""
    by_site: dict[str, list[Stay]] = defaultdict(list)
    for stay in table:
        by_site[stay.site.casefold()].append(stay)
    places = {}
    for stays in by_site.values():
        site = stays[0].site
        stays.sort(key=lambda stay: (stay.start, stay.end))
        is_shared = any(earlier.start == later.start for earlier, later in pairwise(stays) if earlier.end == later.end)
        groups: dict[str, list[Stay]] = defaultdict(list)
        for stay in stays:
            groups[f"{site} ({stay.logger})" if is_shared else site].append(stay)
        for name, group in groups.items():
            end = max(stay.end for stay in group)
            left = (end - timedelta(minutes=1)).date() if end < datetime.max else None
            places.update(dict.fromkeys((stay.row for stay in group), Place(name=name, stays=group, left=left)))
    return places


def _without_files(place: Place) -> Unmatched:
    loggers = ", ".join(dict.fromkeys(stay.logger for stay in place.stays))
    reason = "No recording matches its logger and dates." if loggers else "The table gives it no logger."
    return Unmatched(what="site", name=place.name, logger=loggers, reason=reason, extra=place.extra)


def _by_source(place: Place, period: Period) -> Iterator[Place]:
    """Two loggers that record side by side under one name are ranked apart too. Both keep the name."""
    sources: dict[str, list[Reading]] = defaultdict(list)
    for reading in place.readings:
        sources[reading.origin.source].append(reading)
    if not _run_side_by_side([[each for each in group if each.verdict] for group in sources.values()], period):
        yield place
        return
    note = f"Other loggers have the name {place.name} too. Tell them apart with --logger-pattern or --sites."
    have_one_id = len({each.logger for each in place.readings}) == 1
    for source, readings in sources.items():
        if have_one_id:
            for reading in readings:
                reading.logger = source
        yield replace(place, readings=readings, visits=[], note=f"{place.note} {note}".strip())


def _run_side_by_side(groups: Sequence[Sequence[Reading]], period: Period) -> bool:
    """Whether the groups share more nights than a handover or a stray copy would give them."""
    if len(groups) < 2:
        return False
    nights = [{period.of(each.time) for each in group if each.time} for group in groups]
    sharing = Counter(night for own in nights if len(own) > 1 for night in own)
    return sum(count > 1 for count in sharing.values()) >= 2


class _Index:
    """Finds a logger's stays by its exact id, else by a loose spelling that fits only one, else by its site's name."""

    def __init__(self, table: list[Stay], readings: list[Reading]) -> None:
        self._exact: dict[str, list[Stay]] = defaultdict(list)
        self._by_site: dict[str, list[Stay]] = defaultdict(list)
        for stay in table:
            self._exact[stay.logger].append(stay)
            self._by_site[loose_id(stay.site)].append(stay)
        ids_in_files = {alias for origin in {each.origin for each in readings} for alias in origin.aliases}
        self._unclaimed = _by_loose_id(self._exact.keys() - ids_in_files)
        self._in_files = _by_loose_id(ids_in_files - self._exact.keys())
        self._found: dict[tuple[str, ...], list[Stay]] = {}

    def stays_of(self, reading: Reading) -> list[Stay]:
        aliases = reading.origin.aliases
        if aliases not in self._found:
            self._found[aliases] = next(filter(None, self._candidates(aliases)), [])
        return self._found[aliases]

    def _candidates(self, aliases: tuple[str, ...]) -> Iterator[list[Stay]]:
        for alias in aliases:
            yield self._exact.get(alias, [])
            key = loose_id(alias)
            spellings = self._unclaimed.get(key, [])
            # If 07 and 007 both record, the table's 7 could be either.
            is_ambiguous = len({spelling.casefold() for spelling in self._in_files.get(key, ())}) > 1
            if len(spellings) == 1 and not is_ambiguous:
                yield self._exact[spellings[0]]
        for alias in aliases:
            yield self._by_site.get(loose_id(alias), [])


def _by_loose_id(ids: set[str]) -> dict[str, list[str]]:
    spellings = defaultdict(list)
    for name in ids:
        spellings[loose_id(name)].append(name)
    return spellings


def _as_typed(name: str) -> str:
    """A name as a crew may type it: loosely, and without accents."""
    return "".join(each for each in unicodedata.normalize("NFD", loose_id(name)) if not unicodedata.combining(each))


def place_findings(visits: list[Visit], places: list[Place]) -> list[Unmatched]:
    """Give each visit to the site that it names, or to the site at which the logger that it names then stood."""
    by_name: dict[str, list[Place]] = defaultdict(list)
    by_logger: dict[str, list[tuple[Place, date, date]]] = defaultdict(list)
    for place in places:
        for name in {place.name, *(stay.site for stay in place.stays)}:
            by_name[_as_typed(name)].append(place)
        spans = [(stay.logger, stay.start.date(), stay.end.date()) for stay in place.stays]
        for logger, first, last in spans or {(night.logger, date.min, date.max) for night in place.nights}:
            by_logger[_as_typed(logger)].append((place, first, last))
    unmatched = []
    for visit in visits:
        key = _as_typed(visit.site)
        by_id = [place for place, first, last in by_logger.get(key, ()) if first <= visit.date <= last]
        named = by_name.get(key) or by_id[:1]
        # One site's loggers share its visits. Namesakes such as 07 and 007 do not.
        exact = [place for place in named if place.name == visit.site]
        if len(exact) == 1:
            named = exact
        if len({place.stays[0].site if place.stays else id(place) for place in named}) == 1:
            for place in named:
                place.visits.append(visit)
            continue
        cause = "more than one site" if named else "no site or logger of the survey"
        reason = f"The finding of {visit.date} ({visit.finding}) names {cause}."
        unmatched.append(Unmatched(what="finding", name=visit.site, reason=reason))
    return unmatched
