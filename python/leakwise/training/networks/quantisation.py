"""Static int8, kept only where it changes nothing that matters."""

import logging
import math
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime import quantization

from leakwise._support.logistic import sigmoid
from leakwise.datasets.clips import Clip
from leakwise.detection.result import Segment
from leakwise.model.file import Model
from leakwise.model.runtime import MAX_BATCH, Network
from leakwise.recipes.base import Inputs
from leakwise.recipes.evidence import NETWORK
from leakwise.training.examples import ExampleStore
from leakwise.training.networks.rounding import with_rounded_weights
from leakwise.training.trials import score_clips

MAX_SHIFT = 0.02
_CALIBRATION_ROWS = 1024
_LONG_INPUT = 1000
_CONVOLUTIONAL = {"Conv", "Relu", "Clip", "MaxPool", "Concat", "Add", "Reshape", "Transpose", "Slice"}


def quantised_if_safe(model: Model, clips: Sequence[Clip], store: ExampleStore) -> Model:
    """`model` in int8 if that passes the gate on real recordings that did not calibrate it. The card says which.

    A third of the groups calibrate.
    """
    groups = sorted({(clip.leak, clip.group or clip.name) for clip in clips})
    calibrating = {group for _, group in groups[::3]}
    checks = [clip for clip in clips if (clip.group or clip.name) not in calibrating and not clip.simulated]
    outcome: dict[str, Any] = {"passed": False, "cause": "no real recordings to check int8 on"}
    if not worth_quantising(model.network):
        outcome["cause"] = "its convolutions are too small to gain from int8"
    elif checks:
        examples = store.examples([clip for clip in clips if (clip.group or clip.name) in calibrating])
        rows = np.random.default_rng(0).permutation(len(examples))[:_CALIBRATION_ROWS]
        candidate = replace(model, network=quantise(model.network, examples[rows].inputs))
        outcome = gate(model, candidate, checks)
        model = candidate if outcome["passed"] else model
    precision = "int8" if outcome["passed"] else "float32"
    return replace(model, card=model.card | {"precision": precision, "int8_gate": outcome})


def gate(reference: Model, candidate: Model, clips: Sequence[Clip]) -> dict[str, Any]:
    """Compare two models on every recording and on every segment of it."""
    pairs: list[Any] = []
    segments: list[tuple[Segment, Segment]] = []
    window_shift = 0.0
    for before, after in zip(score_clips(reference, clips), score_clips(candidate, clips), strict=True):
        if before.result.status == "ok":
            pairs.append((before.result, after.result))
            for old, new in zip(before.result.channels, after.result.channels, strict=True):
                segments += zip(old.segments, new.segments, strict=True)
                window_shift = np.nanmax(np.abs(old.window_scores - new.window_scores), initial=window_shift)
    pairs += segments
    shift = max((abs(old.probability - new.probability) for old, new in pairs), default=1.0)
    # A rule may give the network little weight, so the network's own probability must hold still too.
    scores = sigmoid([[segment.evidence[NETWORK.name] for segment in pair] for pair in segments]).reshape(-1, 2)
    network_shift = float(np.abs(scores[:, 0] - scores[:, 1]).max(initial=0))
    flips = sum({old.verdict, new.verdict} == {"leak", "no_leak"} for old, new in pairs)
    return {
        "passed": max(shift, network_shift) <= MAX_SHIFT and not flips,
        "recordings": len(clips),
        "largest_probability_shift": round(shift, 4),
        "largest_network_shift": round(network_shift, 4),
        "flipped_verdicts": flips,
        "largest_window_score_shift": round(float(window_shift), 4),
    }


def quantise(network: Network, calibration: Inputs) -> Network:
    """Weights take 7 bits: their products then cannot saturate, so processors without VNNI give the same sums."""
    names = worth_quantising(network)
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        source.write_bytes(with_rounded_weights(network.graph, names, _Batches(network, calibration)))
        logging.disable(logging.WARNING)  # It advises a preprocessing that our graphs have had already.
        try:
            quantization.quantize_static(
                source,
                target,
                _Batches(network, calibration),
                per_channel=True,
                reduce_range=True,
                activation_type=quantization.QuantType.QUInt8,
                nodes_to_quantize=names,
            )
        finally:
            logging.disable(logging.NOTSET)
        return Network(target.read_bytes())


def worth_quantising(network: Network) -> list[str]:
    """The convolutional nodes that a long input feeds. A short one costs little, and its rounding would tell most."""
    fed = {node.name for node in network.session.get_inputs() if math.prod(node.shape[1:]) >= _LONG_INPUT}
    names = []
    for node in onnx.load_from_string(network.graph).graph.node:
        if node.op_type in _CONVOLUTIONAL and fed.intersection(node.input):
            fed.update(node.output)
            names.append(node.name)
    return names


class _Batches(quantization.CalibrationDataReader):
    def __init__(self, network: Network, inputs: Inputs) -> None:
        names = [node.name for node in network.session.get_inputs()]
        starts = range(0, len(inputs[names[0]]), MAX_BATCH)
        self._batches = ({name: inputs[name][start : start + MAX_BATCH] for name in names} for start in starts)

    def get_next(self) -> Inputs | None:
        return next(self._batches, None)
