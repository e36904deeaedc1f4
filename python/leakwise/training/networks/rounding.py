"""Round weights to the int8 grid so that their errors cancel on real input.

Each weight's rounding error is passed on to the weights not yet rounded, in proportion to how their inputs go together
(Frantar and colleagues, "GPTQ", 2022). Rounding each to its nearest step would bias every score of a steady sound.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from leakwise.recipes.base import Floats

_STEPS = 63  # On each side of 0. With 7 bits no pair of products can saturate, so every processor gives the same sums.
_DAMPING = 0.01
_BLOCK = 512  # Errors are passed on among this many weights. The cost grows with its cube.
_FINEST_BIAS = 2.0**-24  # A bias is counted in steps too, and must fit in 32 bits.


@dataclass(frozen=True)
class Rounded:
    weight: NDArray[np.int8]  # (outputs, inputs)
    step: Floats  # Of each output's weights.
    bias: NDArray[np.int32]  # In steps of a weight times steps of an input.


def rounded(weight: Floats, bias: Floats, inputs: Floats, input_step: float) -> Rounded:
    """`inputs` are examples, (n, inputs), of what `weight`, (outputs, inputs), is applied to."""
    mean = inputs.mean(axis=0, dtype=np.float64)
    varying = inputs - mean.astype(np.float32)
    step = np.maximum(np.abs(weight).max(axis=1) / _STEPS, (np.abs(bias) + 1e-9) * _FINEST_BIAS / input_step)
    blocks = [slice(start, start + _BLOCK) for start in range(0, len(mean), _BLOCK)]
    steps = np.hstack([_whole(weight[:, block] / step[:, None], varying[:, block]) for block in blocks])
    corrected = bias + (weight - steps * step[:, None]) @ mean  # The bias takes up the mean error.
    return Rounded(steps.astype(np.int8), step.astype(np.float32), np.round(corrected / step / input_step).astype("i4"))


def _whole(weight: Floats, inputs: Floats) -> NDArray[np.float64]:
    moment = (inputs.T @ inputs).astype(np.float64)
    moment += (_DAMPING * moment.diagonal().mean() + 1e-12) * np.eye(len(moment))
    spread = np.linalg.cholesky(np.linalg.inv(moment)).T
    columns = weight.T.astype(np.float64, order="C")
    for index, column in enumerate(columns):
        nearest = np.round(column).clip(-_STEPS, _STEPS)
        columns[index:] -= np.outer(spread[index, index:], (column - nearest) / spread[index, index])
    return np.round(columns.T)
