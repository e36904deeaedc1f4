"""Which logger made a recording, from its path alone: no other file has a say."""

import os
import re
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from dateutil.parser import parserinfo

from leakwise._support.errors import LeakwiseError
from leakwise.archive.addresses import inner_name, is_web
from leakwise.reading.clock import STAMP, compile_pattern, find_stamp

_CALENDAR_WORDS = {word.casefold() for words in (*parserinfo.MONTHS, *parserinfo.WEEKDAYS) for word in words}
# Words that say what a file or folder holds, and not whose it is.
_GENERAL_WORDS = {
    *("rec", "recording", "recordings", "audio", "sound", "sounds", "noise", "wav", "raw", "log", "logs"),
    *("data", "archive", "fleet", "loggers", "export", "exports", "files", "simulated"),
}
_SEPARATORS = "-_ ."
_COUNTER = re.compile(r"(?:^|[-_ ]+)(?:night|day|week|wk|take|part|clip|batch)[-_ ]?\d+(?![^-_ ])", re.IGNORECASE)
_COPY_MARK = re.compile(r"( \(\d+\)| - Copy| copy)$")
_SERIAL = re.compile(r"\d{4}")
_TIME_OF_DAY = re.compile(
    r"(?:^|[-_ T])(?P<hour>[01]\d|2[0-3])(?P<mark>[-_.h:]?)(?P<minute>[0-5]\d)(?:[-_.m:]?[0-5]\d)?$"
)
_MAX_WILDCARDS = 4


class Origin(NamedTuple):
    """What a path says of the logger behind it. All are empty where it says nothing."""

    name: str = ""
    aliases: tuple[str, ...] = ()  # What a sites table might call it, best first.
    source: str = ""  # Tells apart two loggers that come out with one name.


def as_trail(path: str) -> str:
    """`path` with forward slashes, and with a zip file standing as the folder of its members."""
    if is_web(path):
        return inner_name(path)
    member, _, package = path.replace("\\", "/").partition("::")
    return f"{os.path.splitext(package)[0]}/{member.partition('://')[2]}" if package else member


def time_from_folders(trail: str) -> datetime | None:
    """The date of the nearest dated folder, with the time of day if the file's name ends in one."""
    *folders, name = trail.split("/")
    day = _folder_date(folders)
    if day and (clock := _time_of_day(_stem(name), _without_dates(tuple(folders), day.year)[0])):
        return day.replace(hour=int(clock["hour"]), minute=int(clock["minute"]))
    return day


def _folder_date(folders: Sequence[str]) -> datetime | None:
    for end in range(len(folders), 0, -1):
        for text in (folders[end - 1], "/".join(folders[max(0, end - 3) : end])):
            if STAMP.fullmatch(text):
                return find_stamp(text)
    return None


@lru_cache(maxsize=16)
def compile_logger_pattern(pattern: str) -> re.Pattern[str]:
    """`{logger}` (or `{site}`) stands for the id and `*` for anything in one name; it matches the end of a path."""
    meanings = {"{logger}": "([^/]+?)", "{site}": "([^/]+?)", "*": "[^/]*?"}
    pieces = re.split(r"(\{logger\}|\{site\}|\*)", pattern.replace("\\", "/"))
    ids = pieces.count("{logger}") + pieces.count("{site}")
    if not 1 <= ids <= 2 or pieces.count("*") > _MAX_WILDCARDS:
        raise LeakwiseError(
            f"logger_pattern={pattern!r} must hold {{logger}} once or twice, and * at most {_MAX_WILDCARDS} times, "
            "as in '{logger}_*' or '{logger}/*/*'."
        )
    return re.compile(rf"(?:^|/){''.join(meanings.get(piece, re.escape(piece)) for piece in pieces)}(?:\.\w+)?$")


def origin_by_pattern(trail: str, pattern: str) -> Origin:
    match = compile_logger_pattern(pattern).search(trail)
    name = "/".join(match.groups()) if match else ""
    return Origin(name, (name,)) if name else Origin()


