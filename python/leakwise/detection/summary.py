"""Channels' findings joined into one result, with its reasons in words."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from leakwise.detection.events import Finding
from leakwise.detection.result import ChannelResult, Result, Segment
from leakwise.detection.track import Scored, Track
from leakwise.model.file import Model
from leakwise.model.verdicts import Status
from leakwise.recipes.base import Recipe

Judge = Callable[[Sequence[Segment], float, int, int], Finding]
_NO_WINDOWS = Scored(np.empty(0), np.empty(0, np.float32), np.empty(0, np.bool_))
_GROUNDS = {
    "leak": ["It is as loud as a leak, and sounds like one."],
    "no_leak": ["It is quieter than a leak, and does not sound like one."],
}
SIMULATED = "This model was trained on simulated leaks only."


def summarise(
    model: Model, tracks: Sequence[Track], judge: Judge, since: float, notes: Sequence[str], facts: dict[str, Any]
) -> Result:
    """The result for everything after `since` seconds. `facts` are the fields that only the caller knows."""
    judged = [
        _channel(model.recipe, track, index, judge, since, facts["duration_s"]) for index, track in enumerate(tracks)
    ]
    channels = tuple(channel for channel, _ in judged)
    live = [(channel, finding) for channel, finding in judged if finding]
    if not live:
        cause = next((channel for channel in channels if channel.status == "unsupported"), channels[0])
        message = " ".join([cause.message, *notes])
        return Result(status=cause.status, model=model.name, message=message, channels=channels, **facts)

    best, finding = max(live, key=lambda pair: pair[1].precedence)
    evidence = finding.typical.evidence
    clipped = any(channel.clipped for channel, _ in live)
    cautions = [f"Channel {c.channel}: {c.message}" if len(channels) > 1 else c.message for c in channels if c.message]
    if clipped:
        cautions.append("The signal is clipped, which distorts its level and spectrum. Lower the gain.")
    if model.simulated:
        cautions.append(SIMULATED)
    reasons = [finding.remark] if finding.remark else []
    if finding.verdict == "leak" and len(channels) > 1:
        reasons.append(f"The microphone or sensor on channel {best.channel} (counting from 0) hears the leak best.")
    reasons += _GROUNDS.get(finding.verdict) or model.rule.judge(evidence, model.recipe).doubts
    reasons += model.recipe.describe(evidence)
    return Result(
        status="ok",
        model=model.name,
        verdict=finding.verdict,
        probability=finding.probability,
        message=" ".join([*notes, *cautions]),
        reasons=(*reasons, *cautions),
        events=tuple(sorted((e for _, found in live for e in found.events), key=lambda e: (e.channel, e.start))),
        channels=channels,
        floor_db=evidence["floor_db"],
        spread_db=evidence["spread_db"],
        clipped=clipped,
        **facts,
    )


def _channel(
    recipe: Recipe, track: Track, index: int, judge: Judge, since: float, span_s: float
) -> tuple[ChannelResult, Finding | None]:
    times, scores, clipped = map(np.concatenate, zip(_NO_WINDOWS, *track.windows, strict=True))
    first = times.searchsorted(since) if since else 0
    times, scores = times[first:], scores[first:]
    common: dict[str, Any] = {"channel": index, "window_times": times, "window_scores": scores}
    valid = int(np.count_nonzero(scores == scores))
    history = list(track.segments) or track.unfinished()
    segments = tuple(segment for segment in history if segment.end > since)
    if not segments:
        status, message = _why_unjudged(recipe, track, len(scores), valid, since)
        return ChannelResult(status=status, message=message, **common), None

    finding = judge(history, since, index, recipe.persistence)
    lost_s = span_s - valid * recipe.window_s  # Includes a last, unfinished window or two.
    message = ""
    if valid < len(scores) or lost_s > 2 * recipe.window_s:
        message = f"{round(lost_s, 1):g} s of gaps, dropouts or non-finite samples were left out."
    lacking = sum(end > since for end, _ in track.missing_band)
    if finding.verdict == "no_leak" and (2 * lost_s > span_s or lacking > len(segments)):
        finding = finding._replace(verdict="unsure", remark="Most of the recording could not be judged.")
    result = ChannelResult(
        status="ok",
        verdict=finding.verdict,
        probability=finding.probability,
        message=message,
        evidence=dict(finding.typical.evidence),
        clipped=bool(clipped[first:].any()),
        segments=segments,
        **common,
    )
    return result, finding


def _why_unjudged(recipe: Recipe, track: Track, windows: int, valid: int, since: float) -> tuple[Status, str]:
    if track.missing_band and track.missing_band[-1][0] > since:
        return "unsupported", track.missing_band[-1][1]
    needed = f"A verdict needs {recipe.min_valid_s:g} s of sound"
    if windows and not valid:
        return "no_signal", "The signal is silent, constant, not finite or full of dropouts. Check the sensor."
    if valid == windows:
        return "too_short", f"The recording is too short. {needed}."
    return "no_signal", f"Silence, dropouts or non-finite samples leave too little. {needed} in {recipe.segment_s:g} s."
