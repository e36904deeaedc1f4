"""The delay of one peak, and how far it may be off.

Each frequency is weighted by its coherence, with the maximum-likelihood weights of Knapp and Carter (1976). The
correlation is then a log-likelihood, which gives the uncertainty that noise leaves. That is all of it only if the phase
between the sensors is a straight line. Echoes and resonances bend it, and listening for longer does not straighten it.
The more it is bent, the more evenly frequencies are weighted, and the lower a lobe may be and still be the true one.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from leakwise.field.location.coherence import Cells, Coherence, significant_coherence
from leakwise.field.location.fourier import Spectrum, Values, phasors, spectrum_of, top_of
from leakwise.field.location.search import Candidate
from leakwise.field.location.whitening import IMBALANCE_STEP_HZ

_LIKELIHOOD_DROP = 6.0  # 3.5 standard deviations, were the weights known exactly.
_MISFIT_BINS = 30.0  # Misfit, unlike noise, is shared by neighbouring bins: about this many.
_WORTH_CORRECTING = 0.03  # A misfit of 10 degrees.
_UNCORRECTED_SHARE = 0.25  # Of the misfit, which still counts however well the correction seems to work.
_CLEAR_ENOUGH = 1.8  # The clarity from which a distortion shows as misfit.

# Shares of the peak's height, by which distortion may have lowered the true lobe.
_MOST_DISTORTION = 0.45  # Lobes lower than that are the echoes themselves.
_MOST_CROSSTALK_DISTORTION = 0.1  # Cables ring far less than pipes do.

_USUAL_RINGING_S = 0.007  # How long a resonance with a Q of 10 at 450 Hz holds a sound back.
_ECHO_REACH_S = 0.03  # A lobe further from the peak than this is reported as another peak.
_LONGEST_CORRECTED_ECHO_S = 0.05


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Peak:
    """Delays are in seconds, and positive when the sound reaches sensor b later."""

    delay_s: float  # Of the highest cycle.
    centre_s: float  # Of the envelope.
    uncertainty_s: float
    reach_s: float  # Lobes within this of the delay belong to this peak.
    at_zero: bool
    band_hz: tuple[float, float]
    frequencies: Values
    weights: Values  # For the whitened cross-spectrum, at `frequencies`.
    correction: Spectrum  # Likewise: the turn of phase that undoes echoes and resonances.


@dataclass(frozen=True, slots=True, eq=False)
class _Fit:
    """The straight line that best fits the phase."""

    cells: Cells
    coherence: Coherence
    delay_s: float
    misfit: float  # The mean squared departure of the phase from the line, in radians, less what noise explains.


def measure_peak(cells: Cells, candidate: Candidate, imbalance: Values, zero_within_s: float) -> Peak:
    """Refine a clear candidate. `imbalance` is that of `WhitenedPair`."""
    rough = _fit(cells.aligned(candidate.delay_s), candidate.band_hz)
    # A finer delay lets coherence be measured over wider bands.
    plain = _fit(cells.aligned(rough.delay_s), candidate.band_hz)
    fit, correction = _straightened(plain, imbalance, candidate.band_hz)

    weights = _weights(fit.cells, fit.coherence, fit.misfit)
    delays, curve = fit.cells.correlation(weights, oversampling=24)
    envelope = np.abs(curve)
    # Either sign counts, since a sensor may be wired or mounted the other way up. The uncertainty comes from the
    # envelope, which no shift of phase between the sensors moves, so it covers a pick of the wrong cycle.
    delay_s = top_of(delays, np.abs(curve.real))
    distances = np.abs(delays - delay_s)
    half_width_s = distances[envelope < envelope.max() / 2].min(initial=distances.max())
    reach_s = max(_ECHO_REACH_S, 4 * half_width_s)

    # A faint peak has too few phases to show whether they lie on a line, so it is not trusted to be undistorted.
    faintness = max(0.0, (_CLEAR_ENOUGH - candidate.clarity) / (_CLEAR_ENOUGH - 1))
    unseen_distortion = faintness * _MOST_DISTORTION
    seen_distortion = min(math.sqrt(fit.misfit), _MOST_DISTORTION)
    seen = _is_plausible(envelope, seen_distortion) & (distances <= reach_s)
    unseen = _is_plausible(envelope, unseen_distortion) & (distances <= _USUAL_RINGING_S)
    lobe_spread_s = distances[seen | unseen].max(initial=0) + delays[1] - delays[0]

    share_below = np.cumsum(weights * np.sqrt(fit.coherence.squared), dtype=np.float64)
    share_below /= share_below[-1] or 1
    band_spread_s = _disagreement_of_halves(fit.cells, weights, share_below < 0.5, delay_s, reach_s)
    lowest_hz, highest_hz = cells.frequencies.take(np.searchsorted(share_below, [0.01, 0.99]), mode="clip").tolist()
    return Peak(
        delay_s=delay_s,
        centre_s=top_of(delays, envelope),
        uncertainty_s=float(max(lobe_spread_s, band_spread_s)),
        reach_s=float(reach_s),
        at_zero=abs(delay_s) <= zero_within_s or _fits_zero(plain, zero_within_s, unseen_distortion),
        band_hz=(lowest_hz, highest_hz + cells.width_hz / 2),
        frequencies=cells.frequencies,
        weights=_weights_per_bin(fit.coherence, fit.misfit),
        correction=correction,
    )


def _is_plausible(envelope: Values, distortion: float) -> NDArray[np.bool_]:
    """Where noise, or a distortion of this share of the peak's height, may have hidden the true delay."""
    return envelope >= envelope.max() - max(_LIKELIHOOD_DROP, distortion * float(envelope.max()))


