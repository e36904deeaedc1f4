"""The small rule that turns a segment's evidence into a probability and a verdict."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from leakwise.model.verdicts import Verdict
from leakwise.recipes.base import UNHEARD, Evidence, Recipe

Range = tuple[float, float]
_UNHEARD_MARGIN = 3.0  # Log-odds, were all of a segment unheard. The probability, led by the floor, needs half.


@dataclass(frozen=True, slots=True)
class Logistic:
    """Log-odds of a leak, as a weighted sum of cues."""

    weights: dict[str, float] = field(default_factory=dict)
    bias: float = 0.0

    def __call__(self, evidence: Evidence) -> float:
        total = self.bias
        for name, weight in self.weights.items():
            total += weight * evidence[name]
        return total


class Judgement(NamedTuple):
    verdict: Verdict
    probability: float
    sounds_like_leak: bool
    doubts: list[str]  # Empty unless the verdict is "unsure".


@dataclass(frozen=True, slots=True, kw_only=True)
class Rule:
    """Two witnesses must agree: the level, and the character of the sound, which no gain can change.

    So a change of gain can make a verdict `unsure`, but can never turn it round. Probabilities assume that half of
    all recordings leak.
    """

    level: Logistic = Logistic()
    character: Logistic = Logistic()
    overall: Logistic = Logistic()
    leak_above: float = 0.6
    no_leak_below: float = 0.4
    likeness: Logistic = Logistic()  # A veto: below 0 it is more like rain or machinery than like a leak.
    familiar: dict[str, Range] = field(default_factory=dict)  # Outside these, no verdict is given.
    usual: dict[str, dict[str, Range]] = field(default_factory=dict)  # By label and cue: 10th to 90th percentile.

    def judge(self, evidence: Evidence, recipe: Recipe) -> Judgement:
        overall, character = self.overall(evidence), self.character(evidence)
        probability = _sigmoid(overall)
        # A witness in which training found nothing follows the other.
        level = self.level(evidence) if any(self.level.weights.values()) else character
        character = character if any(self.character.weights.values()) else level
        loud = level >= 0
        # What was not heard might have tipped the balance, so clearing a pipe then takes a margin.
        margin = _UNHEARD_MARGIN * evidence[UNHEARD]
        sounds_like_leak = character >= -margin
        doubts = self._unfamiliar(evidence, recipe)
        if loud and character < 0:
            doubts.append("It is as loud as a leak but does not sound like one: other noise, or a higher gain.")
        elif not loud and character >= 0:
            doubts.append("It sounds like a leak but is too faint for one: the sensor's own hiss, or a lower gain.")
        elif probability < self.leak_above if loud else probability > self.no_leak_below:
            doubts.append("The evidence is too weak either way.")
        elif not loud and (sounds_like_leak or _sigmoid(overall + margin / 2) > self.no_leak_below):
            doubts.append("Loud noise or dropouts hide too much of it to rule a leak out.")
        if not loud and character < 0:
            doubts += recipe.reservations(evidence)
        elif loud and character >= 0:
            doubts += recipe.objections(evidence)
            if self.likeness(evidence) < 0:
                doubts.append("It is more like rain or machinery than like the leaks that this model knows.")
        return Judgement("unsure" if doubts else "leak" if loud else "no_leak", probability, sounds_like_leak, doubts)

    def _unfamiliar(self, evidence: Evidence, recipe: Recipe) -> list[str]:
        return [
            f"The {cue.label}, {evidence[cue.name]:.1f} {cue.unit}, is outside what this model knows "
            f"({known[0]:.1f} to {known[1]:.1f})."
            for cue in recipe.cues
            if (known := self.familiar.get(cue.name)) and not known[0] <= evidence[cue.name] <= known[1]
        ]

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Rule":
        heads: dict[str, Any] = {
            name: Logistic(**stored[name]) for name in ("level", "character", "overall", "likeness")
        }
        return cls(**stored | heads)


def _sigmoid(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)
