"""One scored recording, and which logger made it when."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from typing import Any

from leakwise._support.errors import LeakwiseError
from leakwise.field.survey.folders import COUNTED, SEPARATORS, calendar_folders, folder_date, without_dates
from leakwise.reading.clock import STAMP, compile_pattern, find_stamp, time_from_name

_TIME_OF_DAY = re.compile(r"(?:^|[-_ T])([01]\d|2[0-3])[-_.h:]?((?<=[h:])[0-5]\d|[0-5][05])(?:[-_.]?[0-5]\d)?$")
_COUNTED_WORD = re.compile(rf"(?:^|[-_ ]+){COUNTED}(?![^-_ ])", re.IGNORECASE)
_LEADING_COUNT = re.compile(r"(?P<count>[A-Za-z]*[-_ ]?\d+)(?:[-_ ]+(?P<id>.*))?")
_TRAILING_COUNT = re.compile(r"(?P<id>.*\d.*)[-_ ]\d+")
_COPY_MARK = re.compile(r"( \(\d+\)| - Copy| copy)$")


@dataclass(slots=True, kw_only=True, eq=False)
class Reading:
    """A row of results. `logger` and `time` stay empty where neither the file nor its path tells them."""

    path: str
    verdict: str | None
    probability: float | None
    floor_db: float | None
    spread_db: float | None
    sample_rate: float | None
    model: str
    message: str
    device: str
    time: datetime | None  # Local clock time, without a zone.
    logger: str = ""
    other_ids: tuple[str, ...] = ()  # What else in the path a sites table might call this logger, best first.

    @property
    def night(self) -> date:
        """Nights run from noon to noon and bear the date of their evening."""
        assert self.time is not None
        return (self.time - timedelta(hours=12)).date()


def _trail(path: str) -> str:
    """`path` with forward slashes, and with a zip file standing as the folder of its members."""
    member, _, package = path.replace("\\", "/").partition("::")
    return f"{os.path.splitext(package)[0]}/{member.partition('://')[2]}" if package else member


def as_reading(row: Mapping[str, Any], time_pattern: str | None, zone: tzinfo | None) -> Reading:
    path = str(row.get("path") or "")
    time = (time_pattern and time_from_name(_trail(path), time_pattern)) or row.get("start_time")
    time = find_stamp(time) if isinstance(time, str) else time
    time = time or time_from_name(_trail(path))
    if time and time.tzinfo:
        time = (time.astimezone(zone) if zone else time).replace(tzinfo=None)
    judged = row.get("status") == "ok" and row.get("floor_db") is not None
    return Reading(
        path=path,
        verdict=row["verdict"] if judged else None,
        probability=row.get("probability"),
        floor_db=row.get("floor_db"),
        spread_db=row.get("spread_db"),
        sample_rate=row.get("sample_rate"),
        model=row.get("model") or "",
        message=(row.get("message") or "").removeprefix(f"{path}: "),
        device=str(row.get("device") or ""),
        time=time or None,
    )


def compile_logger_pattern(pattern: str) -> re.Pattern[str]:
    """`{logger}` (or `{site}`) stands for the id and `*` for anything in one name; it matches the end of a path."""
    pieces = re.split(r"(\{logger\}|\{site\}|\*)", pattern.replace("\\", "/"))
    if sum(piece in ("{logger}", "{site}") for piece in pieces) != 1 or pieces.count("*") > 4:
        raise LeakwiseError(
            f"logger_pattern={pattern!r} must hold {{logger}} once, and * at most four times, "
            "as in '{logger}_*' or '{logger}/*/*'."
        )
    meanings = {"{logger}": "([^/]+?)", "{site}": "([^/]+?)", "*": "[^/]*?"}
    return re.compile(rf"(?:^|/){''.join(meanings.get(piece, re.escape(piece)) for piece in pieces)}(?:\.\w+)?$")


def identify(readings: list[Reading], logger_pattern: str | None, time_pattern: str | None) -> None:
    """Fill in each reading's logger, and its time where only a folder gives it."""
    folders: dict[tuple[str, ...], list[tuple[Reading, str]]] = defaultdict(list)
    dated_by_folder = set()
    by_parents: dict[tuple[str, ...], list[tuple[Reading, str]]] = defaultdict(list)
    for reading in readings:
        *parents, name = _trail(reading.path).split("/")
        if reading.time is None and (day := folder_date(parents)):
            reading.time = day
            dated_by_folder.add(reading)
        if reading.time is not None:
            by_parents[tuple(parents)].append((reading, _id_in_name(name, time_pattern)))
    calendars = calendar_folders({path: {each.night for each, _ in files} for path, files in by_parents.items()})
    for path, files in by_parents.items():
        for reading, name in files:
            assert reading.time is not None
            folders[without_dates(path, reading.time, time_pattern, calendars)].append((reading, name))
    for place, files in folders.items():
        if all(each in dated_by_folder for each, _ in files):
            folders[place] = _take_times_of_day(files)
        elif _are_serial_names(files):
            folders[place] = [(each, re.sub(r"(^|[-_ ]+)[^-_ ]*$", "", name)) for each, name in files]

    if logger_pattern is None:
        _name_loggers(folders)
        return
    matcher = compile_logger_pattern(logger_pattern)
    for reading in readings:
        reading.logger = match[1] if (match := matcher.search(_trail(reading.path))) else ""


