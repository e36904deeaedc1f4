"""Check answers, then time leakwise and its peers in turns, so that a change in the machine's mood hits them all."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np

Call = Callable[[], Any]
OURS = "leakwise"


@dataclass
class Effort:
    """How long to spend. `--quick` lowers it, which proves that everything runs and measures nothing well."""

    quick: bool = False
    rounds: int = 15
    round_s: float = 0.015
    batch_sizes: tuple[int, ...] = (4, 16, 32, 64, 1 << 30)

    def lower(self) -> None:
        self.quick, self.rounds, self.round_s, self.batch_sizes = True, 1, 0.0, (1 << 30,)

    def scaled(self, count: int) -> int:
        return max(1, count // 20) if self.quick else count


EFFORT = Effort()


@dataclass(frozen=True)
class Target:
    """Be `ratio` times as fast as the fastest of the peers named, or of all peers. None only reports the ratio."""

    ratio: float | None
    peers: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Case:
    name: str
    ours: Call
    peers: dict[str, Call]
    expected: Any  # From a plain formula, not from leakwise.
    tolerance: float = 1e-4  # Of `scale`.
    scale: Any = None  # By default, the largest expected value.
    items: int = 1  # Times are given for each item.
    targets: Sequence[Target] = (Target(1.0),)
    # Entries that cannot give `expected` as closely, such as int8 or a package with its own mel bank.
    tolerances: dict[str, float] = field(default_factory=dict)
    expected_of: dict[str, Any] = field(default_factory=dict)  # For entries that run another network.


class WrongAnswer(AssertionError):
    pass


class Skipped(Exception):
    """What a row would measure is not there."""


def charted(label: str, make: partial) -> partial:
    """Mark a maker of a case for the README's picture, which shows the case's first ratio."""
    make.label = label
    return make


def check(case: Case, name: str, answer: Any) -> None:
    answer, expected = np.asarray(answer, np.float64), np.asarray(case.expected_of.get(name, case.expected), np.float64)
    if answer.shape != expected.shape:
        raise WrongAnswer(f"{case.name}: {name} gave shape {answer.shape}, not {expected.shape}")
    error = (np.abs(answer - expected) / (np.abs(expected).max() if case.scale is None else case.scale)).max()
    if not error <= case.tolerances.get(name, case.tolerance):
        raise WrongAnswer(f"{case.name}: {name} is off by {error:.2g}")


def seconds(call: Call, repeats: int = 1) -> float:
    start = perf_counter()
    for _ in range(repeats):
        call()
    return (perf_counter() - start) / repeats


def in_turns(calls: dict[str, Call]) -> dict[str, float]:
    """The median seconds of each warm call."""
    repeats = {name: max(1, int(EFFORT.round_s / seconds(call))) for name, call in calls.items()}
    turns = [{name: seconds(call, repeats[name]) for name, call in calls.items()} for _ in range(EFFORT.rounds)]
    return {name: median(turn[name] for turn in turns) for name in calls}


def measure(case: Case) -> dict[str, Any]:
    """Microseconds an item: the first call, and the median of the warm rounds."""
    calls = {OURS: case.ours, **case.peers}
    cold = {}
    for name, call in calls.items():
        start = perf_counter()
        answer = call()
        cold[name] = perf_counter() - start
        check(case, name, answer)
    warm = in_turns(calls)
    ratios = []
    for target in case.targets:
        peer = min(target.peers or case.peers, key=warm.__getitem__)
        ratio = warm[peer] / warm[OURS]
        met = None if target.ratio is None else ratio >= target.ratio
        ratios.append({"peer": peer, "ratio": round(ratio, 2), "target": target.ratio, "met": met})
    warm_us, cold_us = ({name: round(1e6 * s / case.items, 3) for name, s in part.items()} for part in (warm, cold))
    times = {"warm_us": warm_us, "cold_us": cold_us}
    return {"name": case.name, **times, "ratios": ratios, "other_network": list(case.expected_of)}


def in_batches(function: Callable[..., Any], size: int) -> Callable[..., Any]:
    def run(*arrays: np.ndarray) -> Any:
        if len(arrays[0]) <= size:
            return function(*arrays)
        starts = range(0, len(arrays[0]), size)
        parts = [function(*(array[start : start + size] for array in arrays)) for start in starts]
        return (
            tuple(map(np.concatenate, zip(*parts, strict=True))) if type(parts[0]) is tuple else np.concatenate(parts)
        )

    return run


def fastest(functions: Iterable[Callable[..., Any]], *arguments: Any) -> Callable[..., Any]:
    """Whichever function is quickest on `arguments`, once warm. Those far behind drop out early."""
    best = dict.fromkeys(functions, float("inf"))
    for turn in range(2 if EFFORT.quick else 6):
        if len(best) == 1:
            break
        best = {function: min(least, seconds(partial(function, *arguments))) for function, least in best.items()}
        if turn > 0:
            best = {function: least for function, least in best.items() if least < 1.3 * min(best.values())}
    return min(best, key=best.__getitem__)


def batch_sizes(x: np.ndarray) -> set[int]:
    return {min(size, len(x)) for size in EFFORT.batch_sizes}


def at_best_batch(function: Callable[..., Any], *arrays: np.ndarray) -> Call:
    """A call of `function` on `arrays`, cut into the batches that suit it best."""
    best = fastest([in_batches(function, size) for size in batch_sizes(arrays[0])], *arrays)
    return lambda: best(*arrays)
