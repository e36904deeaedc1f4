"""The delay between two sensors, or the reason why there is none to trust."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from leakwise.field.location.coherence import Cells
from leakwise.field.location.fourier import Spectrum, Values
from leakwise.field.location.joining import Searched, search_recordings
from leakwise.field.location.peak import Peak, measure_peak
from leakwise.field.location.search import search_bands
from leakwise.field.location.sensors import SensorPairs
from leakwise.field.location.stretches import Change
from leakwise.field.location.whitening import whiten

_ZERO_WITHIN_S = 0.0003  # Or a sample, by which a converter that takes its inputs in turn may part them.
_CROSSTALK_REACH_S = 0.02
_WIDEST_GAP_HZ = 150.0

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


def correlate(sensors: SensorPairs, max_delay_s: float) -> Correlation:
    """Find the clearest delay within +-`max_delay_s`, which must be at most a quarter of the shortest recording."""
    if not sensors.pairs:
        return Correlation(outcome="unusable")
    whitened = [whiten(pair.samples, sensors.sample_rate, sensors.band, pair.b_late_s) for pair in sensors.pairs]
    searched = search_recordings(whitened, sensors, max_delay_s)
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
        result = _behind_crosstalk(searched, sensors.band, imbalance) or result

    # The drift was taken out from the first shared sample on. It had begun when the offset was known.
    skipped_s = max(pair.skipped_s for pair in sensors.pairs)
    middle_s = skipped_s + max(searched.stretch_counts) * searched.stretches.length_s / 2
    return replace(
        result,
        drift=searched.drift,
        delay_s=result.delay_s - searched.drift * skipped_s,
        delays=result.delays - searched.drift * skipped_s,
        uncertainty_s=result.uncertainty_s + searched.drift_uncertainty * middle_s,
    )


def _behind_crosstalk(searched: Searched, band: tuple[float, float], imbalance: Values) -> Correlation | None:
    """A peak that can be trusted once the one at zero delay is gone, if there is one."""
    spectrum = searched.spectrum.without_delays_near_zero(_CROSSTALK_REACH_S)
    candidate = search_bands(spectrum, band, searched.stretches.max_delay_s)
    if candidate.clarity < 1:
        return None
    cells = Cells.of(spectrum)
    peak = measure_peak(cells, candidate, imbalance, zero_within_s=_CROSSTALK_REACH_S)
    result = _judged(replace(searched, cells=cells, candidate=candidate), peak)
    if result.outcome != "trusted" or not _outweighs_zero(result):
        return None
    return replace(result, crosstalk=True, other_delay_s=None)


def _judged(searched: Searched, peak: Peak) -> Correlation:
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


def _described(outcome: Outcome, searched: Searched, delay_s: float, weights: Spectrum) -> Correlation:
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
