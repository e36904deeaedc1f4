"""Move a verdict rule to another device. A few recordings can fix its gain, but cannot teach it new weights."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from leakwise._support.logistic import sigmoid
from leakwise.evaluation.outcomes import Outcome
from leakwise.model.rule import Logistic, Rule
from leakwise.recipes.base import Evidence, Recipe
from leakwise.training.rule_fitting import Lessons, telling_evidence

_FLOOR = "floor_db"
_DECILE_SPAN = 2.56  # Standard deviations from the 10th to the 90th percentile.
_VETO_MARGIN = 0.5  # Log-odds.
_FAR_DB = 10.0  # Beyond the levels heard in adapting, no verdict is given.


def adapted_rule(rule: Rule, recipe: Recipe, outcomes: Sequence[Outcome]) -> Rule:
    """`rule` with its levels moved to those of `outcomes`, which may all be of one label."""
    lessons = Lessons.of(outcomes)
    # Sites differ in level too, so a few of them give the gain only roughly. What chance could explain is not taken
    # for gain, and a `leak` near the threshold needs that much more.
    low, high = rule.usual["no_leak"][_FLOOR]
    error = (high - low) / _DECILE_SPAN / math.sqrt(len({outcome.group for outcome in outcomes}))
    gain = _gain_db(rule, lessons)
    if abs(gain) <= 2 * error:
        gain = 0.0
    elif not lessons.leak.any():
        # The middle of the no-leak range is only just cleared, and these are known to be clear.
        gain += (high - low) / 6
    old_margin = math.log(rule.leak_above / (1 - rule.leak_above))
    sureness = float(sigmoid(math.hypot(old_margin, error * rule.overall.weights.get(_FLOOR, 0.0))))
    by_level = {cue.name for cue in recipe.cues if cue.uses_level}

    def moved(head: Logistic) -> Logistic:
        return Logistic(head.weights, head.bias - gain * head.weights.get(_FLOOR, 0.0))

    def recentred(head: Logistic) -> Logistic:
        recordings = len({outcome.name for outcome in outcomes})
        return _recentred(head, lessons, recordings) if len(set(lessons.leak)) == 2 else head

    usual = {
        label: {
            name: (low + gain, high + gain) if name in by_level and name.endswith("_db") else (low, high)
            for name, (low, high) in ranges.items()
        }
        for label, ranges in rule.usual.items()
    }
    floors = lessons.column(_FLOOR)
    loudest = floors.max() if lessons.leak.any() else max(floors.max(), usual["leak"][_FLOOR][1])
    return replace(
        rule,
        level=recentred(moved(rule.level)),
        character=recentred(rule.character),
        overall=recentred(moved(rule.overall)),
        leak_above=sureness,
        likeness=_admitting(rule.likeness, lessons),
        familiar=rule.familiar | {_FLOOR: (float(floors.min() - _FAR_DB), float(loudest + _FAR_DB))},
        usual=usual,
    )


def suspects(rule: Rule, recipe: Recipe, outcomes: Sequence[Outcome]) -> list[Outcome]:
    """The no-leak recordings that mostly sound like a leak, at the model's gain or the one that the rest suggest."""

    def mostly(holds: Sequence[bool]) -> bool:
        return 2 * sum(holds) >= len(holds)

    clear = {o.name: telling_evidence(o.result) for o in outcomes if not o.leak}
    innocent = [o for o in outcomes if not o.leak and not mostly([rule.character(e) >= 0 for e in clear[o.name]])]
    gain = _gain_db(rule, Lessons.of(innocent)) if innocent else None

    def leaks(evidence: Evidence) -> bool:
        # With nothing to tell the gain by, only the character of the sound can speak.
        corrected = rule.usual["leak"][_FLOOR][1] if gain is None else evidence[_FLOOR] - gain
        return any(rule.judge(e, recipe).verdict == "leak" for e in (evidence, evidence | {_FLOOR: corrected}))

    return [o for o in outcomes if not o.leak and mostly([leaks(evidence) for evidence in clear[o.name]])]


def _gain_db(rule: Rule, lessons: Lessons) -> float:
    """How much louder these recordings are than those of the same label that the rule knows."""
    gains = [
        lessons.quantiles(lessons.column(_FLOOR), leak, [0.5])[0]
        - np.mean(rule.usual["leak" if leak else "no_leak"][_FLOOR])
        for leak in set(lessons.leak)
    ]
    return float(np.mean(gains))


def _admitting(veto: Logistic, lessons: Lessons) -> Logistic:
    """The veto, eased until it lets most of the user's own leaks through."""
    if not lessons.leak.any():
        return veto
    least = lessons.quantiles(np.array([veto(evidence) for evidence in lessons.evidence]), True, [0.1])[0]
    return Logistic(veto.weights, veto.bias + max(0.0, _VETO_MARGIN - least)) if veto.weights else veto


def _recentred(head: Logistic, lessons: Lessons, recordings: int) -> Logistic:
    """The likeliest bias, given a prior of one unit of log-odds about the old one."""
    log_odds = np.array([head(evidence) for evidence in lessons.evidence])
    shift = 0.0
    for _ in range(200):
        slope = recordings * lessons.weights @ (sigmoid(log_odds + shift) - lessons.leak) + shift
        shift -= slope / (1 + recordings / 4)  # The steepest that the slope can be, so no step overshoots.
    return Logistic(head.weights, head.bias + float(shift))
