"""One channel's history: its window scores, and the segments judged from them."""

import math
from collections import deque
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
        # The latest segment's worth of windows: a short last segment reaches back into its predecessor.
        self._latest: deque[tuple[float, float, Floats | None]] = deque(maxlen=model.recipe.segment_windows)
        self._unjudged = 0

    def add(self, scored: Scored, measures: Floats) -> None:
        """Take new windows, and the measures of those that are valid."""
        self.windows.append(scored)
        rows = iter(measures)
        for time, score in zip(scored.times.tolist(), scored.scores.tolist(), strict=True):
            self._latest.append((time, score, None if math.isnan(score) else next(rows)))
            self._unjudged += 1
            if self._unjudged == self._latest.maxlen:
                self._judge()

    def finish(self) -> None:
        """Judge what is left, at a long gap or the end of the feed."""
        self._judge()
        self._latest.clear()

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
        self._unjudged = 0

    def _segment(self) -> Segment | None:
        recipe = self._model.recipe
        if self._unjudged < recipe.min_valid_windows:
            return None
        valid = [(score, measures) for _, score, measures in self._latest if measures is not None]
        if len(valid) < recipe.min_valid_windows:
            return None
        evidence = recipe.evidence(np.array([measures for _, measures in valid]))
        median = min(max(sorted(score for score, _ in valid)[len(valid) // 2], _SUREST), 1 - _SUREST)
        evidence[NETWORK.name] = math.log(median / (1 - median))
        evidence[UNHEARD] = 1 - (1 - evidence.get(UNHEARD, 0.0)) * len(valid) / len(self._latest)
        start, end = self._latest[-self._unjudged][0], self._latest[-1][0] + recipe.window_s
        return judged_segment(self._model, evidence, start, end)
