"""Noise that passes, and so is no leak: rain, which many sites share, and what comes on the same days each week."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import date
from statistics import median_low

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from leakwise.field.survey.nights import Night, overall_levels
from leakwise.field.survey.usual import LEAST_ADDED_DB

WEEK = 7  # A noise that passes is gone within this many nights.
BURST_REACH = 10  # The most loggers that hear one burst.
_SHARE = 1 / 3  # Of the sites that listen. Showers miss the rest.
_FEWEST_SHARING = 3
_WEEKS = 4  # That a weekly pattern is fitted to.
_CLEAR_OF_WANDER = 5.0  # Among so few nights, chance alone sorts a restless site's weekdays into two groups.


def rainy_nights(histories: Collection[Sequence[Night]]) -> frozenset[date]:
    """The nights on which a third of the sites rose, and fell back within a week.

    A rise that began in the last week may yet pass. It is taken to do so if more sites share it than hear one burst.
    """
    listening: Counter[date] = Counter()
    passed: Counter[date] = Counter()
    undecided: Counter[date] = Counter()
    for nights in histories:
        listening.update(night.date for night in nights[1:])
        if len(nights) > 1:
            has_passed, may_pass = _rises(overall_levels(nights))
            passed.update(nights[index].date for index in np.flatnonzero(has_passed).tolist())
            undecided.update(nights[index].date for index in np.flatnonzero(may_pass).tolist())

    def is_rainy(day: date) -> bool:
        rose = passed[day] + undecided[day]
        sharing = rose if rose > BURST_REACH else passed[day]
        return sharing >= max(_FEWEST_SHARING, _SHARE * listening[day])

    return frozenset(filter(is_rainy, listening))


def _rises(levels: NDArray[np.float64]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which nights were loud and have passed, and which are loud and too recent to tell."""
    before = np.sort(_neighbours(levels, -2 * WEEK), axis=1)
    known = np.minimum(np.arange(len(levels)), 2 * WEEK)
    rise = levels - before[np.arange(len(levels)), np.maximum(known - 1, 0) // 2]
    wander = np.median(np.abs(np.diff(levels)))
    is_loud = rise >= max(LEAST_ADDED_DB, 1.5 * wander)  # So that a restless site is loud by chance on few nights.
    has_passed = is_loud & (_neighbours(levels, WEEK).min(axis=1) <= levels - np.where(is_loud, rise, 0) / 2)
    lasts = is_loud & ~has_passed
    began_earlier = lasts[-2 * WEEK : -WEEK].any()
    is_recent = np.arange(len(levels)) >= len(levels) - WEEK
    return has_passed, lasts & is_recent & ~began_earlier


def _neighbours(levels: NDArray[np.float64], reach: int) -> NDArray[np.float64]:
    """For each night, the `reach` levels after it, or before it if that is negative. Past either end they are inf."""
    padding = np.full(abs(reach), np.inf)
    padded = np.concatenate([levels[1:], padding] if reach > 0 else [padding, levels[:-1]])
    return sliding_window_view(padded, abs(reach))


def loud_weekdays(nights: Sequence[Night], rainy: Collection[date]) -> frozenset[int]:
    """The days of the week, from Monday as 0, on which a site has been loud week after week, and on no others.

    A leak fills the quiet days. So a pattern from earlier weeks still holds, as long as its loud days are loud.
    """
    dry = [night for night in nights if night.logger == nights[-1].logger and night.date not in rainy]
    if len(dry) <= WEEK:
        return frozenset()
    levels = overall_levels(dry)
    weekdays = np.array([night.date.weekday() for night in dry])
    weeks_back = 0
    while (end := len(dry) - weeks_back * WEEK) >= min(2 * WEEK, len(dry)):
        weeks = slice(max(end - _WEEKS * WEEK, 0), end)
        loud_days, middle = _weekly_pattern(levels[weeks], weekdays[weeks])
        if loud_days:
            latest = levels[np.isin(weekdays, loud_days)][-len(loud_days) :]
            return frozenset(loud_days if not weeks_back or latest.min() > middle else ())
        weeks_back = max(1, 2 * weeks_back)
    return frozenset()


def _weekly_pattern(levels: NDArray[np.float64], weekdays: NDArray[np.int_]) -> tuple[list[int], float]:
    """The loud weekdays, if the nights sort clearly into those and the rest; and the level between the two."""
    by_weekday = {day: median_low(levels[weekdays == day].tolist()) for day in set(weekdays.tolist())}
    middle = (min(by_weekday.values()) + max(by_weekday.values())) / 2
    loud_days = [day for day, level in by_weekday.items() if level > middle]
    is_loud_day, is_loud = np.isin(weekdays, loud_days), levels > middle
    quiet_days = len(by_weekday) - len(loud_days)
    has_recurred = (is_loud_day & is_loud).sum() > len(loud_days) and (~is_loud_day & ~is_loud).sum() > quiet_days
    exceptions_allowed = (len(levels) - WEEK) // WEEK
    if not has_recurred or (is_loud_day != is_loud).sum() > exceptions_allowed:
        return [], middle
    loud, quiet = levels[is_loud_day].mean(), levels[~is_loud_day].mean()
    wander = np.median(np.abs(levels - np.where(is_loud_day, loud, quiet)))
    return loud_days if loud - quiet >= max(LEAST_ADDED_DB, _CLEAR_OF_WANDER * wander) else [], middle
