"""A waveform's layers in static int8, as standard ONNX. Every scale is fixed, so no score depends on its batch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper
from torch import Tensor, nn

from leakwise.model.runtime import Network
from leakwise.recipes.base import Floats, Inputs
from leakwise.training.networks.graph import Filters, Graph, Row
from leakwise.training.networks.rounding import rounded

_REARRANGING = {"Reshape", "Transpose", "Slice", "Flatten", "MaxPool"}  # These work on bytes as they do on numbers.
_HALF_RATE_HOLDS = 0.23  # Cycles for each sample. The rest, to 0.25, is room for the filters to fall.
_LONG_ROW = 1000  # A shorter one costs little in float32, and its rounding would tell most.
_BLOCK = 16


@dataclass(frozen=True)
class Grid:
    """A byte stands for `step * (byte - zero)`."""

    step: float
    zero: int

    @classmethod
    def spanning(cls, low: float, high: float) -> Grid:
        step = max(max(high, 0) - min(low, 0), 1e-6) / 255
        return cls(float(np.float32(step)), round(-min(low, 0) / step))

    @property
    def arguments(self) -> tuple[np.float32, np.uint8]:
        return np.float32(self.step), np.uint8(self.zero)


class Int8Graph(Graph):
    """Names still stand for float32 values. Behind some lie bytes, which the next node uses instead if it can."""

    def __init__(self, calibration: Inputs) -> None:
        super().__init__({name: array.shape[1:] for name, array in calibration.items()})
        self._calibration = calibration
        self._bytes: dict[str, tuple[str, Grid]] = {}
        self._rows: dict[str, str] = {}  # For a map, the row from which it was made.

    @property
    def holds_int8(self) -> bool:
        return bool(self._bytes)

    def node(self, op: str, *arguments: Any, **attributes: Any) -> str:
        if op in _REARRANGING and arguments[0] in self._bytes:
            x, grid = self._bytes[arguments[0]]
            return self._numbers(super().node(op, x, *arguments[1:], **attributes), grid)
        return super().node(op, *arguments, **attributes)

    def layer(self, x: str, filters: Filters, limit: float) -> str:
        if x not in self._bytes:
            return super().layer(x, filters, limit)
        source, grid = self._bytes[x]
        padded = np.pad(self._values(x)[:, :, 0], ((0, 0), (0, 0), filters.padding))
        patches = sliding_window_view(padded, filters.weight.shape[2], axis=2)[:, :, :: filters.stride]
        weight, bias = _array(filters.weight.flatten(1)), _array(filters.bias)
        inputs = patches.transpose(0, 2, 1, 3).reshape(-1, weight.shape[1])
        integers = rounded(weight, bias, inputs, grid.step)
        output = Grid.spanning(0, limit or float((inputs @ weight.T + bias).max()))  # Its ends are the ReLU's.
        kernel = integers.weight.reshape(filters.weight[:, :, None].shape)
        weights = kernel, integers.step, np.zeros(len(kernel), np.int8)
        arguments = source, *grid.arguments, *weights, *output.arguments, integers.bias
        return self._numbers(self.node("QLinearConv", *arguments, **filters.attributes), output)

    def clamp(self, x: str, row: Row, limit: float) -> str:
        if row.length < _LONG_ROW:
            return super().clamp(x, row, limit)
        reach = limit or float(np.abs(self._values(x)).max())
        return self._on_grid(x, Grid.spanning(-reach, reach))

    def fewest_samples(self, x: str, weight: Tensor, row: Row) -> tuple[str, Tensor]:
        """Every other sample holds all of a sound that is empty above a quarter of its rate."""
        if row.highest_frequency > _HALF_RATE_HOLDS or row.length < _LONG_ROW or row.length % _BLOCK:
            return x, weight
        # A product with a matrix that picks them is faster than a Slice with a step.
        x = self.node("MatMul", self.node("Reshape", x, [-1, _BLOCK]), np.eye(_BLOCK)[:, ::2])
        return x, _at_half_rate(weight, row.highest_frequency)

    def join(self, maps: list[str]) -> str:
        grids = [self._bytes[x][1] for x in maps if x in self._bytes]
        if len(maps) == 1 or not grids:
            return super().join(maps)
        grids += [Grid.spanning(0, float(self._values(x).max())) for x in maps if x not in self._bytes]
        grid = max(grids, key=lambda grid: grid.step)
        parts = [self._bytes[self._on_grid(self._flat(x), grid)][0] for x in maps]
        return self._as_map(self._numbers(self.node("Concat", *parts, axis=1), grid), like=maps[0])

    def add(self, x: str, y: str) -> str:
        if x not in self._bytes or y not in self._bytes:
            return super().add(x, y)
        grid = Grid(self._bytes[x][1].step + self._bytes[y][1].step, 0)
        return self._as_map(self._on_grid(super().add(self._flat(x), self._flat(y)), grid), like=x)

    def hidden_layer(self, x: str, layer: nn.Linear) -> str:
        if x not in self._bytes:
            return super().hidden_layer(x, layer)
        maps, step = self._values(x).transpose(0, 2, 3, 1), self._bytes[x][1].step
        weight = layer.weight.unflatten(1, (maps.shape[3], -1)).transpose(1, 2).flatten(1)
        integers = rounded(_array(weight), _array(layer.bias), maps.reshape(len(maps), -1), step)
        constants = [
            self.node("DequantizeLinear", array, steps, np.zeros(len(array), array.dtype), axis=0)
            for array, steps in ((integers.weight, integers.step), (integers.bias, integers.step * np.float32(step)))
        ]
        # onnxruntime makes one integer product of these nodes, unless a Relu follows.
        return self.node("Max", self.node("Gemm", self._flat(x), *constants, transB=1), 0.0)

    def _flat(self, x: str) -> str:
        """A map as a row, channels last as the integer kernels leave it, so that onnxruntime moves no bytes."""
        return self._rows.get(x) or self.node("Flatten", self._channels_last(x))

    def _as_map(self, x: str, like: str) -> str:
        result = self._channels_first(self.node("Reshape", x, [0, 1, -1, self._values(like).shape[1]]))
        self._rows[result] = x
        return result

    def _on_grid(self, x: str, grid: Grid) -> str:
        if x in self._bytes and self._bytes[x][1] == grid:
            return x
        return self._numbers(self.node("QuantizeLinear", x, *grid.arguments), grid)

    def _numbers(self, source: str, grid: Grid) -> str:
        x = self.node("DequantizeLinear", source, *grid.arguments)
        self._bytes[x] = source, grid
        return x

    def _values(self, x: str) -> Floats:
        """What the graph so far makes of the calibration inputs."""
        session = Network(self._model(helper.make_empty_tensor_value_info(x))).session
        return session.run(None, {node.name: self._calibration[node.name] for node in session.get_inputs()})[0]


def _at_half_rate(weight: Tensor, highest_frequency: float) -> Tensor:
    """The filters for every other sample whose responses up to that frequency are nearest, by least squares."""
    times = torch.arange(weight.shape[2], dtype=torch.float64)
    likeness = torch.sinc(2 * highest_frequency * (times[:, None] - times[::2]))
    among_kept = likeness[::2] + 1e-4 * torch.eye(likeness.shape[1])
    return (weight.double() @ likeness @ among_kept.inverse()).float()


def _array(tensor: Tensor) -> Floats:
    return tensor.detach().numpy()
