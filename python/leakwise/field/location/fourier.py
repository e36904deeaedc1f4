"""The few transforms and sums that location needs, quickly and in single precision."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

Spectrum = NDArray[np.complexfloating]
Values = NDArray[np.floating]


@lru_cache(maxsize=256)
def fast_size(least: int) -> int:
    """An even transform length with only small prime factors, at most an eighth over `least`."""
    return min(odd << max(1, ((least - 1) // odd).bit_length()) for odd in (1, 3, 5, 9, 15, 25, 27, 45))


def spectrum_of(samples: Values, size: int | None = None) -> Spectrum:
    # Unscaled, NumPy transforms float32 in double precision, several times more slowly.
    return np.fft.rfft(samples, size, norm="ortho")


def analytic_signal(spectra: Spectrum, points: int) -> Spectrum:
    """The inverse transform of one-sided spectra, at `points` points, divided by the root of their number."""
    # NumPy transforms several rows at once only if they need no padding.
    padded = np.zeros((*spectra.shape[:-1], points), np.complex64)
    padded[..., : spectra.shape[-1]] = spectra
    return np.fft.ifft(padded, norm="ortho")


def power_of(values: Spectrum) -> Values:
    magnitudes = np.abs(values)
    return np.square(magnitudes, out=magnitudes)


def cross_of(spectra: Spectrum) -> Spectrum:
    """The cross-spectrum of sensor a, `spectra[0]`, and sensor b, `spectra[1]`."""
    cross = spectra[0].conj()
    cross *= spectra[1]
    return cross


def phasors(cycles: ArrayLike) -> Spectrum:
    """`exp(2j * pi * cycles)`, quickly."""
    angles = (2 * np.pi * (cycles - np.rint(cycles))).astype(np.float32)
    result = np.empty(angles.shape, np.complex64)
    result.real = np.cos(angles)
    result.imag = np.sin(angles)
    return result


def median_of(values: Values) -> float:
    """The upper of the middle values, or 0 of none. For a few hundred values, ten times as quick as `np.median`."""
    return float(np.sort(values)[len(values) // 2]) if len(values) else 0.0


def cell_sums(values: NDArray, width: int) -> NDArray:
    """Sums over consecutive cells of `width` values along the last axis; the last cell may be short."""
    return np.add.reduceat(values, np.arange(0, values.shape[-1], width), axis=-1)


def spread_cells(cells: NDArray, width: int, count: int) -> NDArray:
    """Each cell's value for each of the `count` values that `cell_sums` took."""
    return np.repeat(cells, width, axis=-1)[..., :count]


def correlation_of(cross: Spectrum, bin_hz: float, reach_s: float, oversampling: float) -> tuple[Values, Spectrum]:
    """The delays within +-`reach_s`, and the analytic correlation there. Its modulus is the envelope."""
    points = fast_size(int(oversampling * cross.shape[-1]))
    step_s = 1 / (points * bin_hz)
    reach = min(int(np.ceil(reach_s / step_s)), (points - 1) // 2)
    whole = analytic_signal(cross, points)
    inside = np.concatenate([whole[..., points - reach :], whole[..., : reach + 1]], axis=-1)
    return np.arange(-reach, reach + 1) * step_s, inside * points**0.5


def top_of(grid: Values, heights: Values) -> float:
    """Where the parabola through the highest point and its neighbours peaks."""
    top = int(heights[1:-1].argmax()) + 1
    before, at, after = heights[top - 1 : top + 2].tolist()
    bend = before - 2 * at + after
    shift = (before - after) / (2 * bend) if bend < 0 else 0.0
    return float(grid[top] + min(max(shift, -1), 1) * (grid[1] - grid[0]))
