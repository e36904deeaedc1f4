"""A pump's harmonics can lie too close together to be taken out one by one. As a comb they are still plain."""

from functools import lru_cache

import numpy as np

from leakwise.recipes.base import Floats

_BINS = 64  # The lowest, where a machine's drift blurs its harmonics least.
_SLOWEST_HZ, _SLOW_HZ, _FASTEST_HZ = 9.0, 34.0, 70.0
_PERIODS_TRIED = 8  # In each cycle of the highest frequency.
_TREND_DEGREE = 4


def comb_db(power: Floats, first_bin: int, bin_hz: float) -> float:
    """How far the spectrum of `power`, (..., bins), ripples at the harmonics of a slow machine, as an amplitude.

    It is 0 if those of a faster one fit better, such as mains hum. Their tones stand apart, and are taken out.
    """
    logs = np.log(power[..., :_BINS] + np.float32(1e-30))
    frames = logs.reshape(-1, logs.shape[-1])
    ripples, fundamentals_hz = _ripples(first_bin, frames.shape[1], bin_hz)
    amplitudes = ripples @ np.add.reduce(frames)
    best = amplitudes.argmax()
    return amplitudes.item(best) / len(frames) if fundamentals_hz[best] < _SLOW_HZ else 0.0


@lru_cache(maxsize=8)
def _ripples(first_bin: int, bins: int, bin_hz: float) -> tuple[Floats, list[float]]:
    """For each fundamental tried, the weights that give its ripple in dB from a spectrum's logs, whatever its trend."""
    hz = (first_bin + np.arange(bins)) * bin_hz
    periods_s = np.arange(1 / _FASTEST_HZ, 1 / _SLOWEST_HZ, 1 / (_PERIODS_TRIED * hz[-1]))
    ripples = np.cos(2 * np.pi * periods_s[:, None] * hz)
    trends = np.polynomial.legendre.legvander(np.linspace(-1, 1, bins), _TREND_DEGREE)
    ripples -= ripples @ trends @ np.linalg.pinv(trends)
    return (ripples * (2 / bins) * (10 / np.log(10))).astype(np.float32), (1 / periods_s).tolist()
