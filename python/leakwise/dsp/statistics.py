"""The 21 time- and frequency-domain statistics, in Numba.

Extremes are found on the bits of the floats, because a float maximum vectorises only if input is assumed finite.
"""

import math
from typing import Any

import numpy as np

from leakwise.dsp.arguments import Floats
from leakwise.dsp.jit import kernel

COUNT = 21
_BLOCK = 4096  # float32 sums are carried over into float64 after this many terms.


@kernel
def _ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom != 0 else 0.0


@kernel
def _ordered(bits: Any) -> Any:
    """Map a float's bits to an integer that sorts as the float does, or back."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@kernel
def _sum_and_extremes(x: Floats) -> tuple[float, float, float]:
    """The sum, the least and the greatest."""
    bits = x.view(np.int32)
    total = np.float32(0)
    least = greatest = _ordered(bits[0])
    for i in range(len(x)):
        total += x[i]
        key = _ordered(bits[i])
        least = min(least, key)
        greatest = max(greatest, key)
    low = np.int32(_ordered(least)).view(np.float32)
    high = np.int32(_ordered(greatest)).view(np.float32)
    return total, low, high  # type: ignore[return-value]


@kernel
def _power_sums(x: Floats, centre: Any, scale: Any) -> tuple[Any, ...]:
    """The sums of |x| and sqrt|x|, and of the first four powers of (x - centre) * scale."""
    sizes = roots = first = second = third = fourth = np.float32(0)
    for i in range(len(x)):
        size = abs(x[i])
        sizes += size
        roots += np.sqrt(size)
        d = (x[i] - centre) * scale
        square = d * d
        first += d
        second += square
        third += square * d
        fourth += square * square
    return sizes, roots, first, second, third, fourth


@kernel
def _time_statistics(x: Floats, out: Floats) -> None:
    n = len(x)
    total, least, greatest = 0.0, math.inf, -math.inf
    for start in range(0, n, _BLOCK):
        part, low, high = _sum_and_extremes(x[start : start + _BLOCK])
        total += part
        least = min(least, low)
        greatest = max(greatest, high)
    if not math.isfinite(total):
        out[:] = np.nan
        return
    # Powers are taken near the mean and in units of the range, so neither an offset nor a tiny level hurts them.
    centre = np.float32(min(max(total / n, least), greatest))
    scale = np.float32(1 / max(greatest - least, 1e-37))
    # e1 to e4 become the moments about `centre`, and m2 to m4 those about the mean.
    sizes = roots = e1 = e2 = e3 = e4 = 0.0
    for start in range(0, n, _BLOCK):
        sums = _power_sums(x[start : start + _BLOCK], centre, scale)
        sizes += sums[0]
        roots += sums[1]
        e1, e2, e3, e4 = e1 + sums[2], e2 + sums[3], e3 + sums[4], e4 + sums[5]
    unit = 1.0 / np.float64(scale)
    e1, e2, e3, e4 = e1 / n, e2 / n, e3 / n, e4 / n
    mean = centre + e1 * unit
    m2 = max(e2 - e1**2, 0.0) * unit**2
    m3 = (e3 - 3 * e1 * e2 + 2 * e1**3) * unit**3
    m4 = (e4 - 4 * e1 * e3 + 6 * e1**2 * e2 - 3 * e1**4) * unit**4
    unbiased = _ratio(float(n), n - 1.0)
    mean_abs = sizes / n
    root_amplitude = (roots / n) ** 2
    rms = math.sqrt(m2 + mean**2)
    std = math.sqrt(m2 * unbiased)
    peak = max(-least, greatest)
    out[0] = mean
    out[1] = mean_abs
    out[2] = rms
    out[3] = abs(peak)
    out[4] = std
    out[5] = greatest - least
    out[6] = _ratio(m3 * unbiased, std**3)
    out[7] = _ratio(m4 * unbiased, std**4)
    out[8] = _ratio(rms, mean_abs)
    out[9] = _ratio(peak, rms)
    out[10] = _ratio(peak, mean_abs)
    out[11] = _ratio(peak, root_amplitude)
    out[12] = _ratio(m3 + 3 * mean * m2 + mean**3, rms**3)
    out[13] = _ratio(m4 + 4 * mean * m3 + 6 * mean**2 * m2 + mean**4, rms**4)
    out[14] = _ratio(mean_abs, root_amplitude)


@kernel
def _spectral_sums(magnitudes: Floats, hz: Floats) -> tuple[Any, ...]:
    """The sums of S and f S, and the bits of the greatest S."""
    bits = magnitudes.view(np.int32)
    total = moment = np.float32(0)
    top = np.int32(0)
    for i in range(len(magnitudes)):
        total += magnitudes[i]
        moment += magnitudes[i] * hz[i]
        top = max(top, bits[i])
    return total, moment, top


@kernel
def _spread_and_peak(magnitudes: Floats, hz: Floats, centre: Any, top: Any) -> tuple[Any, Any]:
    """The sum of (f - centre)^2 S, and the lowest f at which S has the bits `top`."""
    bits, hz_bits = magnitudes.view(np.int32), hz.view(np.int32)
    total = np.float32(0)
    lowest = infinity = np.int32(0x7F800000)
    for i in range(len(magnitudes)):
        offset = hz[i] - centre
        total += offset * offset * magnitudes[i]
        here = hz_bits[i]
        lowest = min(lowest, here if bits[i] == top else infinity)
    return total, np.int32(lowest).view(np.float32)


@kernel
def _frequency_statistics(magnitudes: Floats, hz: Floats, out: Floats) -> None:
    total, moment, top = 0.0, 0.0, np.int32(0)
    for start in range(0, len(hz), _BLOCK):
        sums = _spectral_sums(magnitudes[start : start + _BLOCK], hz[start : start + _BLOCK])
        total += sums[0]
        moment += sums[1]
        top = max(top, sums[2])
    if total == 0 or not math.isfinite(total):
        out[:] = 0 if total == 0 else np.nan
        return
    centre = moment / total
    spread, peak = 0.0, math.inf
    for start in range(0, len(hz), _BLOCK):
        part, lowest = _spread_and_peak(
            magnitudes[start : start + _BLOCK], hz[start : start + _BLOCK], np.float32(centre), top
        )
        spread += part
        peak = min(peak, lowest)
    variance = spread / total
    out[0] = peak
    out[1] = centre
    out[2] = variance + centre**2
    out[3] = math.sqrt(variance + centre**2)
    out[4] = variance
    out[5] = math.sqrt(variance)


@kernel
def fill_statistics(rows: Floats, magnitudes: Floats, hz: Floats, out: Floats) -> None:
    """Write the statistics into the last COUNT columns of each row of `out`.

    The magnitudes may come in any order, with their frequencies in `hz`.
    """
    for r in range(len(out)):
        values = out[r, out.shape[1] - COUNT :]
        _time_statistics(rows[r], values[:15])
        _frequency_statistics(magnitudes[r], hz, values[15:])
