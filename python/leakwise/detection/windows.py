"""Source samples in, whole windows at the recipe's rate out, however the samples are chunked."""

import math
from collections.abc import Iterator
from functools import lru_cache
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leakwise._support.errors import LeakwiseError
from leakwise.detection.faults import INVALID, Faults, find_faults
from leakwise.dsp import Resampler, as_samples
from leakwise.reading.limits import MAX_CHANNELS, MAX_SAMPLE_RATE
from leakwise.recipes.base import HELD_SHARE, Floats, Recipe

_BLOCK_SAMPLES = 1 << 21


class Windows(NamedTuple):
    samples: Floats  # (channels, n, window); may be a view of the caller's chunk.
    faults: Faults  # (channels, n)

    @property
    def valid(self) -> NDArray[np.bool_]:
        return self.faults & INVALID == 0


def as_channels(samples: ArrayLike) -> NDArray[np.generic]:
    """View samples as (channels, n), never guessing the layout."""
    array = np.asarray(samples)
    if array.ndim == 1:
        return array[None]
    if array.ndim != 2 or not 1 <= len(array) <= MAX_CHANNELS:
        raise LeakwiseError(
            f"The samples have shape {array.shape}. Expected (n,) or (channels, n) with 1 to {MAX_CHANNELS} channels: "
            "time is the last axis, so transpose an (n, channels) array."
        )
    return array


def checked_rate(sample_rate: float | None) -> float:
    if not isinstance(sample_rate, Real) or not 0 < float(sample_rate) <= MAX_SAMPLE_RATE:
        raise LeakwiseError(f"sample_rate={sample_rate!r}: give the samples' rate in Hz, up to {MAX_SAMPLE_RATE:,.0f}.")
    return float(sample_rate)


def network_members(valid: NDArray[np.bool_], microphones: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Share the valid windows, counted channel by channel, among rows of the network.

    Channels go in sets of `microphones`; live ones are repeated to fill a set. Returns the windows of each row,
    (rows, microphones), and the row of each window.
    """
    count = int(np.count_nonzero(valid))
    if microphones == 1 or (count == valid.size and len(valid) <= microphones):  # The usual cases, without a search.
        return _members_of_one_set(count, min(len(valid), microphones), microphones)
    channel, time = np.nonzero(valid)
    _, row, size = np.unique(channel // microphones * valid.shape[1] + time, return_inverse=True, return_counts=True)
    by_row = np.argsort(row, kind="stable")
    first = np.cumsum(size) - size
    return by_row[first[:, None] + np.arange(microphones) % size[:, None]], row


@lru_cache(maxsize=256)
def _members_of_one_set(count: int, channels: int, microphones: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    windows = np.arange(count)
    by_channel = windows.reshape(channels, -1)
    return by_channel[np.arange(microphones) % channels].T.copy(), windows % max(1, count // channels)


class Windower:
    """Cuts one unbroken feed into windows, looking for a recorder's faults before it resamples."""

    def __init__(self, recipe: Recipe, sample_rate: float, before_gap: Windower | None = None) -> None:
        self._window, self._batch, self._rate = recipe.window, recipe.batch, sample_rate
        self._step = recipe.window * sample_rate / recipe.sample_rate  # Source samples in a window.
        self._resampler = None
        if sample_rate != recipe.sample_rate:
            keep_hz = recipe.keep_hz and min(recipe.keep_hz, HELD_SHARE * sample_rate)
            self._resampler = Resampler(sample_rate, recipe.sample_rate, keep_hz)
        self._margin = self._resampler.margin + 1 if self._resampler else 0
        self._kept: list[Floats] = []
        self._loop_windows = recipe.min_valid_windows - 1  # A longer loop holds enough sound for a verdict.
        self._recent: NDArray[np.uint64] = before_gap._recent if before_gap else np.empty((0, 0), np.uint64)
        self._first_kept = self._windows_done = self._seen = 0
        self._next_edge = self._edge(1)

    def push(self, chunk: NDArray[np.generic], *, last: bool = False) -> Iterator[Windows]:
        """Yield the windows that `chunk`, (channels, n), completes. `last` ends the feed."""
        size = math.ceil(self._step * max(1, min(self._batch, _BLOCK_SAMPLES // (self._step * len(chunk)))))
        for start in range(0, max(1, chunk.shape[1]), size):
            block = chunk[:, start : start + size]
            margin = 0 if last and start + size >= chunk.shape[1] else self._margin
            if not self.keep(block, margin):
                self._seen += block.shape[1]
                yield self._cut(self._after_kept(block), self._seen - margin)

    def keep(self, chunk: NDArray[np.generic], margin: int | None = None) -> bool:
        """Take `chunk` if it completes no window, which is all that most small chunks need."""
        seen = self._seen + chunk.shape[1]
        if seen - (self._margin if margin is None else margin) >= self._next_edge:
            return False
        self._kept.append(as_samples(chunk).copy())
        self._seen = seen
        return True

    @property
    def has_window_waiting(self) -> bool:
        """Whether a whole window waits only for the samples that the resampler reads beyond it."""
        return self._seen >= self._next_edge

    def _after_kept(self, block: NDArray[np.generic]) -> Floats:
        if not self._kept:
            return as_samples(block)
        floats = block if block.dtype == np.float32 else as_samples(block)  # Joining copies them anyway.
        return as_samples(np.concatenate([*self._kept, floats], axis=1))

    def _edge(self, window: int) -> int:
        return int(window * self._step + 0.5)

    def _cut(self, source: Floats, usable: int) -> Windows:
        first, stop = self._windows_done, int(usable / self._step) + 1
        while self._edge(stop) > usable:
            stop -= 1
        edges = [self._edge(window) - self._first_kept for window in range(first, stop + 1)]
        if not len(self._recent):
            self._recent = np.zeros((len(source), self._loop_windows), np.uint64)
        faults = find_faults(source, edges, self._rate, self._recent)
        count = (stop - first) * self._window
        if self._resampler:
            samples = self._resampler.resample(source, self._first_kept, first * self._window, count)
        else:
            samples = source[:, :count]
        keep_from = max(0, edges[-1] - self._margin)
        self._kept = [source[:, keep_from:].copy()] if keep_from < source.shape[1] else []
        self._first_kept += keep_from
        self._windows_done, self._next_edge = stop, self._edge(stop + 1)
        return Windows(samples.reshape(len(source), -1, self._window), faults)
