"""The correlation in each short stretch of time: whether a peak lasts, and whether it stays where it is."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from leakwise.field.location.fourier import (
    Spectrum,
    Values,
    correlation_of,
    cross_of,
    fast_size,
    phasors,
    power_of,
    spectrum_of,
    top_of,
)

_STRETCH_S = 0.5
_PARTS = 8  # A peak lasts if it is in most of this many equal parts of the recording.
_MOST_SPLITS = 64
_LOWERED, _GONE = 0.75, 0.5  # Shares of a peak's usual height.
_LOUDER = 2.5  # A peak this many times as high is that of another sound.
_CHANGE_SIGNIFICANCE = 6.5  # In log-likelihood, over what trying so many delays gains by chance.


def stretch_length(shortest_recording: int, sample_rate: float, max_delay_s: float) -> int:
    """In samples. It grows with the longest delay, so that memory does not."""
    usual = min(_STRETCH_S * sample_rate, shortest_recording / _PARTS)
    return int(max(usual, max_delay_s * sample_rate / 2))


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """The delay before and after a moment."""

    at_s: float
    before_s: float
    after_s: float
    distinct: bool  # Whether these are two peaks, and not one that leans.


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Stretches:
    cross: Spectrum  # Shape (stretches, bins). Exact for delays within +-`max_delay_s`.
    powers: Values  # Shape (2, bins): each sensor's, over the whole recording.
    gain: Values  # Of a steady sound, in each stretch.
    unevenness: Values  # Of each stretch's noise: that at the noisiest delay over the mean. Near 1 but at the ends.
    bin_hz: float
    length_s: float
    max_delay_s: float

    @classmethod
    def of(cls, pair: Values, gain: Values, sample_rate: float, length: int, max_delay_s: float) -> Stretches:
        """`pair` and `gain` are those of a `WhitenedPair`, a whole number of stretches long."""
        reach = math.ceil(max_delay_s * sample_rate) + 1
        size = fast_size(length + 2 * reach)
        count = pair.shape[1] // length
        # Each stretch of a meets all of b that lies within reach of it.
        frames = np.zeros((2, count, size), np.float32)
        frames[0, :, reach : reach + length] = pair[0].reshape(count, length)
        padded = np.concatenate([np.zeros(reach, np.float32), pair[1], np.zeros(size, np.float32)])
        frames[1] = sliding_window_view(padded, size)[::length][:count]
        spectra = spectrum_of(frames)
        del frames, padded
        powers = power_of(spectra).sum(axis=1)
        powers[1] *= length / size
        return cls(
            cross=cross_of(spectra),
            powers=powers,
            gain=gain.reshape(count, length).mean(axis=1),
            unevenness=_unevenness(gain, length, reach, size),
            bin_hz=sample_rate / size,
            length_s=length / sample_rate,
            max_delay_s=max_delay_s,
        )

    @property
    def frequencies(self) -> Values:
        return np.arange(self.cross.shape[1]) * self.bin_hz

    def on_bins(self, frequencies: Values, weights: Spectrum) -> Spectrum:
        return np.interp(self.frequencies, frequencies, weights).astype(np.complex64)

    def correlation(self, weights: Spectrum) -> tuple[Values, Spectrum]:
        """Delays, and the whole recording's analytic correlation coefficient there."""
        power_a, power_b = (np.abs(weights) * self.powers).sum(axis=1).tolist()
        cross = weights * self.cross.sum(axis=0) / (math.sqrt(power_a * power_b) or 1)
        return correlation_of(cross, self.bin_hz, self.max_delay_s, oversampling=8)

    def is_lasting(self, weights: Spectrum, delay_s: float) -> bool:
        """A leak adds to the peak all the time; a passing lorry or a dropped lid does so once."""
        heights = self._heights(self.cross, delay_s, weights)
        along_the_peak = (heights * heights.sum().conj()).real
        gain_so_far = np.concatenate([[0], np.cumsum(self.gain)])
        height_so_far = np.concatenate([[0], np.cumsum(along_the_peak)])
        part_ends = np.linspace(0, gain_so_far[-1], _PARTS + 1)
        parts = np.diff(np.interp(part_ends, gain_so_far, height_so_far))
        return bool(np.median(parts) > 0.4 * parts.mean())

    def find_change(self, weights: Spectrum, delay_s: float) -> Change | None:
        """The start or end of the recording whose own peak most clearly lies elsewhere than at `delay_s`, if any."""
        group = -(-len(self.cross) // _MOST_SPLITS)
        starts = np.arange(0, len(self.cross), group)
        weighted = _group_sums(self.cross, group) * weights
        unevenness = np.maximum.reduceat(self.unevenness, starts)
        own_noise_power = power_of(weighted).sum(axis=1) * unevenness
        own_gain = _group_sums(self.gain, group)
        # Signal over noise: the tapered ends count in full, and a bang for little.
        worth = own_gain / (own_noise_power + 0.003 * own_noise_power.mean() + 1e-30)
        noise_power = _starts_and_ends(worth**2 * own_noise_power) + 1e-30
        gain = _starts_and_ends(worth * own_gain)
        at_delay = np.abs(_starts_and_ends(worth * self._heights(weighted, delay_s)))

        # The rest of the recording shows how high this sound's peak is. A louder or fainter one is another sound.
        rest = np.roll(np.arange(len(gain)), len(gain) // 2)
        expected = at_delay[rest] * gain / (gain[rest] + 1e-30)
        lowered = np.flatnonzero(at_delay < _LOWERED * expected)
        if not lowered.size:
            return None
        parts = _starts_and_ends(worth[:, None] * weighted)[lowered]
        delays, curves = correlation_of(parts, self.bin_hz, self.max_delay_s, oversampling=2)
        envelopes = np.abs(curves)
        highest = envelopes.max(axis=1)
        same_sound = (highest > _GONE * expected[lowered]) & (highest < _LOUDER * expected[lowered])
        log_likelihood_ratio = same_sound * (highest**2 - at_delay[lowered] ** 2) / noise_power[lowered]
        if log_likelihood_ratio.max() < math.log(len(delays)) + _CHANGE_SIGNIFICANCE:
            return None

        clearest = int(log_likelihood_ratio.argmax())
        part = int(lowered[clearest])
        is_end, split = divmod(part, len(starts) - 1)
        other_s = top_of(delays, envelopes[clearest])
        return Change(
            at_s=float(starts[split + 1] * self.length_s),
            before_s=delay_s if is_end else other_s,
            after_s=other_s if is_end else delay_s,
            distinct=bool(at_delay[part] < min(_GONE * expected[part], _LOWERED * highest[clearest])),
        )

    def _heights(self, cross: Spectrum, delay_s: float, weights: Spectrum | float = 1.0) -> Spectrum:
        """The analytic correlation of each row at one delay."""
        return np.einsum("sb,b->s", cross, weights * phasors(delay_s * self.frequencies))


def _unevenness(gain: Values, length: int, reach: int, size: int) -> Values:
    """Where the sound fades in or out, a stretch of a meets louder parts of b at some delays than at others."""
    step = max(1, length // 16)
    gain_so_far = np.concatenate([[0], np.cumsum(gain[::step]) * step])

    def mean_gain(shift: int, count: int) -> Values:
        starts = np.arange(0, len(gain), length) + shift
        before, after = np.interp([starts, starts + count], np.arange(len(gain_so_far)) * step, gain_so_far)
        return (after - before) / count

    loudest = np.max([mean_gain(shift, length) for shift in (-reach, 0, reach)], axis=0)
    return (loudest / (mean_gain(-reach, size) + 1e-30)).astype(np.float32)


def _group_sums(rows: np.ndarray, group: int) -> np.ndarray:
    return rows if group == 1 else np.add.reduceat(rows, np.arange(0, len(rows), group))


def _starts_and_ends(rows: np.ndarray) -> np.ndarray:
    """For each split between rows, the sum of the rows before it; then, for each, the sum of those after it."""
    starts = np.cumsum(rows[:-1], axis=0)
    ends = np.cumsum(rows[:0:-1], axis=0)[::-1]
    return np.concatenate([starts, ends])
