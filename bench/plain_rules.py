"""Plain rules, in NumPy and SciPy: the bar that the shipped models must clear."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import signal

from leakwise._support.logistic import fit_logistic, sigmoid
from leakwise.datasets.clips import Clip
from leakwise.datasets.splits import balanced_weights
from leakwise.detection.result import Result
from leakwise.evaluation.outcomes import Outcome
from leakwise.simulation.ultrasonic import plant_clips
from leakwise.simulation.ultrasonic.acoustics import BAND_HZ, RATE
from leakwise.simulation.ultrasonic.scenes import Plant

# Each water rule is a list of logistic regressions on these measures. The first gives the probability, and a verdict
# needs them all to agree.
FLOOR = [["floor"]]
FLOOR_AND_UNSTEADINESS = [["floor", "unsteadiness"]]
FLOOR_AND_PEAK = [["floor"], ["floor_over_peak"]]
RISE_DB, FALL_DB = 3.0, 4.0  # Against one place.
_OCTAVES_HZ = (120, 240, 480, 960)
_FITTING_SCENES = 100


@lru_cache(maxsize=1024)
def plain_measures(clip: Clip) -> dict[str, float]:
    """Of a water recording, from a spectrogram of 64 ms frames."""
    samples = clip.samples[0] - clip.samples[0].mean(dtype=np.float64)
    frame = round(0.064 * clip.sample_rate)
    hz, _, power = signal.spectrogram(samples, clip.sample_rate, "hann", frame, frame // 2, scaling="spectrum")
    power += 1e-20

    def quiet_db(low: float, high: float) -> float:
        return np.percentile(10 * np.log10(power[(hz >= low) & (hz < high)].sum(axis=0)), 10)

    band = power[(hz >= 60) & (hz < 1800)]
    whitened = 10 * np.log10((band / np.median(band, axis=1, keepdims=True)).mean(axis=0))
    return {
        "floor": quiet_db(300, 1800),
        "floor_over_peak": quiet_db(300, 1800) - 20 * np.log10(np.abs(samples).max() + 1e-10),
        "unsteadiness": np.log(whitened.std() + 1e-3),
        **{f"octave {low}": quiet_db(low, min(2 * low, 1800)) for low in _OCTAVES_HZ},
    }


def against_place(usual: Sequence[Clip], clip: Clip) -> str:
    """For water: the floor has risen, and no octave has fallen."""
    days, now = list(map(plain_measures, usual)), plain_measures(clip)
    before = {name: np.mean([day[name] for day in days]) for name in now}
    if now["floor"] < before["floor"] + RISE_DB:
        return "no_leak"
    has_fallen = any(now[f"octave {low}"] < before[f"octave {low}"] - FALL_DB for low in _OCTAVES_HZ)
    return "unsure" if has_fallen else "leak"


class Regressions:
    """A water rule, fitted on `clips` at each of `gains_db`."""

    def __init__(
        self, rule: list[list[str]], confidence: float, clips: Sequence[Clip], gains_db: Sequence[float] = (0,)
    ) -> None:
        self._confidence, self._fits = confidence, []
        repeated = [(clip, gain_db) for gain_db in gains_db for clip in clips]
        labels = [clip.leak for clip, _ in repeated]
        weights = balanced_weights([clip.group for clip, _ in repeated], labels)
        for names in rule:
            table = np.array([_row(clip, names, gain_db) for clip, gain_db in repeated])
            self._fits.append((names, *fit_logistic(table, labels, weights)))

    def outcome(self, clip: Clip, gain_db: float = 0.0) -> Outcome:
        p = sigmoid([_row(clip, names, gain_db) @ slopes + bias for names, slopes, bias in self._fits])
        verdict = "leak" if (p >= 0.5).all() else "no_leak" if (p < 0.5).all() else "unsure"
        return answered(clip, verdict if max(p[0], 1 - p[0]) >= self._confidence else "unsure", p[0])

    def verdict(self, clip: Clip) -> str:
        return self.outcome(clip).result.verdict


def _row(clip: Clip, names: list[str], gain_db: float) -> np.ndarray:
    return np.array([plain_measures(clip)[name] + gain_db * (name == "floor") for name in names])


def answered(clip: Clip, verdict: str, probability: float) -> Outcome:
    result = Result(status="ok", model="plain", verdict=verdict, probability=float(probability))
    return Outcome(name=clip.name, leak=clip.leak, group=clip.group, category=None, result=result, loudness_db=0.0)


def band_db(samples: np.ndarray, rate: float = RATE) -> np.ndarray:
    """For ultrasound: each channel's RMS level in the band."""
    hz, density = signal.welch(samples, rate, nperseg=round(rate / 200), noverlap=0)
    return 10 * np.log10(density[:, (hz >= BAND_HZ[0]) & (hz < BAND_HZ[1])].sum(axis=1) * hz[1] + 1e-30)


def best_threshold_db(plant: Plant) -> float:
    """The most accurate threshold on the loudest channel's level, over scenes that are not tested."""
    clips = plant_clips(plant, _FITTING_SCENES, seconds=0.5)
    levels, leak = np.array(sorted((band_db(clip.samples).max(), clip.leak) for clip in clips)).T
    return levels[np.cumsum(1 - 2 * leak).argmax()]


def over_limit(limit_db: float | np.ndarray, clip: Clip) -> str:
    return "leak" if (band_db(clip.samples, clip.sample_rate) > limit_db).any() else "no_leak"
