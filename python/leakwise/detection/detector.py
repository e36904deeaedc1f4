"""The detector: one model, and every way to ask it."""

import io
import math
import os
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from leakwise._support.errors import LeakwiseError, UnreadableError
from leakwise._support.paths import FilePath
from leakwise.detection.result import Result
from leakwise.detection.stream import Stream, score_recording
from leakwise.detection.windows import checked_rate
from leakwise.dsp import as_samples
from leakwise.model.file import Model, load_model
from leakwise.reading import open_recording
from leakwise.recipes.base import Floats, Recipe

_PLANT_RATE = 88_200  # From here on a recording may be meant for the ultrasonic model.


class Detector:
    """Tells whether recordings leak. It holds no state, so threads may share it; it pickles and survives a fork.

    Parameters
    ----------
    model : "water", "ultrasonic" or a model file's path
        With None, the water model, except that recordings at 88.2 kHz or more are `unsupported`: a plant recording
        must not be cleared by the water model by accident.

    Examples
    --------
    >>> Detector("water").score(np.zeros(80_000), 8000).status
    'no_signal'
    """

    def __init__(self, model: FilePath | Model | None = None) -> None:
        self._chosen = model is not None
        self.model = model if isinstance(model, Model) else load_model("water" if model is None else model)

    def __repr__(self) -> str:
        return f"<Detector {self.name}>"

    @property
    def name(self) -> str:
        """The model's name and hash."""
        return self.model.name

    @property
    def recipe(self) -> Recipe:
        return self.model.recipe

    def score(self, samples: ArrayLike, sample_rate: float | None = None) -> Result:
        """Judge samples of shape (n,) or (channels, n). Integers are PCM; floats have a full scale of 1."""
        rate = checked_rate(sample_rate)
        if cause := self._ambiguity(rate):
            return Result(status="unsupported", model=self.name, message=cause, sample_rate=rate)
        return score_recording(self.model, samples, rate)

    def score_file(self, source: FilePath | bytes | BinaryIO, *, name: str | None = None, **options: Any) -> Result:
        """Judge a path, bytes or a binary file, in bounded memory. A bad file gets a status, not an exception.

        `options` are those of `leakwise.read`: `max_seconds` limits an upload's decoded length, and `sample_rate` and
        `dtype` describe files that hold neither.
        """
        if name is None and isinstance(source, str | os.PathLike):
            name = os.fspath(source)
        try:
            with open_recording(source, name=name, **options) as recording:
                facts: dict[str, Any] = {"path": name, "start_time": recording.start_time, "device": recording.device}
                rate = recording.sample_rate
                if cause := self._ambiguity(rate):
                    return Result(status="unsupported", model=self.name, message=cause, sample_rate=rate, **facts)
                stream = Stream(self.model, rate, keep_s=math.inf)
                blocks = recording.blocks()
                block = next(blocks, None)
                while block is not None:  # Knowing the last block lets a short file go through in one batch.
                    following = next(blocks, None)
                    stream.feed(block, last=following is None)
                    block = following
                return stream.close(recording.notes, **facts)
        except UnreadableError as error:
            return Result(status="unreadable", model=self.name, message=str(error), path=name)

    def score_windows(self, windows: ArrayLike) -> Floats:
        """The network's scores, (n,), for windows at the model's rate: (n, window), or (n, microphones, window).

        A window that is constant or not finite scores NaN. A score is no verdict: half a second cannot show a leak.
        """
        recipe, array = self.model.recipe, np.asarray(windows)
        if array.shape == recipe.window_shape:
            array = array[None]
        if array.shape[1:] != recipe.window_shape:
            expected = ", ".join(map(str, recipe.window_shape))
            raise LeakwiseError(
                f"The windows have shape {array.shape}. This model takes (n, {expected}) at {recipe.sample_rate} Hz; "
                "use score() for a recording."
            )
        scores = np.empty(len(array), np.float32)
        for start in range(0, len(array), recipe.batch):
            scores[start : start + recipe.batch] = self._score_batch(as_samples(array[start : start + recipe.batch]))
        return scores

    def stream(self, sample_rate: float, *, recent_s: float | None = None, keep_s: float = 3600.0) -> Stream:
        """Start a feed. `result()` covers its last `recent_s` (default: six segments), `close()` its last `keep_s`."""
        if cause := self._ambiguity(checked_rate(sample_rate)):
            raise LeakwiseError(cause)
        return Stream(self.model, sample_rate, recent_s=recent_s, keep_s=keep_s)

    def warm_up(self) -> None:
        """Compile and allocate now, so that the first request is as fast as the rest. Call it before forking."""
        import soundfile

        recipe = self.model.recipe
        noise = np.random.default_rng(0).standard_normal((recipe.batch, *recipe.window_shape), np.float32) / 100
        self.score_windows(noise)
        for rate in (recipe.sample_rate, 2 * recipe.sample_rate):
            samples = np.resize(noise, round(recipe.min_valid_s * rate))
            soundfile.write(upload := io.BytesIO(), samples, rate, "PCM_16", format="WAV")
            Detector(self.model).score_file(upload.getvalue())

    def _score_batch(self, windows: Floats) -> Floats:
        inputs, rows = self.model.recipe.inputs(windows), windows.reshape(len(windows), -1)
        scores = self.model.network(inputs)
        # Another pass over every sample would cost a twentieth of the time, so look only where there is a sign.
        smallest = min(inputs.values(), key=lambda array: array.size)
        for row in np.flatnonzero((rows[:, 0] == rows[:, -1]) | np.isnan(smallest.reshape(len(rows), -1).sum(axis=1))):
            if not np.isfinite(rows[row]).all() or (rows[row] == rows[row, 0]).all():
                scores[row] = np.nan
        return scores

    def _ambiguity(self, sample_rate: float) -> str | None:
        if self._chosen or sample_rate < _PLANT_RATE:
            return None
        return (
            f"At {sample_rate:g} Hz this may be a plant recording. "
            "Choose the model: --model ultrasonic or --model water (model= in Python)."
        )
