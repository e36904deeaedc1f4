"""Round convolution weights to the int8 grid so that their errors cancel on real input.

Each weight's rounding error is passed on to the weights not yet rounded, in proportion to how their inputs go together
(Frantar and colleagues, "GPTQ", 2022). Rounding each to its nearest step would bias every score of a steady sound.
"""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from leakwise.model.runtime import Network
from leakwise.recipes.base import Inputs

Matrix = NDArray[np.float64]
_STEPS = 64  # On each side of 0, in onnxruntime's reduced range.
_DAMPING = 0.01


def with_rounded_weights(graph: bytes, names: Collection[str], batches: Iterable[Inputs]) -> bytes:
    """A float32 graph whose convolutions among `names` quantise without further error."""
    model = onnx.load_from_string(graph)
    constants = {constant.name: constant for constant in model.graph.initializer}
    convolutions = [node for node in model.graph.node if node.op_type == "Conv" and node.name in names]
    probe = onnx.load_from_string(graph)
    probe.graph.output.extend(onnx.helper.make_empty_tensor_value_info(node.input[0]) for node in convolutions)
    session = Network(probe.SerializeToString()).session
    moments: list[Any] = [0.0] * len(convolutions)
    for batch in batches:
        for index, (node, x) in enumerate(zip(convolutions, session.run(None, batch)[1:], strict=True)):
            patches = _patches(x, node, constants[node.input[1]].dims[-1])
            moments[index] += patches.T @ patches
    for node, moment in zip(convolutions, moments, strict=True):
        constant = constants[node.input[1]]
        weight = onnx.numpy_helper.to_array(constant)
        rounded = _rounded(weight.reshape(len(weight), -1).astype(np.float64), np.asarray(moment, np.float64))
        constant.CopyFrom(onnx.numpy_helper.from_array(rounded.reshape(weight.shape).astype(np.float32), constant.name))
    return model.SerializeToString()


def _patches(x: NDArray[np.float32], node: onnx.NodeProto, kernel: int) -> NDArray[np.float32]:
    stride = next((attribute.ints[-1] for attribute in node.attribute if attribute.name == "strides"), 1)
    views = sliding_window_view(np.pad(x[:, :, 0], ((0, 0), (0, 0), (1, 1))), kernel, axis=2)[:, :, ::stride]
    return views.transpose(0, 2, 1, 3).reshape(-1, x.shape[1] * kernel)


def _rounded(weights: Matrix, moment: Matrix) -> Matrix:
    damped = moment + (_DAMPING * moment.diagonal().mean() + 1e-12) * np.eye(len(moment))
    spread = np.linalg.cholesky(np.linalg.inv(damped)).T
    original, largest = weights.copy(), np.abs(weights).argmax(axis=1)
    step = np.abs(weights).max(axis=1) / _STEPS + 1e-30
    for column in range(weights.shape[1]):
        nearest = np.round(weights[:, column] / step).clip(-_STEPS, _STEPS) * step
        nearest = np.where(largest == column, original[:, column], nearest)  # The largest weight sets the step.
        weights[:, column:] -= np.outer(
            (weights[:, column] - nearest) / spread[column, column], spread[column, column:]
        )
    return weights
