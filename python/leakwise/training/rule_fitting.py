"""Fit the verdict rule to the evidence of labelled recordings. The network must not have been trained on them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from leakwise._support.errors import LeakwiseError
from leakwise._support.logistic import fit_logistic
from leakwise.datasets.splits import balanced_weights
from leakwise.detection.events import judge_recording
from leakwise.detection.result import Result
from leakwise.detection.track import judged_segment
from leakwise.evaluation.outcomes import Outcome
from leakwise.model.file import Model
from leakwise.model.rule import Logistic, Range, Rule
from leakwise.recipes.base import Cue, Evidence, Recipe

_UNFAMILIAR_DB = 25.0  # Further than this from every training level is a broken sensor or a wrong unit, not a gain.


@dataclass(frozen=True, kw_only=True)
class RuleSettings:
    """The `[rule]` table of a settings file."""

    ridge: float = 0.02
    level_free_ridge: float = 0.2  # In the probability. Stronger, because these cues travel worse between devices.
    # A verdict needs a probability at least this sure. The first value at which `right_share` of the verdicts on the
    # training recordings are right is taken, or else the last.
    sureness: tuple[float, ...] = (0.6, 0.65, 0.7, 0.75)
    right_share: float = 0.95
    other_sounds_alarms: float = 0.005  # The veto is set so that this share of other sounds is called leak.
    vetoed_leaks: float = 0.1  # But the veto may stop no more than this share of leaks.
    leave_out: tuple[str, ...] = ()  # Cues that the rule must not use.

    def __post_init__(self) -> None:
        if not self.sureness or not all(isinstance(p, float) and 0.5 <= p < 1 for p in self.sureness):
            raise LeakwiseError(f"[rule] sureness = {list(self.sureness)}: list probabilities from 0.5 to under 1.")


@dataclass(frozen=True)
class Lessons:
    """Segments' evidence with labels, weighted so that each label, and each site within it, counts equally."""

    evidence: list[Evidence]
    leak: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> "Lessons":
        rows = [(evidence, outcome) for outcome in outcomes for evidence in telling_evidence(outcome.result)]
        labels = [outcome.leak for _, outcome in rows]
        weights = balanced_weights([outcome.group for _, outcome in rows], labels)
        return cls([evidence for evidence, _ in rows], np.array(labels, bool), weights)

    def column(self, name: str) -> np.ndarray:
        return np.array([evidence[name] for evidence in self.evidence], np.float64)

    def fit(self, cues: Sequence[Cue], ridge: float | Sequence[float]) -> Logistic:
        x = np.array([self.column(cue.name) for cue in cues]).reshape(len(cues), len(self.leak)).T
        slopes, bias = fit_logistic(x, self.leak, self.weights, signs=[cue.towards_leak for cue in cues], ridge=ridge)
        return Logistic({cue.name: float(slope) for cue, slope in zip(cues, slopes, strict=True)}, bias)

    def quantiles(self, values: np.ndarray, leak: bool, shares: Sequence[float]) -> list[float]:
        chosen = self.leak == leak
        return np.quantile(values[chosen], shares, weights=self.weights[chosen], method="inverted_cdf").tolist()

    def range(self, name: str, leak: bool) -> Range:
        low, high = self.quantiles(self.column(name), leak, [0.1, 0.9])
        return low, high


def telling_evidence(result: Result) -> list[Evidence]:
    """The segments of the channel with the highest floor: a label belongs to a recording, not to every channel."""
    live = [channel.segments for channel in result.channels if channel.segments]
    loudest = max(live, key=lambda segments: np.median([s.evidence["floor_db"] for s in segments]), default=())
    return [segment.evidence for segment in loudest]


def fit_rule(
    recipe: Recipe, outcomes: Sequence[Outcome], settings: RuleSettings, other_sounds: Sequence[Outcome] = ()
) -> Rule:
    """`other_sounds` come from no pipe sensor: they teach what a leak does not sound like, but nothing of levels."""
    lessons, others = Lessons.of(outcomes), Lessons.of(other_sounds)
    if len(set(lessons.leak)) < 2:
        raise LeakwiseError(
            f"The rule needs leak and no_leak recordings with at least {recipe.min_valid_s:g} s of valid sound each, "
            f"sampled at {recipe.lowest_rate:g} Hz or more, and one label has none."
        )
    floors = lessons.column("floor_db")
    cues = [cue for cue in recipe.cues if cue.towards_leak and cue.name not in settings.leave_out]
    weighed = [cue for cue in cues if not cue.only_for_likeness]
    ridges = [settings.ridge if cue.uses_level else settings.level_free_ridge for cue in weighed]
    rule = Rule(
        level=lessons.fit([cue for cue in weighed if cue.uses_level], settings.ridge),
        character=lessons.fit([cue for cue in weighed if not cue.uses_level], settings.ridge),
        overall=lessons.fit(weighed, ridges),
        familiar={"floor_db": (float(floors.min() - _UNFAMILIAR_DB), float(floors.max() + _UNFAMILIAR_DB))},
        usual={
            label: {cue.name: lessons.range(cue.name, leak) for cue in recipe.cues}
            for label, leak in (("leak", True), ("no_leak", False))
        },
    )
    for sureness in settings.sureness:
        rule = replace(rule, leak_above=sureness, no_leak_below=round(1 - sureness, 6))
        verdicts = np.array([rule.judge(evidence, recipe).verdict for evidence in lessons.evidence])
        right = lessons.weights @ (verdicts == np.where(lessons.leak, "leak", "no_leak"))
        if right >= settings.right_share * (lessons.weights @ (verdicts != "unsure")):
            break
    level_free = [cue for cue in cues if not cue.uses_level]
    return replace(rule, likeness=_veto(rule, recipe, level_free, lessons, others, settings))


def _veto(
    rule: Rule, recipe: Recipe, cues: Sequence[Cue], lessons: Lessons, others: Lessons, settings: RuleSettings
) -> Logistic:
    """Tell leaks from the other sounds that could pass for one at some gain."""
    alike = [evidence for evidence in others.evidence if rule.character(evidence) >= 0]
    alarms = [evidence for evidence in alike if rule.judge(evidence, recipe).verdict == "leak"]
    allowed = math.floor(settings.other_sounds_alarms * len(others.evidence))
    if len(alarms) <= allowed:
        return Logistic()
    leaks = [evidence for evidence, leak in zip(lessons.evidence, lessons.leak, strict=True) if leak]
    weights = np.append(lessons.weights[lessons.leak], np.full(len(alike), 0.5 / len(alike)))
    contrast = Lessons(leaks + alike, np.arange(len(weights)) < len(leaks), weights)
    likeness = contrast.fit(cues, settings.ridge)
    enough = sorted(map(likeness, alarms), reverse=True)[allowed] + 1e-6
    most = contrast.quantiles(np.array([likeness(e) for e in contrast.evidence]), True, [settings.vetoed_leaks])[0]
    return Logistic(likeness.weights, likeness.bias - min(enough, most))


def rejudged(outcome: Outcome, model: Model) -> Outcome:
    """The verdict and probability that `model`'s rule gives the same evidence, without hearing the sound again."""
    findings = [
        judge_recording(
            [judged_segment(model, segment.evidence, segment.start, segment.end) for segment in channel.segments],
            0.0,
            channel.channel,
            model.recipe.persistence,
        )
        for channel in outcome.result.channels
        if channel.segments
    ]
    if not findings:
        return outcome
    best = max(findings, key=lambda finding: finding.precedence)
    return replace(outcome, result=replace(outcome.result, verdict=best.verdict, probability=best.probability))
