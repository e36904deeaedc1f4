"""A site's recordings summed up night by night."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from leakwise.field.survey.periods import Period
from leakwise.field.survey.readings import Bands, Reading

Level = Literal["raised", "usual", "low", "unclear", "weekly", "shared"]

_SPOILED_SPREAD_DB = 20.0  # Quiet stretches this far under the loud ones may be a fade or a slow start.
_AS_LOUD_DB = 3.0
_CLOCK_GAP_DAYS = 60


@dataclass(slots=True, kw_only=True, eq=False)
class Night:
    """Noon to noon at one site or, in a plant, one day. The measures are those of the recording that speaks for it.

    Attributes
    ----------
    date : date
        Of the evening.
    logger : str
    recordings : int
        How many files the logger sent.
    verdict, probability, floor_db, spread_db, sample_rate, path, message
        As in that recording's `Result`. With no verdict, none of the files could be judged.
    excess_db : float or None
        Over the site's baseline at the time.
    level : str or None
        "raised", "usual", "low" (far under the baseline) or "unclear" (between an alarm's level and the usual one);
        "shared" or "weekly" for a night that was set aside as rain or as a weekly pattern.

    Examples
    --------
    >>> from leakwise import survey
    >>> rows = [{"path": "Quay/20240302_0200.wav", "status": "ok", "verdict": "unsure", "floor_db": -52.0}]
    >>> night = survey(rows)["Quay"].nights[0]
    >>> night.date, night.floor_db
    (datetime.date(2024, 3, 1), -52.0)
    """

    date: date
    logger: str
    recordings: int
    verdict: str | None
    probability: float | None
    floor_db: float | None
    spread_db: float | None
    sample_rate: float | None
    path: str
    message: str
    excess_db: float | None = None
    level: Level | None = None
    bands: Bands | None = field(default=None, repr=False)  # Which bands `spectrum_db` has.
    spectrum_db: NDArray[np.float32] | None = field(default=None, repr=False)  # NaN where a band is not held.


def summarise_nights(readings: Iterable[Reading], period: Period) -> list[Night]:
    by_night: dict[date, list[Reading]] = defaultdict(list)
    for reading in readings:
        assert reading.time is not None
        by_night[period.of(reading.time)].append(reading)
    return [_night(day, by_night[day], period) for day in sorted(by_night)]


def _night(day: date, readings: list[Reading], period: Period) -> Night:
    chosen = readings[0] if len(readings) == 1 else _typical(readings, period)
    return Night(
        date=day,
        logger=chosen.logger,
        recordings=len(readings),
        verdict=chosen.verdict,
        probability=chosen.probability,
        floor_db=chosen.floor_db,
        spread_db=chosen.spread_db,
        sample_rate=chosen.sample_rate,
        path=chosen.path,
        message=chosen.message,
        bands=chosen.bands,
        spectrum_db=chosen.spectrum_db,
    )


def _typical(readings: list[Reading], period: Period) -> Reading:
    """A leak that never stops is in the quietest recording. In a plant, that one may be from when the air was off."""
    judged = sorted((each for each in readings if each.verdict), key=lambda each: (each.floor_db, each.path))
    sound = [each for each in judged if not may_be_spoiled(each.spread_db)] or judged
    if not sound:
        return readings[-1]
    return sound[0 if period.always_pressurised else len(sound) // 2]


def may_be_spoiled(spread_db: float | None) -> bool:
    return (spread_db or 0.0) >= _SPOILED_SPREAD_DB


def spectra_of(nights: Sequence[Night]) -> NDArray[np.float64] | None:
    """(nights, bands), if they all have a spectrum in the same bands."""
    bands = nights[0].bands
    if bands is None or any(night.bands != bands for night in nights):
        return None
    return np.array([night.spectrum_db for night in nights], np.float64)


def floors_of(nights: Sequence[Night]) -> NDArray[np.float64]:
    """(nights, 1): a spectrum of one band."""
    return np.array([night.floor_db for night in nights], np.float64)[:, None]


def overall_levels(nights: Sequence[Night]) -> NDArray[np.float64]:
    """One level a night, in which each band has an equal say."""
    spectra = spectra_of(nights)
    if spectra is not None and (always_held := np.isfinite(spectra).all(axis=0)).any():
        return spectra[:, always_held].mean(axis=1)
    return floors_of(nights)[:, 0]


def holds_sound_of(night: Night, others: Sequence[Night]) -> bool:
    """Whether `night` is about as loud as the quietest of `others`, or louder, in every band."""
    spectra = spectra_of([night, *others])
    levels = floors_of([night, *others]) if spectra is None else spectra
    return not (levels[0] < levels[1:].min(axis=0) - _AS_LOUD_DB).any()


def middle_night(nights: Sequence[Night]) -> Night:
    """The one with the median level; of two, the quieter."""
    return nights[overall_levels(nights).argsort(kind="stable")[(len(nights) - 1) // 2]]


def last_night(histories: Sequence[Sequence[Night]]) -> date:
    """The latest night, passing over a stray logger whose clock has jumped months ahead of the rest."""
    ends = [history[-1].date for history in histories if history]
    days = sorted({night.date for history in histories for night in history})
    strays_allowed = max(1, len(ends) // 10) if len(ends) >= 3 else 0
    for before, after in pairwise(days):
        if (after - before).days > _CLOCK_GAP_DAYS and sum(end >= after for end in ends) <= strays_allowed:
            return before
    return days[-1]
