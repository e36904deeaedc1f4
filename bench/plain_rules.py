"""Plain rules for water recordings, in NumPy and SciPy: the bar that the shipped model must clear."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.signal import spectrogram

from leakwise._support.logistic import fit_logistic, sigmoid
from leakwise.datasets.clips import Clip
from leakwise.datasets.splits import balanced_weights
from leakwise.detection.result import Result
from leakwise.evaluation.outcomes import Outcome

Measures = dict[str, float]
# Each rule is a list of logistic regressions on these measures. The first gives the probability, and a verdict needs
# them all to agree.
FLOOR = [["floor"]]
FLOOR_AND_UNSTEADINESS = [["floor", "unsteadiness"]]
FLOOR_AND_PEAK = [["floor"], ["floor_over_peak"]]


@lru_cache(maxsize=1024)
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


def plain_outcomes(
    rule: list[list[str]],
    confidence: float,
    fitted_on: Sequence[Clip],
    tested: Sequence[Clip],
    fitted_gains_db: Sequence[float] = (0,),
    tested_gains_db: Sequence[float] = (0,),
) -> list[Outcome]:
    """`tested` at each of its gains, as a plain rule judges them once it is fitted."""

    def table(clips: Sequence[Clip], gains_db: Sequence[float], names: list[str]) -> np.ndarray:
        return np.array(
            [[plain_measures(c)[name] + gain * (name == "floor") for name in names] for gain in gains_db for c in clips]
        )

    repeated = list(fitted_on) * len(fitted_gains_db)
    labels = [clip.leak for clip in repeated]
    weights = balanced_weights([clip.group for clip in repeated], labels)
    probabilities = []
    for names in rule:
        slopes, bias = fit_logistic(table(fitted_on, fitted_gains_db, names), labels, weights)
        probabilities.append(sigmoid(table(tested, tested_gains_db, names) @ slopes + bias))
    outcomes = []
    for clip, p in zip(list(tested) * len(tested_gains_db), np.transpose(probabilities), strict=True):
        verdict = "leak" if (p >= 0.5).all() else "no_leak" if (p < 0.5).all() else "unsure"
        outcomes.append(answered(clip, verdict if max(p[0], 1 - p[0]) >= confidence else "unsure", p[0]))
    return outcomes


def answered(clip: Clip, verdict: str, probability: float) -> Outcome:
    result = Result(status="ok", model="plain", verdict=verdict, probability=float(probability))
    return Outcome(name=clip.name, leak=clip.leak, group=clip.group, category=None, result=result, loudness_db=0.0)
