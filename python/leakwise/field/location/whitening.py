"""Preparing one sensor's sound for correlation: a flat spectrum, with no hum and no bangs."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Spectrum = NDArray[np.complexfloating]
Values = NDArray[np.floating]

_MAINS_HZ = (50.0, 60.0)
_MAINS_DRIFT = 0.001
_CELL_HZ = 0.5
_TONE_OVER_NEIGHBOURS = 5.0  # Noise alone reaches this in about one cell in 100,000.
_ROUNDING = 1e-12  # This far under the loudest tone lie only rounding errors, which two copies of it share.
_TAPER = 0.125  # Of the length, at each end.
_BANG_OVER_USUAL, _LOUD_BANG_OVER_USUAL = 2.0, 6.0  # In power.
_BANG_BLOCK_S = 0.05


def cell_sums(values: NDArray, width: int) -> NDArray:
    """Sums over consecutive cells of `width` values; the last cell may be short."""
    return np.add.reduceat(values, np.arange(0, len(values), width))


def flat_spectrum(samples: Values, sample_rate: float, size: int) -> Spectrum:
    """The `size`-point spectrum with unit power in each bin, and zero in the bins of steady tones."""
    finite = np.isfinite(samples)
    centred = np.where(finite, samples - np.median(samples[finite]), 0)
    block = max(64, int(_BANG_BLOCK_S * sample_rate))
    live = cell_sums(np.diff(centred, append=centred[-1]) != 0, block) > 0
    tapered = _quieten_bangs((centred / np.abs(centred).max()).astype(np.float32), live, block, _LOUD_BANG_OVER_USUAL)
    ramp = np.sin(np.linspace(0, np.pi / 2, int(_TAPER * len(samples)), dtype=np.float32)) ** 2
    tapered[: len(ramp)] *= ramp
    tapered[-len(ramp) :] *= ramp[::-1]
    bin_hz = sample_rate / size
    # Lesser bangs stand out only once the hum is gone, and taking them away tilts the spectrum again.
    first = _flatten(np.fft.rfft(tapered, size), bin_hz)
    calm = _quieten_bangs(np.fft.irfft(first, size)[: len(samples)], live, block, _BANG_OVER_USUAL)
    return _flatten(np.fft.rfft(calm, size), bin_hz, silent=first == 0)


def _flatten(spectrum: Spectrum, bin_hz: float, silent: NDArray[np.bool_] | None = None) -> Spectrum:
    width = max(4, round(_CELL_HZ / bin_hz))
    power = cell_sums(np.abs(spectrum).astype(np.float64) ** 2, width) / width
    usual = np.median(_neighbourhoods(power, 25), axis=1)
    if silent is None:
        silent = _near_mains(np.arange(len(spectrum)) * bin_hz)
        tones = _tones(power, usual, width) | (usual < _ROUNDING * power.max())
    else:
        tones = np.zeros(len(power), bool)  # The first pass found them, and its gaps must not count as quiet.
        power = np.where(cell_sums(silent, width) > 0, np.maximum(usual, power), power)
    level = _neighbourhoods(np.where(tones, usual, power), 5).mean(axis=1)
    # The floor keeps an empty band, where a resampler leaves its images, from being raised without end.
    gain = np.where(tones, 0, (level + 1e-9 * usual.max() + 1e-30) ** -0.5).astype(np.float32)
    return np.where(silent, 0, spectrum * np.repeat(gain, width)[: len(spectrum)])


def _tones(power: Values, usual: Values, width: int) -> NDArray[np.bool_]:
    """The cells of steady tones, and of the skirts that the taper gives them: both sensors share those too."""
    peaks = power > _TONE_OVER_NEIGHBOURS * usual
    bins_away = np.maximum(np.abs(np.arange(-64, 65)) - 0.5, 0.5) * width
    sidelobes = (np.pi * bins_away * np.maximum(1, (2 * _TAPER * bins_away) ** 2 - 1)) ** -2.0
    skirts = np.convolve(power * peaks * width, sidelobes)[64:-64]
    return _neighbourhoods(peaks, 3).any(axis=1) | (skirts > 0.2 * usual)


def _neighbourhoods(values: NDArray, count: int) -> NDArray:
    return sliding_window_view(np.pad(values, count // 2, mode="reflect"), count)


def _near_mains(frequencies: Values) -> NDArray[np.bool_]:
    """Harmonics too faint to see one by one still add up to a peak, so all of them go."""
    reach = _CELL_HZ + _MAINS_DRIFT * np.minimum(frequencies, 3000)
    near = [np.abs(frequencies - mains * np.round(frequencies / mains)) <= reach for mains in _MAINS_HZ]
    return near[0] | near[1]


def _quieten_bangs(sound: Values, live: NDArray[np.bool_], block: int, over_usual: float) -> Values:
    """The louder a block is past the limit, the further under it it ends. Dropouts are not `live`."""
    power = cell_sums(sound.astype(np.float64) ** 2, block)
    limit = over_usual * np.median(power[live]) + 1e-60
    gain = limit / np.maximum(_neighbourhoods(power, 3).max(axis=1), limit)
    return sound * np.repeat(gain.astype(np.float32), block)[: len(sound)]
