"""What has no peer: the cost of each interface, capacity, latency, scaling, memory and start-up."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import recordings
from harness import EFFORT, in_turns, seconds
from path_cases import detector, scratch
from stock_networks import stock_export

Row = dict[str, Any]
MODELS = ("water", "water-fast", "ultrasonic", "ultrasonic-fast")
COMMAND = [sys.executable, "-m", "leakwise"]
# A child's peak memory starts from its parent's at the fork, so a small process in between must ask for it.
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
_USUAL_START = """
import sys, librosa, numpy as np, onnxruntime, scipy.signal, soundfile
x, rate = soundfile.read(sys.argv[1], dtype="float32")
x = scipy.signal.detrend(librosa.resample(x, orig_sr=rate, target_sr=8000).reshape(-1, 4000))
terms = librosa.feature.mfcc(y=x, sr=8000, n_mfcc=60, n_mels=60, n_fft=256, hop_length=128).mean(axis=-1)
onnxruntime.InferenceSession(sys.argv[2]).run(None, {"a": x, "b": terms.astype("float32")})
"""


def row(name: str, value: float, unit: str, *, least: float | None = None, most: float | None = None) -> Row:
    met = value >= least if least is not None else value <= most if most is not None else None
    target = f"at least {least:g}" if least is not None else f"at most {most:g}" if most is not None else ""
    return {"name": name, "value": round(value, 3), "unit": unit, "target": target, "met": met}


def run(*command: Any) -> float:
    return seconds(lambda: subprocess.run(list(map(str, command)), check=True, capture_output=True))


def scored(path: Path, rows: int, jobs: int = 1) -> tuple[float, float]:
    """The seconds that `leakwise score` takes, and the peak megabytes of its largest process."""
    table, peaks = Path(tempfile.mkdtemp(dir=scratch().name), "scores.csv"), []
    command = [sys.executable, "-c", _PEAK, *COMMAND, "score", str(path), "--out", str(table), "--jobs", str(jobs)]
    taken = seconds(lambda: peaks.append(subprocess.run(command, check=True, capture_output=True).stdout))
    assert table.read_bytes().count(b",ok,") == rows
    return taken, int(peaks[0].split()[-1]) / 1024


def archives() -> Iterator[Row]:
    folder, few, many = Path(scratch().name), EFFORT.scaled(1000), EFFORT.scaled(10_000)
    small, large = (recordings.many_files(folder / f"many-{count}", count) for count in (few, many))
    (small_s, small_mb), (large_s, large_mb) = scored(small, few), scored(large, many)
    yield row(f"`leakwise score`, {many:,} files of 10 s, one worker", large_s, "s")
    yield row(f"time for {many:,} files over that for {few:,}", large_s / small_s, "x", most=11)
    yield row(f"two workers over one, {many:,} files", large_s / scored(large, many, jobs=2)[0], "x", least=1.8)
    yield row(f"peak memory, {many:,} files", large_mb, "MB", most=400)
    yield row(f"more than for {few:,} files", large_mb - small_mb, "MB", most=20)
    minutes = EFFORT.scaled(60)
    short, long = (scored(recordings.long_file(folder / f"{n}.wav", n, 48_000), 1)[1] for n in (1, minutes))
    yield row(f"peak memory, {minutes} minutes at 48 kHz", long, "MB", most=400)
    yield row("more than for one minute", long - short, "MB", most=50)


def threads() -> Iterator[Row]:
    water, x, windows = detector("water"), recordings.sound(10, 4096), recordings.windows("water", 256)
    jobs = {
        "`score` of 10 s": (partial(water.score, x, 4096), 70),
        "`score` of two minutes": (partial(water.score, recordings.sound(120, 4096), 4096), 7),
        "`score_windows` of 256": (partial(water.score_windows, windows), 8),
    }
    with ThreadPoolExecutor(2) as pool:
        for name, (call, repeats) in jobs.items():
            work = partial(seconds, call, EFFORT.scaled(repeats))

            def both(work: Callable[[], float] = work) -> None:
                for future in [pool.submit(work), pool.submit(work)]:
                    future.result()

            gain = median(2 * seconds(work) / seconds(both) for _ in range(EFFORT.rounds))
            yield row(f"two threads over one, {name}", gain, "x", least=1.85)


def latency() -> Iterator[Row]:
    water, plant = detector("water"), detector("ultrasonic")
    frames = recordings.windows("ultrasonic", 100)
    calls = {
        "water, one window": (partial(water.score_windows, recordings.windows("water", 1)), 5000),
        "water, 10 s at 4096 Hz": (partial(water.score, recordings.sound(10, 4096), 4096), 1000),
        "ultrasonic, one frame": (partial(plant.score_windows, frames[:1]), 2000),
        "ultrasonic, 10 s of four microphones": (partial(plant.score, np.concatenate(frames, axis=1), 100_000), 100),
    }
    for name, (call, count) in calls.items():
        call()
        middle, tail = np.percentile([seconds(call) for _ in range(EFFORT.scaled(count))], [50, 99]) * 1000
        yield row(f"latency, {name}, median", middle, "ms")
        yield row(f"latency, {name}, 99th percentile", tail, "ms")


def start_up() -> Iterator[Row]:
    folder = recordings.many_files(Path(scratch().name, "start"), 1)
    file, graph = folder / "000" / "000000.wav", folder / "stock.onnx"
    graph.write_bytes(stock_export("water")[0])
    commands = {
        "numpy": [sys.executable, "-c", "import numpy"],
        "libraries": [sys.executable, "-c", "import numba, onnxruntime, soundfile"],
        "import": [sys.executable, "-c", "import leakwise"],
        "help": [*COMMAND, "--help"],
        "verdict": [*COMMAND, "score", file],
        "usual": [sys.executable, "-c", _USUAL_START, file, graph],
    }
    turns = [{name: run(*command) for name, command in commands.items()} for _ in range(min(EFFORT.rounds, 3) + 1)][1:]
    taken = {name: median(turn[name] for turn in turns) for name in commands}
    yield row("`import leakwise`, with Python's start", taken["import"], "s")
    yield row("`--help` over `import numpy`", taken["help"] / taken["numpy"], "x", most=2)
    yield row("first verdict from the command, warm cache", taken["verdict"], "s")
    yield row("the usual stack's imports and first call, over that", taken["usual"] / taken["verdict"], "x", least=1)

    def without_cache() -> float:
        environment = os.environ | {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=folder)}
        return seconds(lambda: subprocess.run(commands["verdict"], check=True, capture_output=True, env=environment))

    cold = median(without_cache() for _ in range(min(EFFORT.rounds, 3)))
    yield row("first verdict with no Numba cache", cold, "s")
    yield row("that, over importing numba, onnxruntime and soundfile", cold / taken["libraries"], "x", most=7)


def tenths(x: np.ndarray, rate: int) -> list[np.ndarray]:
    return [chunk.copy() for chunk in np.split(x, range(rate // 10, x.shape[1], rate // 10), axis=1)]


def overheads(model: str) -> Iterator[Row]:
    """What checking the samples, the evidence and the verdict add to the windows' scores."""
    ours = detector(model)
    method, rate = ours.recipe.method, ours.recipe.sample_rate
    x = recordings.at_own_rate(method, 10)
    windows, chunks = recordings.windows(method, x.shape[1] // ours.recipe.window), tenths(x, rate)

    def streamed(reads_scores: bool) -> Any:
        feed, scores = ours.stream(rate), []
        for chunk in chunks:
            finished = feed.push(chunk)
            if reads_scores:
                scores += [window.score for window in finished]
        return feed.close()

    calls = {"windows": partial(ours.score_windows, windows), "score": partial(ours.score, x, rate)}
    calls |= {"stream": partial(streamed, False), "read": partial(streamed, True)}
    for name in ("score", "stream", "read"):
        np.testing.assert_allclose(calls[name]().channels[0].window_scores, calls["windows"](), atol=1e-3)
    taken = in_turns(calls)
    yield row(f"{model}, `score` of 10 s over `score_windows`", taken["score"] / taken["windows"], "x", most=1.25)
    yield row(f"{model}, the same streamed in 100 ms chunks", taken["stream"] / taken["windows"], "x", most=2.8)
    yield row(f"{model}, the same, reading each window's score at once", taken["read"] / taken["windows"], "x")


def capacity(model: str) -> Iterator[Row]:
    """Water at a logger's rate, and ultrasound from four microphones. Live sensors take turns, as in a service."""
    ours = detector(model)
    is_water = ours.recipe.method == "water"
    rate, long_s, sensors = (4096, 600, 50) if is_water else (ours.recipe.sample_rate, 20, 8)
    x = recordings.sound(long_s, rate)[None] if is_water else recordings.at_own_rate("ultrasonic", long_s)
    chunks, feeds = tenths(x[:, : 10 * rate], rate), [ours.stream(rate) for _ in range(EFFORT.scaled(sensors))]

    def live() -> None:
        for chunk in chunks:
            for feed in feeds:
                feed.push(chunk)

    live()
    assert ours.score(x, rate).status == feeds[0].result().status == "ok"
    taken = in_turns({"recorded": partial(ours.score, x, rate), "live": live})
    sound = f"one channel at {rate} Hz" if is_water else f"four microphones at {rate / 1000:g} kHz"
    hours, live_sensors = long_s / 3600 / taken["recorded"], 10 * len(feeds) / taken["live"]
    yield row(f"{model}, hours of sound for each second", hours, "h") | {"model": model, "sound": sound}
    yield row(f"{model}, live sensors", live_sensors, "sensors") | {"model": model}


def system() -> list[partial]:
    return [
        *(partial(overheads, model) for model in ("water", "ultrasonic")),
        *map(partial, (latency, threads, start_up, archives)),
    ]


def capacities() -> list[partial]:
    return [partial(capacity, model) for model in MODELS]
