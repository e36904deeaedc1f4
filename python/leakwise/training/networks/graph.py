"""Write ONNX graphs node by node, in the shape that onnxruntime runs fastest."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import nn
from torch.nn.functional import pad

from leakwise.model.runtime import OUTPUT

_OPSET, _IR_VERSION = 18, 9
_FOLD = 4


class Graph:
    """Arguments of nodes are names of earlier values, or constants."""

    def __init__(self, input_shapes: dict[str, tuple[int, ...]]) -> None:
        self.input_shapes = input_shapes  # Without the batch axis.
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: dict[str, Any] = {}

    def input(self, name: str) -> str:
        self._inputs[name] = helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", *self.input_shapes[name]])
        return name

    def constant(self, value: Any) -> str:
        array = value.detach().cpu().numpy() if isinstance(value, torch.Tensor) else np.asarray(value)
        name = f"constant{len(self._constants)}"
        self._constants.append(
            numpy_helper.from_array(array.astype(np.float32) if array.dtype.kind == "f" else array, name)
        )
        return name

    def node(self, op: str, *arguments: Any, **attributes: Any) -> str:
        return self.nodes(op, 1, *arguments, **attributes)[0]

    def nodes(self, op: str, outputs: int, *arguments: Any, **attributes: Any) -> list[str]:
        name = f"{op}{len(self._nodes)}"
        inputs = [argument if isinstance(argument, str) else self.constant(argument) for argument in arguments]
        results = [f"{name}_{index}" for index in range(outputs)]
        self._nodes.append(helper.make_node(op, inputs, results, name, **attributes))
        return results

    def conv(self, x: str, conv: nn.Conv1d, norm: nn.BatchNorm1d | None = None) -> str:
        """A convolution of (n, channels, 1, length), with the batch norm that follows it folded in."""
        weight, bias = folded(conv, norm)
        padding = int(conv.padding[0])
        return self.node(
            "Conv", x, weight[:, :, None], bias, strides=[1, conv.stride[0]], pads=[0, padding, 0, padding]
        )

    def strided_conv(
        self, x: str, conv: nn.Conv1d, norm: nn.BatchNorm1d, length: int, activate: Callable[[str], str]
    ) -> str:
        """The same for one row of samples, (n, length), whose padding is its stride; then `activate`.

        The kernels are fastest with many channels and 64 filters. So _FOLD strides of samples become one position's
        channels, and each filter is repeated at _FOLD offsets, whose outputs are then laid side by side again.
        """
        weight, bias = folded(conv, norm)
        (filters, _, kernel), stride = weight.shape, conv.stride[0]
        width = _FOLD * stride
        if stride == 1 or length % width:
            return activate(self.conv(self.node("Reshape", x, [-1, 1, 1, length]), conv, norm))
        taps, outputs = -(-(kernel + width - stride) // width), (length + 2 * stride - kernel) // stride + 1
        shifted = torch.cat([pad(weight, (o, taps * width - kernel - o)) for o in range(0, width, stride)])
        x = self.node("Transpose", self.node("Reshape", x, [-1, 1, length // width, width]), perm=[0, 3, 1, 2])
        # A whole position of padding is _FOLD - 1 strides more than was asked for, so that many outputs are dropped.
        right = -(-(outputs + _FOLD - 1) // _FOLD) + taps - 2 - length // width
        phases = shifted.reshape(-1, 1, taps, width).permute(0, 3, 1, 2)
        x = activate(self.node("Conv", x, phases, bias.repeat(_FOLD), pads=[0, 1, 0, right]))
        x = self.node("Reshape", self.node("Transpose", x, perm=[0, 2, 3, 1]), [0, 1, -1, filters])
        return self.node("Transpose", self.node("Slice", x, [_FOLD - 1], [_FOLD - 1 + outputs], [2]), perm=[0, 3, 1, 2])

    def pool(self, x: str) -> str:
        return self.node("MaxPool", x, kernel_shape=[1, 2], strides=[1, 2])

    def dense(self, x: str, layer: nn.Linear) -> str:
        return self.node("Gemm", x, layer.weight, *([] if layer.bias is None else [layer.bias]), transB=1)

    def finish(self, log_odds: str) -> bytes:
        score = self.node("Sigmoid", log_odds)
        self._nodes.append(helper.make_node("Reshape", [score, self.constant([-1])], [OUTPUT], "output"))
        output = helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, ["n"])
        graph = helper.make_graph(self._nodes, "leakwise", list(self._inputs.values()), [output], self._constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=_IR_VERSION)
        return model.SerializeToString()


def affine(norm: nn.BatchNorm1d) -> tuple[torch.Tensor, torch.Tensor]:
    """The scale and shift that a batch norm amounts to in evaluation mode."""
    assert norm.running_var is not None and norm.running_mean is not None
    scale = norm.weight / torch.sqrt(norm.running_var + norm.eps)
    return scale, norm.bias - norm.running_mean * scale


def folded(conv: nn.Conv1d, norm: nn.BatchNorm1d | None) -> tuple[torch.Tensor, torch.Tensor]:
    assert conv.bias is not None
    if norm is None:
        return conv.weight, conv.bias
    scale, shift = affine(norm)
    return conv.weight * scale[:, None, None], conv.bias * scale + shift
