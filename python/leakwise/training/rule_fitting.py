"""Fitting the verdict rule to trials at held-out sites. What does not help there gets no say."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from leakwise._support.errors import LeakwiseError
from leakwise._support.logistic import fit_logistic, sigmoid
from leakwise.datasets.splits import balanced_weights
from leakwise.detection.result import Result
from leakwise.detection.rule import Rule, UnknownGain, Weighting
from leakwise.evaluation.figures import auc
from leakwise.evaluation.outcomes import Outcome
from leakwise.recipes.base import Recipe
from leakwise.recipes.evidence import EXCESS, FLOOR, NETWORK, Cue, Evidence
from leakwise.recipes.guards import Range
from leakwise.training.trials import Trials

_UNKNOWN_GAIN_CONFIDENCES = tuple(percent / 100 for percent in range(60, 96))


@dataclass(frozen=True, kw_only=True)
class RuleSettings:
    """The `[rule]` table of a settings file."""

    ridge: float = 0.02
    level_free_ridge: float = 0.2  # Stronger, because the cues that need no level travel worse between devices.
    # The probabilities that a verdict might need. The first at which `right_share` of the verdicts in the trials are
    # right is taken, or else the last.
    sureness: tuple[float, ...] = (0.6, 0.65, 0.7, 0.75)
    right_share: float = 0.95
    other_sounds_alarms: float = 0.005  # The network withholds `leak` until only this share of other sounds gets it,
    vetoed_leaks: float = 0.1  # or until it withholds this share of leaks.
    leave_out: tuple[str, ...] = ()  # Cues that the rule must not use.
    least_auc: float = 0.6  # A cue that ranks the trials worse than this is not weighed.
    guard_cost: float = 0.1  # A guard goes if it withholds more than this share of right verdicts, net of wrong ones.
    # For a model that others will use without a baseline: how far their gain may lie from these recordings', and the
    # share of recordings that may then get a wrong verdict. With 0 the model is for this sensor alone.
    gain_range_db: float = 0.0
    wrong_share: float = 0.025

    def __post_init__(self) -> None:
        if not self.sureness or not all(isinstance(p, float) and 0.5 <= p < 1 for p in self.sureness):
            raise LeakwiseError(f"[rule] sureness = {list(self.sureness)}: list probabilities from 0.5 to under 1.")

    @property
    def unfitted(self) -> Rule:
        """A rule that decides nothing, under which trials gather the evidence to fit one."""
        spread_db = self.gain_range_db / math.sqrt(3)  # Of gains spread evenly over the range.
        return Rule(unknown_gain=UnknownGain(spread_db=spread_db) if self.gain_range_db else None)


@dataclass(frozen=True)
class LabelledSegments:
    """Segments' evidence, weighted so that each label, and each site within it, counts equally."""

    evidence: list[Evidence]
    leak: NDArray[np.bool_]
    weights: NDArray[np.float64]

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> LabelledSegments:
        rows = [(evidence, outcome) for outcome in outcomes for evidence in _labelled_evidence(outcome.result)]
        labels = [outcome.leak for _, outcome in rows]
        weights = balanced_weights([outcome.group for _, outcome in rows], labels)
        return cls([evidence for evidence, _ in rows], np.array(labels, bool), weights)

    def column(self, name: str) -> NDArray[np.float64]:
        return np.array([evidence[name] for evidence in self.evidence], np.float64)

    def quantile(self, name: str, leak: bool, share: float) -> float:
        chosen = self.leak == leak
        return float(np.quantile(self.column(name)[chosen], share, weights=self.weights[chosen], method="inverted_cdf"))

    def usual_range(self, name: str, leak: bool) -> Range:
        return self.quantile(name, leak, 0.1), self.quantile(name, leak, 0.9)

    def right_and_wrong(self, rule: Rule, recipe: Recipe) -> tuple[float, float]:
        """The shares of the segments that `rule` decides rightly, and wrongly."""
        verdicts = np.array([rule.judge(evidence, recipe).verdict for evidence in self.evidence])
        right = self.weights @ (verdicts == np.where(self.leak, "leak", "no_leak"))
        return float(right), float(self.weights @ (verdicts != "unsure") - right)


def fit_rule(recipe: Recipe, trials: Trials, settings: RuleSettings) -> Rule:
    """Other sounds come from no pipe sensor: they teach what a leak does not sound like, but nothing of levels."""
    segments = LabelledSegments.of(trials.with_baseline)
    if len(set(segments.leak)) < 2:
        raise LeakwiseError("The rule needs leak and no_leak recordings that can be judged, and one label has none.")
    shown = (FLOOR, NETWORK, *recipe.cues)
    rule = Rule(
        with_baseline=_fit_weighting(segments, (EXCESS, NETWORK), settings),
        usual={
            label: {cue.name: segments.usual_range(cue.name, leak) for cue in shown}
            for label, leak in (("leak", True), ("no_leak", False))
        },
    )
    if settings.gain_range_db:
        gain_free = [cue for cue in recipe.cues if cue.towards_leak] + ([] if recipe.hears_level else [NETWORK])
        sound = _fit_weighting(segments, gain_free, settings)
        rule = replace(rule, sound=sound if sound.weights else None)
    rule = _without_costly_doubts(rule, recipe, segments, settings.guard_cost)
    for confidence in settings.sureness:
        rule = replace(rule, with_baseline=replace(rule.with_baseline, confidence=confidence))
        right, wrong = segments.right_and_wrong(rule, recipe)
        if right >= settings.right_share * (right + wrong):
            break
    if NETWORK.name not in settings.leave_out:
        rule = _with_least_network(rule, recipe, segments, LabelledSegments.of(trials.other_sounds), settings)
    if settings.gain_range_db:
        rule = _for_unknown_gain(rule, recipe, LabelledSegments.of(trials.unknown_gain), settings)
    return rule


