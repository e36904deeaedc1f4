"""Whether two sensors share a sound at all, and at about what delay.

The search weights nothing by the data, so its rate of false alarms is known.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from leakwise.field.location.fourier import (
    Spectrum,
    Values,
    analytic_signal,
    cross_of,
    fast_size,
    power_of,
    spectrum_of,
)

_FALSE_ALARM_RATE = 1e-5
_NARROWEST_BAND_HZ = 16.0
_RINGING_S = 0.15  # How far past its delay a source's peak may reach.
_BACKGROUND_S = 1.0


@dataclass(frozen=True, slots=True, eq=False)
class CrossSpectrum:
    cross: Spectrum
    powers: Values  # Shape (2, bins).
    bin_hz: float
    independent_share: float  # Of the bins. Tapers, gaps and padding make neighbouring bins alike.

    @classmethod
    def of(cls, pair: Values, gain: Values, sample_rate: float) -> CrossSpectrum:
        """`pair` and `gain` are those of a `WhitenedPair`."""
        size = fast_size(pair.shape[1])
        spectra = spectrum_of(pair, size)
        heard_samples = float(gain.sum()) ** 2 / (float(np.square(gain).sum()) or 1)
        independent_share = heard_samples / size
        return cls(cross_of(spectra), power_of(spectra), sample_rate / size, independent_share)

    @property
    def top_hz(self) -> float:
        return (len(self.cross) - 1) * self.bin_hz

    def without_delays_near_zero(self, reach_s: float) -> CrossSpectrum:
        """The same, with the correlation faded out within `reach_s` of zero delay and gone within half of that."""
        correlation = np.fft.irfft(self.cross, norm="ortho")
        reach = math.ceil(reach_s * 2 * self.top_hz)
        lags = np.arange(-reach, reach + 1)
        correlation[lags] *= np.clip(2 * np.abs(lags) / reach - 1, 0, 1)
        return replace(self, cross=spectrum_of(correlation))


@dataclass(frozen=True, slots=True)
class Candidate:
    clarity: float  # The peak over the height that it must reach: 1 or more is clear.
    delay_s: float
    band_hz: tuple[float, float]


def search_bands(spectrum: CrossSpectrum, band: tuple[float, float], max_delay_s: float) -> Candidate:
    """Try half-overlapping bands of every doubling width: a leak may fill the spectrum or ring in 20 Hz of it."""
    # No source on the pipe can put a peak at these delays, but a tone or a rhythm puts the same peaks everywhere.
    background_s = (max_delay_s + _RINGING_S, 2 * max_delay_s + _RINGING_S + _BACKGROUND_S)
    cross, bin_hz = _within_delays(spectrum, background_s[1])
    chance_power = _cumulative_chance_power(spectrum, bin_hz, len(cross))

    low = math.ceil(band[0] / bin_hz)
    high = min(int(band[1] / bin_hz), len(cross))
    widths = [high - low]
    while widths[-1] // 2 >= max(_NARROWEST_BAND_HZ / bin_hz, 64 * spectrum.bin_hz / bin_hz):
        widths.append(widths[-1] // 2)
    # Between unrelated noises the squared envelope is exponentially distributed.
    trials = 4 * len(widths) * max(1.0, 2 * max_delay_s * (band[1] - band[0]))
    needed = math.log(trials / _FALSE_ALARM_RATE)

    best = Candidate(0.0, 0.0, band)
    for width in widths:
        most_clarity = math.sqrt(width * bin_hz / spectrum.bin_hz / needed)  # Were every bin perfectly in step.
        if best.clarity >= most_clarity:
            break
        count = 2 * (widths[0] // width) - 1
        starts = low + np.arange(count) * (widths[0] - width) // max(count - 1, 1)
        points = fast_size(2 * width)
        power = power_of(analytic_signal(sliding_window_view(cross, width)[starts], points))

        step_s = 1 / (points * bin_hz)
        reach = round(max_delay_s / step_s)
        possible = np.concatenate([power[:, points - reach :], power[:, : reach + 1]], axis=1)
        nearest = int(background_s[0] / step_s) + 1
        background = power[:, nearest : points - nearest + 1]
        by_chance = (chance_power[starts + width] - chance_power[starts]) / points
        usual = np.maximum(by_chance, background.mean(axis=1))
        bar = np.maximum(needed * usual, 2 * background.max(axis=1))

        clarity = np.sqrt(possible.max(axis=1) / (bar + 1e-6 * bar.max() + 1e-30))
        row = int(clarity.argmax())
        if clarity[row] > best.clarity:
            delay_s = (int(possible[row].argmax()) - reach) * step_s
            start = int(starts[row])
            best = Candidate(float(clarity[row]), delay_s, (start * bin_hz, (start + width) * bin_hz))
    return best


def _within_delays(spectrum: CrossSpectrum, reach_s: float) -> tuple[Spectrum, float]:
    """The shorter cross-spectrum, and its bin width, that holds only the delays within about +-`reach_s`."""
    sample_rate = 2 * spectrum.top_hz
    correlation = np.fft.irfft(spectrum.cross, norm="ortho")
    reach = min(fast_size(math.ceil(reach_s * sample_rate)), len(correlation) // 2)
    kept = np.concatenate([correlation[:reach], correlation[-reach:]])
    return spectrum_of(kept), sample_rate / len(kept)


def _cumulative_chance_power(spectrum: CrossSpectrum, bin_hz: float, count: int) -> Values:
    """The power that unrelated noises would leave below each of `count` wider bins."""
    edges = np.rint(np.arange(count + 1) * bin_hz / spectrum.bin_hz).astype(int)
    below = np.cumsum(spectrum.powers[0] * spectrum.powers[1], dtype=np.float64)
    return below.take(edges, mode="clip") * (spectrum.bin_hz / bin_hz)
