"""One channel's history: its window scores, the segments judged from them, and its alarm."""

import logging
import math
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leakwise.detection.events import Alarm
from leakwise.detection.faults import CLIPPED, COARSE, OVERSIZED, Faults
from leakwise.detection.judge import Judge
from leakwise.detection.result import Segment
from leakwise.recipes.base import Floats
from leakwise.recipes.evidence import BEYOND_FULL_SCALE, CLIPPED_SHARE, EIGHT_BITS, NETWORK, UNHEARD

_LEAST_SCORE = 0.001  # A score nearer to 0 or 1 than this carries no more weight.
_log = logging.getLogger(__name__)


class Scored(NamedTuple):
    """Consecutive windows of one channel. An invalid window's score is NaN."""

    times: NDArray[np.float64]
    scores: Floats
    faults: Faults


@dataclass(slots=True)
class _Stretch:
    """The windows of one segment. `measures` holds blocks of rows, for the valid ones."""

    times: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    faults: list[int] = field(default_factory=list)
    measures: list[Floats] = field(default_factory=list)


class Track:
    """Collects the windows of channel `channel` of `channels`, and judges each segment as it fills."""

    def __init__(self, judge: Judge, source_rate: float, channel: int, channels: int, alarm: Alarm) -> None:
        self._judge, self._recipe, self._source_rate = judge, judge.recipe, source_rate
        self.channel, self._channels = channel, channels
        self.alarm, self.usual = alarm, judge.usual(channel, channels)
        self._usual_db = np.array(self.usual.levels_db if self.usual else [None] * judge.recipe.bands.count, np.float64)
        self.windows: deque[Scored] = deque()
        self.segments: deque[Segment] = deque()
        self.missing_band: deque[tuple[float, str]] = deque()  # When, and why.
        self._filling, self._previous = _Stretch(), _Stretch()

    def add(self, scored: Scored, measures: Floats) -> None:
        """Take new windows, and the measures of those that are valid."""
        self.windows.append(scored)
        times, scores, faults = scored.times.tolist(), scored.scores.tolist(), scored.faults.tolist()
        while scores:
            stretch, room = self._filling, self.room
            valid = len(_valid(scores[:room]))
            stretch.times += times[:room]
            stretch.scores += scores[:room]
            stretch.faults += faults[:room]
            stretch.measures += [measures[:valid]] if valid else []
            times, scores, faults, measures = times[room:], scores[room:], faults[room:], measures[valid:]
            if not self.room:
                self._close_segment()

    def finish(self) -> None:
        """Judge what is left, at a long gap or the end of the feed. Too little to judge waits for more."""
        if len(self._filling.scores) >= self._recipe.min_valid_windows or self._previous.scores:
            self._close_segment()
        self._previous = _Stretch()

    @property
    def room(self) -> int:
        """The windows that the present segment still lacks."""
        return self._recipe.segment_windows - len(self._filling.scores)

    @property
    def has_just_begun(self) -> bool:
        """Whether no segment has filled since the feed began, or resumed after a long gap."""
        return not self._previous.scores

    def unfinished(self) -> list[Segment]:
        """A provisional verdict on the windows that no segment covers yet, if they are enough."""
        segment = self._segment()
        return [segment] if segment and not self._recipe.missing_band(segment.evidence) else []

    def forget(self, before: float) -> None:
        while self.windows and self.windows[0].times[-1] < before:
            self.windows.popleft()
        while self.missing_band and self.missing_band[0][0] <= before:
            self.missing_band.popleft()
        while self.segments and self.segments[0].end <= before:
            self.segments.popleft()
        runs = self.alarm.runs
        while len(runs) > 1 and runs[0].end <= before:  # The last may be open, however long the sensor has been dead.
            del runs[0]

    def _close_segment(self) -> None:
        if segment := self._segment():
            if cause := self._recipe.missing_band(segment.evidence):
                self.missing_band.append((segment.end, cause))
            else:
                self._keep(segment)
        self._previous, self._filling = self._filling, _Stretch()

    def _keep(self, segment: Segment) -> None:
        was_raised = self.alarm.is_raised
        self.segments.append(segment)
        self.alarm.add(segment, segment.verdict == "leak")
        if self.alarm.is_raised != was_raised:
            change = "cleared" if was_raised else "raised"
            _log.info("Alarm %s on channel %d at %.1f s.", change, self.channel, segment.end)

    def _segment(self) -> Segment | None:
        recipe, stretch = self._recipe, self._filling
        own = len(stretch.scores)
        if own < recipe.min_valid_windows:
            return None
        borrowed = self._previous.scores[own:]  # A short last segment reaches back to fill itself.
        valid = _valid(borrowed + stretch.scores)
        if len(valid) < recipe.min_valid_windows:
            return None
        parts = self._previous.measures + stretch.measures if borrowed else stretch.measures
        measures = np.concatenate(parts) if len(parts) > 1 else parts[0]
        clipped_share = len([fault for fault in stretch.faults if fault & CLIPPED]) / own
        cues, levels = recipe.evidence(measures[-len(valid) :], self._source_rate, clipped_share, self._usual_db)

        median = min(max(sorted(valid)[len(valid) // 2], _LEAST_SCORE), 1 - _LEAST_SCORE)
        cues[NETWORK.name] = math.log(median / (1 - median))
        valid_share = len(valid) / (len(borrowed) + own)
        cues[UNHEARD] = 1 - (1 - cues.get(UNHEARD, 0.0)) * valid_share
        cues[BEYOND_FULL_SCALE] = float(max(stretch.faults) >= OVERSIZED)  # It is the highest flag.
        cues[EIGHT_BITS] = float(COARSE <= max(stretch.faults) < OVERSIZED)
        cues[CLIPPED_SHARE] = clipped_share
        span = stretch.times[0], stretch.times[-1] + recipe.window_s
        return self._judge.segment(cues, levels, self.channel, self._channels, span, own * recipe.window_s)


def _valid(scores: list[float]) -> list[float]:
    return [score for score in scores if score == score]  # Only NaN differs from itself.
