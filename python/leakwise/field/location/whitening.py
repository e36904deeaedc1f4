"""Preparing two sensors' sound for correlation: a flat spectrum, with no hum and no bangs."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from leakwise.field.location.fourier import (
    Values,
    cell_sums,
    fast_size,
    median_of,
    phasors,
    power_of,
    spectrum_of,
    spread_cells,
)

_MAINS_HZ = (50.0, 60.0)
_MAINS_DRIFT = 0.001
_CELL_HZ = 0.5
_TONE_OVER_NEIGHBOURS = 5.0  # Noise alone reaches this in about one cell in 100,000.
_ROUNDING = 1e-12  # This far under the loudest tone lie only rounding errors, which two copies of it share.
_TAPER_SHARE, _LONGEST_TAPER_S = 0.125, 1.25  # At each end.
_BANG_OVER_USUAL, _LOUD_BANG_OVER_USUAL = 2.0, 6.0  # In power.
_BANG_BLOCK_S = 0.05
IMBALANCE_STEP_HZ = 1.0


@dataclass(frozen=True, slots=True, eq=False)
class WhitenedPair:
    samples: Values  # Shape (2, n).
    gain: Values  # Shape (n,): what the taper and the bangs' removal left of a steady sound that both sensors hear.
    imbalance: Values  # The log of b's amplitude over a's before whitening, every `IMBALANCE_STEP_HZ` from 0.


def whiten(pair: Values, sample_rate: float, band: tuple[float, float], b_late_s: float) -> WhitenedPair:
    """Give both rows unit power in each bin of `band`, and none in the bins of steady tones.

    `b_late_s` is the fraction of a sample by which the second row's samples were taken after the first's.
    """
    count = pair.shape[1]
    size = fast_size(count)
    bin_hz = sample_rate / size
    block = max(64, int(_BANG_BLOCK_S * sample_rate))
    starts = np.arange(0, count, block)
    live = np.maximum.reduceat(pair, starts, axis=1) > np.minimum.reduceat(pair, starts, axis=1)

    loud_bang_gain = _bang_gain(pair, live, block, _LOUD_BANG_OVER_USUAL)
    taper = _taper(count, int(min(_TAPER_SHARE * count, _LONGEST_TAPER_S * sample_rate)))
    tapered = pair * taper
    tapered *= spread_cells(loud_bang_gain, block, count)
    spectra = spectrum_of(tapered, size)

    width = max(4, round(_CELL_HZ / bin_hz))
    taper_share = min(_TAPER_SHARE, _LONGEST_TAPER_S * bin_hz)
    levels, tones = _levels_and_tones(cell_sums(power_of(spectra), width) / width, width, taper_share)
    cell_gain = ~tones.any(axis=0) / np.sqrt(levels)
    spectra *= spread_cells(cell_gain, width, spectra.shape[1]) * _wanted_bins(spectra.shape[1], bin_hz, band)
    if b_late_s:
        spectra[1] *= phasors(-b_late_s * bin_hz * np.arange(spectra.shape[1]))
    flat = np.fft.irfft(spectra, size, norm="ortho")[:, :count]

    # Lesser bangs stand out only once the hum is gone.
    bang_gain = _bang_gain(flat, live, block, _BANG_OVER_USUAL)
    flat *= spread_cells(bang_gain, block, count)
    block_gain = (loud_bang_gain * bang_gain).prod(axis=0)
    gain = spread_cells(block_gain, block, count) * taper**2

    cell_centres = (np.arange(levels.shape[1]) + 0.5) * width * bin_hz
    steps = np.arange(fast_size(int(sample_rate / 2 / IMBALANCE_STEP_HZ)) + 1) * IMBALANCE_STEP_HZ
    imbalance = np.interp(steps, cell_centres, np.log(levels[1] / levels[0]) / 2)
    return WhitenedPair(flat, gain, imbalance.astype(np.float32))


def _taper(count: int, ramp_length: int) -> Values:
    ramp = np.sin(np.linspace(0, np.pi / 2, ramp_length, dtype=np.float32)) ** 2
    return np.concatenate([ramp, np.ones(count - 2 * ramp_length, np.float32), ramp[::-1]])


def _levels_and_tones(powers: Values, width: int, taper_share: float) -> tuple[Values, NDArray[np.bool_]]:
    """For each sensor and each cell of `width` bins: the smoothed power without tones, and whether it holds one."""
    levels, tones = np.empty_like(powers), np.empty(powers.shape, bool)
    for sensor, power in enumerate(powers):
        usual = _running_median(power)
        tones[sensor] = _tones(power, usual, width, taper_share) | (usual < _ROUNDING * power.max())
        without_tones = np.where(tones[sensor], usual, power)
        smoothed = np.convolve(_mirrored(without_tones, 2), np.full(5, 0.2, np.float32), "valid")
        # The floor keeps an empty band, where a resampler leaves its images, from being raised without end.
        levels[sensor] = smoothed + 1e-9 * usual.max() + 1e-18
    return levels, tones


def _running_median(power: Values, reach: int = 12, step: int = 5) -> Values:
    padded = _mirrored(power, reach + step)[step + step // 2 :]
    neighbourhoods = sliding_window_view(padded, 2 * reach + 1)[::step]
    return spread_cells(np.sort(neighbourhoods)[:, reach], step, len(power))


def _mirrored(values: Values, reach: int) -> Values:
    if len(values) <= reach:
        return np.pad(values, reach, mode="reflect")
    return np.concatenate([values[reach:0:-1], values, values[-2 : -reach - 2 : -1]])


def _tones(power: Values, usual: Values, width: int, taper_share: float) -> NDArray[np.bool_]:
    """The cells of steady tones, and of the skirts that the taper gives them: both sensors share those too."""
    peaks = power > _TONE_OVER_NEIGHBOURS * usual
    if not peaks.any():
        return peaks
    bins_away = np.maximum(np.abs(np.arange(-64, 65)) - 0.5, 0.5) * width
    sidelobes = (np.pi * bins_away * np.maximum(1, (2 * taper_share * bins_away) ** 2 - 1)) ** -2.0
    skirts = np.convolve(power * peaks * width, sidelobes)[64:-64]
    return _widened(peaks) | (skirts > 0.2 * usual)


def _widened(values: NDArray) -> NDArray:
    """The greatest of each value and its two neighbours along the last axis."""
    result = values.copy()
    np.maximum(result[..., 1:], values[..., :-1], out=result[..., 1:])
    np.maximum(result[..., :-1], values[..., 1:], out=result[..., :-1])
    return result


def _wanted_bins(count: int, bin_hz: float, band: tuple[float, float]) -> NDArray[np.bool_]:
    """The band, less every multiple of the mains: harmonics too faint to see one by one still add up to a peak."""
    frequencies = np.arange(count, dtype=np.float32) * bin_hz
    wanted = (frequencies >= band[0]) & (frequencies < band[1])
    reach = _CELL_HZ + _MAINS_DRIFT * np.minimum(frequencies, 3000)
    for mains in _MAINS_HZ:
        nearest_harmonic = mains * np.rint(frequencies / mains)
        wanted &= np.abs(frequencies - nearest_harmonic) > reach
    return wanted


def _bang_gain(pair: Values, live: NDArray[np.bool_], block: int, over_usual: float) -> Values:
    """The louder a block is past the limit, the further under it it ends. Dropouts are not `live`, and get 0."""
    power = cell_sums(np.square(pair), block)
    usual = [[median_of(row[alive])] for row, alive in zip(power, live, strict=True)]
    limit = over_usual * np.array(usual, np.float32) + 1e-30
    return live * limit / np.maximum(_widened(power), limit)
