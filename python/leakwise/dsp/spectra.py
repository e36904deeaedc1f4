"""Kernels that take one DFT of each whole row."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from leakwise import _core
from leakwise._support.errors import LeakwiseError
from leakwise.dsp.arguments import (
    Band,
    Floats,
    as_samples,
    as_written,
    band_bins,
    band_edges,
    finite_number,
    first_bin,
    rate_hz,
)
from leakwise.dsp.core import plan, transform

_ULTRASONIC_BAND = (20e3, 40e3)
PATTERN_BLOCKS = 20
PATTERN_BANDS = 40


def _band_weights(size: int, rate: float, band: Any, gain: Any) -> Floats:
    weights = np.zeros(size // 2 + 1, dtype=np.float32)
    weights[slice(*band_bins("band", band, size, rate))] = finite_number("gain", gain)
    return weights


def _band_filter(size: int, sample_rate: Any, band: Any, gain: Any) -> _core.RowPlan:
    return transform(size).filter(_band_weights(size, rate_hz("sample_rate", sample_rate), band, gain))


def _weight_filter(size: int, weights: ArrayLike, gain: Any) -> _core.RowPlan:
    values = np.asarray(weights)
    if values.shape != (size // 2 + 1,) or values.dtype.kind not in "fiub":
        raise LeakwiseError(
            f"weights has shape {values.shape} and type {values.dtype}, but {size} samples have {size // 2 + 1} bins. "
            "Give one real weight for each, as numpy.fft.rfftfreq lists them."
        )
    scaled = np.multiply(values, finite_number("gain", gain), dtype=np.float32)
    if not np.isfinite(scaled).all():
        raise LeakwiseError(f"weights[{np.argmin(np.isfinite(scaled))}] is not finite. Give finite weights.")
    return transform(size).filter(scaled)


def fft_weight(
    x: ArrayLike,
    sample_rate: float,
    band: Band | None = _ULTRASONIC_BAND,
    gain: float = 1.0,
    *,
    weights: ArrayLike | None = None,
) -> Floats:
    """Weight each row's spectrum and transform it back.

    Parameters
    ----------
    x : array_like, shape (..., n)
        Samples, with time last. Integers are PCM.
    sample_rate : float
        In Hz.
    band : (low, high)
        Bins with `low <= f < high` Hz are kept, and the rest become 0.
    gain : float
        A factor on whatever is kept.
    weights : array_like, shape (n // 2 + 1,), optional
        In place of the band, a real factor for each bin.

    Returns
    -------
    ndarray of float32, shape (..., n)
        The filtered rows.

    Examples
    --------
    >>> fft_weight([3.0, 1.0, 3.0, 1.0], 4, band=(0, 1)).round(3)
    array([2., 2., 2., 2.], dtype=float32)
    """
    samples = as_samples(x)
    size = samples.shape[-1]
    if weights is not None and band is not _ULTRASONIC_BAND and band is not None:
        raise LeakwiseError(f"Both band={band!r} and weights were given. Give one, with zeros for unwanted bins.")
    if size == 0:
        return samples.copy()
    if weights is not None:
        return _weight_filter(size, weights, gain).run(samples)
    return plan(_band_filter, size, sample_rate, band, gain).run(samples)


def patterns_plan(
    size: int, sample_rate: Any, band: Any, gain: Any, remove_offset: bool, rounds_alike: bool
) -> _core.RowPlan:
    """Gives each row's RMS pattern and then its frequency pattern; with `rounds_alike`, the same bits in any batch."""
    rate = rate_hz("sample_rate", sample_rate)
    low, high = band_edges("band", band)
    if high > rate / 2:
        raise LeakwiseError(
            f"band={band!r} reaches past {rate / 2:g} Hz, the most that sample_rate={rate:g} holds. "
            f"Record at {2 * high:g} Hz or more, or lower the band."
        )
    least = int(np.ceil(PATTERN_BANDS * rate / (high - low)))
    if size < least:
        raise LeakwiseError(
            f"Frames of {size} samples are too short to split band={band!r} into {PATTERN_BANDS} parts at {rate:g} Hz. "
            f"Pass (..., microphones, samples) with at least {least} samples."
        )
    width = (as_written(high) - as_written(low)) / PATTERN_BANDS
    edges = [first_bin(as_written(low) + i * width, size, rate) for i in range(PATTERN_BANDS + 1)]
    weights = _band_weights(size, rate, band, gain)
    return transform(size).levels(weights, PATTERN_BLOCKS, list(pairwise(edges)), bool(remove_offset), rounds_alike)


def ultrasonic_patterns(
    frames: ArrayLike,
    *,
    sample_rate: float = 100_000,
    band: Band = _ULTRASONIC_BAND,
    gain: float = 1.0,
    remove_offset: bool = False,
) -> tuple[Floats, Floats]:
    """Compute the ultrasonic method's RMS and frequency patterns. Both are linear, not in decibels.

    Parameters
    ----------
    frames : array_like, shape (..., microphones, n)
        Samples, with time last. Integers are PCM.
    sample_rate : float
        In Hz.
    band, gain
        As in `fft_weight`.
    remove_offset : bool
        Whether each frame first loses its mean.

    Returns
    -------
    rms : ndarray of float32, shape (..., 40, microphones)
        Rows 0-19 are the RMS of the frame's 20 equal blocks, and rows 20-39 the same after `fft_weight`.
    spectrum : ndarray of float32, shape (..., 40, microphones)
        The mean of 2 |X| / n over each of 40 equal parts of the band, without the gain.

    Examples
    --------
    >>> [pattern.shape for pattern in ultrasonic_patterns(np.zeros((4, 10_000)))]
    [(40, 4), (40, 4)]
    """
    samples = as_samples(frames)
    if samples.ndim < 2:
        raise LeakwiseError(
            f"frames has shape {samples.shape}, with no axis for microphones. Pass (..., microphones, samples)."
        )
    levels = plan(patterns_plan, samples.shape[-1], sample_rate, band, gain, remove_offset, False)
    values = levels.run(samples).swapaxes(-1, -2)
    rms_rows = 2 * PATTERN_BLOCKS
    return values[..., :rms_rows, :].copy(), values[..., rms_rows:, :].copy()
