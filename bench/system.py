"""What only whole processes and threads show: scaling, memory, latency and start-up."""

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
import stacks
from harness import seconds
from leakwise.simulation.water import simulate_water
from leakwise.training.methods import make_method
from leakwise.training.networks.loop import Schedule, fit_network
from leakwise.training.run import Run
from path_cases import detector, scratch

Row = dict[str, Any]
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
    folder = Path(scratch().name)
    small, large = (recordings.many_files(folder / f"many-{count}", count) for count in (10_000, 100_000))
    (small_s, small_mb), (large_s, large_mb) = scored(small, 10_000), scored(large, 100_000)
    yield row("`leakwise score`, 100,000 files of 10 s, one worker", large_s, "s")
    yield row("time for 100,000 files over that for 10,000", large_s / small_s, "x", most=11)
    yield row("two workers over one, 100,000 files", large_s / scored(large, 100_000, jobs=2)[0], "x", least=1.8)
    yield row("peak memory, 100,000 files", large_mb, "MB", most=400)
    yield row("more than for 10,000 files", large_mb - small_mb, "MB", most=20)
    short, long = (scored(recordings.long_file(folder / f"{n}.wav", n, 48_000), 1)[1] for n in (1, 240))
    yield row("peak memory, four hours at 48 kHz", long, "MB", most=400)
    yield row("more than for one minute", long - short, "MB", most=50)


def threads() -> Iterator[Row]:
    water, x, windows = detector("water"), recordings.sound(10, 4096), recordings.windows("water", 256)
    jobs = {
        "`score` of 10 s": (partial(water.score, x, 4096), 400),
        "`score` of two minutes": (partial(water.score, recordings.sound(120, 4096), 4096), 30),
        "`score_windows` of 256": (partial(water.score_windows, windows), 40),
    }
    with ThreadPoolExecutor(2) as pool:
        for name, (call, repeats) in jobs.items():
            work = partial(seconds, call, repeats)

            def both(work: Callable[[], float] = work) -> None:
                for future in [pool.submit(work), pool.submit(work)]:
                    future.result()

            gain = median(2 * seconds(work) / seconds(both) for _ in range(9))
            yield row(f"two threads over one, {name}", gain, "x", least=1.7)


def latency() -> Iterator[Row]:
    water, plant = detector("water"), detector("ultrasonic")
    frames = recordings.windows("ultrasonic", 100)
    calls = {
        "water, one window": (partial(water.score_windows, recordings.windows("water", 1)), 5000),
        "water, 10 s at 4096 Hz": (partial(water.score, recordings.sound(10, 4096), 4096), 2000),
        "ultrasonic, one frame": (partial(plant.score_windows, frames[:1]), 2000),
        "ultrasonic, 10 s of four microphones": (partial(plant.score, np.concatenate(frames, axis=1), 100_000), 200),
    }
    for name, (call, count) in calls.items():
        call()
        middle, tail = np.percentile([seconds(call) for _ in range(count)], [50, 99]) * 1000
        yield row(f"latency, {name}, median", middle, "ms")
        yield row(f"latency, {name}, 99th percentile", tail, "ms")


def start_up() -> Iterator[Row]:
    folder = recordings.many_files(Path(scratch().name, "start"), 1)
    file, graph = folder / "000" / "000000.wav", folder / "stock.onnx"
    graph.write_bytes(stacks.stock_export("water")[0])
    commands = {
        "numpy": [sys.executable, "-c", "import numpy"],
        "import": [sys.executable, "-c", "import leakwise"],
        "help": [*COMMAND, "--help"],
        "verdict": [*COMMAND, "score", file],
        "usual": [sys.executable, "-c", _USUAL_START, file, graph],
    }
    turns = [{name: run(*command) for name, command in commands.items()} for _ in range(6)][1:]
    taken = {name: median(turn[name] for turn in turns) for name in commands}
    yield row("`import leakwise`, with Python's start", taken["import"], "s")
    yield row("`--help` over `import numpy`", taken["help"] / taken["numpy"], "x", most=2)
    yield row("first verdict from the command, warm cache", taken["verdict"], "s")
    yield row("the usual stack's imports and first call, over that", taken["usual"] / taken["verdict"], "x", least=1)
    empty_cache = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    first_ever = seconds(lambda: subprocess.run(commands["verdict"], check=True, capture_output=True, env=empty_cache))
    yield row("first verdict after installing, compiling included", first_ever, "s")


def training() -> Iterator[Row]:
    method = make_method("water")
    examples, network = method.store.examples(list(simulate_water(50))), method.seeded(Run())
    network.standardise(examples.inputs)
    schedule = Schedule(epochs=1, batch=32, optimiser="nadam")
    epoch = median(seconds(lambda: fit_network(network, examples, None, schedule, Run())) for _ in range(5))
    yield row("a training epoch of the PCNN, for each window", 1e6 * epoch / len(examples), "us")


GROUPS = (latency, threads, start_up, training, archives)
