"""Static int8, kept only where it changes nothing that matters."""

import logging
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from onnxruntime import quantization

from leakwise.clips import Clip
from leakwise.model.file import Model
from leakwise.model.runtime import MAX_BATCH, Network
from leakwise.recipes.base import Inputs
from leakwise.training.examples import ExampleStore
from leakwise.training.validation import hear

MAX_SHIFT = 0.02
_CALIBRATION_ROWS = 1024


def quantised_if_safe(
    model: Model, clips: Sequence[Clip], store: ExampleStore, candidate: Network | None = None
) -> Model:
    """`model` in int8 if that passes the gate on real recordings that did not calibrate it. The card says which.

    A third of the groups calibrate, unless `candidate` is a graph already calibrated elsewhere.
    """
    groups = sorted({(clip.leak, clip.group or clip.name) for clip in clips})
    calibrating = set() if candidate else {group for _, group in groups[::3]}
    checks = [clip for clip in clips if (clip.group or clip.name) not in calibrating and not clip.simulated]
    verdict: dict[str, Any] = {"passed": False, "cause": "no real recordings to check int8 on"}
    if checks:
        if candidate is None:
            examples = store.examples([clip for clip in clips if (clip.group or clip.name) in calibrating])
            rows = np.random.default_rng(0).permutation(len(examples))[:_CALIBRATION_ROWS]
            candidate = quantise(model.network, examples[rows].inputs)
        verdict = gate(model, replace(model, network=candidate), checks)
        model = replace(model, network=candidate) if verdict["passed"] else model
    precision = "int8" if verdict["passed"] else "float32"
    return replace(model, card=model.card | {"precision": precision, "int8_gate": verdict})


def gate(reference: Model, candidate: Model, clips: Sequence[Clip]) -> dict[str, Any]:
    """Compare two models on every recording and on every segment of it."""
    pairs: list[Any] = []
    window_shift = 0.0
    for before, after in zip(hear(reference, clips), hear(candidate, clips), strict=True):
        if before.result.status == "ok":
            pairs.append((before.result, after.result))
            for old, new in zip(before.result.channels, after.result.channels, strict=True):
                pairs += zip(old.segments, new.segments, strict=True)
                window_shift = np.nanmax(np.abs(old.window_scores - new.window_scores), initial=window_shift)
    shift = max((abs(old.probability - new.probability) for old, new in pairs), default=1.0)
    flips = sum({old.verdict, new.verdict} == {"leak", "no_leak"} for old, new in pairs)
    return {
        "passed": shift <= MAX_SHIFT and not flips,
        "recordings": len(clips),
        "largest_probability_shift": round(shift, 4),
        "flipped_verdicts": flips,
        "largest_window_score_shift": round(float(window_shift), 4),
    }


def quantise(network: Network, calibration: Inputs) -> Network:
    """Weights take 7 bits: their products then cannot saturate, so processors without VNNI give the same sums."""
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        source.write_bytes(network.graph)
        logging.disable(logging.WARNING)  # It advises a preprocessing that our graphs have had already.
        try:
            quantization.quantize_static(
                source,
                target,
                _Batches(network, calibration),
                per_channel=True,
                reduce_range=True,
                activation_type=quantization.QuantType.QUInt8,
                op_types_to_quantize=["Conv", "Relu", "MaxPool", "Concat", "Add"],
            )
        finally:
            logging.disable(logging.NOTSET)
        return Network(target.read_bytes())


class _Batches(quantization.CalibrationDataReader):
    def __init__(self, network: Network, inputs: Inputs) -> None:
        names = [node.name for node in network.session.get_inputs()]
        starts = range(0, len(inputs[names[0]]), MAX_BATCH)
        self._batches = ({name: inputs[name][start : start + MAX_BATCH] for name in names} for start in starts)

    def get_next(self) -> Inputs | None:
        return next(self._batches, None)
