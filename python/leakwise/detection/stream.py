"""The one path from samples to a verdict. A recording is a stream pushed once; a file is one pushed in blocks."""

import copy
import logging
import math
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from leakwise._support.errors import LeakwiseError
from leakwise.detection.events import Alarm
from leakwise.detection.hearing import Block, Listener, Window
from leakwise.detection.judge import Judge
from leakwise.detection.result import Result
from leakwise.detection.state import ChannelState, StreamState
from leakwise.detection.summary import Scope, summarise
from leakwise.detection.track import Scored, Track
from leakwise.detection.windows import Windower, Windows, as_channels, checked_rate
from leakwise.recipes.reasons import doubt

DEFAULT_KEEP_S = 3600.0
MAX_LEAK_S = 86_400.0
_RECENT_SEGMENTS = 6
_log = logging.getLogger(__name__)


class Stream:
    """Scores a feed of any length in bounded memory. Make one with `Detector.stream`; use it from one thread.

    Examples
    --------
    >>> import leakwise
    >>> clip = next(leakwise.simulate_water(1, seconds=20))
    >>> with leakwise.Detector("water").stream(clip.sample_rate) as stream:
    ...     windows = stream.push(clip.samples)
    ...     print(len(windows), stream.alarm, stream.result().status)
    40 False ok
    """

    def __init__(
        self,
        judge: Judge,
        sample_rate: float,
        *,
        recent_s: float | None = None,
        keep_s: float = math.inf,
        min_leak_s: float | None = None,
    ) -> None:
        recipe = judge.recipe
        self._judge, self._recipe = judge, recipe
        self._rate = checked_rate(sample_rate)
        self._keep_s = float(keep_s)
        self._recent_s = min(_RECENT_SEGMENTS * recipe.segment_s, self._keep_s) if recent_s is None else float(recent_s)
        if not recipe.segment_s <= self._recent_s <= keep_s:
            raise LeakwiseError(f"recent_s={self._recent_s} must lie from {recipe.segment_s:g} s to keep_s={keep_s}.")
        self._min_leak_s = checked_min_leak(min_leak_s)
        self._windower = Windower(recipe, self._rate)
        self._tracks: list[Track] = []
        self._waiting: list[Block] = []  # Cut, but not yet in the tracks.
        self._room = 0  # The windows that may still join them.
        self._gaps: deque[tuple[float, float]] = deque()  # When each began and ended.
        self._origin_s = 0.0  # When the present unbroken stretch began.
        self._samples = self._windows = 0  # Since then.
        self._closed = False

    @property
    def elapsed_s(self) -> float:
        """Seconds since the first sample, gaps included."""
        return self._origin_s + self._samples / self._rate

    @property
    def alarm(self) -> bool:
        """Whether a leak has lasted on any channel and not yet cleared. A gap or a dead sensor clears nothing."""
        return any(track.alarm.is_raised for track in self._tracks)

    def push(self, chunk: ArrayLike) -> list[Window]:
        """Take samples, (n,) or (channels, n), and return the windows that they finish, in order of time."""
        if not (blocks := self.feed(chunk)):
            return []
        length, channels = self._recipe.window_s, range(len(self._tracks))
        return [
            Window(channel, start, start + length, (block, index))
            for block in blocks
            for index, start in enumerate(block.times)
            for channel in channels
        ]

    def feed(self, chunk: ArrayLike, *, last: bool = False) -> list[Block]:
        """`push` without an object for each window."""
        self._check_open()
        samples = as_channels(chunk)
        if not samples.size and not last:
            return []
        if not self._tracks:
            self._start_tracks([self._new_alarm() for _ in samples])
        elif len(samples) != len(self._tracks):
            raise LeakwiseError(
                f"This chunk has {len(samples)} channels and the stream has {len(self._tracks)}. "
                "Push (channels, n) arrays with the same channels each time."
            )
        blocks = []
        if last or not self._windower.keep(samples):
            blocks = [self._take(windows, last) for windows in self._windower.push(samples, last=last)]
        self._samples += samples.shape[1]
        return blocks

    def gap(self, seconds: float) -> None:
        """Mark `seconds` without feed, lost or slept through: no window spans them, and later times allow for them."""
        self._check_open()
        if not 0 <= seconds < math.inf:
            raise LeakwiseError(f"A gap of {seconds} s is not possible. Give the length of the lost feed, 0 or more.")
        _log.debug("A gap of %g s at %.1f s.", seconds, self.elapsed_s)
        # A segment carries on across a short gap, or a feed that stutters would never be judged.
        self._flush(finish=seconds >= self._recipe.segment_s)
        start = self.elapsed_s
        self._origin_s = start + float(seconds)
        if self._gaps and self._gaps[-1][1] == start:
            start, _ = self._gaps.pop()
        self._gaps.append((start, self._origin_s))
        while self._gaps[0][1] < self._origin_s - self._keep_s:
            self._gaps.popleft()
        self._samples = self._windows = 0
        self._windower = Windower(self._recipe, self._rate, self._windower)

    def result(self) -> Result:
        """The verdict now, over the last `recent_s` seconds of sound; once closed, the final result."""
        if self._closed:
            return self.close()
        self._catch_up()
        since = self._start_of_last(self._recent_s)
        gaps_s = self._gaps_since(since)
        scope = Scope(since=since, is_live=True, gaps_s=gaps_s)
        silent_s = self._gaps[-1][1] - self._gaps[-1][0] if self._gaps and not self._samples else 0.0
        if self.alarm:
            scope.doubt = doubt("sensor_lost")
        elif silent_s > self.elapsed_s - since - gaps_s:
            scope.doubt = doubt("no_sound", silent_s=silent_s)
        return self._summary(scope, {})

    def state(self) -> bytes:
        """A few kilobytes from which `Detector.stream(rate, state=...)` carries on, in any process.

        They hold the time, the settings, the baseline, the alarms and the latest segments, but no sound and no model.
        A segment that is still filling is saved as judged so far, and is lost if it is too short to judge.
        """
        self._catch_up()
        channels = []
        for track in self._tracks:
            alarm, unfinished = copy.deepcopy(track.alarm), track.unfinished()
            for segment in unfinished:
                alarm.add(segment, segment.verdict == "leak")
            del alarm.runs[:-_RECENT_SEGMENTS]
            channels.append(ChannelState(alarm=alarm, segments=[*track.segments, *unfinished][-_RECENT_SEGMENTS:]))
        return StreamState(
            method=self._recipe.method,
            sample_rate=self._rate,
            elapsed_s=self.elapsed_s,
            gaps=list(self._gaps)[-_RECENT_SEGMENTS:],
            recent_s=self._recent_s if math.isfinite(self._recent_s) else None,
            keep_s=self._keep_s if math.isfinite(self._keep_s) else None,
            min_leak_s=self._min_leak_s,
            baseline=self._judge.given.to_dict() if self._judge.given else None,
            channels=channels,
        ).to_bytes()

    def restore(self, state: StreamState) -> None:
        """Carry on from `state`. `Detector.stream` calls this on a new stream."""
        if (state.method, state.sample_rate) != (self._recipe.method, self._rate):
            raise LeakwiseError(
                f"The state is of a {state.method} stream at {state.sample_rate:g} Hz, and this is a "
                f"{self._recipe.method} stream at {self._rate:g} Hz. Use the same, or start without the state."
            )
        self._origin_s, self._gaps = state.elapsed_s, deque(state.gaps)
        if state.channels:
            self._start_tracks([channel.alarm for channel in state.channels])
        wanted = self._new_alarm()
        for track, channel in zip(self._tracks, state.channels, strict=True):
            track.alarm.rise_s, track.alarm.clear_s = wanted.rise_s, wanted.clear_s
            track.segments.extend(channel.segments)

    def close(self, notes: Sequence[str] = (), *, is_partial: bool = False, **facts: Any) -> Result:
        """End the feed and judge it as one recording, as far back as `keep_s`.

        `notes` and `is_partial` tell of damage to a file, and `facts` are further fields of the result.
        """
        if not self._closed:
            self._flush(finish=True)
            self._closed = True
        since = max(0.0, self.elapsed_s - self._keep_s)
        scope = Scope(since=since, gaps_s=self._gaps_since(since), notes=notes)
        scope.doubt = doubt("partly_read") if is_partial else None
        return self._summary(scope, facts)

    def __enter__(self) -> Stream:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _new_alarm(self) -> Alarm:
        rise_s = self._min_leak_s or self._recipe.min_leak_s
        return Alarm(rise_s, clear_s=min(rise_s, self._recipe.min_leak_s))

    def _start_tracks(self, alarms: Sequence[Alarm]) -> None:
        channels = len(alarms)
        if refusal := self._judge.refusal(channels):
            raise LeakwiseError(refusal)
        self._tracks = [Track(self._judge, self._rate, index, channels, alarm) for index, alarm in enumerate(alarms)]
        self._listener = Listener(self._judge, channels)

    def _check_open(self) -> None:
        if self._closed:
            raise LeakwiseError("This stream is closed. Start another with detector.stream(sample_rate).")

    def _start_of_last(self, sound_s: float) -> float:
        """When the last `sound_s` seconds of sound began, as far back as is kept."""
        start = self.elapsed_s - sound_s
        for gap_start, gap_end in reversed(self._gaps):
            if gap_end <= start:
                break
            start -= gap_end - gap_start
        return max(0.0, start, self.elapsed_s - self._keep_s)

    def _gaps_since(self, since: float) -> float:
        return sum(end - max(start, since) for start, end in self._gaps if end > since)

    def _flush(self, *, finish: bool) -> None:
        if self._windower.has_window_waiting:
            self.feed(np.empty((len(self._tracks), 0), np.float32), last=True)
        self._catch_up()
        for track in self._tracks if finish else ():
            track.finish()

    def _take(self, windows: Windows, last: bool) -> Block:
        """Windows wait until they fill a batch, or a segment, since only that can change the alarm."""
        recipe, (channels, count) = self._recipe, windows.faults.shape
        times = [self._origin_s + (self._windows + index) * recipe.window_s for index in range(count)]
        self._windows += count
        if not self._waiting:
            self._room = min(self._tracks[0].room, recipe.batch * recipe.microphones // channels)
        self._room -= count
        will_wait = self._room > 0 and not last
        if will_wait:
            windows = Windows(windows.samples.copy(), windows.faults)  # The caller may reuse its buffer.
        self._waiting.append(block := Block(self._listener, times, windows))
        if not will_wait:
            self._catch_up()
        return block

    def _catch_up(self) -> None:
        waiting, self._waiting = self._waiting, []
        for times, faults, (scores, measures) in Block.drain(waiting) if waiting else ():
            starts = np.array(times)
            for track in self._tracks:
                track.add(Scored(starts, scores[track.channel], faults[track.channel]), measures[track.channel])
                track.forget(times[-1] - self._keep_s)

    def _summary(self, scope: Scope, facts: dict[str, Any]) -> Result:
        scope.must_last = self._min_leak_s is not None
        facts = facts | {"offset_s": scope.since, "duration_s": self.elapsed_s - scope.since, "sample_rate": self._rate}
        tracks = self._tracks or [Track(self._judge, self._rate, 0, 1, self._new_alarm())]
        return summarise(self._judge, tracks, scope, facts)


def checked_min_leak(min_leak_s: float | None) -> float | None:
    if min_leak_s is not None and not 0 < min_leak_s <= MAX_LEAK_S:
        raise LeakwiseError(f"min_leak_s={min_leak_s!r}: give how long a leak must last, above 0 and up to a day.")
    return min_leak_s and float(min_leak_s)
