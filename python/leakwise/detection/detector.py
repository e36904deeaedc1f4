"""The detector: one model, and every way to ask it."""

import io
import math
import os
from collections.abc import Iterable, Iterator
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any, BinaryIO, Unpack

import numpy as np
from numpy.typing import ArrayLike

from leakwise._support.errors import LeakwiseError, UnreadableError
from leakwise._support.paths import FilePath
from leakwise.detection.baseline import Baseline, is_baseline_file
from leakwise.detection.judge import Judge, check_baseline
from leakwise.detection.learning import baseline_of
from leakwise.detection.result import Result
from leakwise.detection.rule import Rule
from leakwise.detection.state import StreamState
from leakwise.detection.stream import DEFAULT_KEEP_S, Stream
from leakwise.detection.windows import checked_rate
from leakwise.dsp import as_samples
from leakwise.model.file import Model, load_model
from leakwise.reading import ReadingOptions, find_recordings, open_recording
from leakwise.reading.channel_labels import Label
from leakwise.recipes import RECIPES
from leakwise.recipes.base import Floats, Recipe

DEFAULT_MODEL = "water"
Recordings = FilePath | Result | Iterable[FilePath | Result]
BaselineSource = Baseline | Recordings  # A path may also be that of a saved baseline.


class Detector:
    """Tells whether recordings leak. It holds no state, so threads may share it; it pickles and survives a fork.

    Parameters
    ----------
    model : "water", "ultrasonic", "water-fast", "ultrasonic-fast" or a model file's path
        The fast ones have small networks in place of the papers'. With None, the model of the baseline's method, or
        else the water model. Recordings at 88.2 kHz or more are then `unsupported`, lest it clear a plant by accident.

    Examples
    --------
    >>> import leakwise
    >>> sound, leaking = leakwise.simulate_water(2, seed=2)
    >>> detector = Detector("water")
    >>> baseline = detector.learn_baseline(detector.score(sound.samples, 8000))
    >>> detector.score(leaking.samples, 8000, baseline=baseline).verdict
    'leak'
    """

    def __init__(self, model: FilePath | Model | None = None) -> None:
        self.is_default = model is None
        self.model = model if isinstance(model, Model) else load_model(DEFAULT_MODEL if model is None else model)
        self._judge = Judge.of(self.model)

    def __repr__(self) -> str:
        return f"<Detector {self.name}>"

    @property
    def name(self) -> str:
        """The model's name and hash."""
        return self.model.name

    @property
    def recipe(self) -> Recipe:
        return self.model.recipe

    @property
    def rule(self) -> Rule:
        return self._judge.rule

    def score(
        self,
        samples: ArrayLike,
        sample_rate: float | None = None,
        *,
        baseline: BaselineSource | None = None,
        min_leak_s: float | None = None,
    ) -> Result:
        """Judge a recording held in memory.

        Parameters
        ----------
        samples : array_like, shape (n,) or (channels, n)
            Integers are PCM. Floats have a full scale of 1, or with a baseline any unit that it shares.
        sample_rate : float
            In Hz.
        baseline : Baseline, optional
            What this sensor usually hears, or anything that `as_baseline` takes. Without one, a shipped model decides
            only what is clear at any usual gain; a trained or adapted model uses its own.
        min_leak_s : float, optional
            How long a leak must last. By default it is the model's time, or the whole recording if that is shorter.

        Returns
        -------
        Result
        """
        rate, (detector, baseline) = checked_rate(sample_rate), self.with_baseline(baseline)
        if cause := detector._unsupported(rate):
            return Result(status="unsupported", model=detector.name, message=cause, sample_rate=rate)
        stream = Stream(detector._judge.against(baseline), rate, min_leak_s=min_leak_s)
        stream.feed(samples, last=True)
        return stream.close()

    def score_file(
        self,
        source: FilePath | bytes | BinaryIO,
        *,
        name: str | None = None,
        baseline: BaselineSource | None = None,
        min_leak_s: float | None = None,
        **options: Unpack[ReadingOptions],
    ) -> Result:
        """Judge a path, bytes or a binary file, in bounded memory. A bad file gets a status, not an exception.

        Parameters
        ----------
        name : str, optional
            Stands for the source in the result, and supplies its extension and clock time.
        baseline, min_leak_s
            As for `score`. A file with another number of channels than the baseline is `unsupported`.
        **options
            Those of `leakwise.read`: `max_seconds` limits an upload's decoded length, and `sample_rate` and `dtype`
            describe files that hold neither.

        Returns
        -------
        Result
        """
        detector, baseline = self.with_baseline(baseline)
        if name is None and isinstance(source, str | os.PathLike):
            name = os.fspath(source)
        try:
            with open_recording(source, name=name, **options) as recording:
                facts: dict[str, Any] = {"path": name, "start_time": recording.start_time, "device": recording.device}
                rate = recording.sample_rate
                labels = list(map(Label, recording.channel_names, recording.channel_units, strict=True))
                judge = detector._judge.against(baseline, labels)
                if cause := detector._unsupported(rate) or judge.refusal(recording.channels):
                    return Result(status="unsupported", model=detector.name, message=cause, sample_rate=rate, **facts)
                stream = Stream(judge, rate, min_leak_s=min_leak_s)
                blocks = recording.blocks()
                block = next(blocks, None)
                while block is not None:  # Knowing the last block lets a short file go through in one batch.
                    following = next(blocks, None)
                    stream.feed(block, last=following is None)
                    block = following
                return stream.close(recording.notes, is_partial=recording.is_partial, **facts)
        except UnreadableError as error:
            return Result(status="unreadable", model=detector.name, message=str(error), path=name)

    def score_windows(self, windows: ArrayLike) -> Floats:
        """The network's scores for windows at the model's rate. A score is no verdict: a window cannot show a leak.

        Parameters
        ----------
        windows : array_like, shape (n, window) or (n, microphones, window)

        Returns
        -------
        ndarray of float32, shape (n,)
            From 0 to 1; NaN for a window that is constant or not finite.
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
        if 0 < len(array) <= recipe.batch:
            return self._score_batch(as_samples(array))
        scores = np.empty(len(array), np.float32)
        for start in range(0, len(array), recipe.batch):
            scores[start : start + recipe.batch] = self._score_batch(as_samples(array[start : start + recipe.batch]))
        return scores

    def stream(
        self,
        sample_rate: float,
        *,
        baseline: BaselineSource | None = None,
        min_leak_s: float | None = None,
        recent_s: float | None = None,
        keep_s: float | None = None,
        state: bytes | None = None,
    ) -> Stream:
        """Start a feed, or carry one on.

        Parameters
        ----------
        baseline, min_leak_s
            As for `score`.
        recent_s, keep_s : float, optional
            How much `result()` and `close()` cover. By default, six segments and an hour.
        state : bytes, optional
            What `Stream.state` gave. It also supplies any of the other settings that are not given.

        Returns
        -------
        Stream
        """
        saved = None if state is None else StreamState.from_bytes(state)
        if saved:
            baseline = Baseline.from_dict(saved.baseline) if baseline is None and saved.baseline else baseline
            min_leak_s = saved.min_leak_s if min_leak_s is None else min_leak_s
            recent_s = saved.recent_s if recent_s is None else recent_s
            keep_s = (saved.keep_s or math.inf) if keep_s is None else keep_s
        keep_s = DEFAULT_KEEP_S if keep_s is None else keep_s
        detector, baseline = self.with_baseline(baseline)
        if cause := detector._unsupported(checked_rate(sample_rate)):
            raise LeakwiseError(cause)
        judge = detector._judge.against(baseline)
        stream = Stream(judge, sample_rate, recent_s=recent_s, keep_s=keep_s, min_leak_s=min_leak_s)
        if saved:
            stream.restore(saved)
        return stream

    def learn_baseline(
        self, recordings: Recordings, *, force: bool = False, **options: Unpack[ReadingOptions]
    ) -> Baseline:
        """Learn what a sensor usually hears.

        Parameters
        ----------
        recordings : paths, folders, glob patterns or Results
            Of one place or one make of sensor, mostly without a leak. Any that get no verdict are logged and left out.
        force : bool
            Learn even if half of them are `leak`. That sound then becomes the usual one.
        **options
            Those of `leakwise.read`.

        Returns
        -------
        Baseline
        """
        return self.as_baseline(baseline_of(self._results(_listed(recordings), options), force=force))

    def as_baseline(self, source: BaselineSource, **options: Unpack[ReadingOptions]) -> Baseline:
        """A baseline that suits this model, from a Baseline, the path of a saved one, or recordings to learn from."""
        if not isinstance(source, Baseline):
            items = _listed(source)
            saved = [item for item in items if not isinstance(item, Result) and _is_saved_baseline(Path(item))]
            if not saved:
                return self.learn_baseline(items, **options)
            if len(items) > 1:
                raise LeakwiseError(f"{saved[0]} is a whole baseline. Give it alone, or give only recordings.")
            source = Baseline.load(saved[0])
        return check_baseline(source, self._for(source).recipe)

    def with_baseline(self, source: BaselineSource | None, **options: Any) -> tuple[Detector, Baseline | None]:
        """The detector that judges against `source`, which only for the default can be another; and `as_baseline`."""
        baseline = None if source is None else self.as_baseline(source, **options)
        return self._for(baseline) if baseline else self, baseline

    def warm_up(self) -> None:
        """Compile and allocate now, so that the first request is as fast as the rest. Call it before forking."""
        import soundfile

        recipe = self.model.recipe
        noise = np.random.default_rng(0).standard_normal((recipe.batch, *recipe.window_shape), np.float32) / 100
        self.score_windows(noise)
        for rate in (recipe.sample_rate, 2 * recipe.sample_rate):
            samples = np.resize(noise, round(recipe.min_valid_s * rate))
            soundfile.write(upload := io.BytesIO(), samples, rate, "PCM_16", format="WAV")
            Detector(self.model).score_file(upload.getvalue()).to_dict()

    def _for(self, baseline: Baseline) -> Detector:
        is_other_method = baseline.method != self.recipe.method and baseline.method in RECIPES
        return _shipped(baseline.method) if self.is_default and is_other_method else self

    def _results(self, items: list[FilePath | Result], options: ReadingOptions) -> Iterator[Result]:
        yield from (item for item in items if isinstance(item, Result))
        if paths := [item for item in items if not isinstance(item, Result)]:
            yield from (self.score_file(path, **options) for path in find_recordings(paths))

    def _score_batch(self, windows: Floats) -> Floats:
        gain = self._judge.own_network_gain
        inputs = self.model.recipe.inputs(windows if gain is None else windows * gain)
        scores, rows = self.model.network(inputs), windows.reshape(len(windows), -1)
        # Another pass over every sample would cost a twentieth of the time, so look only where there is a sign.
        holds_nan = math.isnan(np.add.reduce(min(inputs.values(), key=attrgetter("size")), axis=None))
        ends = rows[:, :: rows.shape[1] - 1].tolist()
        for row, (first, last) in enumerate(ends):
            is_suspect = holds_nan or first == last
            if is_suspect and (not np.isfinite(rows[row]).all() or (rows[row] == first).all()):
                scores[row] = np.nan
        return scores

    def _unsupported(self, sample_rate: float) -> str | None:
        recipe = self.model.recipe
        if sample_rate < recipe.lowest_rate:
            return (
                f"The recording is sampled at {sample_rate:g} Hz, too slowly to hold the band of the {recipe.method} "
                f"method. Record at {recipe.lowest_rate:g} Hz or more."
            )
        for other in RECIPES.values() if self.is_default else ():
            if sample_rate >= other.claims_rates_from:
                return (
                    f"At {sample_rate:g} Hz this may be a recording for the {other.method} method. "
                    f"Choose the model: --model {other.method} or --model {recipe.method} (model= in Python)."
                )
        return None


_shipped = cache(Detector)


def _listed(recordings: Recordings) -> list[FilePath | Result]:
    items = list(recordings) if isinstance(recordings, Iterable) and not isinstance(recordings, str) else [recordings]
    if not all(isinstance(item, str | os.PathLike | Result) for item in items):
        raise LeakwiseError("A baseline is learnt from paths, folders or Results. Pass samples through score() first.")
    return items


def _is_saved_baseline(path: Path) -> bool:
    return path.suffix.lower() == ".json" or (path.is_file() and is_baseline_file(path))
