"""One labelled recording beside what a model said of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from leakwise._support.logistic import fit_logistic, sigmoid
from leakwise.datasets.clips import Clip
from leakwise.datasets.splits import balanced_weights
from leakwise.detection.result import Result


@dataclass(frozen=True, kw_only=True)
class Outcome:
    name: str
    leak: bool
    group: str
    category: str | None
    result: Result
    loudness_db: float
    level_only: float | None = None  # The probability of a leak, from the RMS level alone.


def outcome_of(clip: Clip, result: Result) -> Outcome:
    variance = np.nan_to_num(clip.samples, posinf=0, neginf=0).var(axis=1, dtype=np.float64).max()
    loudness = float(10 * np.log10(variance + 1e-30))
    group = clip.group or clip.name
    return Outcome(
        name=clip.name, leak=clip.leak, group=group, category=clip.category, result=result, loudness_db=loudness
    )


def with_level_only(tested: Sequence[Outcome], fitted_on: Sequence[Outcome]) -> list[Outcome]:
    """`tested`, each with the probability that a fit of the level alone on `fitted_on` gives it."""
    fitted_on = [outcome for outcome in fitted_on if outcome.result.status == "ok"]
    labels = [outcome.leak for outcome in fitted_on]
    if len(set(labels)) < 2:
        return list(tested)
    loudness = np.array([[outcome.loudness_db] for outcome in fitted_on])
    slope, bias = fit_logistic(loudness, labels, balanced_weights([outcome.group for outcome in fitted_on], labels))
    return [replace(outcome, level_only=float(sigmoid(slope[0] * outcome.loudness_db + bias))) for outcome in tested]


def window_counts(outcome: Outcome) -> NDArray[np.int64]:
    """How many windows the network called no leak, called leak, and could not score."""
    scores = np.concatenate([np.empty(0), *(channel.window_scores for channel in outcome.result.channels)])
    return np.array([(scores < 0.5).sum(), (scores >= 0.5).sum(), np.isnan(scores).sum()])