def origin_by_convention(trail: str, year: int, time_pattern: str | None, device: str) -> Origin:
    """A serial number in the file's name; else the nearest folder that is no date, with any other word in the name."""
    *folders, name = trail.split("/")
    if time_pattern and "/" in time_pattern:
        folders, name = folders[: -time_pattern.count("/")], ""
    undated, has_dated_folder = _without_dates(tuple(folders), year)
    label = _label_beside_stamp(name, time_pattern)
    if label is None and has_dated_folder:
        stem = _stem(name)
        clock = _time_of_day(stem, undated)
        label = _telling(stem[: clock.start()] if clock else stem)
    # With no date in it or round it, a name must change from night to night, and so is no id.
    return _origin(undated, label or "", device)


@lru_cache(maxsize=4096)
def _origin(folders: tuple[str, ...], label: str, device: str) -> Origin:
    places = [folder for folder in folders if _telling(folder)]
    nearest = places[-1] if places else ""
    parent = _telling(folders[-1]) if folders else ""
    serials = [word for word in re.split(r"[-_ ]+", label) if _SERIAL.search(word)]
    if serials:
        name = max(reversed(serials), key=len)
    elif _SERIAL.search(parent):
        name = parent
    elif label:
        name = f"{parent}/{label}" if parent else label
    else:
        name = parent or device or nearest or "logger"
    numbers = re.findall(r"\d{3,}", name.rpartition("/")[2])  # As in "L05574" or "05574 Mill Lane".
    aliases = (device, name, label, nearest, *numbers[: len(numbers) == 1])
    source = device or "/".join(filter(None, (*places[-2:], name if serials else label)))
    return Origin(name, tuple(dict.fromkeys(filter(None, aliases))), source)


def _stem(name: str) -> str:
    return _COUNTER.sub("", _COPY_MARK.sub("", os.path.splitext(name)[0]))


def _time_of_day(stem: str, folders: Sequence[str]) -> re.Match[str] | None:
    """A bare 0217 may be a logger's number. It is a time if it is round, or if a serial number stands before it."""
    clock = _TIME_OF_DAY.search(stem)
    if clock is None or clock["mark"] or int(clock["minute"]) % 15 == 0:
        return clock
    return clock if _SERIAL.search(" ".join([*folders[-1:], stem[: clock.start()]])) else None


def _label_beside_stamp(name: str, time_pattern: str | None) -> str | None:
    """What stands before the time in a file's name, or after it if nothing does. None if the name has no time."""
    stem = _stem(name)
    spans = [match.span(1) for match in compile_pattern(time_pattern).finditer(stem)] if time_pattern else []
    spans = spans or [match.span() for match in STAMP.finditer(stem)]
    if not spans:
        return None
    start, end = max(spans, key=lambda span: span[1] - span[0])
    return _telling(stem[:start]) or _telling(stem[end:])


def _telling(text: str) -> str:
    text = text.strip(_SEPARATORS)
    is_general = all(word in _GENERAL_WORDS or word in _CALENDAR_WORDS for word in _words(text))
    return "" if is_general else text


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


@lru_cache(maxsize=4096)
def _without_dates(folders: tuple[str, ...], year: int) -> tuple[tuple[str, ...], bool]:
    """The folders that are no dates, and whether any is."""
    kept = []
    is_dated = follows_date = False
    for folder in folders:
        rest = _COUNTER.sub("", STAMP.sub("", folder)).strip(_SEPARATORS)
        follows_date = _is_date(folder, year, follows_date)
        is_dated = is_dated or follows_date or rest != folder.strip(_SEPARATORS)
        if rest and not follows_date:
            kept.append(rest)
    return tuple(kept), is_dated


def _is_date(folder: str, year: int, follows_date: bool) -> bool:
    """Whether a folder is such as "2024", "March", "28-03-2024", or the "03" in 2024/03."""
    years = {str(near) for near in (year - 1, year, year + 1)}
    words = _words(folder)
    named = [word for word in words if word in _CALENDAR_WORDS or word in years or re.fullmatch(rf"{year}[01]\d", word)]
    numbers = [word for word in words if word.isdecimal() and len(word) <= 2]
    return len(named) + len(numbers) == len(words) and (bool(named) or follows_date or len(numbers) == 3)
