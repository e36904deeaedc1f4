"""The most operations a second that one core does, in a large matrix product."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from onnx import TensorProto

from harness import EFFORT, seconds
from leakwise.model.runtime import Network
from leakwise.training.networks.graph import Graph

_SIZE = 1024
_OPERATIONS = 2 * _SIZE**3
_SQUARE = np.random.default_rng(0).standard_normal((_SIZE, _SIZE), np.float32)


def quickest(call: Callable[[], Any]) -> float:
    return min(seconds(call) for _ in range(EFFORT.scaled(20)))


@cache
def float32_peak() -> float:
    """The better of NumPy and onnxruntime, since a BLAS may not use the processor's widest vectors."""
    graph = Graph({"x": (_SIZE,)})
    by_runtime = _seconds_of(graph, graph.node("MatMul", graph.input("x"), _SQUARE))
    return _OPERATIONS / min(by_runtime, quickest(lambda: _SQUARE @ _SQUARE))


def int8_peak() -> float:
    graph = Graph({"x": (_SIZE,)})
    quantised = graph.node("QuantizeLinear", graph.input("x"), np.float32(0.01), np.uint8(128))
    return _OPERATIONS / _seconds_of(graph, graph.node("MatMulInteger", quantised, np.ones(_SQUARE.shape, np.int8)))


def _seconds_of(graph: Graph, product: str) -> float:
    first_column = graph.node("Cast", graph.node("Slice", product, [0], [1], [1]), to=TensorProto.FLOAT)
    network = Network(graph.finish(first_column))
    return quickest(lambda: network.run({"x": _SQUARE}))
