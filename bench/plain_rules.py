"""Plain rules for water recordings, in NumPy and SciPy: the bar that the shipped model must clear."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.signal import spectrogram

from leakwise._support.logistic import fit_logistic, sigmoid
from leakwise.datasets.clips import Clip
from leakwise.datasets.splits import balanced_weights
from leakwise.evaluation.outcomes import Outcome

Measures = dict[str, float]
# Each rule is a list of witnesses, each a logistic regression on these measures. The first gives the probability,
# and a verdict needs them all to agree.
RULES = {
    "floor": [["floor"]],
    "floor and unsteadiness": [["floor", "unsteadiness"]],
    "unsteadiness": [["unsteadiness"]],
    "floor, agreeing with floor over peak": [["floor"], ["floor_over_peak"]],
}


def plain_measures(clip: Clip) -> Measures:
    """From a spectrogram of 64 ms frames."""
    samples = clip.samples[0] - clip.samples[0].mean(dtype=np.float64)
    frame = round(0.064 * clip.sample_rate)
    hz, _, power = spectrogram(samples, clip.sample_rate, "hann", frame, frame // 2, scaling="spectrum")
    power += 1e-20
    floor = np.percentile(10 * np.log10(power[(hz >= 300) & (hz < 1800)].sum(axis=0)), 10)
    band = power[(hz >= 60) & (hz < 1800)]
    whitened = 10 * np.log10((band / np.median(band, axis=1, keepdims=True)).mean(axis=0))
    return {
        "floor": floor,
        "floor_over_peak": floor - 20 * np.log10(np.abs(samples).max() + 1e-10),
        "unsteadiness": np.log(whitened.std() + 1e-3),
    }


def judged_by(
    rule: str, measures: dict[str, Measures], tested: Sequence[Outcome], teachers: Sequence[Outcome], sureness: float
) -> list[Outcome]:
    """`tested`, as the plain rule judges them once it is fitted on `teachers`."""
    labels = [outcome.leak for outcome in teachers]
    weights = balanced_weights([outcome.group for outcome in teachers], labels)
    witnesses = []
    for names in RULES[rule]:
        taught, asked = (np.array([[measures[o.name][n] for n in names] for o in part]) for part in (teachers, tested))
        slopes, bias = fit_logistic(taught, labels, weights)
        witnesses.append(sigmoid(asked @ slopes + bias))
    outcomes = []
    for outcome, p in zip(tested, np.transpose(witnesses), strict=True):
        verdict = "leak" if (p >= 0.5).all() else "no_leak" if (p < 0.5).all() else "unsure"
        verdict = verdict if max(p[0], 1 - p[0]) >= sureness else "unsure"
        result = replace(outcome.result, status="ok", verdict=verdict, probability=float(p[0]))
        outcomes.append(replace(outcome, result=result))
    return outcomes
