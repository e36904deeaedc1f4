"""Telling the folders that say when from those that say where."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import date, datetime, timedelta

from leakwise.reading.clock import STAMP, find_stamp

SEPARATORS = "-_ ."
COUNTED = r"(?:night|day|week|wk|take|part|clip)[-_ ]?\d+"  # Words whose number counts time, not loggers.

Folder = tuple[str, ...]


def folder_date(parents: Sequence[str]) -> datetime | None:
    """From the nearest folder that is nothing but a date, or from year/month/day folders."""
    for end in range(len(parents), 0, -1):
        for text in (parents[end - 1], "/".join(parents[max(0, end - 3) : end])):
            if STAMP.fullmatch(text):
                return find_stamp(text)
    return None


def calendar_folders(nights: Mapping[Folder, Collection[date]]) -> set[Folder]:
    """Folders such as "March", "03" or "week 9". A site may have such a name too, but not all the sites beside it."""
    held: dict[Folder, dict[str, set[date]]] = defaultdict(lambda: defaultdict(set))
    for path, days in nights.items():
        for depth, name in enumerate(path):
            held[path[:depth]][name].update(days)
    return {
        (*parent, name)
        for parent, children in held.items()
        if all(_spells(name, night) for name, days in children.items() for night in days)
        for name in children
        if len(children) > 1 or not name.isdecimal()
    }


def _spells(name: str, night: date) -> bool:
    words = {word.lstrip("0") for word in re.findall(r"[^\W_]+", name.casefold())}
    for day in (night, night + timedelta(days=1)):
        spellings = {word.lstrip("0") for word in f"{day:%Y %y %m %B %b %d}".casefold().split()}
        if words and words <= spellings and words & {str(day.month), f"{day:%B}".casefold(), f"{day:%b}".casefold()}:
            return True
    return re.fullmatch(COUNTED, name, re.IGNORECASE) is not None


def without_dates(path: Folder, time: datetime, time_pattern: str | None, calendars: Collection[Folder]) -> Folder:
    if time_pattern and "/" in time_pattern:
        return path[: -time_pattern.count("/")]
    kept: list[str] = []
    in_date = False
    for depth, name in enumerate(path, start=1):
        is_year = re.fullmatch(rf"{time.year}([-_]?(0[1-9]|1[0-2]))?", name) is not None
        in_date = (
            is_year
            or path[:depth] in calendars
            or (in_date and name.isdecimal() and int(name) in (time.month, time.day))
        )
        if not in_date and (rest := STAMP.sub("", name).strip(SEPARATORS)):
            kept.append(name if rest == name.strip(SEPARATORS) else rest)
    return tuple(kept)
