"""The whole path, through each interface that users call."""

import csv
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr

import leakwise as lw
import recordings
import stacks
import stock_networks
from harness import EFFORT, OURS, Case, Skipped, Target, charted
from leakwise.archive import read_results, score_to_table
from leakwise.model.file import load_model, shipped_models
from leakwise.training.methods import restore
from leakwise.training.networks.export import export
from peers import on_tensors

USUAL, TUNED = "usual stack", "tuned stack"
_INT8_SHIFT = 0.1  # Of one window's score. A recording's probability, which the gate holds to 0.02, moves far less.
_RESAMPLER_SHIFT = 0.2  # Two resamplers differ at a recording's first and last samples.


@cache
def scratch() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory(prefix="leakwise-bench-")


@cache
def detector(name: str, exact: bool = False) -> lw.Detector:
    """A shipped model; with `exact`, in float32 whatever it ships in."""
    if name not in shipped_models():
        raise Skipped(f"`{name}` is not among the shipped models")
    model = load_model(name)
    if exact:
        graph = export(restore(model)[1], model.recipe.inputs(recordings.windows(model.recipe.method, 8)))
        model = replace(model, network=graph, card=model.card | {"precision": "float32"})
    return lw.Detector(model)


def by_torch(model: str, x: np.ndarray) -> np.ndarray:
    return on_tensors(stock_networks.stock_export(model)[1])(*stacks.usual_inputs(model, x))


def window_scores(model: str, count: int, targets: Any, exact: bool = False) -> Case:
    ours = detector(model, exact)
    x, precision = recordings.windows(ours.recipe.method, count), ours.model.card["precision"]
    return Case(
        name=f"{model}, window to score, {count} a call, leakwise in {precision}",
        ours=lambda: ours.score_windows(x),
        peers={USUAL: partial(stacks.usual(model, count), x), TUNED: partial(stacks.tuned(model, count), x)},
        expected=by_torch(model, x),
        scale=1.0,
        tolerance=2e-3,
        tolerances={OURS: _INT8_SHIFT} if precision == "int8" else {},
        items=count,
        targets=targets,
    )


def small_network(method: str, count: int, target: float) -> Case:
    """A fast model against the tuned stack on the same network, and on the paper's."""
    case, x = window_scores(f"{method}-fast", count, []), recordings.windows(method, count)
    same, other = f"{TUNED} on the same small network", f"{TUNED} on the paper's larger network"
    return replace(
        case,
        peers={same: case.peers[TUNED], other: partial(stacks.tuned(method, count), x)},
        expected_of={other: by_torch(method, x)},
        targets=[Target(target, (other,)), Target(3, (same,))],
    )


def reduced_precision(method: str, count: int) -> Case:
    x, ours, graph = recordings.windows(method, count), detector(method), stock_networks.stock_export(method)[0]
    quantised = stock_networks.stock_int8(graph, stacks.usual_inputs(method, x))
    networks = {"onnxruntime int8": stock_networks.by_onnxruntime(quantised)}
    if stock_networks.has_bfloat16():
        networks["OpenVINO bfloat16"] = stock_networks.by_openvino(graph, "bf16")
    peers = {f"{TUNED}, {name}": partial(stacks.tuned(method, count, network), x) for name, network in networks.items()}
    return Case(
        name=f"{method}, window to score, {count} a call, peers in reduced precision",
        ours=lambda: ours.score_windows(x),
        peers=peers,
        expected=by_torch(method, x),
        scale=1.0,
        tolerance=0.5,
        items=count,
        targets=[Target(None, (name,)) for name in peers],
    )


