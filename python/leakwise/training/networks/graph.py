"""Write ONNX graphs node by node, in the shape that onnxruntime runs fastest."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn
from torch.nn.functional import pad

from leakwise.model.runtime import OUTPUT

_OPSET, _IR_VERSION = 18, 9
_FOLD = 4


@dataclass(frozen=True)
class Filters:
    weight: Tensor  # (filters, channels, kernel)
    bias: Tensor
    stride: int
    padding: tuple[int, int]

    @property
    def attributes(self) -> dict[str, list[int]]:
        return {"strides": [1, self.stride], "pads": [0, self.padding[0], 0, self.padding[1]]}


@dataclass(frozen=True)
class Row:
    length: int
    highest_frequency: float = 0.5  # That it holds, in cycles for each value.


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
        array = value.detach().cpu().numpy() if isinstance(value, Tensor) else np.asarray(value)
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

    def conv(self, x: str, conv: nn.Conv1d) -> str:
        """A convolution of (n, channels, 1, length) that always stays in float32."""
        padding = int(conv.padding[0])
        weight = conv.weight[:, :, None]
        return self.node("Conv", x, weight, conv.bias, strides=[1, conv.stride[0]], pads=[0, padding, 0, padding])

    def layer(self, x: str, filters: Filters, limit: float) -> str:
        """A convolution of (n, channels, 1, length), then a ReLU that stops at `limit` unless that is 0."""
        x = self.node("Conv", x, filters.weight[:, :, None], filters.bias, **filters.attributes)
        return self.node("Clip", x, 0.0, limit) if limit else self.node("Relu", x)

    def first_layer(self, x: str, row: Row, filters: Filters, limit: float) -> str:
        """The same for a row of values, (n, length), held within `limit`, with filters padded by their stride.

        The kernels are fastest with many channels and 64 filters. So _FOLD strides of samples become one position's
        channels, and each filter is repeated at _FOLD offsets, whose outputs are then laid side by side again.
        """
        (count, _, kernel), stride, length = filters.weight.shape, filters.stride, row.length
        width = _FOLD * stride
        if stride == 1 or length % width:
            return self.layer(self.node("Reshape", self.clamp(x, row, limit), [-1, 1, 1, length]), filters, limit)
        taps, outputs = -(-(kernel + width - stride) // width), (length + 2 * stride - kernel) // stride + 1
        shifted = torch.cat([pad(filters.weight, (o, taps * width - kernel - o)) for o in range(0, width, stride)])
        x, shifted = self.fewest_samples(x, shifted, row)
        phases = shifted.reshape(_FOLD * count, taps, -1).transpose(1, 2)
        x = self.node("Reshape", self.clamp(x, row, limit), [-1, 1, length // width, phases.shape[1]])
        # A whole position of padding is _FOLD - 1 strides more than was asked for, so that many outputs are dropped.
        right = -(-(outputs + _FOLD - 1) // _FOLD) + taps - 2 - length // width
        x = self.layer(self._channels_first(x), Filters(phases, filters.bias.repeat(_FOLD), 1, (1, right)), limit)
        x = self.node("Reshape", self._channels_last(x), [0, 1, -1, count])
        return self._channels_first(self.node("Slice", x, [_FOLD - 1], [_FOLD - 1 + outputs], [2]))

    def clamp(self, x: str, row: Row, limit: float) -> str:
        return self.node("Clip", x, -limit, limit) if limit else x

    def fewest_samples(self, x: str, weight: Tensor, row: Row) -> tuple[str, Tensor]:
        """A row and its filters at the lowest rate that this graph's precision allows."""
        return x, weight

    def join(self, maps: list[str]) -> str:
        return self.node("Concat", *maps, axis=3) if len(maps) > 1 else maps[0]

    def add(self, x: str, y: str) -> str:
        return self.node("Add", x, y)

    def pool(self, x: str) -> str:
        return self.node("MaxPool", x, kernel_shape=[1, 2], strides=[1, 2])

    def dense(self, x: str, layer: nn.Linear) -> str:
        return self.node("Gemm", x, layer.weight, *([] if layer.bias is None else [layer.bias]), transB=1)

    def hidden_layer(self, x: str, layer: nn.Linear) -> str:
        """`layer` and a ReLU on a flattened map, (n, channels, 1, length)."""
        return self.node("Relu", self.dense(self.node("Flatten", x), layer))

    def finish(self, log_odds: str) -> bytes:
        score = self.node("Sigmoid", log_odds)
        self._nodes.append(helper.make_node("Reshape", [score, self.constant([-1])], [OUTPUT], "output"))
        return self._model(helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, ["n"]))

    def _model(self, output: Any) -> bytes:
        """With only the nodes that `output` needs."""
        needed, nodes = {output.name}, []
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        inputs = [value for value in self._inputs.values() if value.name in needed]
        constants = [constant for constant in self._constants if constant.name in needed]
        graph = helper.make_graph(nodes[::-1], "leakwise", inputs, [output], constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=_IR_VERSION)
        return model.SerializeToString()

    def _channels_first(self, x: str) -> str:
        return self.node("Transpose", x, perm=[0, 3, 1, 2])

    def _channels_last(self, x: str) -> str:
        return self.node("Transpose", x, perm=[0, 2, 3, 1])


def affine(norm: nn.BatchNorm1d) -> tuple[Tensor, Tensor]:
    """The scale and shift that a batch norm amounts to in evaluation mode."""
    assert norm.running_var is not None and norm.running_mean is not None
    scale = norm.weight / torch.sqrt(norm.running_var + norm.eps)
    return scale, norm.bias - norm.running_mean * scale


def folded(conv: nn.Conv1d, norm: nn.BatchNorm1d) -> Filters:
    """A convolution with the batch norm that follows it."""
    assert conv.bias is not None
    (scale, shift), padding = affine(norm), int(conv.padding[0])
    return Filters(conv.weight * scale[:, None, None], conv.bias * scale + shift, conv.stride[0], (padding, padding))
