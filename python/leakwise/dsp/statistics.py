"""The 21 time- and frequency-domain statistics, in Numba.

Extremes are found on the bits of the floats, because a float maximum vectorises only if input is assumed finite.
Array views, powers and assignments to slices are avoided: each would add a tenth of a second to a first start.
"""

import math
from typing import Any

import numpy as np

from leakwise.dsp.arguments import Floats
from leakwise.dsp.jit import helper, kernel

_TIME_COUNT, _FREQUENCY_COUNT = 15, 6
COUNT = _TIME_COUNT + _FREQUENCY_COUNT
_BLOCK = 4096  # float32 sums are carried over into float64 after this many terms.
_INFINITY_BITS = 0x7F800000


@helper
def _ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom != 0 else 0.0


@helper
def _ordered(bits: Any) -> Any:
    """Map a float's bits to an integer that sorts as the float does, or back."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@helper
def _time_statistics(row: Floats, out: Floats) -> None:
    n = len(row)
    total = np.float64(0)
    least_key = greatest_key = _ordered(np.float32(row[0]).view(np.int32))
    for start in range(0, n, _BLOCK):
        x, part = row[start : start + _BLOCK], np.float32(0)
        for i in range(len(x)):
            part += x[i]
            key = _ordered(np.float32(x[i]).view(np.int32))
            least_key = key if key < least_key else least_key
            greatest_key = key if key > greatest_key else greatest_key
        total += part
    if not math.isfinite(total):
        for column in range(_TIME_COUNT):
            out[column] = math.nan
        return
    least = np.float64(np.int32(_ordered(least_key)).view(np.float32))
    greatest = np.float64(np.int32(_ordered(greatest_key)).view(np.float32))

    # Powers are taken near the mean and in units of the range, so neither an offset nor a tiny level hurts them.
    centre = np.float32(min(max(total / n, least), greatest))
    scale = np.float32(1 / max(greatest - least, 1e-37))
    # e1 to e4 become the moments about `centre`, and m2 to m4 those about the mean.
    mean_abs = mean_root = e1 = e2 = e3 = e4 = np.float64(0)
    for start in range(0, n, _BLOCK):
        x = row[start : start + _BLOCK]
        sizes = roots = first = second = third = fourth = np.float32(0)
        for i in range(len(x)):
            size = abs(x[i])
            sizes += size
            roots += math.sqrt(size)
            d = (x[i] - centre) * scale
            square = d * d
            first += d
            second += square
            third += square * d
            fourth += square * square
        mean_abs, mean_root = mean_abs + sizes / n, mean_root + roots / n
        e1, e2, e3, e4 = e1 + first / n, e2 + second / n, e3 + third / n, e4 + fourth / n
    unit = 1.0 / np.float64(scale)
    mean = centre + e1 * unit
    m2 = max(e2 - e1 * e1, 0.0) * unit * unit
    m3 = (e3 - e1 * (3 * e2 - 2 * e1 * e1)) * unit * unit * unit
    m4 = (e4 - e1 * (4 * e3 - e1 * (6 * e2 - 3 * e1 * e1))) * unit * unit * unit * unit
    unbiased = _ratio(float(n), n - 1.0)
    root_amplitude = mean_root * mean_root
    mean_square, variance = m2 + mean * mean, m2 * unbiased
    rms, std = math.sqrt(mean_square), math.sqrt(variance)
    peak = max(-least, greatest)
    out[0] = mean
    out[1] = mean_abs
    out[2] = rms
    out[3] = abs(peak)
    out[4] = std
    out[5] = greatest - least
    out[6] = _ratio(m3 * unbiased, variance * std)
    out[7] = _ratio(m4 * unbiased, variance * variance)
    out[8] = _ratio(rms, mean_abs)
    out[9] = _ratio(peak, rms)
    out[10] = _ratio(peak, mean_abs)
    out[11] = _ratio(peak, root_amplitude)
    out[12] = _ratio(m3 + mean * (3 * m2 + mean * mean), mean_square * rms)
    out[13] = _ratio(m4 + mean * (4 * m3 + mean * (6 * m2 + mean * mean)), mean_square * mean_square)
    out[14] = _ratio(mean_abs, root_amplitude)


@helper
def _frequency_statistics(row: Floats, row_hz: Floats, out: Floats) -> None:
    total, moment, top = np.float64(0), np.float64(0), np.int32(0)
    for start in range(0, len(row_hz), _BLOCK):
        magnitudes, hz = row[start : start + _BLOCK], row_hz[start : start + _BLOCK]
        part = part_moment = np.float32(0)
        for i in range(len(hz)):
            part += magnitudes[i]
            part_moment += magnitudes[i] * hz[i]
            bits = np.float32(magnitudes[i]).view(np.int32)
            top = bits if bits > top else top
        total, moment = total + part, moment + part_moment
    if total == 0 or not math.isfinite(total):
        for column in range(_FREQUENCY_COUNT):
            out[column] = 0.0 if total == 0 else math.nan
        return

    centre = moment / total
    rounded_centre, infinity = np.float32(centre), np.int32(_INFINITY_BITS)
    spread, peak_bits = np.float64(0), infinity  # The peak is the lowest frequency whose magnitude has the bits `top`.
    for start in range(0, len(row_hz), _BLOCK):
        magnitudes, hz = row[start : start + _BLOCK], row_hz[start : start + _BLOCK]
        part = np.float32(0)
        for i in range(len(hz)):
            offset = hz[i] - rounded_centre
            part += offset * offset * magnitudes[i]
            hz_bits = np.float32(hz[i]).view(np.int32)
            candidate = hz_bits if np.float32(magnitudes[i]).view(np.int32) == top else infinity
            peak_bits = candidate if candidate < peak_bits else peak_bits
        spread += part
    variance = spread / total
    mean_square = variance + centre * centre
    out[0] = np.int32(peak_bits).view(np.float32)
    out[1] = centre
    out[2] = mean_square
    out[3] = math.sqrt(mean_square)
    out[4] = variance
    out[5] = math.sqrt(variance)


@kernel
def fill_statistics(rows: Floats, magnitudes: Floats, hz: Floats, out: Floats) -> None:
    """Write the statistics into the last COUNT columns of each row of `out`.

    The magnitudes may come in any order, with their frequencies in `hz`.
    """
    for r in range(len(out)):
        _time_statistics(rows[r], out[r, -COUNT:])
        _frequency_statistics(magnitudes[r], hz, out[r, -_FREQUENCY_COUNT:])
