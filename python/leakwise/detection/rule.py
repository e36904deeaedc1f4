"""The one rule that leads from a segment's evidence to a probability and a verdict."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from leakwise.detection.comparison import USUAL, changes_of_sensor, departures, is_one_place
from leakwise.model.verdicts import Verdict
from leakwise.recipes.base import Recipe
from leakwise.recipes.evidence import EXCESS_DB, NETWORK, Evidence
from leakwise.recipes.guards import Range
from leakwise.recipes.reasons import Reason, ReasonCode, doubt

_CLEARLY = 0.25  # Log-odds by which a sound must be unlike a leak to be cleared, or more like one than is usual.
_MOST_CREDIT = 0.45  # A place that is usually far from a leak's sound need not come all the way to it.
_LEAST_SHOWN = 0.6  # A verdict has passed more checks than its weights know of, so its probability is at least this.
_DISAGREEMENTS: dict[Verdict, ReasonCode] = {"leak": "unlike_leak", "no_leak": "leak_like"}
_STEP = 0.01  # Keeps an `unsure` probability, as it is printed, off the limits of the verdicts.


class Judgement(NamedTuple):
    verdict: Verdict
    probability: float
    may_be_leak: bool  # Whether it is one, or could be at another gain or but for its doubt.
    doubt: Reason | None  # Why the verdict is "unsure", and what would settle it.


@dataclass(frozen=True, slots=True, kw_only=True)
class Weighting:
    """The log-odds of a leak as a weighted sum of cues, and the probability that either verdict needs."""

    weights: dict[str, float] = field(default_factory=dict)
    bias: float = 0.0
    confidence: float = 0.65

    def log_odds(self, evidence: Evidence) -> float:
        """A cue that the evidence lacks has no say."""
        return self.bias + sum([weight * evidence.get(name, 0.0) for name, weight in self.weights.items()])

    def verdict(self, log_odds: float) -> Verdict:
        if abs(log_odds) < math.log(self.confidence / (1 - self.confidence)):
            return "unsure"
        return "leak" if log_odds > 0 else "no_leak"

    def agreeing(self, probability: float, verdict: Verdict) -> float:
        """The nearest probability that `verdict` can have."""
        limit = max(self.confidence, _LEAST_SHOWN)
        if verdict == "leak":
            return max(probability, limit)
        if verdict == "no_leak":
            return min(probability, 1 - limit)
        reach = limit - 0.5 - _STEP
        return min(max(probability, 0.5 - reach), 0.5 + reach)


@dataclass(frozen=True, slots=True, kw_only=True)
class UnknownGain:
    """How a model weighs a sensor that has no baseline, against the model's own."""

    weighting: Weighting = Weighting()
    spread_db: float = 0.0  # Of the gain, as a standard deviation.


@dataclass(frozen=True, slots=True, kw_only=True)
class Rule:
    """The numbers of the rule, as a model's file holds them. Probabilities assume that half of all recordings leak."""

    with_baseline: Weighting = Weighting()
    unknown_gain: UnknownGain | None = None  # None where the model's own baseline is that of the user's sensor.
    # Of cues that no gain can change. Unless the baseline shows that the gain is the same, a verdict needs this on its
    # side, so no gain can reverse it.
    sound: Weighting | None = None
    least_network: float | None = None  # The network's log-odds that `leak` needs.
    dropped: dict[str, tuple[str, ...]] = field(default_factory=dict)  # By verdict: doubts that cost it too much.
    usual: dict[str, dict[str, Range]] = field(default_factory=dict)  # By label and cue: 10th to 90th percentile.

    def weighting(self, evidence: Evidence) -> Weighting:
        """Evidence that holds `excess_db` was measured against a baseline of its own sensor."""
        return self.unknown_gain.weighting if self.unknown_gain and EXCESS_DB not in evidence else self.with_baseline

    def judge(self, evidence: Evidence, recipe: Recipe, *, is_given: bool = False) -> Judgement:
        weighting = self.weighting(evidence)
        log_odds = weighting.log_odds(evidence)
        verdict = weighting.verdict(log_odds)
        leaning: Verdict = "leak" if log_odds > 0 else "no_leak"
        dropped = self.dropped.get(leaning, ())
        # What training found of the model's own baseline says nothing of one that the caller has given.
        kept = list(changes_of_sensor(evidence, leaning)) if is_given and dropped else []
        code = next((c for c in self.doubts(evidence, recipe, leaning) if c in kept or c not in dropped), None)
        if verdict == "unsure" and not code:
            code = "borderline" if EXCESS_DB in evidence else "needs_baseline"
        probability = 0.5 + 0.5 * math.tanh(log_odds / 2)
        if not code:
            return Judgement(verdict, weighting.agreeing(probability, verdict), verdict == "leak", None)
        may_be_leak = "leak" in (verdict, self._sounds_like(evidence)) or code in ("changed", "another_place")
        return Judgement("unsure", weighting.agreeing(probability, "unsure"), may_be_leak, doubt(code, **evidence))

    def doubts(self, evidence: Evidence, recipe: Recipe, verdict: Verdict) -> Iterator[ReasonCode]:
        """All that stands in the way of `verdict`. Those that name a cause come first."""
        yield from changes_of_sensor(evidence, verdict)
        has_baseline = EXCESS_DB in evidence
        for guard in recipe.guards:
            leak_range = guard.leak_at_one_place if guard.leak_at_one_place and is_one_place(evidence) else guard.leak
            low, high = leak_range if verdict == "leak" else guard.no_leak
            if low <= evidence.get(guard.cue, 0) <= high or (guard.needless_with_baseline and has_baseline):
                continue
            if verdict == "leak" or low <= evidence.get(USUAL + guard.cue, low) <= high:
                yield guard.name
        yield from departures(evidence, verdict)
        is_vetoed = verdict == "leak" and self.least_network is not None and evidence[NETWORK.name] < self.least_network
        if is_vetoed or self._sounds_like(evidence) not in (verdict, None):
            yield _DISAGREEMENTS[verdict] if has_baseline else "needs_baseline"

    def _sounds_like(self, evidence: Evidence) -> Verdict | None:
        """By `sound`, or None where that has no say."""
        if self.sound is None or evidence.get("same_gain"):
            return None
        log_odds = self.sound.log_odds(evidence)
        usual = {name: evidence[USUAL + name] for name in self.sound.weights if USUAL + name in evidence}
        if not is_one_place(evidence):
            trained = self.usual.get("no_leak", {})
            if any(name in trained and not trained[name][0] <= usual[name] <= trained[name][1] for name in usual):
                return None  # Its limit does not carry over to sensors that usually sound so unlike the model's own.
        elif usual and evidence["shift_db"] > 0:
            log_odds -= min(0, max(self.sound.log_odds(usual) + _CLEARLY, -_MOST_CREDIT))
        return "leak" if log_odds >= 0 else "no_leak" if log_odds < -_CLEARLY else "unsure"
