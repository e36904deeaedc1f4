"""A site's nights in turn: what is usual there, when it rose, and when it came back."""

import math
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import takewhile

from leakwise.field.survey.findings import Visit
from leakwise.field.survey.makes import Make
from leakwise.field.survey.memory import MOST_NIGHTS, Learn, Memory
from leakwise.field.survey.nights import Level, Night, holds_sound_of, may_be_spoiled, middle_night
from leakwise.field.survey.periods import Period
from leakwise.field.survey.policy import Policy
from leakwise.field.survey.usual import FEWEST_NIGHTS, Comparison, Usual

_SET_ASIDE = ("shared", "weekly")
_GONE_RISE = 0.75  # In spreads: about 1.5 dB at a steady site.


@dataclass(slots=True, kw_only=True)
class Episode:
    """One alarm.

    Attributes
    ----------
    since : date
        Its first night.
    raised : date
        The night on which it became an alarm.
    cleared : date or None
        The first night of the quiet that followed, or the day of the visit that ended it. None while it runs.
    visit : Visit or None
        What a crew last found while it ran.
    was_leak : bool or None
        Whether any visit while it ran found a leak. None if nobody went, or if it was the visit that raised it.

    Examples
    --------
    >>> Episode(since=date(2024, 3, 8), raised=date(2024, 3, 10)).cleared is None
    True
    """

    since: date
    raised: date
    cleared: date | None = None
    visit: Visit | None = None
    was_leak: bool | None = None

    @property
    def is_confirmed(self) -> bool:
        return self.visit is not None and self.visit.finding == "leak"


@dataclass(slots=True, eq=False)
class Heard:
    """A night, and how it stood against the baseline of its time."""

    night: Night
    comparison: Comparison
    level: Level


def _closing_run(heard: list[Heard], holds: Callable[[Heard], bool]) -> list[Heard]:
    """The nights at the end, as far back as something `holds` of each."""
    return list(takewhile(holds, reversed(heard)))[::-1]