def to_windows(samples: np.ndarray, rate: int, quality: str = "HQ") -> np.ndarray:
    resampled = samples if rate == 8000 else soxr.resample(samples - samples.mean(), rate, 8000, quality)
    return resampled[: len(resampled) // 4000 * 4000].reshape(-1, 4000)


def recording_peers(rate: int, seconds: int) -> dict[str, Any]:
    """From samples to window scores. The peers stop there; leakwise also checks the samples and reaches a verdict."""
    count = min(2 * seconds, 256)
    usual, tuned = stacks.usual("water", count), stacks.tuned("water", count)
    return {
        USUAL: lambda samples: usual(to_windows(samples, rate)),
        TUNED: lambda samples: tuned(to_windows(samples, rate, "LQ" if rate > 8000 else "MQ")),
    }


def recording_case(name: str, ours: Any, peers: dict[str, Any], samples: np.ndarray, rate: int, **options: Any) -> Case:
    expected = by_torch("water", to_windows(samples, rate))
    return Case(name=name, ours=ours, peers=peers, expected=expected, scale=1.0, tolerance=_RESAMPLER_SHIFT, **options)


def score(rate: int, seconds: int = 10) -> Case:
    x = recordings.sound(seconds, rate)
    peers = {name: partial(peer, x) for name, peer in recording_peers(rate, seconds).items()}
    return recording_case(
        f"score, {seconds} s at {rate} Hz",
        lambda: detector("water").score(x, rate).channels[0].window_scores,
        peers,
        x,
        rate,
    )


def score_file(rate: int, minutes: int, targets: Any) -> Case:
    folder = Path(scratch().name, f"file-{rate}-{minutes}")
    folder.mkdir(exist_ok=True)
    path = (
        recordings.long_file(folder / "long.wav", minutes, rate)
        if minutes
        else recordings.many_files(folder, 1, rate) / "000/000000.wav"
    )

    def read() -> np.ndarray:
        return soundfile.read(path, dtype="float32")[0]

    peers = {name: lambda peer=peer: peer(read()) for name, peer in recording_peers(rate, 60 * minutes or 10).items()}
    return recording_case(
        f"score_file, {f'{minutes} minutes' if minutes else '10 s'} at {rate} Hz",
        lambda: detector("water").score_file(path).channels[0].window_scores,
        peers,
        read(),
        rate,
        targets=targets,
    )


def stream(rate: int, chunk: int) -> Case:
    x = recordings.sound(10, rate)
    chunks, tuned = np.split(x, range(chunk, len(x), chunk)), stacks.tuned("water", 1)

    def ours() -> np.ndarray:
        feed = detector("water").stream(rate)
        for part in chunks:
            feed.push(part)
        return feed.close().channels[0].window_scores

    def by_hand() -> np.ndarray:
        resampler = soxr.ResampleStream(rate, 8000, 1, quality="LQ") if rate != 8000 else None
        waiting, count, scores = [], 0, []
        for part in chunks:
            waiting.append(resampler.resample_chunk(part, last=part is chunks[-1]) if resampler else part.copy())
            count += len(waiting[-1])
            if count >= 4000:
                joined = np.concatenate(waiting)
                scores.append(tuned(joined[None, :4000]))
                waiting, count = [joined[4000:]], count - 4000
        return np.concatenate(scores)

    return recording_case(f"stream, 10 s at {rate} Hz in chunks of {chunk}", ours, {TUNED: by_hand}, x, rate)


def archive(count: int, rate: int = 4096) -> Case:
    count = EFFORT.scaled(count)
    folder = recordings.many_files(Path(scratch().name, f"archive-{count}-{rate}"), count, rate)
    out = folder.with_suffix(".out")

    def ours() -> int:
        table = Path(tempfile.mkdtemp(dir=scratch().name), "scores.csv")  # A new table, so that nothing is resumed.
        score_to_table(folder, table, detector("water"), jobs=0)
        return table.read_bytes().count(b",ok,")

    def by_hand(peer: Any) -> int:
        with out.open("w", newline="") as file:
            writer = csv.writer(file)
            for path in sorted(folder.rglob("*.wav")):
                writer.writerow([path, "ok", np.median(peer(soundfile.read(path, dtype="float32")[0]))])
        return out.read_bytes().count(b",ok,")

    score_to_table(folder, checked := folder.with_suffix(".csv"), detector("water"), jobs=0)
    for row in list(read_results(checked))[:12]:
        assert abs(row["probability"] - detector("water").score_file(row["path"]).probability) < 1e-3
    return Case(
        name=f"archive, file to row, {count} files of 10 s at {rate} Hz",
        ours=ours,
        peers={name: partial(by_hand, peer) for name, peer in recording_peers(rate, 10).items()},
        expected=count,
        items=count,
        targets=[Target(3, (TUNED,)), Target(3, (USUAL,))],
    )


def headline() -> Iterator[Any]:
    water = partial(window_scores, "water", 256, [Target(3, (TUNED,)), Target(4, (USUAL,))])
    yield charted("water in int8, window to score", water)
    yield partial(window_scores, "water", 256, [Target(None, (TUNED,)), Target(None, (USUAL,))], exact=True)
    yield charted("water in int8, one window a call", partial(window_scores, "water", 1, [Target(4, (TUNED,))]))
    ultrasonic = partial(window_scores, "ultrasonic", 64, [Target(2.5, (TUNED,)), Target(None, (USUAL,))])
    yield charted("ultrasonic, frame to score", ultrasonic)
    yield charted("water-fast, window to score", partial(small_network, "water", 256, 8))
    yield charted("ultrasonic-fast, frame to score", partial(small_network, "ultrasonic", 64, 5))
    yield charted("archive, file to row", partial(archive, 300))
    yield partial(score_file, 4096, 5, [Target(1), Target(3, (USUAL,))])


def interfaces() -> Iterator[Any]:
    yield from (partial(reduced_precision, "water", 256), partial(reduced_precision, "ultrasonic", 64))
    yield from (partial(window_scores, "water", 7, [Target(1)]), partial(window_scores, "ultrasonic", 1, [Target(1)]))
    yield from (partial(score, rate) for rate in (4096, 8000, 44_100, 48_000))
    yield from (partial(score, 8000, 2), partial(score, 44_100, 128))
    yield from (partial(score_file, 4096, 0, [Target(1)]), partial(score_file, 48_000, 3, [Target(1)]))
    yield from (partial(stream, 8000, 64), partial(stream, 48_000, 480))
