"""A site's recordings summed up night by night, and the nights that were loud everywhere."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby, pairwise

from leakwise.field.survey.readings import Reading

_AS_QUIET_DB = 3.0
_LOUD_DB = 6.0  # Over a logger's own quiet nights.
_BASELINE_NIGHTS = 45
_LONGEST_SHOWER = 4  # Nights.
_CLOCK_GAP_DAYS = 60


@dataclass(frozen=True, slots=True, kw_only=True)
class Night:
    """Noon to noon at one site. With no verdict, the logger sent files but none could be judged."""

    date: date  # Of the evening.
    logger: str
    recordings: int
    verdict: str | None
    probability: float | None
    floor_db: float | None  # The night's minimum level.
    spread_db: float | None
    sample_rate: float | None
    path: str  # The recording that speaks for the night.
    message: str


def summarise_nights(readings: Iterable[Reading]) -> list[Night]:
    by_night: dict[date, list[Reading]] = defaultdict(list)
    for reading in readings:
        by_night[reading.night].append(reading)
    return [_night(day, by_night[day]) for day in sorted(by_night)]


def _night(day: date, readings: list[Reading]) -> Night:
    """A leak never stops, so it must be in the night's quietest recording; whatever else is louder is passing noise."""
    judged = sorted((each for each in readings if each.verdict), key=lambda each: (each.floor_db, each.path))
    voice, floor = readings[-1], None
    if judged:
        floor = judged[0].floor_db or 0.0
        as_quiet = (each for each in judged if (each.floor_db or 0.0) <= floor + _AS_QUIET_DB)
        voice = next((each for each in as_quiet if each.verdict != "unsure"), judged[0])
    return Night(
        date=day,
        logger=voice.logger,
        recordings=len(readings),
        verdict=voice.verdict,
        probability=voice.probability,
        floor_db=floor,
        spread_db=voice.spread_db,
        sample_rate=voice.sample_rate,
        path=voice.path,
        message=voice.message,
    )


def levels(nights: Iterable[Night]) -> list[float]:
    return [night.floor_db for night in nights if night.floor_db is not None]


def quiet_level(nights: Iterable[Night]) -> float:
    """The level of a site's quiet nights, which holds even if most of them were wet or leaking."""
    ordered = sorted(levels(nights))
    return ordered[len(ordered) // 5]


def fleet_loud_nights(histories: Iterable[Sequence[Night]]) -> set[date]:
    """Nights on which more sites were loud than leaks could explain: rain, wind, a change of pressure."""
    heard: Counter[date] = Counter()
    leaking: Counter[date] = Counter()
    usually_quiet: Counter[date] = Counter()
    louder: Counter[date] = Counter()
    for history in histories:
        by_logger = defaultdict(list)
        for night in history:
            if night.verdict:
                by_logger[night.logger].append(night)
                heard[night.date] += 1
                leaking[night.date] += night.verdict == "leak"
        for stretch in (each for nights in by_logger.values() for each in _stretches(nights)):
            calm = [night for night in stretch if night.verdict != "leak"]
            if 5 * len(calm) < len(stretch):
                continue  # A standing leak drowns the rain, and says nothing about it.
            usual = quiet_level(stretch)
            for night in stretch:
                usually_quiet[night.date] += 1
                louder[night.date] += night.verdict == "leak" or (night.floor_db or 0.0) >= usual + _LOUD_DB
    everywhere = {day for day, count in usually_quiet.items() if louder[day] >= max(3, 0.7 * count)}
    everywhere |= {day for day, count in heard.items() if count >= 10 and leaking[day] >= 0.9 * count}
    # Over part of a large fleet, a few loud nights are a shower; a longer spell is left for the analyst to see.
    in_part = sorted(day for day, count in usually_quiet.items() if louder[day] >= 0.3 * count + 4)
    spells = ([day for _, day in run] for _, run in groupby(enumerate(in_part), lambda at: at[1].toordinal() - at[0]))
    return everywhere.union(*(spell for spell in spells if len(set(spell) - everywhere) <= _LONGEST_SHOWER))


def _stretches(nights: list[Night]) -> list[list[Night]]:
    """Equal pieces, short enough that the seasons do not read as rain."""
    count = -(-len(nights) // _BASELINE_NIGHTS)
    return [nights[start:end] for start, end in pairwise(len(nights) * i // count for i in range(count + 1))]


def last_night(histories: Sequence[Sequence[Night]]) -> date:
    """The latest night, passing over a stray logger whose clock has jumped months ahead of the rest."""
    ends = [history[-1].date for history in histories if history]
    days = sorted({night.date for history in histories for night in history})
    strays_allowed = max(1, len(ends) // 10) if len(ends) >= 3 else 0
    for before, after in pairwise(days):
        if (after - before).days > _CLOCK_GAP_DAYS and sum(end >= after for end in ends) <= strays_allowed:
            return before
    return days[-1]
