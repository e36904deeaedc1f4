"""Why a recording got its verdict."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from leakwise._support.errors import LeakwiseError, UnreadableError
from leakwise._support.paths import FilePath
from leakwise._support.pictures import check_picture, new_figure, save_figure
from leakwise.detection.detector import Detector
from leakwise.detection.result import ChannelResult, Result, Segment
from leakwise.detection.windows import Windower, network_members
from leakwise.field.explanation.overview import Overview, Sketcher
from leakwise.model.file import Model
from leakwise.model.rule import Range
from leakwise.reading import open_recording
from leakwise.recipes.base import Cue, Floats


class Finding(NamedTuple):
    """One cue of the evidence, beside what the model's training recordings showed."""

    cue: Cue
    value: float
    usual: dict[str, Range]  # By label: the 10th to the 90th percentile.
    push: float | None  # Log-odds towards a leak, from midway between the usual ranges; None if it is not weighed.


@dataclass(frozen=True, kw_only=True, eq=False)
class Explanation:
    """A result, and what lies behind it on the channel and segment that best represent its verdict."""

    result: Result
    model: Model
    channel: ChannelResult | None
    segment: Segment | None  # None without a verdict.
    overview: Overview
    findings: tuple[Finding, ...]
    features: dict[str, float]  # Shares of the network's gradient by named input, largest first.
    features_note: str  # Why `features` is empty, if it is.


def explain(
    source: FilePath,
    out: FilePath | None = None,
    *,
    model: FilePath | Model | None = None,
    channel: int | None = None,
    gradients: bool = True,
    force: bool = False,
    **options: Any,
) -> Explanation:
    """Judge the file `source` as `Detector.score_file` does, and draw why into `out` (.png, .svg or .pdf).

    `options` are those of `leakwise.read`. The file is read in blocks. Without torch, `features` is empty.
    """
    if out is not None:
        check_picture(Path(out), force=force)
        new_figure(1, 1)  # Learn now, not after the work, that matplotlib is missing.
    detector = Detector(model)
    result = detector.score_file(source, **options)
    if result.status == "unreadable":
        raise UnreadableError(result.message)
    chosen = _chosen_channel(result, channel)
    segment = next((s for s in chosen.segments if s.evidence == chosen.evidence), None) if chosen else None
    overview, windows = _listen(
        source, options, detector.model, result, chosen.channel if chosen else channel or 0, segment
    )
    features: dict[str, float] = {}
    note = "Gradients were not asked for." if segment else "There is no verdict to explain."
    if gradients and segment:
        features, note = _features(detector.model, windows)
    explanation = Explanation(
        result=result,
        model=detector.model,
        channel=chosen,
        segment=segment,
        overview=overview,
        findings=_findings(detector.model, segment) if segment else (),
        features=features,
        features_note=note,
    )
    if out is not None:
        from leakwise.field.explanation.picture import explanation_figure

        save_figure(explanation_figure(explanation), Path(out), force=force)
    return explanation


def _chosen_channel(result: Result, asked: int | None) -> ChannelResult | None:
    if asked is None:
        deciding = (c for c in result.channels if c.verdict == result.verdict)
        return next((c for c in deciding if c.evidence.get("floor_db") == result.floor_db), None)
    return result.channels[asked] if 0 <= asked < len(result.channels) else None


def _listen(
    source: Any, options: dict[str, Any], model: Model, result: Result, channel: int, segment: Segment | None
) -> tuple[Overview, Floats]:
    """A second pass over the file: the channel's overview, and the segment's windows as the network heard them."""
    recipe, done = model.recipe, 0
    heard = [np.empty((0, *recipe.window_shape), np.float32)]
    first, stop = (round(edge / recipe.window_s) for edge in (segment.start, segment.end)) if segment else (0, 0)
    together = slice(start := channel - channel % recipe.microphones, start + recipe.microphones)
    with open_recording(source, **options) as recording:
        if not 0 <= channel < recording.channels:
            raise LeakwiseError(f"There is no channel {channel}. Use 0 to {recording.channels - 1}.")
        rate = recording.sample_rate
        frames = round(result.duration_s * rate) if result.duration_s else recording.frames or 0
        sketcher, windower = Sketcher(rate, frames), Windower(recipe, rate) if segment else None

        def hear(block: Floats, last: bool) -> None:
            nonlocal done
            for samples, valid, _ in windower.push(block[together], last=last) if windower and done < stop else ():
                index = done + np.arange(valid.shape[1])
                valid = valid & valid[channel - start] & (first <= index) & (index < stop)
                members, _ = network_members(valid, recipe.microphones)
                heard.append(samples[valid][members].reshape(-1, *recipe.window_shape))
                done += len(index)

        for block in recording.blocks():
            sketcher.push(block[channel])
            hear(block, False)
        hear(np.empty((recording.channels, 0), np.float32), True)
    return sketcher.finish(), np.concatenate(heard)


def _findings(model: Model, segment: Segment) -> tuple[Finding, ...]:
    findings, rule = [], model.rule
    for cue in model.recipe.cues:
        usual = {
            label: (cues[cue.name][0], cues[cue.name][1]) for label, cues in rule.usual.items() if cue.name in cues
        }
        value, weight = segment.evidence[cue.name], rule.overall.weights.get(cue.name)
        push = weight * (value - float(np.mean(list(usual.values())))) if weight and usual else None
        findings.append(Finding(cue, value, usual, push))
    return tuple(sorted(findings, key=lambda finding: 1 if finding.push is None else -abs(finding.push)))


def _features(model: Model, windows: Floats) -> tuple[dict[str, float], str]:
    try:
        from leakwise.training import saliency
    except LeakwiseError:
        return {}, "The network's gradients need torch: install the extra leakwise[train]."
    gradients, names = saliency.model_saliency(model, model.recipe.inputs(windows)), model.recipe.input_names()
    columns = [gradients[name].reshape(len(windows), len(own), -1).sum(axis=2) for name, own in names.items()]
    totals: dict[str, float] = {}
    if columns:
        mean = saliency.shares(np.concatenate(columns, axis=1)).mean(axis=0)
        for name, share in zip((name for own in names.values() for name in own), mean.tolist(), strict=True):
            totals[name] = totals.get(name, 0.0) + share
    ranked = {name: totals[name] for name in sorted(totals, key=lambda name: -totals[name]) if totals[name] > 0}
    return ranked, "" if ranked else "No small change of a named input would move the network's score here."
