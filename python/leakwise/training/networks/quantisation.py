"""Static int8, kept only where it changes nothing that matters."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from leakwise._support.logistic import sigmoid
from leakwise.datasets.clips import Clip
from leakwise.detection.result import Segment
from leakwise.model.file import Model
from leakwise.model.runtime import Network
from leakwise.recipes.base import Inputs
from leakwise.recipes.evidence import NETWORK
from leakwise.training.examples import ExampleStore
from leakwise.training.networks.base import LeakNetwork
from leakwise.training.networks.int8 import Int8Graph
from leakwise.training.trials import score_clips

MAX_SHIFT = 0.02
_CALIBRATION_ROWS = 1024


def quantised_if_safe(model: Model, network: LeakNetwork, clips: Sequence[Clip], store: ExampleStore) -> Model:
    """`model` in int8 if that passes the gate on real recordings that did not calibrate it. The card says which.

    A third of the groups calibrate.
    """
    groups = sorted({(clip.leak, clip.group or clip.name) for clip in clips})
    calibrating = {group for _, group in groups[::3]}
    checks = [clip for clip in clips if (clip.group or clip.name) not in calibrating and not clip.simulated]
    outcome: dict[str, Any] = {"passed": False, "cause": "no real recordings to check int8 on"}
    if checks:
        examples = store.examples([clip for clip in clips if (clip.group or clip.name) in calibrating])
        rows = np.random.default_rng(0).permutation(len(examples))[:_CALIBRATION_ROWS]
        outcome["cause"] = "it has no long convolutions, which alone gain from int8"
        if quantised := quantise(network, examples[rows].inputs):
            candidate = replace(model, network=quantised)
            outcome = gate(model, candidate, checks)
            model = candidate if outcome["passed"] else model
    precision = "int8" if outcome["passed"] else "float32"
    return replace(model, card=model.card | {"precision": precision, "int8_gate": outcome})


def quantise(network: LeakNetwork, calibration: Inputs) -> Network | None:
    """None if no part of `network` would gain."""
    graph = Int8Graph(calibration)
    log_odds = network.cpu().eval().write_graph(graph)
    return Network(graph.finish(log_odds)) if graph.holds_int8 else None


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
