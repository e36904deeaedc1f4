"""A channel's waveform and spectrogram, reduced to the width of a picture in bounded memory."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leakwise.dsp import spectrogram
from leakwise.recipes.base import Floats

_COLUMNS, _FRAME = 1000, 256
_LARGEST_SAMPLE = 1e12  # Larger ones overflow a float32 power.


class Overview(NamedTuple):
    """Columns of `step_s` seconds. One that holds a non-finite sample is NaN."""

    step_s: float
    sample_rate: float
    extremes: NDArray[np.float32]  # (columns, 2): the lowest and highest sample.
    power_db: NDArray[np.float32]  # (columns, bins), from 0 Hz to half the rate.


class Sketcher:
    def __init__(self, sample_rate: float, samples: int) -> None:
        self._rate = sample_rate
        self._step = _FRAME * max(1, -(-samples // (_COLUMNS * _FRAME)))
        self._rest = np.empty(0, np.float32)
        self._extremes, self._power = [np.empty((0, 2), np.float32)], [np.empty((0, _FRAME // 2 + 1), np.float32)]

    def push(self, samples: Floats) -> None:
        samples = np.concatenate([self._rest, samples])
        whole = len(samples) - len(samples) % self._step
        self._rest = samples[whole:]
        if whole:
            self._add(samples[:whole].reshape(-1, self._step))

    def finish(self) -> Overview:
        if len(self._rest) >= _FRAME:
            self._add(self._rest[None])
        power_db = 10 * np.log10(np.concatenate(self._power) + np.float32(1e-20))
        return Overview(self._step / self._rate, self._rate, np.concatenate(self._extremes), power_db)

    def _add(self, columns: Floats) -> None:
        columns = np.where(np.abs(columns) < _LARGEST_SAMPLE, columns, np.float32(np.nan))
        self._extremes.append(np.stack([columns.min(axis=1), columns.max(axis=1)], axis=1))
        self._power.append(spectrogram(columns - columns.mean(axis=1, keepdims=True), _FRAME, _FRAME).mean(axis=1))
