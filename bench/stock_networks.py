"""A shipped network as others would run it: on torch's own layers, and from torch's own export of those."""

import io
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import onnxruntime
import openvino
import torch
from onnxruntime import quantization
from torch import Tensor, nn

import peers
from leakwise.model.file import load_model
from leakwise.training.methods import restore
from leakwise.training.networks import layers, lstm
from leakwise.training.ultrasonic import networks as ultrasonic_networks
from leakwise.training.water import pcnn
from peers import Array, Step
from training_speed import PLAIN_FUNCTIONS

# Quantising every node would put the unstandardised features into 8 bits, and ruin the scores.
_CONVOLUTIONAL = ["Conv", "Relu", "Clip", "MaxPool", "Concat", "Add"]


def _stock_lstm(layer: nn.LSTM, x: Tensor) -> tuple[Tensor, Tensor]:
    states, (final, _) = nn.LSTM.forward(layer, x)
    forwards, backwards = states.chunk(2, 2)
    return torch.stack([forwards, backwards.flip(1)], 1), final


@contextmanager
def stock_layers() -> Iterator[None]:
    """Inside, leakwise's networks run on torch's plain convolution, batch norm, pooling and LSTM."""
    changes = [
        (layers.Convolution, "forward", nn.Conv1d.forward),
        (layers.BatchNorm, "forward", nn.BatchNorm1d.forward),
        (lstm.BidirectionalLSTM, "forward", _stock_lstm),
    ]
    changes += [(module, *change) for module in (pcnn, ultrasonic_networks) for change in PLAIN_FUNCTIONS.items()]
    with ExitStack() as stack:
        for change in changes:
            stack.enter_context(mock.patch.object(*change))
        yield


class _Scoring(nn.Module):
    def __init__(self, network: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.network, self.names = network, names

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        return self.network(**dict(zip(self.names, (first, second), strict=True))).sigmoid()


@cache
def stock_export(name: str) -> tuple[bytes, nn.Module]:
    """The ONNX graph, and the traced torch module."""
    model = load_model(name)
    inputs = model.recipe.inputs(np.random.default_rng(0).standard_normal((2, *model.recipe.window_shape), np.float32))
    module, file = _Scoring(restore(model)[1], list(inputs)).eval(), io.BytesIO()
    tensors = tuple(map(torch.from_numpy, inputs.values()))
    with stock_layers(), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            tensors,
            file,
            dynamo=False,
            opset_version=18,
            input_names=["a", "b"],
            dynamic_axes={"a": {0: "n"}, "b": {0: "n"}},
        )
        return file.getvalue(), torch.jit.trace(module, tensors, check_trace=False)


def stock_int8(graph: bytes, calibration: tuple[Array, Array]) -> bytes:
    """onnxruntime's own recipe: dynamic for a recurrent network, static otherwise."""

    class Reader(quantization.CalibrationDataReader):
        batches = iter([dict(zip("ab", calibration, strict=True))])

        def get_next(self) -> dict[str, Array] | None:
            return next(self.batches, None)

    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        source.write_bytes(graph)
        quantization.quant_pre_process(source, source, skip_symbolic_shape=True)
        if b"LSTM" in graph:
            quantization.quantize_dynamic(source, target, op_types_to_quantize=["LSTM", "MatMul"])
        else:
            quantization.quantize_static(
                source,
                target,
                Reader(),
                per_channel=True,
                op_types_to_quantize=_CONVOLUTIONAL,
                activation_type=quantization.QuantType.QUInt8,
            )
        return target.read_bytes()


def has_bfloat16() -> bool:
    return "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def by_onnxruntime(graph: bytes) -> Step:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(graph, options)
    if [node.name for node in session.get_inputs()] == ["b"]:  # A network that hears only the features.
        return lambda _, b: session.run(None, {"b": b})[0]
    return lambda a, b: session.run(None, {"a": a, "b": b})[0]


def by_openvino(graph: bytes, precision: str = "f32") -> Step:
    """Compiled anew for each batch size, since fixed shapes are its best setting."""
    core = openvino.Core()
    names = [port.any_name for port in core.read_model(graph).inputs]

    @cache
    def request(a: tuple[int, ...], b: tuple[int, ...]) -> Any:
        model = core.read_model(graph)
        model.reshape({name: shape for name, shape in (("a", a), ("b", b)) if name in names})
        settings = {
            "INFERENCE_NUM_THREADS": 1,
            "NUM_STREAMS": 1,
            "INFERENCE_PRECISION_HINT": precision,
            "ENABLE_CPU_PINNING": False,
        }
        return core.compile_model(model, "CPU", settings).create_infer_request()

    return lambda a, b: request(a.shape, b.shape).infer([a, b][-len(names) :], share_inputs=True)[0]


@cache
def engines(model: str) -> list[Step]:
    graph, module = stock_export(model)
    return [by_onnxruntime(graph), by_openvino(graph), peers.on_tensors(module)]