def _id_in_name(name: str, time_pattern: str | None) -> str:
    """What stands before the stamp, or after it if nothing does."""
    stem = _COUNTED_WORD.sub("", _COPY_MARK.sub("", os.path.splitext(name)[0]))
    spans = [match.span() for match in STAMP.finditer(stem)]
    if time_pattern and "/" not in time_pattern:
        spans = [match.span(1) for match in compile_pattern(time_pattern).finditer(stem)] or spans
    if not spans:
        return stem
    start, end = max(spans, key=lambda span: span[1] - span[0])
    return stem[:start].strip(SEPARATORS) or stem[end:].strip(SEPARATORS)


def _take_times_of_day(files: list[tuple[Reading, str]]) -> list[tuple[Reading, str]]:
    """Under dated folders, names end in a time of day if all of them do; otherwise those digits are ids."""
    matches = [match for _, name in files if (match := _TIME_OF_DAY.search(name))]
    if len(matches) < len(files):
        return files
    for (reading, _), match in zip(files, matches, strict=True):
        assert reading.time is not None
        reading.time = reading.time.replace(hour=int(match[1]), minute=int(match[2]))
    return [(reading, name[: match.start()]) for (reading, name), match in zip(files, matches, strict=True)]


def _are_serial_names(files: list[tuple[Reading, str]]) -> bool:
    """Whether the names, with no stamp in them, are new on every night: then their last word names no logger."""
    unstamped = all(name == os.path.splitext(_trail(each.path).rpartition("/")[2])[0] for each, name in files)
    return unstamped and len({name for _, name in files}) == len(files) and len({each.night for each, _ in files}) > 1


def _name_loggers(folders: dict[tuple[str, ...], list[tuple[Reading, str]]]) -> None:
    """A folder is one logger, unless the recorders' ids or the names in it tell several apart."""
    shared = set.intersection(*map(set, folders)) if folders else set()
    names = {place: _without_counters(files) for place, files in folders.items()}
    _drop_remarks(folders, names)
    names_tell = any(len(set(ids)) > 1 for ids in names.values())
    for place, files in folders.items():
        own = [name for name in place if name not in shared]
        devices_differ = len({reading.device for reading, _ in files} - {""}) > 1
        names_differ = len(set(names[place])) > 1
        for (reading, _), name in zip(files, names[place], strict=True):
            folder = (own or place or ["logger"])[-1]
            if not place and not name:  # All its folders looked like dates, as a logger numbered 2024 does.
                folder = ["logger", *_trail(reading.path).split("/")[:-1]][-1]
            if name and (names_differ or (re.search(r"\d", name) and (names_tell or not own))):
                reading.logger = name
            elif reading.device and not own and (devices_differ or not place):
                reading.logger = reading.device
            else:
                reading.logger = folder
            last_word = re.search(r"[^-_ ]{3,}$", name)
            numbers = re.findall(r"\d{3,}", reading.logger)  # As in "L05574" or "05574 Mill Lane".
            others = (
                reading.device,
                reading.logger,
                name,
                *reversed(own or place[-1:]),
                last_word[0] if last_word else "",
                *numbers[: len(numbers) == 1],
            )
            reading.other_ids = tuple(dict.fromkeys(filter(None, others)))
        if devices_differ and _overlap((reading.device, reading) for reading, _ in files) and not names_differ:
            for reading, _ in files:
                reading.logger = reading.device or reading.logger
    _part_namesakes(folders, shared)
    _drop_common_ids([reading for files in folders.values() for reading, _ in files])


