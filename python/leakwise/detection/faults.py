"""What a recorder can do to a window, found on the source samples before resampling hides it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from leakwise.dsp.core import kernels
from leakwise.recipes.base import Floats

Faults = NDArray[np.uint8]  # Sums of these flags, which cpp/kernels/faults.cpp sets.
DROPOUT, STUCK, WRAPPED, CLIPPED, OVERSIZED = 1, 2, 4, 8, 16
INVALID = DROPOUT | STUCK | WRAPPED
CAUSES = {
    DROPOUT: "silence, dropouts or non-finite samples",
    STUCK: "one buffer repeated, as by a stuck recorder",
    WRAPPED: "samples that leap between the extremes, as unsigned ones do under a signed header",
}

_DROPOUT_S = 0.025  # A live sensor never holds one value this long.


def find_faults(source: Floats, edges: Sequence[int], sample_rate: float) -> Faults:
    """The faults, (channels, n), of the windows between `edges` in `source`, (channels, samples)."""
    return kernels().find_faults(source, edges, max(2, round(_DROPOUT_S * sample_rate)))
