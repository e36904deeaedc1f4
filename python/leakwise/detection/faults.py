"""What a recorder can do to a window, found on the source samples before resampling hides it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from leakwise.dsp.core import kernels
from leakwise.recipes.base import Floats

Faults = NDArray[np.uint8]  # Sums of these flags, which cpp/kernels/faults.cpp sets.
DROPOUT, STUCK, WRAPPED, SCRAMBLED, CLIPPED, COARSE, OVERSIZED = 1, 2, 4, 8, 16, 32, 64
INVALID = DROPOUT | STUCK | WRAPPED | SCRAMBLED
CAUSES = {
    DROPOUT: "silence, dropouts or non-finite samples",
    STUCK: "one buffer repeated, as by a stuck recorder",
    WRAPPED: "samples that leap between the extremes, as from far too much gain or an unsigned format read as signed",
    SCRAMBLED: "samples whose bytes are out of order, as when they are swapped or one is lost",
}

_DROPOUT_S = 0.025  # A live sensor never holds one value this long.
_BRIEF_DROPOUT_S, _BRIEF_DROPOUT_SAMPLES = 0.0005, 8  # Nor this long again and again, unless its sound is faint.


def find_faults(source: Floats, edges: Sequence[int], sample_rate: float, recent: NDArray[np.uint64]) -> Faults:
    """The faults, (channels, n), of the windows between `edges` in `source`, (channels, samples).

    `recent` holds marks of each channel's last few windows, by which a loop is known. It is brought up to date.
    """
    flat_run = max(2, round(_DROPOUT_S * sample_rate))
    brief_run = max(_BRIEF_DROPOUT_SAMPLES, round(_BRIEF_DROPOUT_S * sample_rate))
    return kernels().find_faults(source, edges, flat_run, brief_run, recent)
