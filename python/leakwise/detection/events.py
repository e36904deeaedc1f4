"""From segments to events and one verdict. Persistence keeps chance from raising an alarm in a day of sound."""

from collections import deque
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from leakwise.detection.result import Event, Segment
from leakwise.model.verdicts import Verdict

_CHANCE_SHARE = 0.1  # More scattered `leak` segments than this may be a leak that comes and goes.
_LAPSE = 4  # An alarm that is neither confirmed nor cleared lapses after this many times its persistence.


class Finding(NamedTuple):
    verdict: Verdict
    probability: float
    events: list[Event]
    typical: Segment  # The segment that best represents the verdict.
    remark: str = ""

    @property
    def precedence(self) -> tuple[int, float]:
        """Orders channels: a leak on any of them counts, and is heard best where its noise is loudest."""
        strength = self.typical.evidence["floor_db"] if self.verdict == "leak" else self.probability
        return ("no_leak", "unsure", "leak").index(self.verdict), strength


def find_runs(segments: Sequence[Segment], hits: Sequence[bool], persistence: int) -> tuple[list[list[Segment]], bool]:
    """The lasting runs of hits, and whether the last is still open.

    A run opens on `persistence` hits with at most one miss among them, and closes on as many `no_leak` segments.
    """
    runs: list[list[Segment]] = []
    latest: deque[tuple[Segment, bool]] = deque(maxlen=persistence + 1)
    is_open, clear, missed = False, 0, 0
    for segment, hit in zip(segments, hits, strict=True):
        if not is_open:
            latest.append((segment, hit))
            if hit and len(run := [earlier for earlier, was_hit in latest if was_hit]) >= persistence:
                runs.append(run)
                latest.clear()
                is_open, clear, missed = True, 0, 0
        elif hit:
            runs[-1].append(segment)
            clear = missed = 0
        else:
            clear += segment.verdict == "no_leak"
            missed += 1
            is_open = clear < persistence and missed < _LAPSE * persistence
    return runs, is_open


def leak_runs(segments: Sequence[Segment], persistence: int) -> tuple[list[list[Segment]], bool]:
    return find_runs(segments, [segment.verdict == "leak" for segment in segments], persistence)


def judge_recording(segments: Sequence[Segment], since: float, channel: int, persistence: int) -> Finding:
    """A recording with an event is `leak`. One too short to show persistence is judged on what it has."""
    segments = [segment for segment in segments if segment.end > since]
    if len(segments) >= persistence:
        runs, _ = leak_runs(segments, persistence)
    else:
        leaking = [segment for segment in segments if segment.verdict == "leak"]
        runs = [leaking] if leaking and all(segment.verdict != "no_leak" for segment in segments) else []
    if not runs:
        return _without_event(segments, persistence)
    events = [_event(run, channel) for run in runs]
    probability = max(event.probability for event in events)
    if len(segments) < persistence:
        probability = fmean(segment.probability for segment in segments)
    return Finding("leak", probability, events, _typical(max(runs, key=len)))


def judge_present(segments: Sequence[Segment], since: float, channel: int, persistence: int) -> Finding:
    """The verdict now: `leak` while the alarm stands, else what the segments that end after `since` say."""
    if len(segments) < persistence:
        return judge_recording(segments, since, channel, persistence)
    runs, alarm = leak_runs(segments, persistence)
    events = [_event(run, channel) for run in runs[:-1] if run[-1].end > since]
    if runs and (alarm or runs[-1][-1].end > since):
        events.append(_event(runs[-1], channel))
    if alarm:
        return Finding("leak", events[-1].probability, events, runs[-1][-1])
    calm_since = max([since, *(event.end for event in events)])
    return _without_event([s for s in segments if s.end > calm_since], persistence)._replace(events=events)


def _without_event(segments: Sequence[Segment], persistence: int) -> Finding:
    probability = fmean(segment.probability for segment in segments)
    clear = [segment for segment in segments if segment.verdict == "no_leak"]
    unsure = [segment for segment in segments if segment.verdict == "unsure"]
    leaking = len(segments) - len(clear) - len(unsure)
    # What would be an event at another gain must not read as "no leak" at this one.
    alike = [segment.sounds_like_leak for segment in segments]
    suspect = any(alike) if len(segments) < persistence else bool(find_runs(segments, alike, persistence)[0])
    remark = f"{leaking} of {len(segments)} stretches sound like a leak, but none lasts." if leaking else ""
    by_chance = leaking <= _CHANCE_SHARE * len(segments) and segments[-1].verdict != "leak"
    if 2 * len(clear) >= len(segments) and by_chance and not suspect:
        return Finding("no_leak", probability, [], _typical(clear), remark)
    telling = [segment for segment in unsure if segment.sounds_like_leak] if suspect else []
    return Finding("unsure", probability, [], _typical(telling or unsure or segments), remark)


def _event(run: Sequence[Segment], channel: int) -> Event:
    probability = fmean(segment.probability for segment in run)
    return Event(start=run[0].start, end=run[-1].end, channel=channel, probability=probability)


def _typical(segments: Sequence[Segment]) -> Segment:
    return sorted(segments, key=lambda segment: segment.probability)[len(segments) // 2]