def adjusted_rule(rule: Rule, recipe: Recipe, outcomes: Sequence[Outcome]) -> Rule:
    """`rule` for recordings of both labels that are too few to teach it new weights."""
    segments, weighting = LabelledSegments.of(outcomes), rule.with_baseline
    log_odds = np.array([weighting.log_odds(evidence) for evidence in segments.evidence])
    # The likeliest shift of the bias, given a prior of one unit of log-odds about the old one.
    count, shift = len(outcomes), 0.0
    for _ in range(200):
        slope = count * float(segments.weights @ (sigmoid(log_odds + shift) - segments.leak)) + shift
        shift -= slope / (1 + count / 4)  # The steepest that the slope can be, so no step overshoots.
    rule = replace(rule, with_baseline=replace(weighting, bias=weighting.bias + float(shift)))
    # So few recordings cannot show that a guard on `no_leak` is needless, and dropping one could hide a leak.
    return _without_costly_doubts(rule, recipe, segments, RuleSettings.guard_cost, verdicts=("leak",))


def _labelled_evidence(result: Result) -> list[Evidence]:
    """The segments of the channel that stands out most: a label belongs to a recording, not to every channel."""
    live = [[segment.evidence for segment in channel.segments] for channel in result.channels if channel.segments]
    return max(live, key=lambda channel: np.median([evidence[EXCESS.name] for evidence in channel]), default=[])


def _fit_weighting(segments: LabelledSegments, cues: Sequence[Cue], settings: RuleSettings) -> Weighting:
    def helps(cue: Cue) -> bool:
        scores = cue.towards_leak * segments.column(cue.name)
        return bool(auc(segments.weights[None], segments.leak, scores)[0] >= settings.least_auc)

    left_out = {EXCESS.name if name == FLOOR.name else name for name in settings.leave_out}
    cues = [cue for cue in cues if cue.name not in left_out and helps(cue)]
    columns = np.array([segments.column(cue.name) for cue in cues]).reshape(len(cues), len(segments.leak)).T
    ridges = [settings.ridge if cue in (EXCESS, NETWORK) else settings.level_free_ridge for cue in cues]
    signs = [cue.towards_leak for cue in cues]
    slopes, bias = fit_logistic(columns, segments.leak, segments.weights, signs=signs, ridge=ridges)
    weights = {cue.name: slope for cue, slope in zip(cues, slopes.tolist(), strict=True) if slope}
    return Weighting(weights=weights, bias=bias)


def _without_costly_doubts(
    rule: Rule, recipe: Recipe, segments: LabelledSegments, cost: float, verdicts: Sequence[str] = ("leak", "no_leak")
) -> Rule:
    """Each guard, and each other doubt, is tried alone on the segments that would get a verdict without any."""
    label_weights = {leak: segments.weights[segments.leak == leak].sum() for leak in (False, True)}
    net_costs: Counter[tuple[str, str]] = Counter()
    for evidence, leak, weight in zip(segments.evidence, segments.leak, segments.weights, strict=True):
        verdict = rule.with_baseline.verdict(rule.with_baseline.log_odds(evidence))
        if verdict in verdicts:
            sign = 1 if leak == (verdict == "leak") else -1
            for code in rule.doubts(evidence, recipe, verdict):
                net_costs[code, verdict] += sign * weight / label_weights[verdict == "leak"]
    dropped = dict(rule.dropped)
    for (doubt, leaning), net_cost in net_costs.items():
        if net_cost > cost:
            dropped[leaning] = tuple(sorted({doubt, *dropped.get(leaning, ())}))
    return replace(rule, dropped=dropped)


def _with_least_network(
    rule: Rule, recipe: Recipe, segments: LabelledSegments, others: LabelledSegments, settings: RuleSettings
) -> Rule:
    alarms = [evidence[NETWORK.name] for evidence in others.evidence if rule.judge(evidence, recipe).verdict == "leak"]
    allowed = math.floor(settings.other_sounds_alarms * len(others.evidence))
    if len(alarms) <= allowed:
        return rule
    enough = sorted(alarms, reverse=True)[allowed] + 1e-6
    most = segments.quantile(NETWORK.name, True, settings.vetoed_leaks)
    return replace(rule, least_network=min(enough, most))


def _for_unknown_gain(rule: Rule, recipe: Recipe, segments: LabelledSegments, settings: RuleSettings) -> Rule:
    weighting = _fit_weighting(segments, (EXCESS, NETWORK), settings)
    unfitted = settings.unfitted.unknown_gain
    assert unfitted is not None
    for confidence in _UNKNOWN_GAIN_CONFIDENCES:
        rule = replace(rule, unknown_gain=replace(unfitted, weighting=replace(weighting, confidence=confidence)))
        _, wrong = segments.right_and_wrong(rule, recipe)
        if wrong <= settings.wrong_share:
            break
    return rule
