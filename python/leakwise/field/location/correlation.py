"""The delay between two sensors, or the reason why there is none to trust."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from leakwise.field.location.coherence import Cells
from leakwise.field.location.drift import find_drift, without_drift
from leakwise.field.location.fourier import Spectrum, Values
from leakwise.field.location.peak import Peak, measure_peak
from leakwise.field.location.search import Candidate, CrossSpectrum, search_bands
from leakwise.field.location.sensors import SensorPairs
from leakwise.field.location.stretches import Change, Stretches, stretch_length
from leakwise.field.location.whitening import WhitenedPair, whiten

_ZERO_WITHIN_S = 0.0003  # Or a sample, by which a converter that takes its inputs in turn may part them.
_CROSSTALK_REACH_S = 0.02
_WIDEST_GAP_HZ = 150.0
_SHORTEST_EXCERPT_S = 2.0

Outcome = Literal["trusted", "unusable", "no_peak", "passing", "zero_delay", "delay_changed"]


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Correlation:
    """Delays are in seconds, and positive when the sound reaches sensor b later."""

    outcome: Outcome
    clarity: float = 0.0  # The peak over the height that it must reach: 1 or more is clear.
    delay_s: float = 0.0
    uncertainty_s: float = 0.0
    band_hz: tuple[float, float] | None = None
    other_delay_s: float | None = None
    change: Change | None = None
    drift: float = 0.0  # How much faster b's clock ran than a's, as a share.
    crosstalk: bool = False  # Whether a peak at zero delay was set aside.
    delays: Values = field(default_factory=lambda: np.empty(0))
    # Analytic: its real part is the correlation coefficient, its modulus the envelope.
    curve: Spectrum = field(default_factory=lambda: np.empty(0, complex))
    frequencies: Values = field(default_factory=lambda: np.empty(0))
    coherence: Values = field(default_factory=lambda: np.empty(0))


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class _Searched:
    """All the recordings end to end, and the clearest peak in them."""

    spectrum: CrossSpectrum
    cells: Cells
    stretches: Stretches
    stretch_counts: list[int]
    candidate: Candidate


def correlate(sensors: SensorPairs, max_delay_s: float) -> Correlation:
    """Find the clearest delay within +-`max_delay_s`, which must be at most a quarter of the shortest recording."""
    if not sensors.pairs:
        return Correlation(outcome="unusable")
    whitened = [whiten(pair.samples, sensors.sample_rate, sensors.band, pair.b_late_s) for pair in sensors.pairs]
    searched, drift, drift_uncertainty = _search_with_drift(whitened, sensors, max_delay_s)
    if searched.candidate.clarity < 1:
        low, high = searched.candidate.band_hz
        frequencies = searched.stretches.frequencies
        in_band = (frequencies >= low) & (frequencies <= high)
        return _described("no_peak", searched, searched.candidate.delay_s, in_band.astype(np.complex64))

    imbalance = np.mean([each.imbalance for each in whitened], axis=0)
    zero_within_s = max(_ZERO_WITHIN_S, 1.1 / sensors.recorded_rate)
    peak = measure_peak(searched.cells, searched.candidate, imbalance, zero_within_s)
    result = _judged(searched, peak)
    if result.outcome == "zero_delay":
        spectrum = searched.spectrum.without_delays_near_zero(_CROSSTALK_REACH_S)
        candidate = search_bands(spectrum, sensors.band, max_delay_s)
        if candidate.clarity >= 1:
            cells = Cells.of(spectrum)
            peak = measure_peak(cells, candidate, imbalance, _CROSSTALK_REACH_S)
            behind = _judged(replace(searched, cells=cells, candidate=candidate), peak)
            if behind.outcome == "trusted" and _outweighs_zero(behind):
                result = replace(behind, crosstalk=True, other_delay_s=None)

    # The drift was taken out from the first shared sample on. It had begun when the offset was known.
    skipped_s = max(pair.skipped_s for pair in sensors.pairs)
    middle_s = skipped_s + max(searched.stretch_counts) * searched.stretches.length_s / 2
    return replace(
        result,
        drift=drift,
        delay_s=result.delay_s - drift * skipped_s,
        delays=result.delays - drift * skipped_s,
        uncertainty_s=result.uncertainty_s + drift_uncertainty * middle_s,
    )


def _search_with_drift(
    whitened: list[WhitenedPair], sensors: SensorPairs, max_delay_s: float
) -> tuple[_Searched, float, float]:
    """The search with any drift taken out, that drift, and how far it may be off."""
    rate = sensors.sample_rate
    searched = _search(whitened, sensors, max_delay_s)
    start = searched.candidate
    if start.clarity < 1:
        start = max([start, *_search_excerpts(whitened[0], sensors, max_delay_s)], key=lambda each: each.clarity)
    first = find_drift(searched.stretches, searched.stretch_counts, start)
    if not first.significant:
        return searched, 0.0, 0.0

    def without(drift: float) -> _Searched:
        steadied = [replace(each, samples=without_drift(each.samples, rate, drift)) for each in whitened]
        return _search(steadied, sensors, max_delay_s)

    steadier = without(first.rate)
    if steadier.candidate.clarity < 1:
        return searched, 0.0, 0.0
    # The drift hid the high frequencies, which measure it best.
    rest = find_drift(steadier.stretches, steadier.stretch_counts, steadier.candidate)
    return without(first.rate + rest.rate), first.rate + rest.rate, rest.uncertainty


def _search(whitened: list[WhitenedPair], sensors: SensorPairs, max_delay_s: float) -> _Searched:
    rate = sensors.sample_rate
    length = stretch_length(min(len(each.gain) for each in whitened), rate, max_delay_s)
    counts = [math.ceil(len(each.gain) / length) for each in whitened]
    samples = np.zeros((2, sum(counts) * length), np.float32)
    gain = np.zeros(samples.shape[1], np.float32)
    start = 0
    for each, count in zip(whitened, counts, strict=True):
        samples[:, start : start + len(each.gain)] = each.samples
        gain[start : start + len(each.gain)] = each.gain
        start += count * length
    stretches = Stretches.of(samples, gain, rate, length, max_delay_s)
    spectrum = CrossSpectrum.of(samples, gain, rate)
    return _Searched(
        spectrum=spectrum,
        cells=Cells.of(spectrum),
        stretches=stretches,
        stretch_counts=counts,
        candidate=search_bands(spectrum, sensors.band, max_delay_s),
    )


def _search_excerpts(whitened: WhitenedPair, sensors: SensorPairs, max_delay_s: float) -> list[Candidate]:
    """Drift smears the peak of a whole recording, and less so that of its middle quarter, or sixteenth, and so on."""
    total = len(whitened.gain)
    shortest = max(_SHORTEST_EXCERPT_S, 4 * max_delay_s) * sensors.sample_rate
    candidates = []
    length = total // 4
    while length >= shortest:
        middle = slice((total - length) // 2, (total + length) // 2)
        spectrum = CrossSpectrum.of(whitened.samples[:, middle], whitened.gain[middle], sensors.sample_rate)
        candidates.append(search_bands(spectrum, sensors.band, max_delay_s))
        length //= 4
    return candidates


def _judged(searched: _Searched, peak: Peak) -> Correlation:
    stretches = searched.stretches
    weights = stretches.on_bins(peak.frequencies, peak.weights * peak.correction)
    # Two delays comb the coherence, and weights with that comb would show each delay in the other's time too.
    unbroken = _without_gaps(peak.weights, searched.cells.width_hz)
    change = stretches.find_change(stretches.on_bins(peak.frequencies, unbroken * peak.correction), peak.centre_s)
    uncertainty_s = peak.uncertainty_s
    outcome: Outcome = "trusted"
    if peak.at_zero:
        outcome = "zero_delay"
    elif change and change.distinct:
        outcome = "delay_changed"
    elif not stretches.is_lasting(weights, peak.delay_s):
        outcome = "passing"
    elif change and (lean_s := abs(change.after_s - change.before_s)) <= peak.reach_s:
        uncertainty_s += lean_s

    result = _described(outcome, searched, peak.delay_s, weights)
    return replace(
        result,
        uncertainty_s=uncertainty_s,
        band_hz=peak.band_hz,
        change=change if outcome == "delay_changed" else None,
        other_delay_s=_other_delay(result, peak.reach_s),
    )


def _without_gaps(weights: Values, width_hz: float) -> Values:
    """Fill each dip narrower than `_WIDEST_GAP_HZ`."""
    reach = math.ceil(_WIDEST_GAP_HZ / width_hz / 2)
    padded = np.concatenate([np.zeros(2 * reach), weights, np.zeros(2 * reach)])
    widened = sliding_window_view(padded, 2 * reach + 1).max(axis=1)
    return sliding_window_view(widened, 2 * reach + 1).min(axis=1)


def _described(outcome: Outcome, searched: _Searched, delay_s: float, weights: Spectrum) -> Correlation:
    """The curves that a picture shows."""
    stretches = searched.stretches
    delays, curve = stretches.correlation(weights)
    frequencies, coherence = searched.cells.aligned(delay_s).plain_coherence()
    return Correlation(
        outcome=outcome,
        clarity=searched.candidate.clarity,
        delay_s=delay_s,
        delays=delays,
        curve=curve,
        frequencies=frequencies,
        coherence=coherence,
    )


def _other_delay(result: Correlation, reach_s: float) -> float | None:
    """The highest clear peak away from the main one, if it is at least half as high."""
    envelope = np.abs(result.curve)
    away = np.abs(result.delays - result.delay_s) > reach_s
    rest = np.where(away, envelope, 0)
    needed = envelope[~away].max(initial=0) * max(0.5, 1 / result.clarity)
    return float(result.delays[rest.argmax()]) if rest.max() > needed else None


def _outweighs_zero(result: Correlation) -> bool:
    """In its own band. A lower peak may be only a skirt of crosstalk, or an echo of a leak that lies midway."""
    envelope = np.abs(result.curve)
    near_zero = envelope[np.abs(result.delays) <= _CROSSTALK_REACH_S]
    return bool(np.interp(result.delay_s, result.delays, envelope) > near_zero.max())
