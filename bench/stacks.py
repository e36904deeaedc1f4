"""The whole path as others would assemble it, on a stock export of the same network.

The usual stack is what a user writes: batched librosa, SciPy and NumPy, and onnxruntime. The tuned stack tries every
package for each step, at every batch size, and keeps the fastest.
"""

import io
import tempfile
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import openvino
import torch
from onnxruntime import quantization

import peers
from harness import BATCH_SIZES, fastest, in_batches
from leakwise.model.file import load_model
from leakwise.training.methods import restore
from peers import Array, Step

# Quantising every node would put the unstandardised features into 8 bits, and ruin the scores.
_CONVOLUTIONAL = ["Conv", "Relu", "Clip", "MaxPool", "Concat", "Add"]


class _Scoring(torch.nn.Module):
    def __init__(self, network: torch.nn.Module, names: list[str]) -> None:
        super().__init__()
        self.network, self.names = network, names

    def forward(self, first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
        return self.network(**dict(zip(self.names, (first, second), strict=True))).sigmoid()


@cache
def stock_export(method: str) -> tuple[bytes, torch.nn.Module]:
    model = load_model(method)
    inputs = model.recipe.inputs(np.random.default_rng(0).standard_normal((2, *model.recipe.window_shape), np.float32))
    module, file = _Scoring(restore(model)[1], list(inputs)).eval(), io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            tuple(map(torch.from_numpy, inputs.values())),
            file,
            dynamo=False,
            opset_version=18,
            input_names=["a", "b"],
            dynamic_axes={"a": {0: "n"}, "b": {0: "n"}},
        )
    return file.getvalue(), module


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
    return lambda a, b: session.run(None, {"a": a, "b": b})[0]


def by_openvino(graph: bytes, precision: str = "f32") -> Step:
    """Compiled anew for each batch size, since fixed shapes are its best setting."""
    core = openvino.Core()

    @cache
    def request(a: tuple[int, ...], b: tuple[int, ...]) -> Any:
        model = core.read_model(graph)
        model.reshape({"a": a, "b": b})
        settings = {
            "INFERENCE_NUM_THREADS": 1,
            "NUM_STREAMS": 1,
            "INFERENCE_PRECISION_HINT": precision,
            "ENABLE_CPU_PINNING": False,
        }
        return core.compile_model(model, "CPU", settings).create_infer_request()

    return lambda a, b: request(a.shape, b.shape).infer([a, b], share_inputs=True)[0]


def engines(method: str) -> list[Step]:
    graph, module = stock_export(method)
    return [by_onnxruntime(graph), by_openvino(graph), peers.on_tensors(module)]


def water_inputs(x: Array, detrend: Step, package: str, cepstra: Step, pooled: Step) -> tuple[Array, Array]:
    """The shipped recipe. The band's transform serves the statistics too."""
    forward, inverse = peers.TRANSFORMS[package]
    spectrum = forward(detrend(x))
    spectrum[:, :10] = spectrum[:, 900:] = 0
    magnitudes = np.abs(spectrum[:, :900])
    band = inverse(spectrum, 4000)
    scale = 1 / np.sqrt(np.vecdot(band, band) / 4000)[:, None]
    raw = band * scale
    return raw, np.concatenate([pooled(cepstra(raw)), peers.statistics(raw, magnitudes * scale)], axis=1)


def _mean_deltas(terms: Array) -> Array:
    first = peers.delta(terms)
    return np.concatenate([part.mean(axis=1) for part in (terms, first, peers.delta(first))], axis=1)


def usual_water_inputs(x: Array) -> tuple[Array, Array]:
    return water_inputs(x, peers.scipy.signal.detrend, "SciPy", _cepstra().librosa, _mean_deltas)


def ultrasonic_inputs(x: Array, package: str = "SciPy") -> tuple[Array, Array]:
    """The shipped recipe: microphones loudest first, in decibels over the loudest one's floor."""
    both = peers.patterns(x, package, remove_offset=True)
    both[:, 1] *= np.sqrt(4000 / np.pi)
    floors = np.minimum(40 / (1 / both[:, 1]).sum(axis=1), both[:, 0, 20:].min(axis=1))
    ordered = np.take_along_axis(both, np.argsort(-floors)[:, None, None], axis=3)
    decibels = (20 * np.log10(ordered / floors.max(axis=1)[:, None, None, None])).clip(-40, 70)
    return decibels[:, 0].copy(), decibels[:, 1].copy()


USUAL_INPUTS = {"water": usual_water_inputs, "ultrasonic": ultrasonic_inputs}


def usual(method: str, x: Array) -> Step:
    network = by_onnxruntime(stock_export(method)[0])
    return fastest([in_batches(lambda x: network(*USUAL_INPUTS[method](x)), size) for size in _sizes(x)], x)


def tuned(method: str, x: Array, networks: list[Step] | None = None) -> Step:
    """Features and network each get their best batch, and run either in turns or one after the other."""

    def chained(inputs: Step, batch: Array) -> Step:
        network = fastest([in_batches(n, size) for n in networks for size in _sizes(batch)], *inputs(batch))
        return lambda x: network(*inputs(x))

    networks = networks or engines(method)
    best_inputs = {size: fastest(_TUNED_INPUTS[method](x[:size]), x[:size]) for size in _sizes(x)}
    in_turns = [in_batches(chained(inputs, x[:size]), size) for size, inputs in best_inputs.items()]
    all_inputs = fastest([in_batches(inputs, size) for size, inputs in best_inputs.items()], x)
    return fastest([*in_turns, chained(all_inputs, x)], x)


def _tuned_water_inputs(batch: Array) -> list[Step]:
    detrend, cepstra = fastest(peers.detrenders(4000).values(), batch), fastest(_cepstra().by_hand().values(), batch)
    pooling = _mean_deltas(np.eye(30, dtype=np.float32)[:, :, None]).T.copy()

    def pooled(terms: Array) -> Array:
        return (pooling @ terms).reshape(len(terms), -1)

    return [partial(water_inputs, detrend=detrend, package=p, cepstra=cepstra, pooled=pooled) for p in peers.TRANSFORMS]


_TUNED_INPUTS: dict[str, Callable[[Array], list[Step]]] = {
    "water": _tuned_water_inputs,
    "ultrasonic": lambda batch: [partial(ultrasonic_inputs, package=package) for package in peers.TRANSFORMS],
}


@cache
def _cepstra() -> peers.Cepstra:
    return peers.Cepstra()


def _sizes(x: Array) -> set[int]:
    return {min(size, len(x)) for size in BATCH_SIZES}
