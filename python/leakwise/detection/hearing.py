"""From windows to their scores and measures, which is put off until they are needed.

One window costs three times as much alone as in a batch, and a live feed brings them one at a time.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from leakwise.detection.faults import Faults
from leakwise.detection.judge import Judge
from leakwise.detection.windows import Windows, network_members
from leakwise.recipes.base import Floats


class Heard(NamedTuple):
    scores: Floats  # (channels, n); NaN for an invalid window.
    measures: list[Floats]  # For each channel, those of its valid windows.


class Listener:
    """Runs a model on the windows of a feed with this many channels. It holds no state."""

    def __init__(self, judge: Judge, channels: int) -> None:
        self._recipe, self._network = judge.recipe, judge.model.network
        self._gains = judge.network_gains(channels)

    def hear(self, windows: Windows) -> Heard:
        recipe, valid = self._recipe, windows.valid
        counts = list(map(sum, valid.tolist()))
        if not any(counts):
            return Heard(np.full(valid.shape, np.nan, np.float32), [np.empty(0, np.float32)] * len(counts))
        all_valid = sum(counts) == valid.size
        live = windows.samples.reshape(-1, recipe.window) if all_valid else windows.samples[valid]
        members, rows = network_members(valid, recipe.microphones)
        repeats = counts if len(counts) > 1 else 1  # NumPy multiplies by one number faster than by a column.
        gains = None if self._gains is None else self._gains.repeat(repeats)[:, None]
        inputs, measures = recipe.analyse(live, members, gains)
        scores = self._network(inputs)[rows]
        if not all_valid:
            found, scores = scores, np.full(valid.shape, np.nan, np.float32)
            scores[valid] = found
        ends = pairwise(accumulate(counts, initial=0))
        return Heard(scores.reshape(valid.shape), [measures[first:stop] for first, stop in ends])


class Block:
    """Consecutive windows of every channel. Any thread may ask for a score: at worst it is computed twice."""

    __slots__ = ("_content", "_listener", "faults", "times")

    def __init__(self, listener: Listener, times: list[float], windows: Windows) -> None:
        self.times, self.faults = times, windows.faults
        self._listener = listener
        self._content: Windows | Heard = windows

    def heard(self) -> Heard:
        content = self._content
        if isinstance(content, Windows):
            content = self._content = self._listener.hear(content)
        return content

    def score(self, channel: int, index: int) -> float | None:
        score = self.heard().scores.item(channel, index)
        return None if math.isnan(score) else score

    @staticmethod
    def drain(blocks: Sequence[Block]) -> Iterator[tuple[list[float], Faults, Heard]]:
        """The times, faults and results of `blocks` in order, in the fewest batches. Each keeps only its scores."""
        for run in _runs([(block, block._content) for block in blocks]):
            members, contents = zip(*run, strict=True)
            whole = members[0]
            if len(members) > 1:
                joined = Windows(*(np.concatenate(parts, axis=1) for parts in zip(*contents, strict=True)))
                whole = Block(whole._listener, [time for block in members for time in block.times], joined)
            heard, first = whole.heard(), 0
            for block in members:
                block._content = Heard(heard.scores[:, first : first + len(block.times)], [])
                first += len(block.times)
            yield whole.times, whole.faults, heard


def _runs(blocks: list[tuple[Block, Windows | Heard]]) -> Iterator[list[tuple[Block, Windows | Heard]]]:
    """Neighbours that still wait go together, and each block that has been heard goes alone."""
    for is_waiting, run in groupby(blocks, key=lambda pair: isinstance(pair[1], Windows)):
        neighbours = list(run)
        yield from [neighbours] if is_waiting else [[pair] for pair in neighbours]


class _ScoreField:
    """A dataclass field that is given a score, or the place in a block at which to find it when it is first read."""

    def __set__(self, window: Window, value: float | tuple[Block, int] | None) -> None:
        window.__dict__["score"] = value

    def __get__(self, window: Window | None, owner: type) -> float | None:
        if window is None:
            raise AttributeError("score")  # Tells dataclass that the field has no default.
        value = window.__dict__["score"]
        if isinstance(value, tuple):
            block, index = value
            value = window.__dict__["score"] = block.score(window.channel, index)
        return value


@dataclass(frozen=True)
class Window:
    """One finished window of one channel, as `Stream.push` returns it.

    Attributes
    ----------
    channel : int
    start, end : float
        In seconds from the first sample.
    score : float or None
        The network's score; None where the samples were invalid. Reading it before its segment is complete runs the
        network on this window alone, which costs more than leaving it to the stream.

    Examples
    --------
    >>> import leakwise
    >>> leakwise.Detector("water").stream(8000).push(np.zeros(4000))
    [Window(channel=0, start=0.0, end=0.5, score=None)]
    """

    channel: int
    start: float
    end: float
    score: _ScoreField = _ScoreField()

    def __reduce__(self) -> tuple[Any, ...]:
        return Window, (self.channel, self.start, self.end, self.score)
