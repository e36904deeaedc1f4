"""A baseline learnt from nights: a site's own, or one night from each logger of a make."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leakwise.detection.baseline import Baseline, ChannelBaseline
from leakwise.detection.spectrum import Levels, total_db
from leakwise.field.survey.nights import Night, floors_of
from leakwise.field.survey.readings import Bands

FEWEST_NIGHTS = 3  # For a median that one odd night does not move.
_FLOOR_ONLY: Bands = ("floor", (1.0, 2.0), 1, 0)  # Rows with no spectrum have one band, of no stated frequency.

# A night stands out by this much of the baseline's `rise`. At a steady site with a month's history, that is 5 dB.
_NEEDED_RISE = 0.8
_YOUNG_NIGHTS = 6  # A baseline of so few nights is unsure of itself, and needs twice the rise.
LEAST_ADDED_DB = 2.0  # A faint octave may come and go. A leak also lifts the floor or the total.
_NOISY_SHARE = 0.1  # A level that this share of a site's usual nights reach is its own restlessness.
_FALLEN_DB = 6.0  # Under the baseline: a noise has stopped.
_LOW_DB = 12.0  # The logger is off its pipe.


class Comparison(NamedTuple):
    """One night against a baseline."""

    excess_db: float  # Of the noise floor or, for a night that stands out, of the total if that rose more.
    rise: float  # In spreads, as the verdict rule weighs it.
    is_over: bool  # It stands out from the usual sound.
    is_raised: bool  # It also stands over the site's noisy nights.
    is_fallen: bool
    is_low: bool


class Usual:
    """Compares by spectrum where both sides have one, and otherwise by the floor alone."""

    def __init__(self, nights: Sequence[Night]) -> None:
        self.nights = list(nights)
        self._learnt: dict[Bands, _Learnt] = {}

    def compare(self, nights: Sequence[Night]) -> list[Comparison]:
        if any(night.bands != nights[0].bands for night in nights):
            return [self.compare([night])[0] for night in nights]
        learnt = self._in(nights[0].bands or _FLOOR_ONLY)
        levels = _levels(nights, learnt.baseline.layout)
        excess = learnt.baseline.excess(levels)
        # On plastic pipe a leak may lie wholly below the floor's bands, and then shows in the total.
        usual = np.where(np.isnan(levels), np.nan, np.array(learnt.baseline.channels[0].levels_db, np.float64))
        added_db = np.fmax(excess.db, total_db(levels) - total_db(usual))
        needed = _NEEDED_RISE * (1 + _YOUNG_NIGHTS / learnt.baseline.recordings)
        is_over = (excess.rise >= needed) & (added_db >= LEAST_ADDED_DB)
        is_raised = is_over & (excess.rise >= learnt.noisy_rise + needed)
        is_fallen = excess.db <= -_FALLEN_DB
        is_low = (excess.db <= -_LOW_DB) & (excess.fall >= _NEEDED_RISE)
        columns = np.where(is_over, added_db, excess.db), excess.rise, is_over, is_raised, is_fallen, is_low
        return list(map(Comparison, *(column.tolist() for column in columns), strict=True))

    def spectrum_db(self, bands: Bands) -> Levels | None:
        baseline = self._in(bands).baseline
        return np.array(baseline.channels[0].levels_db, np.float64) if baseline.layout == bands else None

    def _in(self, bands: Bands) -> _Learnt:
        if bands not in self._learnt:
            alike = [night for night in self.nights if bands in (night.bands, _FLOOR_ONLY)]
            is_enough = len(alike) >= min(FEWEST_NIGHTS, len(self.nights))
            self._learnt[bands] = _learn(_levels(alike, bands), bands) if is_enough else self._in(_FLOOR_ONLY)
        return self._learnt[bands]


class _Learnt(NamedTuple):
    baseline: Baseline
    noisy_rise: float


def _levels(nights: Sequence[Night], bands: Bands) -> Levels:
    return floors_of(nights) if bands == _FLOOR_ONLY else np.array([night.spectrum_db for night in nights], np.float64)


def _learn(levels: Levels, bands: Bands) -> _Learnt:
    method, band_hz, _, floor_from = bands
    channels = (ChannelBaseline.of(levels, floor_from),)
    baseline = Baseline(
        method=method, band_hz=band_hz, floor_from=floor_from, channels=channels, recordings=len(levels)
    )
    loudest_first = sorted(baseline.excess(levels).rise.tolist(), reverse=True)
    passed_over = max(1, int(_NOISY_SHARE * len(levels)))  # One noisy night is no habit.
    return _Learnt(baseline, loudest_first[min(passed_over, len(levels) - 1)])