def _drop_remarks(
    folders: dict[tuple[str, ...], list[tuple[Reading, str]]], names: dict[tuple[str, ...], list[str]]
) -> None:
    """Words that follow one another in a folder, and that other folders use on the same nights, name no loggers."""
    owned = {
        place: list(zip(names[place], (each for each, _ in files), strict=True)) for place, files in folders.items()
    }
    users = defaultdict(list)
    for place, pairs in owned.items():
        for name, reading in pairs:
            users[name].append((place, reading))
    common = {name for name, used in users.items() if _overlap(used)}
    for place, pairs in owned.items():
        words = set(names[place])
        if len(words) > 1 and words & common and not re.search(r"\d", "".join(words)) and not _overlap(pairs):
            names[place] = [""] * len(pairs)


def _without_counters(files: list[tuple[Reading, str]]) -> list[str]:
    """Drop a number that counts the files ("004_07573", "07573_004") and so names no logger."""
    leading = {each: part for each, name in files if (part := _LEADING_COUNT.fullmatch(name))}
    # All the names may be counted, or only those that have more to them.
    for numbered, fewest in ((leading, len(files)), ({each: part for each, part in leading.items() if part["id"]}, 2)):
        if len({part["count"] for part in numbered.values()}) == len(numbered) >= fewest and _may_count(numbered):
            return [numbered[each]["id"] or "" if each in numbered else name for each, name in files]
    trailing = {each: part for each, name in files if (part := _TRAILING_COUNT.fullmatch(name))}
    if len({part[0] for part in trailing.values()}) == len(files) and _may_count(trailing):
        return [trailing[each]["id"] for each, _ in files]
    return [name for _, name in files]


def _may_count(numbered: dict[Reading, re.Match[str]]) -> bool:
    """A logger cannot make two recordings at one time, and a fleet's ids do not each have a night of their own."""
    is_possible = len({(part["id"], each.time) for each, part in numbered.items()}) == len(numbered)
    return is_possible and len({each.night for each in numbered}) > 1


def _overlap(owned: Iterable[tuple[object, Reading]]) -> bool:
    """Whether the owners record side by side, and not one after the other."""
    nights: dict[object, set[date]] = defaultdict(set)
    for owner, reading in owned:
        nights[owner].add(reading.night)
    doubled = sum(map(len, nights.values())) - len(set().union(*nights.values()))
    return 2 * doubled > min(map(len, nights.values()))


def _part_namesakes(folders: dict[tuple[str, ...], list[tuple[Reading, str]]], shared: set[str]) -> None:
    """north/01 and south/01 are two loggers, but week1/01 and week2/01 are one."""
    by_logger: dict[str, list[tuple[tuple[str, ...], Reading]]] = defaultdict(list)
    for place, files in folders.items():
        for reading, _ in files:
            by_logger[reading.logger].append((place, reading))
    for logger, owned in by_logger.items():
        if _overlap(owned):
            for place, reading in owned:
                own = [name for name in place if name not in shared and name != logger]
                reading.logger = "/".join([*own, logger])
                others = (reading.device, reading.logger, *reversed(own))
                reading.other_ids = tuple(filter(None, others))


def _drop_common_ids(readings: list[Reading]) -> None:
    """A district's folder or a word in every name must not join the loggers that share it into one."""
    holders = defaultdict(list)
    for reading in readings:
        for name in reading.other_ids:
            holders[name].append((reading.logger, reading))
    common = {name for name, owned in holders.items() if len(dict(owned)) > 1 and _overlap(owned)}
    for reading in readings:
        reading.other_ids = tuple(name for name in reading.other_ids if name == reading.logger or name not in common)
