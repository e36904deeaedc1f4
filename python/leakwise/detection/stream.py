"""The one path from samples to a verdict. A recording is a stream pushed once; a file is one pushed in blocks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leakwise._support.errors import LeakwiseError
from leakwise.detection.events import judge_present, judge_recording, leak_runs
from leakwise.detection.result import Result
from leakwise.detection.summary import Judge, summarise
from leakwise.detection.track import Scored, Track
from leakwise.detection.windows import Windower, Windows, as_channels, checked_rate, network_members
from leakwise.model.file import Model

_RECENT_SEGMENTS = 6


@dataclass(frozen=True, slots=True)
class Window:
    """One finished window of one channel. `score` is None where the samples were invalid."""

    channel: int
    start: float
    end: float
    score: float | None


class Stream:
    """Scores a feed of any length in bounded memory. Make one with `Detector.stream`; use it from one thread."""

    def __init__(
        self, model: Model, sample_rate: float, *, recent_s: float | None = None, keep_s: float = 3600.0
    ) -> None:
        recipe = model.recipe
        self._model = model
        self._rate = checked_rate(sample_rate)
        self._keep_s = float(keep_s)
        self._recent_s = min(_RECENT_SEGMENTS * recipe.segment_s, self._keep_s) if recent_s is None else float(recent_s)
        if not recipe.segment_s <= self._recent_s <= keep_s:
            raise LeakwiseError(f"recent_s={self._recent_s} must lie from {recipe.segment_s:g} s to keep_s={keep_s}.")
        self._windower = self._new_windower()
        self._tracks: list[Track] = []
        self._origin_s = 0.0  # When the present unbroken stretch began.
        self._samples = self._windows = 0  # Since then.
        self._closed = False

    @property
    def elapsed_s(self) -> float:
        """Seconds since the first sample, gaps included."""
        return self._origin_s + self._samples / self._rate

    @property
    def alarm(self) -> bool:
        """Whether a leak has persisted on any channel and not yet cleared. A gap or a dead sensor clears nothing."""
        return any(leak_runs(track.segments, self._model.recipe.persistence)[1] for track in self._tracks)

    def push(self, chunk: ArrayLike) -> list[Window]:
        """Take samples, (n,) or (channels, n), and return the windows that they finish, in order of time."""
        if not (blocks := self.feed(chunk)):
            return []
        length = self._model.recipe.window_s
        return [
            Window(channel, start, start + length, None if math.isnan(score) else score)
            for times, scores in blocks
            for start, row in zip(times.tolist(), scores.T.tolist(), strict=True)
            for channel, score in enumerate(row)
        ]

    def feed(self, chunk: ArrayLike, *, last: bool = False) -> list[tuple[NDArray[np.float64], NDArray[np.float32]]]:
        """`push` without an object for each window: blocks of start times, (n,), and scores, (channels, n)."""
        self._check_open()
        samples = as_channels(chunk)
        if not samples.size and not last:
            return []
        if not self._tracks:
            self._tracks = [Track(self._model) for _ in samples]
        elif len(samples) != len(self._tracks):
            raise LeakwiseError(
                f"This chunk has {len(samples)} channels and the stream has {len(self._tracks)}. "
                "Push (channels, n) arrays with the same channels each time."
            )
        windower, blocks = self._windower, []
        if windower and (last or not windower.keep(samples)):
            blocks = [self._score(windows) for windows in windower.push(samples, last=last)]
        self._samples += samples.shape[1]
        return blocks

    def gap(self, seconds: float) -> None:
        """Mark `seconds` of lost feed: no window spans it, and later times allow for it."""
        self._check_open()
        if not 0 <= seconds < math.inf:
            raise LeakwiseError(f"A gap of {seconds} s is not possible. Give the length of the lost feed, 0 or more.")
        # A segment carries on across a short gap, or a feed that stutters would never be judged.
        self._flush(finish=seconds >= self._model.recipe.segment_s)
        self._origin_s = self.elapsed_s + float(seconds)
        self._samples = self._windows = 0
        self._windower = self._new_windower()

    def result(self) -> Result:
        """The verdict now, over the last `recent_s` seconds; once closed, the final result."""
        if self._closed:
            return self.close()
        result = self._summary(judge_present, self._recent_s, (), {})
        if result.verdict == "no_leak" and self.alarm:
            doubt = "The channel that raised the alarm can no longer be judged."
            return replace(result, verdict="unsure", reasons=(doubt, *result.reasons))
        return result

    def close(self, notes: Sequence[str] = (), **facts: Any) -> Result:
        """End the feed and judge it as one recording, as far back as `keep_s`. `facts` are further fields of it."""
        if not self._closed:
            self._flush(finish=True)
            self._closed = True
        return self._summary(judge_recording, self._keep_s, notes, facts)

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _new_windower(self) -> Windower | None:
        """None where the rate is too slow for the recipe."""
        recipe = self._model.recipe
        return Windower(recipe, self._rate) if self._rate >= recipe.lowest_rate else None

    def _check_open(self) -> None:
        if self._closed:
            raise LeakwiseError("This stream is closed. Start another with detector.stream(sample_rate).")

    def _flush(self, *, finish: bool) -> None:
        if self._windower and self._windower.has_window_waiting:
            self.feed(np.empty((len(self._tracks), 0), np.float32), last=True)
        for track in self._tracks if finish else ():
            track.finish()

    def _score(self, windows: Windows) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
        recipe = self._model.recipe
        samples, valid, clipped = windows
        times = self._origin_s + np.arange(self._windows, self._windows + valid.shape[1]) * recipe.window_s
        self._windows += len(times)
        scores = np.full(valid.shape, np.nan, np.float32)
        measures = np.empty(0, np.float32)
        members, rows = network_members(valid, recipe.microphones)
        if len(rows):
            live = samples.reshape(-1, recipe.window) if len(rows) == valid.size else samples[valid]
            inputs, measures = recipe.analyse(live, members)
            scores[valid] = self._model.network(inputs)[rows]
        first = 0
        for channel, track in enumerate(self._tracks):
            stop = first + int(np.count_nonzero(valid[channel]))
            track.add(Scored(times, scores[channel], clipped[channel]), measures[first:stop])
            track.forget(times[-1], self._keep_s)
            first = stop
        return times, scores

    def _summary(self, judge: Judge, span_s: float, notes: Sequence[str], facts: dict[str, Any]) -> Result:
        model = self._model
        since = max(0.0, self.elapsed_s - span_s)
        facts = facts | {"offset_s": since, "duration_s": self.elapsed_s - since, "sample_rate": self._rate}
        if self._windower is None:
            message = (
                f"The recording is sampled at {self._rate:g} Hz, too slowly to hold the band of the "
                f"{model.recipe.method} method. Record at {model.recipe.lowest_rate:g} Hz or more."
            )
            return Result(status="unsupported", model=model.name, message=message, **facts)
        return summarise(model, self._tracks or [Track(model)], judge, since, notes, facts)


def score_recording(model: Model, samples: ArrayLike, sample_rate: float) -> Result:
    """Judge a whole recording held in memory."""
    stream = Stream(model, sample_rate, keep_s=math.inf)
    stream.feed(samples, last=True)
    return stream.close()
