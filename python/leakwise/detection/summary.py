"""Channels' conclusions joined into one result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from leakwise.detection.events import Conclusion, conclude_present, conclude_recording, too_brief
from leakwise.detection.faults import CAUSES, CLIPPED, INVALID, Faults
from leakwise.detection.grounds import grounds
from leakwise.detection.judge import Judge
from leakwise.detection.result import ChannelResult, Event, Result, Segment
from leakwise.detection.track import Scored, Track
from leakwise.model.verdicts import Status
from leakwise.recipes.base import Recipe
from leakwise.recipes.evidence import EXCESS_DB, FLOOR
from leakwise.recipes.reasons import Reason, doubt

SIMULATED = "This model was trained on simulated leaks only."
_CLIPPED = "The signal is clipped, which distorts its level and spectrum. Lower the gain."
_NO_WINDOWS = Scored(np.empty(0), np.empty(0, np.float32), np.empty(0, np.uint8))
_PRECEDENCE = ("no_leak", "unsure", "leak")
_SENSOR_SPREAD_DB = 6.0  # Microphones of one kind differ by up to 3 dB either way.


@dataclass(slots=True, kw_only=True)
class Scope:
    """What a result covers, and what only the stream knows about it."""

    since: float  # Seconds from the first sample.
    is_live: bool = False  # The verdict now, rather than on a whole recording.
    gaps_s: float = 0.0
    must_last: bool = False  # The caller said how long a leak lasts, so a shorter recording cannot be `leak`.
    doubt: Reason | None = None  # Why nothing may be cleared.
    notes: Sequence[str] = ()


def summarise(judge: Judge, tracks: Sequence[Track], scope: Scope, facts: dict[str, Any]) -> Result:
    """`facts` are the fields of the result that only the caller knows."""
    model = judge.model
    judged = [_channel(judge, track, scope) for track in tracks]
    channels = tuple(channel for channel, _ in judged)
    live = [(channel, conclusion) for channel, conclusion in judged if conclusion]
    if not live:
        cause = next((channel for channel in channels if channel.status == "unsupported"), channels[0])
        message = " ".join([cause.message, *scope.notes])
        return Result(status=cause.status, model=model.name, message=message, channels=channels, **facts)

    best, conclusion = max(live, key=lambda pair: _precedence(pair[0]))
    clipped = any(channel.clipped for channel, _ in live)
    cautions = [f"Channel {c.channel}: {c.message}" if len(channels) > 1 else c.message for c in channels if c.message]
    cautions += [_CLIPPED] * clipped + [SIMULATED] * model.simulated
    first, *further = grounds(conclusion, tracks[best.channel].usual)
    reasons = first, *_where_heard(channels, best), *further, *model.recipe.describe(best.evidence)
    events = sorted((event for _, found in live for event in found.events), key=lambda e: (e.channel, e.start))
    return Result(
        status="ok",
        model=model.name,
        verdict=best.verdict,
        probability=best.probability,
        message=" ".join([*scope.notes, *cautions]),
        reasons=tuple([reason.text for reason in reasons]),
        reason_codes=tuple([reason.code for reason in reasons]),
        events=tuple(_merged(events, channels) if model.recipe.microphones > 1 else events),
        channels=channels,
        floor_db=best.evidence[FLOOR.name],
        spread_db=best.evidence["spread_db"],
        excess_db=best.excess_db,
        quiet_spectrum=best.quiet_spectrum,
        clipped=clipped,
        **facts,
    )


def _loudness_db(channel: ChannelResult) -> float:
    return channel.evidence[FLOOR.name] if channel.excess_db is None else channel.excess_db


def _precedence(channel: ChannelResult) -> tuple[int, float]:
    """A leak on any channel counts, and is heard best where its noise is loudest."""
    strength = _loudness_db(channel) if channel.verdict == "leak" else channel.probability
    return _PRECEDENCE.index(str(channel.verdict)), strength or 0.0


def _loudest(channels: Sequence[ChannelResult]) -> list[int]:
    """The channels that are as loud as any, as far as sensors can be compared."""
    top_db = max(map(_loudness_db, channels))
    return [channel.channel for channel in channels if _loudness_db(channel) > top_db - _SENSOR_SPREAD_DB]


def _where_heard(channels: Sequence[ChannelResult], best: ChannelResult) -> list[Reason]:
    if best.verdict != "leak" or len(channels) == 1:
        return []
    loudest = _loudest([channel for channel in channels if channel.verdict == "leak"])
    others = [c for c in channels if c.verdict and c is not best]
    if len(loudest) > 1:
        text = f"Channels {', '.join(map(str, loudest))} (counting from 0) hear the leak about equally."
    elif others and _loudest([best, *others]) == loudest:
        text = f"The microphone or sensor on channel {best.channel} (counting from 0) hears the leak best."
    else:
        text = f"The leak is found on channel {best.channel} (counting from 0)."
    return [Reason("channel", text)]


def _merged(events: Sequence[Event], channels: Sequence[ChannelResult]) -> list[Event]:
    """The microphones of one node hear one leak together, so events that overlap are one."""
    overlapping: list[list[Event]] = []
    end = -1.0
    for event in sorted(events, key=lambda event: event.start):
        if event.start > end:
            overlapping.append([])
        overlapping[-1].append(event)
        end = max(end, event.end)
    return [
        Event(
            start=same[0].start,
            end=max(event.end for event in same),
            channel=min(_loudest([channels[event.channel] for event in same])),
            probability=max(event.probability for event in same),
        )
        for same in overlapping
    ]


def _channel(judge: Judge, track: Track, scope: Scope) -> tuple[ChannelResult, Conclusion | None]:
    recipe = judge.recipe
    times, scores, faults = map(np.concatenate, zip(_NO_WINDOWS, *track.windows, strict=True))
    first = times.searchsorted(scope.since) if scope.since else 0
    times, scores, faults = times[first:], scores[first:], faults[first:]
    windows: dict[str, Any] = {"channel": track.channel, "window_times": times, "window_scores": scores}
    windows |= judge.labels[track.channel]._asdict() if judge.labels else {}
    provisional = track.unfinished() if scope.is_live and track.has_just_begun else []
    segments = tuple(segment for segment in (*track.segments, *provisional) if segment.end > scope.since)
    if not segments:
        status, message = _why_unjudged(recipe, track, faults, scope.since)
        return ChannelResult(status=status, message=message, **windows), None

    conclude = conclude_present if scope.is_live else conclude_recording
    conclusion = conclude(segments, track.alarm, track.channel)
    found = int(np.bitwise_or.reduce(faults))
    invalid = int(np.count_nonzero(faults & INVALID)) if found & INVALID else 0
    lacking = sum(end > scope.since for end, _ in track.missing_band)
    is_mostly_lost = 2 * invalid > len(faults) or lacking > len(segments)
    if remark := _doubt(conclusion, segments, track, scope, is_mostly_lost):
        conclusion = conclusion._replace(verdict="unsure", remark=remark, events=[])
    left_out = [f"{round(invalid * recipe.window_s, 1):g} s of {_causes(found)}"] if invalid else []
    left_out += [f"{lacking * recipe.segment_s:g} s in which the band cannot be heard"] if lacking else []
    left_out += [f"{round(scope.gaps_s, 1):g} s of gaps"] if scope.gaps_s else []
    typical = conclusion.typical
    result = ChannelResult(
        status="ok",
        verdict=conclusion.verdict,
        probability=judge.rule.weighting(typical.evidence).agreeing(conclusion.probability, conclusion.verdict),
        message=f"Left out: {'; '.join(left_out)}." if left_out else "",
        evidence=dict(typical.evidence),
        clipped=bool(found & CLIPPED),
        quiet_spectrum=typical.quiet_spectrum,
        excess_db=typical.evidence.get(EXCESS_DB),
        segments=segments,
        **windows,
    )
    return result, conclusion


def _doubt(
    conclusion: Conclusion, segments: Sequence[Segment], track: Track, scope: Scope, is_mostly_lost: bool
) -> Reason | None:
    """Why a verdict that the segments support cannot be given."""
    if conclusion.verdict == "leak" and scope.must_last and track.alarm.is_too_soon:
        return too_brief([segment for segment in segments if segment.verdict == "leak"] or segments, track.alarm)
    if conclusion.verdict == "no_leak" and is_mostly_lost:
        return doubt("mostly_lost")
    return scope.doubt if conclusion.verdict == "no_leak" else None


def _causes(found: int) -> str:
    return ", or ".join(cause for fault, cause in CAUSES.items() if found & fault)


def _why_unjudged(recipe: Recipe, track: Track, faults: Faults, since: float) -> tuple[Status, str]:
    if track.missing_band and track.missing_band[-1][0] > since:
        return "unsupported", track.missing_band[-1][1]
    needed = f"A verdict needs {recipe.min_valid_s:g} s of sound"
    invalid = faults & INVALID
    if not invalid.any():
        return "too_short", f"The recording is too short. {needed}."
    causes = _causes(int(np.bitwise_or.reduce(invalid)))
    if invalid.all():
        return "no_signal", f"The signal is nothing but {causes}. Check the sensor and the recorder."
    return "no_signal", f"Too much of the signal is {causes}. {needed} in {recipe.segment_s:g} s."
