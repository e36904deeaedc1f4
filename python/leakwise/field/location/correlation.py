"""The delay between two sensors, by generalised cross-correlation.

Two steps. A search over bands decides whether the sensors share a sound at all; it weights nothing by the data, so its
rate of false alarms is known. Only then is each frequency weighted by its coherence, with the maximum-likelihood
weights of Knapp and Carter (1976), which makes the correlation a log-likelihood that also gives the uncertainty.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from leakwise.field.location.whitening import Spectrum, Values, cell_sums, flat_spectrum

_FALSE_ALARM_RATE = 1e-5
_NARROWEST_BAND_HZ = 16.0
_COHERENCE_CELL_HZ = 8.0
_COHERENCE_SIGNIFICANCE = 10.0  # Unrelated noise passes with probability exp(-10).
_LIKELIHOOD_DROP = 6.0  # 3.5 standard deviations, were the weights known exactly.
_UPSAMPLING = 16


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Correlation:
    """Delays are in seconds, and positive when the sound reaches the second sensor later."""

    delay: float
    delay_uncertainty: float
    clarity: float  # The peak over the height it must reach: 1 or more is clear.
    lasting: bool  # Whether the peak comes from most of the recording.
    band: tuple[float, float]
    delays: Values
    curve: Spectrum  # Analytic: its real part is the correlation coefficient, its modulus the envelope.


@dataclass(frozen=True, slots=True)
class _Candidate:
    clarity: float
    delay: float
    bins: slice


def correlate(a: Values, b: Values, sample_rate: float, max_delay: float, band: tuple[float, float]) -> Correlation:
    """Find the clearest delay within +-`max_delay`, which must be at most a quarter of the signals' equal lengths."""
    step = 1 << max(1, len(a).bit_length() - 6)
    size = -(-len(a) // step) * step  # No large prime factor.
    period = size / sample_rate
    low, high = math.ceil(band[0] * period), int(band[1] * period)
    first, second = (flat_spectrum(x, sample_rate, size)[:high].copy() for x in (a, b))
    unused = (first == 0) | (second == 0)
    unused[:low] = True
    first[unused] = second[unused] = 0
    cross = first.conj() * second

    best = _search_bands(cross, low, period, max_delay)
    weights: NDArray[np.floating] = np.zeros(high, np.float32)
    weights[best.bins] = 1
    delay = best.delay
    if best.clarity >= 1:
        for _ in range(2):  # A finer delay lets coherence be measured over wider bands.
            coherence = _coherence(first, _advanced(second, delay, period), period, best.bins)
            weights = coherence / (1 - coherence**2)
            delays, curve = _correlation_curve(weights * cross, period, max_delay)
            delay = float(delays[np.abs(curve).argmax()])
    else:
        delays, curve = _correlation_curve(weights * cross, period, max_delay)

    # Either sign counts, since a sensor may be wired or mounted the other way up. The uncertainty comes from the
    # envelope, which no shift of phase between the sensors moves, so it covers a pick of the wrong cycle.
    delay = _peak(delays, np.abs(curve.real))
    likelihood = 2 * np.abs(curve)
    plausible = delays[likelihood >= likelihood.max() - _LIKELIHOOD_DROP]
    share = np.cumsum(weights * np.abs(cross), dtype=np.float64)
    edges = np.searchsorted(share, share[-1] * np.array([0.01, 0.99])) / period
    scale = math.sqrt(float(weights @ np.abs(first) ** 2) * float(weights @ np.abs(second) ** 2)) or 1.0
    return Correlation(
        delay=delay,
        delay_uncertainty=float(np.abs(plausible - delay).max() + delays[1] - delays[0]),
        clarity=best.clarity,
        lasting=_is_lasting(first * np.sqrt(weights), _advanced(second, delay, period) * np.sqrt(weights)),
        band=(float(edges[0]), float(edges[1])),
        delays=delays,
        curve=curve / scale,
    )


def _search_bands(cross: Spectrum, low: int, period: float, max_delay: float) -> _Candidate:
    """Try half-overlapping bands of every doubling width: a leak may fill the spectrum or ring in 20 Hz of it."""
    span = len(cross) - low
    widths = [span]
    while widths[-1] // 2 >= max(64, _NARROWEST_BAND_HZ * period):
        widths.append(widths[-1] // 2)
    # Between unrelated noises the squared envelope is exponentially distributed.
    trials = 4 * len(widths) * max(1.0, 2 * max_delay * span / period)
    needed = math.log(trials / _FALSE_ALARM_RATE)
    best = _Candidate(0.0, 0.0, slice(low, None))
    for width in widths:
        points = 1 << (2 * width - 1).bit_length()
        delays = np.fft.fftfreq(points, 1 / period)
        possible = np.flatnonzero(np.abs(delays) <= max_delay + delays[1] / 2)
        # No source on the pipe can put a peak here, but a tone or a rhythm puts the same peaks everywhere.
        impossible = np.flatnonzero((np.abs(delays) > max_delay + 0.15) & (np.abs(delays) < 2 * max_delay + 1.15))
        for start in np.linspace(low, len(cross) - width, 2 * (span // width) - 1).astype(int):
            power = np.abs(np.fft.ifft(cross[start : start + width], points)) ** 2
            background = power[impossible]
            bar = max(needed * power.mean(), needed * background.mean(), 2 * background.max())
            top = possible[power[possible].argmax()]
            if bar > 0 and (clarity := math.sqrt(power[top] / bar)) > best.clarity:
                best = _Candidate(clarity, float(delays[top]), slice(start, start + width))
    return best


def _advanced(spectrum: Spectrum, delay: float, period: float) -> Spectrum:
    return spectrum * np.exp(2j * np.pi * delay / period * np.arange(len(spectrum))).astype(np.complex64)


def _coherence(first: Spectrum, aligned: Spectrum, period: float, known: slice) -> Values:
    """Each bin's coherence (not squared), from the narrowest cell in which it is significant; zero if in none."""
    cross, power_a, power_b = first.conj() * aligned, np.abs(first) ** 2, np.abs(aligned) ** 2
    coherence = np.zeros(len(cross), np.float32)
    width = max(48, round(_COHERENCE_CELL_HZ * period))
    while width < 4 * len(cross):
        left = (coherence == 0) & (cross != 0)
        count = np.maximum(cell_sums(left, width), 2)
        powers = cell_sums(power_a * left, width) * cell_sums(power_b * left, width)
        squared = np.abs(cell_sums(cross * left, width)) ** 2 / np.maximum(powers, 1e-30)
        unbiased = np.where(squared * count > _COHERENCE_SIGNIFICANCE, (squared * count - 1) / (count - 1), 0)
        coherence[left] = np.repeat(np.sqrt(unbiased), width)[: len(cross)][left]
        width *= 4
    if not coherence[known].any():
        coherence[known] = abs(cross[known].sum()) / math.sqrt(power_a[known].sum() * power_b[known].sum())
    return np.minimum(coherence, 0.99)


def _correlation_curve(cross: Spectrum, period: float, max_delay: float) -> tuple[Values, Spectrum]:
    """The analytic correlation within +-`max_delay`, interpolated to many points a cycle."""
    points = 1 << (len(cross) * 5 // 4).bit_length()
    whole = np.fft.ifft(cross, points, norm="forward")
    margin = 64  # Tapered, so that cutting a piece out does not ring into it.
    reach = math.ceil(max_delay / period * points) + margin
    piece = whole.take(np.arange(-reach, reach), mode="wrap").astype(np.complex128)
    ramp = np.hanning(2 * margin)
    piece[:margin] *= ramp[:margin]
    piece[-margin:] *= ramp[margin:]
    # The top fifth of the spectrum is empty, but for what the taper has spread below 0 Hz.
    positive, negative = np.split(np.fft.fft(piece), [len(piece) * 9 // 10])
    curve = np.fft.ifft(np.concatenate([positive, np.zeros(len(piece) * (_UPSAMPLING - 1)), negative])) * _UPSAMPLING
    delays = (np.arange(len(curve)) / _UPSAMPLING - reach) * period / points
    inside = slice(margin * _UPSAMPLING, -margin * _UPSAMPLING)
    return delays[inside], curve[inside]


def _peak(delays: Values, heights: Values) -> float:
    """The top of the parabola through the highest point and its neighbours."""
    top = int(heights[1:-1].argmax()) + 1
    before, at, after = heights[top - 1 : top + 2]
    bend = before - 2 * at + after
    shift = np.clip((before - after) / (2 * bend), -1, 1) if bend < 0 else 0
    return float(delays[top] + shift * (delays[1] - delays[0]))


def _is_lasting(first: Spectrum, aligned: Spectrum) -> bool:
    """A leak adds to the peak all the time; a passing lorry or a dropped lid does so once."""
    points = 1 << len(first).bit_length()
    product = np.fft.ifft(first, points).conj() * np.fft.ifft(aligned, points)
    parts = product.reshape(8, -1).sum(axis=1)
    along = (parts * parts.sum().conj()).real
    return bool(np.median(along) > 0.4 * along.mean())
