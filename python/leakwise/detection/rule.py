"""The one rule that leads from a segment's evidence to a probability and a verdict."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from leakwise.model.verdicts import Verdict
from leakwise.recipes.base import Recipe
from leakwise.recipes.evidence import (
    BASELINE_SPREAD,
    EXCESS,
    EXCESS_DB,
    MASKING_GUARDS,
    MISMATCH,
    NETWORK,
    NETWORK_GUARD,
    SENSOR_GUARDS,
    UNHEARD,
    Evidence,
    Guard,
)

Range = tuple[float, float]
_STEP = 0.01  # Keeps an `unsure` probability, as it is printed, off the limits of the verdicts.

NEEDS_BASELINE = (
    "The sensor's gain is unknown, so its level cannot settle this. A baseline would: give recordings without a leak "
    "to --baseline (baseline= in Python)."
)
TOO_CLOSE = (
    "It lies between what is usual and what a leak would be. Record again, or give a baseline of this very place."
)
TOO_HIDDEN = "Noise, fades, dropouts or a slow sample rate hide too much of it to rule a leak out. Record again."


class Judgement(NamedTuple):
    verdict: Verdict
    probability: float
    may_be_leak: bool  # Whether it is one, or could be at another gain or with a guard lifted.
    doubt: str  # Why the verdict is "unsure", and what would settle it.


@dataclass(frozen=True, slots=True, kw_only=True)
class Weighting:
    """The log-odds of a leak as a weighted sum of cues, and the probability that either verdict needs."""

    weights: dict[str, float] = field(default_factory=dict)
    bias: float = 0.0
    confidence: float = 0.65

    def log_odds(self, evidence: Evidence) -> float:
        """A cue that the evidence lacks has no say."""
        return self.bias + sum(weight * evidence.get(name, 0.0) for name, weight in self.weights.items())

    def agreeing(self, probability: float, verdict: Verdict) -> float:
        """The nearest probability that `verdict` can have."""
        if verdict == "leak":
            return max(probability, self.confidence)
        if verdict == "no_leak":
            return min(probability, 1 - self.confidence)
        reach = max(self.confidence - 0.5 - _STEP, 0.0)
        return min(max(probability, 0.5 - reach), 0.5 + reach)


@dataclass(frozen=True, slots=True, kw_only=True)
class UnknownGain:
    """How a model judges a sensor that has no baseline, against the model's own."""

    weighting: Weighting = Weighting()
    spread_db: float = 0.0  # Of the gain, as a standard deviation.
    # A verdict also needs the cues that no gain can change to lie on its side of this. So no gain can reverse it.
    gain_free_middle: float = 0.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Rule:
    """The numbers of the rule, as a model's file holds them. Probabilities assume that half of all recordings leak."""

    with_baseline: Weighting = Weighting()
    unknown_gain: UnknownGain | None = None  # None where the model's own baseline is that of the user's sensor.
    guards: dict[str, float] = field(default_factory=dict)  # The limit of each guard that is in use.
    unheard_margin: float = 1.0  # Log-odds that `no_leak` must have to spare, were the whole segment unheard.
    usual_mismatch_db: float = 6.0  # A spectrum whose every band is this close to the baseline is the usual one.
    one_place_spread_db: float = 3.0  # A baseline that spreads more than this is of many places.
    noisy_margin: float = 1.0  # Log-odds that a verdict must have to spare, were all of the spread beyond that.
    usual: dict[str, dict[str, Range]] = field(default_factory=dict)  # By label and cue: 10th to 90th percentile.

    def weighting(self, evidence: Evidence) -> Weighting:
        gain = self._unknown_gain(evidence)
        return gain.weighting if gain else self.with_baseline

    def judge(self, evidence: Evidence, recipe: Recipe) -> Judgement:
        """Evidence that holds `excess_db` was measured against a baseline of its own sensor."""
        weighting, gain = self.weighting(evidence), self._unknown_gain(evidence)
        log_odds = weighting.log_odds(evidence)
        needed = math.log(weighting.confidence / (1 - weighting.confidence))
        is_confident = abs(log_odds) >= needed
        leaning: Verdict = "leak" if log_odds > 0 else "no_leak"
        margin, margin_doubt = self._margin(evidence, leaning)

        may_be_leak = leaning == "leak" and is_confident
        if gain:
            may_be_leak = gain_free_part(weighting, evidence, recipe) >= gain.gain_free_middle
            is_confident = is_confident and may_be_leak == (leaning == "leak")

        # A recorder's fault is always worth naming, but what withholds `leak` only where it would have been one.
        guards = self.tripped(evidence, recipe, leaning) if is_confident or leaning == "no_leak" else []
        if guards:
            doubt = guards[0].reason
        elif not is_confident:
            doubt = NEEDS_BASELINE if gain else TOO_CLOSE
        elif abs(log_odds) < needed + margin:
            doubt = NEEDS_BASELINE if gain else margin_doubt
        else:
            doubt = ""
        verdict = "unsure" if doubt else leaning
        probability = 0.5 + 0.5 * math.tanh(log_odds / 2)
        return Judgement(verdict, weighting.agreeing(probability, verdict), may_be_leak, doubt)

    def tripped(self, evidence: Evidence, recipe: Recipe, verdict: Verdict) -> list[Guard]:
        """The guards that withhold `verdict` from this evidence."""
        tripped = []
        for guard in guards_of(recipe):
            if guard.withholds != verdict:
                continue
            limit, value = self.guards.get(guard.name), evidence.get(guard.cue)
            if limit is None or value is None:
                continue
            is_past = value > limit if guard.side == "above" else value < limit
            if is_past and self._applies(guard, evidence):
                tripped.append(guard)
        return tripped

    def _applies(self, guard: Guard, evidence: Evidence) -> bool:
        return {
            "always": True,
            "unusual": evidence.get(MISMATCH, math.inf) > self.usual_mismatch_db,
            "unknown place": evidence.get(BASELINE_SPREAD, math.inf) > self.one_place_spread_db,
            "unknown gain": self._unknown_gain(evidence) is not None,
        }[guard.applies]

    def _margin(self, evidence: Evidence, verdict: Verdict) -> tuple[float, str]:
        """The log-odds that `verdict` must have to spare, and why."""
        # What was not heard might have held a leak.
        hidden = self.unheard_margin * evidence.get(UNHEARD, 0.0) if verdict == "no_leak" else 0.0
        # Among places that differ, a leak at a quiet one is as loud as a noisy one without.
        spread_db = evidence.get(BASELINE_SPREAD, 0.0)
        beyond_one_place = 1 - self.one_place_spread_db / spread_db if spread_db > self.one_place_spread_db else 0.0
        noisy = self.noisy_margin * beyond_one_place
        return hidden + noisy, TOO_HIDDEN if hidden > noisy else TOO_CLOSE

    def _unknown_gain(self, evidence: Evidence) -> UnknownGain | None:
        return None if EXCESS_DB in evidence else self.unknown_gain


def guards_of(recipe: Recipe) -> tuple[Guard, ...]:
    """Those that name a cause come first, since the first that trips gives the reason."""
    return *SENSOR_GUARDS, *recipe.guards, *MASKING_GUARDS, NETWORK_GUARD


def gain_free_part(weighting: Weighting, evidence: Evidence, recipe: Recipe) -> float:
    """The part of the log-odds that the sensor's gain cannot change."""
    follow_gain = (EXCESS.name, NETWORK.name) if recipe.hears_level else (EXCESS.name,)
    return sum(weight * evidence[name] for name, weight in weighting.weights.items() if name not in follow_gain)
