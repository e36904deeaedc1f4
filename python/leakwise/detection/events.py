"""From segments to events and one verdict. A leak must last, which keeps chance and air guns from raising alarms."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from leakwise.detection.result import Event, Segment
from leakwise.model.verdicts import Verdict
from leakwise.recipes.reasons import Reason, doubt

_MISSED_SHARE = 1 / 3  # Of the time that a leak must last: this much more may lie between its segments.
_LAPSE = 4  # An alarm that is neither confirmed nor cleared lapses after this many times what would clear it.
_CHANCE_SHARE = 0.1  # More scattered `leak` segments than this may be a leak that comes and goes.
_ROUNDING_S = 1e-6


@dataclass(slots=True)
class Run:
    """Segments that belong together: hits, or the misses between them."""

    start: float
    end: float
    heard_s: float
    probability: float  # The mean.
    is_hit: bool

    def extend(self, later: Run) -> None:
        self.end = later.end
        self.heard_s += later.heard_s
        self.probability += (later.probability - self.probability) * later.heard_s / self.heard_s

    def event(self, channel: int) -> Event:
        return Event(start=self.start, end=self.end, channel=channel, probability=self.probability)


@dataclass(slots=True)
class Alarm:
    """Rises once hits have been heard for `rise_s`, and clears after `clear_s` of `no_leak`. Gaps count for neither."""

    rise_s: float
    clear_s: float
    is_raised: bool = False
    runs: list[Run] = field(default_factory=list)  # Those that lasted. While it is raised, the last is still open.
    pending: list[Run] = field(default_factory=list)  # From the first hit that may yet start a run.
    heard_s: float = 0.0  # In all.
    cleared_s: float = 0.0  # Since the last hit, as is the next.
    missed_s: float = 0.0

    def add(self, segment: Segment, is_hit: bool) -> None:
        latest = Run(segment.start, segment.end, segment.heard_s, segment.probability, is_hit)
        self.heard_s += segment.heard_s
        if is_hit:
            self.cleared_s = self.missed_s = 0.0
        if not self.is_raised:
            self._wait(latest)
        elif is_hit:
            self.runs[-1].extend(latest)
        else:
            self.missed_s += segment.heard_s
            self.cleared_s += segment.heard_s if segment.verdict == "no_leak" else 0.0
            self.is_raised = max(self.cleared_s, self.missed_s / _LAPSE) < self.clear_s - _ROUNDING_S

    @property
    def is_too_soon(self) -> bool:
        """Whether too little has been heard for any leak to have lasted."""
        return self.heard_s < self.rise_s - _ROUNDING_S

    def _wait(self, latest: Run) -> None:
        pending = self.pending
        if pending and pending[-1].is_hit == latest.is_hit:
            pending[-1].extend(latest)
        else:
            pending.append(latest)
        missed_s = sum(earlier.heard_s for earlier in pending if not earlier.is_hit)
        while pending and (not pending[0].is_hit or missed_s > _MISSED_SHARE * self.rise_s + _ROUNDING_S):
            dropped = pending.pop(0)
            missed_s -= 0.0 if dropped.is_hit else dropped.heard_s
        hits = [earlier for earlier in pending if earlier.is_hit]
        if hits and sum(hit.heard_s for hit in hits) >= self.rise_s - _ROUNDING_S:
            self.runs.append(hits[0])
            for hit in hits[1:]:
                self.runs[-1].extend(hit)
            self.is_raised = True
            pending.clear()


class Conclusion(NamedTuple):
    """One channel's verdict over many segments."""

    verdict: Verdict
    probability: float
    events: list[Event]
    typical: Segment  # The segment that best represents the verdict.
    remark: Reason | None = None  # What the segments show together, and none alone.


def conclude_recording(segments: Sequence[Segment], alarm: Alarm, channel: int) -> Conclusion:
    """A recording with an event is `leak`. One too short for a leak to last is judged on what it has."""
    leaking = [segment for segment in segments if segment.verdict == "leak"]
    runs = [run for run in alarm.runs if run.end > segments[0].start]
    if runs:
        longest = max(runs, key=lambda run: run.heard_s)
        inside = [segment for segment in leaking if longest.start <= segment.start < longest.end]
        events = [run.event(channel) for run in runs]
        return Conclusion("leak", max(run.probability for run in runs), events, _typical(inside or segments))
    is_contradicted = any(s.verdict == "no_leak" or s.doubt_code == "physical_units" for s in segments)
    never_stops = 2 * len(leaking) >= len(segments) and not is_contradicted
    if alarm.is_too_soon and never_stops:
        probability = _mean_probability(leaking)
        event = Event(start=leaking[0].start, end=leaking[-1].end, channel=channel, probability=probability)
        return Conclusion("leak", probability, [event], _typical(leaking))
    return _without_event(segments, alarm)


