"""Why a recording got its verdict."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np

from leakwise._support.errors import LeakwiseError, UnreadableError
from leakwise._support.paths import FilePath
from leakwise._support.pictures import check_picture, new_figure, save_figure
from leakwise.detection.baseline import Baseline, ChannelBaseline
from leakwise.detection.detector import BaselineSource, Detector
from leakwise.detection.judge import Judge
from leakwise.detection.result import ChannelResult, Result, Segment
from leakwise.detection.rule import Rule
from leakwise.detection.windows import Windower, network_members
from leakwise.field.explanation.overview import Overview, Sketcher
from leakwise.model.file import Model
from leakwise.reading import ReadingOptions, open_recording
from leakwise.reading.channel_labels import Label
from leakwise.recipes.base import Floats
from leakwise.recipes.evidence import EXCESS, EXCESS_DB, FLOOR, NETWORK, Cue
from leakwise.recipes.guards import Range
from leakwise.training.methods import restore


class Finding(NamedTuple):
    """One measure of the evidence, beside what the model's training recordings showed.

    Examples
    --------
    >>> Finding._fields
    ('cue', 'value', 'usual', 'push')
    """

    cue: Cue
    value: float
    usual: dict[str, Range]  # By label: the 10th to the 90th percentile.
    push: float | None  # Its share of the log-odds of a leak; None if it is not weighed.


@dataclass(frozen=True, kw_only=True, eq=False)
class Explanation:
    """A result, and what lies behind it on the channel and segment that best represent its verdict.

    Examples
    --------
    >>> {"result", "segment", "findings", "baseline"} <= Explanation.__dataclass_fields__.keys()
    True
    """

    result: Result
    model: Model
    channel: ChannelResult | None
    segment: Segment | None  # None without a verdict.
    baseline: ChannelBaseline | None  # What the channel was judged against: the model's own if none was given.
    overview: Overview
    findings: tuple[Finding, ...]
    features: dict[str, float]  # Shares of the network's gradient by named input, largest first.
    features_note: str  # Why `features` is empty, if it is.


def explain(
    source: FilePath,
    out: FilePath | None = None,
    *,
    model: FilePath | Model | None = None,
    baseline: BaselineSource | None = None,
    min_leak_s: float | None = None,
    channel: int | None = None,
    gradients: bool = True,
    force: bool = False,
    **options: Unpack[ReadingOptions],
) -> Explanation:
    """Judge a file as `Detector.score_file` does, and say why. The file is read twice, in blocks.

    Parameters
    ----------
    source : path
    out : path, optional
        A .png, .svg or .pdf to draw.
    model, baseline, min_leak_s
        As for `Detector` and `Detector.score`.
    channel : int, optional
        Counted from 0. By default, the one that decided the verdict.
    gradients : bool
        Rank the network's inputs into `features`, if torch is installed.
    force : bool
        Replace a file that leakwise did not draw.
    **options
        Those of `leakwise.read`.

    Returns
    -------
    Explanation

    Examples
    --------
    >>> import tempfile, soundfile, leakwise
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     soundfile.write(f"{folder}/a.wav", next(leakwise.simulate_water(1)).samples[0], 8000)
    ...     why = explain(f"{folder}/a.wav", gradients=False)
    >>> why.segment.start, why.segment.end
    (0.0, 10.0)
    """
    if out is not None:
        check_picture(Path(out), force=force)
        new_figure(1, 1)  # Learn now, not after the work, that matplotlib is missing.
    detector, baseline = Detector(model).with_baseline(baseline, **options)
    result = detector.score_file(source, baseline=baseline, min_leak_s=min_leak_s, **options)
    if result.status == "unreadable":
        raise UnreadableError(result.message)
    chosen = _chosen_channel(result, channel)
    segment = next((s for s in chosen.segments if s.evidence == chosen.evidence), None) if chosen else None
    shown = chosen.channel if chosen else channel or 0
    overview, windows = _listen(source, options, detector.model, result, shown, segment)
    judge = Judge.of(detector.model).against(baseline, [Label(c.name, c.unit) for c in result.channels])
    features: dict[str, float] = {}
    note = "Gradients were not asked for." if segment else "There is no verdict to explain."
    if gradients and segment:
        gains = judge.network_gains(len(result.channels))
        features, note = _features(detector.model, windows if gains is None else windows * gains[shown])
    explanation = Explanation(
        result=result,
        model=detector.model,
        channel=chosen,
        segment=segment,
        baseline=judge.usual(shown, len(result.channels)) if segment else None,
        overview=overview,
        findings=_findings(detector, segment) if segment else (),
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
    source: Any, options: ReadingOptions, model: Model, result: Result, channel: int, segment: Segment | None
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
            for windows in windower.push(block[together], last=last) if windower and done < stop else ():
                valid = windows.valid
                index = done + np.arange(valid.shape[1])
                valid = valid & valid[channel - start] & (first <= index) & (index < stop)
                members, _ = network_members(valid, recipe.microphones)
                heard.append(windows.samples[valid][members].reshape(-1, *recipe.window_shape))
                done += len(index)

        for block in recording.blocks():
            sketcher.push(block[channel])
            hear(block, False)
        hear(np.empty((recording.channels, 0), np.float32), True)
    return sketcher.finish(), np.concatenate(heard)


def _findings(detector: Detector, segment: Segment) -> tuple[Finding, ...]:
    rule, evidence = detector.rule, segment.evidence
    weighting = rule.weighting(evidence)
    findings = []
    for cue in (NETWORK, *detector.recipe.cues):
        if usual := _usual(rule, cue):
            # From midway between the usual ranges.
            departure = evidence[cue.name] - float(np.mean(list(usual.values())))
            weight = weighting.weights.get(cue.name)
            findings.append(Finding(cue, evidence[cue.name], usual, weight * departure if weight else None))
    # The rest of the log-odds is the level's. Its usual ranges move with the sensor's gain.
    rest = weighting.log_odds(evidence) - sum(finding.push or 0.0 for finding in findings)
    own_floor_db = Baseline.from_dict(detector.model.baseline or {}).pooled.channels[0].floor_db
    gain_db = evidence[FLOOR.name] - evidence[EXCESS_DB] - own_floor_db if EXCESS_DB in evidence else 0.0
    floors = {label: (low + gain_db, high + gain_db) for label, (low, high) in _usual(rule, FLOOR).items()}
    findings.append(Finding(FLOOR, evidence[FLOOR.name], floors, rest if EXCESS.name in weighting.weights else None))
    return tuple(sorted(findings, key=lambda finding: 1 if finding.push is None else -abs(finding.push)))


def _usual(rule: Rule, cue: Cue) -> dict[str, Range]:
    return {label: ranges[cue.name] for label, ranges in rule.usual.items() if cue.name in ranges}


def _features(model: Model, windows: Floats) -> tuple[dict[str, float], str]:
    try:
        _, network = restore(model)
    except LeakwiseError:
        return {}, "The network's gradients need torch: install the extra leakwise[train]."
    from leakwise.training import saliency  # It loads torch.

    gradients, names = saliency.saliency(network, model.recipe.inputs(windows)), model.recipe.input_names()
    columns = [gradients[name].reshape(len(windows), len(own), -1).sum(axis=2) for name, own in names.items()]
    totals: dict[str, float] = {}
    if columns:
        mean = saliency.shares(np.concatenate(columns, axis=1)).mean(axis=0)
        for name, share in zip((name for own in names.values() for name in own), mean.tolist(), strict=True):
            totals[name] = totals.get(name, 0.0) + share
    ranked = {name: totals[name] for name in sorted(totals, key=lambda name: -totals[name]) if totals[name] > 0}
    return ranked, "" if ranked else "No small change of a named input would move the network's score here."