def _straightened(plain: _Fit, imbalance: Values, known_band: tuple[float, float]) -> tuple[_Fit, Spectrum]:
    """The fit with echoes and resonances undone, and the turn of phase that did it; or neither, if it does not help."""
    if plain.misfit > _WORTH_CORRECTING:
        correction = _undo_minimum_phase(imbalance, plain.cells.frequencies)
        corrected = _fit(replace(plain.cells, coherency=plain.cells.coherency * correction), known_band)
        if corrected.misfit < plain.misfit:
            return replace(corrected, misfit=max(corrected.misfit, _UNCORRECTED_SHARE * plain.misfit)), correction
    return plain, np.ones(len(plain.cells.frequencies), np.complex64)


def _fit(cells: Cells, known_band: tuple[float, float]) -> _Fit:
    coherence = significant_coherence(cells, known_band)
    delays, curve = cells.correlation(_weights(cells, coherence, misfit=0), oversampling=4)
    delay_s = top_of(delays, np.abs(curve))

    # Every well-heard cell counts alike: the loudest are often those of a resonance, and agree with one another.
    votes = coherence.squared / (coherence.squared + 0.1)
    votes /= votes.sum() or 1
    residual_phase = coherence.phase * phasors((delay_s - cells.delay_s) * cells.frequencies)
    departure = 2 * (1 - abs(np.sum(votes * residual_phase)))
    # What noise explains, with a margin, so that a pure delay has no misfit.
    from_each_cell = votes * coherence.phase_variance
    by_noise = 1.5 * from_each_cell.sum() + 3 * np.sqrt(4 * np.square(from_each_cell).sum())
    return _Fit(cells, coherence, delay_s, max(0.0, float(departure - by_noise)))


def _weights(cells: Cells, coherence: Coherence, misfit: float) -> Values:
    """Those that make the correlation of the cells' coherency a log-likelihood."""
    return 2 * cells.independent_bins * _weights_per_bin(coherence, misfit)


def _weights_per_bin(coherence: Coherence, misfit: float) -> Values:
    """Knapp and Carter's weights, with the misfit as one more noise, which grows with the signal."""
    noise = 1 - coherence.squared
    distortion = _MISFIT_BINS * misfit * coherence.squared
    return np.sqrt(coherence.squared) / (noise + distortion)


def _undo_minimum_phase(imbalance: Values, frequencies: Values) -> Spectrum:
    """What takes out of the cross-spectrum the phase that goes with the two sensors' difference in level.

    A resonance, or an echo weaker than the direct sound, is a minimum-phase filter: its phase follows from its gain.
    The leak's own spectrum is the same at both sensors, so the ratio of their spectra is the ratio of those gains.
    """
    cepstrum = np.fft.irfft(imbalance.astype(np.complex64), norm="ortho")
    causal = 2 * cepstrum[: math.ceil(_LONGEST_CORRECTED_ECHO_S * IMBALANCE_STEP_HZ * len(cepstrum))]
    phase = spectrum_of(causal, len(cepstrum)).imag
    return phasors(-np.interp(frequencies, np.arange(len(phase)) * IMBALANCE_STEP_HZ, phase) / (2 * np.pi))


def _disagreement_of_halves(
    cells: Cells, weights: Values, lower: NDArray[np.bool_], delay_s: float, reach_s: float
) -> float:
    """How far from `delay_s` the lower or the upper half of the band insists that the peak lies."""
    delays, curves = cells.correlation(weights * np.stack([lower, ~lower]), oversampling=4)
    distances = np.abs(delays - delay_s)
    near = distances <= reach_s
    envelopes = np.abs(curves[:, near])
    plausible = envelopes >= envelopes.max(axis=1, keepdims=True) - _LIKELIHOOD_DROP
    nearest = np.where(plausible, distances[near], np.inf).min(axis=1)
    return float(nearest.max() - (delays[1] - delays[0]))


def _fits_zero(fit: _Fit, within_s: float, unseen_distortion: float) -> bool:
    """Whether no delay at all explains the sound about as well as the peak does."""
    if abs(fit.delay_s) > _ECHO_REACH_S:
        return False
    delays, curve = fit.cells.correlation(_weights(fit.cells, fit.coherence, fit.misfit), oversampling=24)
    distortion = min(fit.misfit, _MOST_CROSSTALK_DISTORTION)
    if abs(fit.delay_s) <= _USUAL_RINGING_S:
        distortion = max(distortion, unseen_distortion)
    plausible = _is_plausible(np.abs(curve), distortion)
    return bool(plausible[np.abs(delays) <= within_s].any())