class History:
    """Follows one site. Its baseline is learnt from the nights outside alarms, so a leak never becomes usual.

    `nights` all have a verdict. Those in `set_aside` are rain or a weekly pattern: they cannot raise an alarm by
    themselves.
    """

    def __init__(
        self,
        nights: Sequence[Night],
        set_aside: Mapping[date, Level],
        visits: Sequence[Visit],
        make_of: Callable[[Night], Make | None],
        policy: Policy,
        period: Period,
        learn: Learn,
    ) -> None:
        self.nights = nights
        self.heard: list[Heard] = []
        self.episodes: list[Episode] = []
        self.alarm: Episode | None = None
        self.alarm_is_in_baseline = False  # This logger has never heard the site without the leak.
        self.stood_down = False  # A crew has accepted its sound.
        self.is_loud_after_repair = False
        self.fell_on: date | None = None  # When a noise stopped that was in the baseline.

        self._set_aside, self._make_of, self._learn = set_aside, make_of, learn
        self._policy, self._period = policy, period
        self._memory = Memory((), learn)
        self._before_noise: Usual | None = None  # From before a noise that a crew has accepted.
        self._counted: list[Heard] = []  # Since the last alarm ended or the baseline was started afresh.
        self._alarm_rise = math.inf  # Of the faintest night that raised the alarm.

        waiting = deque(visits)
        for index, night in enumerate(nights):
            while waiting and waiting[0].date <= night.date:
                self._visit(waiting.popleft())
            if index == 0 or night.logger != nights[index - 1].logger:
                self._change_logger()
            self._hear(night)
        for visit in waiting:
            self._visit(visit)

    @property
    def recent(self) -> list[Heard]:
        """The last n nights that count."""
        return self._counted[-self._policy.n :]

    def usual(self) -> Usual:
        """The baseline as it now stands. Nights that may be the start of a leak are no part of it."""
        return self._memory.usual(leaving_out=self._undecided())

    def _undecided(self) -> set[Night]:
        return {each.night for each in (*self._raised(), *self._run_over())}

    def _raised(self) -> list[Heard]:
        return [each for each in self.recent if each.level == "raised"]

    def _run_over(self) -> list[Heard]:
        """The latest nights, as far back as each has stood out."""
        latest = self._counted[-2 * self._policy.n :]
        return _closing_run(latest, lambda each: each.comparison.is_over)

    def _coming(self) -> Sequence[Night]:
        return self.nights[len(self.heard) : len(self.heard) + MOST_NIGHTS]

    def _first_coming(self) -> list[Night]:
        """The next few nights that count, as one logger heard them."""
        coming = self._coming()
        own = [night for night in coming if night.logger == coming[0].logger]
        return ([night for night in own if night.date not in self._set_aside] or own)[:FEWEST_NIGHTS]

    def _start_baseline(self, first_nights: Sequence[Night]) -> None:
        self._memory, self._counted = Memory(first_nights, self._learn), []

    def _change_logger(self) -> None:
        """Another logger has another gain, so it starts its own baseline. An alarm outlives the change."""
        first_nights = self._first_coming()
        self._start_baseline(first_nights)
        self._before_noise = None
        make = self._make_of(first_nights[0])
        leaks = [night for night in self._coming()[: self._policy.n] if night.verdict == "leak"]
        may_alarm = not self.alarm and not self.stood_down and len(leaks) >= self._policy.k
        if may_alarm and make and make.is_far_exceeded_by(middle_night(first_nights)):
            self._open(Episode(since=first_nights[0].date, raised=leaks[self._policy.k - 1].date))
        self.alarm_is_in_baseline = self.alarm is not None

    # One night.

    def _hear(self, night: Night) -> None:
        if not self._memory.has_compared():
            self._memory.compare_ahead(self._coming(), leaving_out=self._undecided())
        comparison = self._memory.next_comparison()
        heard = Heard(night, comparison, self._level(night, comparison))
        self.heard.append(heard)
        if heard.level not in _SET_ASIDE:
            self._counted.append(heard)
        if comparison.is_fallen and self._has_noise_stopped():
            self._start_after_fall()
        elif self.alarm:
            self._clear_if_back(self.alarm)
        elif comparison.is_over and (start := self._start_of_lasting_rise()):
            self._raise(start)
        elif heard.level != "low" and night.date not in self._set_aside:
            self._memory.add([night])

    def _level(self, night: Night, comparison: Comparison) -> Level:
        if self.alarm and self.alarm_is_in_baseline:
            is_raised, is_back = not comparison.is_fallen, False  # Only a lasting fall or a visit can end it.
        elif self.alarm:
            is_raised = comparison.is_over
            # A faint leak's nights lie on both sides of the line, so it must fall well under it to be gone.
            is_back = not is_raised and comparison.rise <= self._alarm_rise - _GONE_RISE
        else:
            is_raised, is_back = comparison.is_raised, not comparison.is_over
        if self.alarm and may_be_spoiled(night.spread_db):
            is_back = False
        cause = self._set_aside.get(night.date)
        stayed_quiet_in_rain = cause == "shared" and is_back and not comparison.is_fallen
        if cause and not stayed_quiet_in_rain:
            return cause
        if comparison.is_low:
            return "low"
        return "raised" if is_raised else "usual" if is_back else "unclear"

    # Alarms.

    def _start_of_lasting_rise(self) -> Heard | None:
        k, n = self._policy.k, self._policy.n
        raised, run = self._raised(), self._run_over()
        if len(run) >= 2 * n:  # However restless, no site is noisy for so long by chance.
            return run[0]
        if len(raised) < 2 or len(raised) + self._covered_nights(run) < k:
            return None
        # An earlier noisy night, with two quiet ones after it, is not the start.
        start, quiet = raised[-1], 0
        for each in reversed(self.recent[: self.recent.index(start)]):
            quiet = 0 if each.comparison.is_over else quiet + 1
            if quiet == 2:
                break
            start = start if quiet else each
        return start

    def _covered_nights(self, run: list[Heard]) -> int:
        """The latest nights that were set aside, yet had the sound of the raised ones under their own noise."""
        raised = [each.night for each in run if each.level == "raised"]
        if len(raised) < 2:
            return 0
        latest = _closing_run(self.heard[-self._policy.n :], lambda each: each.comparison.is_over)
        return sum(each.level in _SET_ASIDE and holds_sound_of(each.night, raised) for each in latest)

    def _raise(self, start: Heard) -> None:
        self._memory.forget_since(start.night.date)
        self._counted = self._counted[self._counted.index(start) :]
        over = [each for each in self._counted if each.comparison.is_over]
        for each in over:
            each.level = "raised"
        self._open(Episode(since=start.night.date, raised=self.heard[-1].night.date))
        self._alarm_rise = min(each.comparison.rise for each in over)

    def _open(self, episode: Episode) -> None:
        self.episodes.append(episode)
        self._alarm_rise = math.inf
        self.alarm, self.alarm_is_in_baseline, self.is_loud_after_repair = episode, False, False

    def _clear_if_back(self, alarm: Episode) -> None:
        if self.heard[-1].level != "usual" or alarm.is_confirmed:
            return
        latest = [each for each in self._counted[-2 * self._policy.n :] if each.night.date >= alarm.since]
        quiet = _closing_run(self._counted, lambda each: each.level != "raised")
        # A leak in a main never stops, so k usual nights end its alarm even with raised ones between.
        back = [each for each in (latest if self._period.always_pressurised else quiet) if each.level == "usual"]
        if len(back) < self._policy.k:
            return
        first = next(each for each in quiet if each.level == "usual")
        # What came and went is the site's restlessness, and its baseline should know of it.
        usual = back if first.night.date <= back[0].night.date else [each for each in latest if each.level != "low"]
        self._memory.add([each.night for each in usual])
        self._memory.look_again()
        self._close(alarm, first.night.date)

    def _close(self, alarm: Episode, day: date) -> None:
        alarm.cleared = day
        self.alarm, self.alarm_is_in_baseline, self.is_loud_after_repair = None, False, False
        self._counted = [each for each in self._counted if each.night.date >= day]

    # Falls.

    def _has_noise_stopped(self) -> bool:
        """Whether there is a lasting fall, and of a known noise: otherwise the logger has come off its pipe."""
        fallen = [each.night for each in self._counted[-self._policy.k :] if each.comparison.is_fallen]
        if len(fallen) < self._policy.k or (self.alarm and not self.alarm_is_in_baseline):
            return False
        now = middle_night(fallen)
        if self._before_noise:
            return not self._before_noise.compare([now])[0].is_low
        make = self._make_of(now)
        return self._is_noise_in_baseline() and not (make and make.is_well_over(now))

    def _is_noise_in_baseline(self) -> bool:
        nights = self.usual().nights
        if not nights:
            return False
        make = self._make_of(nights[0])
        sounds_like_leak = 2 * sum(night.verdict == "leak" for night in nights) > len(nights)
        is_loud_for_make = make is not None and make.is_exceeded_by(middle_night(nights))
        return self.alarm_is_in_baseline or self.is_loud_after_repair or sounds_like_leak or is_loud_for_make

    def _start_after_fall(self) -> None:
        fallen = self._counted[-self._policy.k :]
        nights = [each.night for each in fallen]
        if not self.stood_down:
            self.fell_on = nights[0].date
        if self.alarm and not self.alarm.is_confirmed:
            self._close(self.alarm, nights[0].date)
        self.alarm_is_in_baseline, self.is_loud_after_repair, self._before_noise = False, False, None
        self._start_baseline(nights)
        self._memory.add(nights)
        self._counted = fallen
        for each, comparison in zip(fallen, self._memory.usual(leaving_out=()).compare(nights), strict=True):
            each.comparison, each.level = comparison, "usual"

    # Visits.

    def _visit(self, visit: Visit) -> None:
        # An alarm that a visit itself raised says nothing of how good the survey's are.
        if self.alarm and (self.alarm.visit is None or self.alarm.was_leak is not None):
            self.alarm.was_leak = self.alarm.was_leak or visit.found_leak
        elif not self.alarm and visit.finding == "leak":
            is_in_baseline = not self.heard or (self._is_noise_in_baseline() and not self._raised())
            self._open(Episode(since=visit.date, raised=visit.date))
            self.alarm_is_in_baseline = is_in_baseline
        if self.alarm:
            self.alarm.visit = visit
        self.stood_down = not visit.found_leak
        if visit.finding == "repaired":
            self._repair(visit.date)
        elif self.stood_down:
            self._stand_down(visit.date)

    def _stand_down(self, day: date) -> None:
        """What the crew heard becomes the baseline."""
        noisy = [] if self.alarm_is_in_baseline else [each.night for each in self._raised()]
        if noisy:
            self._before_noise = self._before_noise or self.usual()
            self._start_baseline(noisy)
            self._memory.add(noisy)
        if self.alarm:
            self._close(self.alarm, day)
        self.is_loud_after_repair = False

    def _repair(self, day: date) -> None:
        """The nights after it start a new baseline, unless they show that the leak is still running."""
        before = [each.night for each in self.recent[-FEWEST_NIGHTS:]]
        after = [night for night in self._first_coming() if before and night.logger == before[-1].logger]
        if not after:
            self._end_by_repair(day, self.usual().nights)
            return
        then, now = self.usual().compare([middle_night(before), middle_night(after)])
        if self.alarm_is_in_baseline or (not then.is_over and self._is_noise_in_baseline()):
            is_loud = is_running = not now.is_fallen and middle_night(after).verdict != "no_leak"
            self.fell_on = self.fell_on if self.alarm or is_loud else day
        else:
            is_loud = then.is_over and now.is_over
            is_running = is_loud and now.rise > then.rise / 2
        was_knocked_off = then.is_over and now.is_low
        if not (self.alarm and is_running):
            self._end_by_repair(day, self.usual().nights if was_knocked_off else after)
        self.is_loud_after_repair = is_loud

    def _end_by_repair(self, day: date, first_nights: Sequence[Night]) -> None:
        if self.alarm:
            self._close(self.alarm, day)
        self._start_baseline(first_nights)
        self._before_noise, self.is_loud_after_repair = None, False
