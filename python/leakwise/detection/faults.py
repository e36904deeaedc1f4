"""What a recorder can do to a window, found on the source samples before resampling hides it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from leakwise.dsp import inspect_windows
from leakwise.recipes.base import Floats

Faults = NDArray[np.uint8]  # Sums of these flags.
DROPOUT, STUCK, WRAPPED, CLIPPED, OVERSIZED = 1, 2, 4, 8, 16
INVALID = DROPOUT | STUCK | WRAPPED
CAUSES = {
    DROPOUT: "silence, dropouts or non-finite samples",
    STUCK: "one buffer repeated, as by a stuck recorder",
    WRAPPED: "samples that leap between the extremes, as unsigned ones do under a signed header",
}

_DROPOUT_S = 0.025  # A live sensor never holds one value this long.
_CLIPPED_SHARE = 0.001
_LEAST_SWING = 0.01  # A faint signal repeats its extremes because it has few steps, not because of a fault.
_LARGEST_SAMPLE = 1e12  # Sums of squares of larger samples overflow float32.
_FULL_SCALE = 1.1  # Lossy decoders overshoot 1 a little.
_REPEAT_PROBE_BYTES = 256
_WRAPPED_MIDDLE_SHARE = 0.1  # Of samples in the middle half of the range. Even a pure tone has a third there.


def find_faults(source: Floats, edges: Sequence[int], sample_rate: float) -> Faults:
    """The faults, (channels, n), of the windows between `edges` in `source`, (channels, samples)."""
    halves = np.empty(2 * len(edges) - 1, np.int64)
    halves[::2] = edges
    halves[1::2] = (halves[:-1:2] + halves[2::2]) // 2
    signs = inspect_windows(source, halves, max(2, round(_DROPOUT_S * sample_rate)))
    faults = np.zeros((len(source), len(edges) - 1), np.uint8)
    for channel, windows in enumerate(signs.reshape(len(source), -1, 10).tolist()):
        for index, window_signs in enumerate(windows):
            if found := _faults(source[channel, edges[index] : edges[index + 1]], *window_signs):
                faults[channel, index] = found
    return faults


def _faults(window: Floats, *signs: float) -> int:
    """`signs` are what `inspect_windows` says of each half. Only they can prompt another pass over the samples."""
    broken, flat, low, high, at_extreme, broken_2, flat_2, low_2, high_2, at_extreme_2 = signs
    halves_agree = low == low_2 and high == high_2
    low, high = min(low, low_2), max(high, high_2)
    peak, swing = max(high, -low), high - low
    if broken or flat or broken_2 or flat_2 or peak >= _LARGEST_SAMPLE:
        return DROPOUT
    if halves_agree and _repeats(window):
        return STUCK
    is_symmetric = abs(high + low) < 0.01 * swing
    if is_symmetric and swing > _LEAST_SWING and (np.abs(window) < peak / 2).mean() < _WRAPPED_MIDDLE_SHARE:
        return WRAPPED
    is_clipped = swing > _LEAST_SWING and at_extreme + at_extreme_2 > _CLIPPED_SHARE * len(window)
    return CLIPPED * is_clipped | OVERSIZED * (peak > _FULL_SCALE)


def _repeats(window: Floats) -> bool:
    content = window.tobytes()
    period = content.find(content[:_REPEAT_PROBE_BYTES], 1)
    return period > 0 and content[period:] == content[:-period]
