"""A site's recordings summed up night by night, and the nights that were loud everywhere."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

from leakwise.field.survey.readings import Reading

_AS_QUIET_DB = 3.0
_SUSPECT_PROBABILITY = 0.7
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

    @property
    def is_suspect(self) -> bool:
        """A leak, or as loud as one: the detector is unsure of many real leaks."""
        return self.verdict == "leak" or (self.verdict == "unsure" and (self.probability or 0) >= _SUSPECT_PROBABILITY)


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


def last_night(histories: Sequence[Sequence[Night]]) -> date:
    """The latest night, passing over a stray logger whose clock has jumped months ahead of the rest."""
    ends = [history[-1].date for history in histories if history]
    days = sorted({night.date for history in histories for night in history})
    strays_allowed = max(1, len(ends) // 10) if len(ends) >= 3 else 0
    for before, after in pairwise(days):
        if (after - before).days > _CLOCK_GAP_DAYS and sum(end >= after for end in ends) <= strays_allowed:
            return before
    return days[-1]
