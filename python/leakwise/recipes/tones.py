"""Taking tones out of a spectrum. Importing this loads Numba, so it is imported late."""

import numpy as np

from leakwise.dsp.jit import kernel
from leakwise.recipes.base import Floats


@kernel
def _running_least(values: Floats, reach: int, sign: np.float32) -> Floats:
    """The running minimum, or with a sign of -1 the running maximum."""
    result = values.copy()
    for shift in range(1, reach + 1):
        for index in range(len(values) - shift):
            result[index] = sign * min(sign * result[index], sign * values[index + shift])
        for index in range(len(values) - shift):
            result[index + shift] = sign * min(sign * result[index + shift], sign * values[index])
    return result


@kernel
def without_tones(spectrum: Floats, reach: int) -> Floats:
    """A morphological opening: it removes each peak that falls away within `reach` bins on both sides."""
    return _running_least(_running_least(spectrum, reach, np.float32(1)), reach, np.float32(-1))