def conclude_present(segments: Sequence[Segment], alarm: Alarm, channel: int) -> Conclusion:
    """The verdict now: `leak` while the alarm stands, else what the segments since the last event say."""
    if alarm.is_too_soon:
        return conclude_recording(segments, alarm, channel)
    runs = [run for run in alarm.runs if run.end > segments[0].start]
    if alarm.is_raised:
        events = [run.event(channel) for run in runs or alarm.runs[-1:]]
        latest = next((segment for segment in reversed(segments) if segment.verdict == "leak"), segments[-1])
        return Conclusion("leak", events[-1].probability, events, latest)
    since_event = [segment for segment in segments if not runs or segment.end > runs[-1].end]
    return _without_event(since_event, alarm)._replace(events=[run.event(channel) for run in runs])


def _without_event(segments: Sequence[Segment], alarm: Alarm) -> Conclusion:
    clear = [segment for segment in segments if segment.verdict == "no_leak"]
    unsure = [segment for segment in segments if segment.verdict == "unsure"]
    leaking = [segment for segment in segments if segment.verdict == "leak"]
    suspects = [segment for segment in unsure if segment.may_be_leak]
    is_mostly_clear = 2 * len(clear) >= len(segments)
    is_over = not segments[-1].may_be_leak and _has_stopped(leaking, segments)
    if is_mostly_clear and is_over and not _may_have_lasted(segments, alarm):
        text = f"For {sum(segment.heard_s for segment in leaking):g} s it sounds like a leak, but that stops."
        remark = Reason("stopped", text) if leaking else None
        return Conclusion("no_leak", _mean_probability(clear), [], _typical(clear), remark)
    remark = too_brief(leaking, alarm) if leaking else None
    typical = _typical(suspects or unsure or segments)
    return Conclusion("unsure", _mean_probability(segments), [], typical, remark)


def too_brief(leaking: Sequence[Segment], alarm: Alarm) -> Reason:
    """Why these `leak` segments make no event."""
    bursts_s = [leaking[0].heard_s]
    for before, segment in pairwise(leaking):
        bursts_s.append(segment.heard_s + (bursts_s.pop() if segment.start - before.end < _ROUNDING_S else 0))
    is_intermittent = len(bursts_s) > 1 and not alarm.is_too_soon
    times = {"heard_s": sum(bursts_s), "longest_s": max(bursts_s), "needed_s": alarm.rise_s}
    return doubt("comes_and_goes" if is_intermittent else "too_brief", **times)


def _has_stopped(leaking: Sequence[Segment], segments: Sequence[Segment]) -> bool:
    """Whether the `leak` segments are over: rare, or followed by a quiet as long as the time that they span."""
    if not leaking:
        return True
    quiet_s = sum(s.heard_s for s in segments if s.start >= leaking[-1].end and s.verdict == "no_leak")
    is_rare = len(leaking) <= _CHANCE_SHARE * len(segments)
    return is_rare or quiet_s >= leaking[-1].end - leaking[0].start


def _may_have_lasted(segments: Sequence[Segment], alarm: Alarm) -> bool:
    """What would be an event at another gain must not read as "no leak" at this one."""
    if not any(segment.may_be_leak for segment in segments):
        return False
    suspicion = Alarm(alarm.rise_s, alarm.clear_s)
    for segment in segments:
        suspicion.add(segment, segment.may_be_leak)
    if suspicion.is_too_soon:
        return 2 * sum(segment.may_be_leak for segment in segments) >= len(segments)
    return bool(suspicion.runs)


def _typical(segments: Sequence[Segment]) -> Segment:
    return sorted(segments, key=lambda segment: segment.probability)[len(segments) // 2]


def _mean_probability(segments: Sequence[Segment]) -> float:
    return sum(segment.probability for segment in segments) / len(segments)
