"""One channel's history: its window scores, and the segments judged from them."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leakwise.detection.result import Segment
from leakwise.model.file import Model
from leakwise.recipes.base import NETWORK, UNHEARD, Evidence, Floats

_SUREST = 0.001  # A network's claim to be surer than this carries no more weight.


class Scored(NamedTuple):
    """Consecutive windows of one channel. An invalid window's score is NaN."""

    times: NDArray[np.float64]
    scores: Floats
    clipped: NDArray[np.bool_]


@dataclass(slots=True)
class _Stretch:
    """The windows of one segment. `measures` holds blocks of rows, for the valid ones."""

    times: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    measures: list[Floats] = field(default_factory=list)


def judged_segment(model: Model, evidence: Evidence, start: float, end: float) -> Segment:
    verdict, probability, alike, _ = model.rule.judge(evidence, model.recipe)
    return Segment(
        start=start, end=end, verdict=verdict, probability=probability, sounds_like_leak=alike, evidence=evidence
    )


class Track:
    """Collects one channel's windows and judges each segment as it fills."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.windows: deque[Scored] = deque()
        self.segments: deque[Segment] = deque()
        self.missing_band: deque[tuple[float, str]] = deque()  # When, and why.
        self._filling, self._previous = _Stretch(), _Stretch()

    def add(self, scored: Scored, measures: Floats) -> None:
        """Take new windows, and the measures of those that are valid."""
        self.windows.append(scored)
        size, times, scores = self._model.recipe.segment_windows, scored.times.tolist(), scored.scores.tolist()
        while scores:
            stretch, room = self._filling, size - len(self._filling.scores)
            valid = len(_valid(scores[:room]))
            stretch.times += times[:room]
            stretch.scores += scores[:room]
            stretch.measures += [measures[:valid]] if valid else []
            times, scores, measures = times[room:], scores[room:], measures[valid:]
            if len(stretch.scores) == size:
                self._judge()

    def finish(self) -> None:
        """Judge what is left, at a long gap or the end of the feed."""
        self._judge()
        self._previous = _Stretch()

    def unfinished(self) -> list[Segment]:
        """A provisional verdict on the windows that no segment covers yet, if they are enough."""
        segment = self._segment()
        return [segment] if segment and not self._model.recipe.missing_band(segment.evidence) else []

    def forget(self, now: float, keep_s: float) -> None:
        while self.windows and self.windows[0].times[-1] < now - keep_s:
            self.windows.popleft()
        while self.missing_band and self.missing_band[0][0] <= now - keep_s:
            self.missing_band.popleft()
        # As much judged sound is kept however old it is, so that a gap or a dead sensor clears no alarm.
        most = keep_s / self._model.recipe.segment_s + 2
        while len(self.segments) > most and self.segments[0].end <= now - keep_s:
            self.segments.popleft()

    def _judge(self) -> None:
        if segment := self._segment():
            if cause := self._model.recipe.missing_band(segment.evidence):
                self.missing_band.append((segment.end, cause))
            else:
                self.segments.append(segment)
        self._previous, self._filling = self._filling, _Stretch()

    def _segment(self) -> Segment | None:
        recipe, stretch = self._model.recipe, self._filling
        if len(stretch.scores) < recipe.min_valid_windows:
            return None
        borrowed = self._previous.scores[len(stretch.scores) :]  # A short last segment reaches back to fill itself.
        valid = _valid(borrowed + stretch.scores)
        if len(valid) < recipe.min_valid_windows:
            return None
        parts = self._previous.measures + stretch.measures if borrowed else stretch.measures
        evidence = recipe.evidence((np.concatenate(parts) if len(parts) > 1 else parts[0])[-len(valid) :])
        median = min(max(sorted(valid)[len(valid) // 2], _SUREST), 1 - _SUREST)
        evidence[NETWORK.name] = math.log(median / (1 - median))
        evidence[UNHEARD] = 1 - (1 - evidence.get(UNHEARD, 0.0)) * len(valid) / (len(borrowed) + len(stretch.scores))
        return judged_segment(self._model, evidence, stretch.times[0], stretch.times[-1] + recipe.window_s)


def _valid(scores: list[float]) -> list[float]:
    return [score for score in scores if score == score]
