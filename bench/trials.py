"""The recordings of the proving ground, each with the baseline that it is judged against."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np

import plain_rules
from leakwise import Baseline, Clip, Detector
from leakwise.dsp import resample
from leakwise.simulation.ultrasonic.acoustics import RATE
from leakwise.simulation.ultrasonic.mixing import mix_leak
from leakwise.simulation.ultrasonic.scenes import FIELD, HELD_OUT_SEED, TARGET, draw_scene
from leakwise.training.trials import baseline_for_model
from plain_rules import FLOOR_AND_PEAK, Regressions, band_db, plain_measures
from water_folds import GAINS_DB, Fold

ADDED_DB = 6
# Logger 05574 was moved between its recordings, but for these two days.
ONE_PLACE_ON_TWO_DAYS = ("00241_", "05540_", "05553_", "07642_", "07645_", "05574_201810")
MOVED_LOGGER = "05574"
_JETS, _SCENES = 8, 15


class Judges(NamedTuple):
    """The model and the plain rule, with what both know of the sensor."""

    detector: Detector
    baseline: Baseline | None
    plain: Callable[[Clip], str]


Trial = tuple[Judges, Clip]
Trials = dict[str, list[Trial]]  # By what they are judged against.


def with_leak(background: Clip, leak: Clip) -> Clip:
    """A real leak whose floor stands ADDED_DB over the background's."""
    gain = 10 ** ((plain_measures(background)["floor"] + ADDED_DB - plain_measures(leak)["floor"]) / 20)
    sound = resample(leak.samples - leak.samples.mean(), leak.sample_rate, background.sample_rate, 1800)
    mixed = background.samples + np.float32(gain) * np.resize(sound, background.samples.shape)
    return replace(leak, samples=mixed, sample_rate=background.sample_rate)


def halves(clip: Clip) -> list[Clip]:
    return [replace(clip, samples=half) for half in np.array_split(clip.samples, 2, axis=1)]


def slowed(clip: Clip, rate: int) -> Clip:
    return replace(clip, samples=resample(clip.samples, clip.sample_rate, rate, 0.46 * rate), sample_rate=rate)


def gained(clip: Clip, gain_db: float) -> Clip:
    return replace(clip, samples=clip.samples * np.float32(10 ** (gain_db / 20)))


def quietest(clip: Clip, seconds: float) -> Clip:
    size, step = round(seconds * clip.sample_rate), round(clip.sample_rate / 4)
    stretches = np.lib.stride_tricks.sliding_window_view(clip.samples[0], size)[::step]
    return replace(clip, samples=stretches[stretches.std(axis=1).argmin()][None])


def is_same_place(first: Clip, second: Clip) -> bool:
    names = Path(first.name).name, Path(second.name).name
    return any(all(name.startswith(start) for name in names) for start in ONE_PLACE_ON_TWO_DAYS)


def water_trials(folds: Sequence[Fold]) -> Trials:
    trials: Trials = defaultdict(list)
    for fold in folds:
        for against, judges, clips in (*_one_place(fold), *_many_places(fold)):
            trials[against] += [(judges, clip) for clip in clips]
    return trials


def _one_place(fold: Fold) -> Iterator[tuple[str, Judges, list[Clip]]]:
    detector = Detector(fold.model)
    quiet, leaks = ([clip for clip in fold.clips if clip.leak == leak] for leak in (False, True))

    def place(*usual: Clip) -> Judges:
        return Judges(detector, baseline_for_model(fold.model, usual), partial(plain_rules.against_place, usual))

    def both(clip: Clip) -> list[Clip]:
        return [clip, *(with_leak(clip, leak) for leak in leaks)]

    for clip in quiet:
        first, second = halves(clip)
        yield "its place, the same day", place(first), both(second)
        yield "its place, sampled at 2000 Hz", place(slowed(first, 2000)), both(second)
        yield "its place, but it is sampled at 2000 Hz", place(first), [slowed(each, 2000) for each in both(second)]
    for usual, clip in permutations(quiet, 2):
        if is_same_place(usual, clip):
            yield "its place, another day", place(usual), both(clip)
            first, second = halves(clip)
            yield "its place, that day and another", place(usual, first), both(second)
        if clip.group == MOVED_LOGGER == usual.group:
            yield "its logger, since moved", place(usual), [clip]
    for usual in (clip for clip in fold.rest if not clip.leak):
        yield "another place", place(usual), [*quiet, *leaks]


def _many_places(fold: Fold) -> Iterator[tuple[str, Judges, list[Clip]]]:
    detector = Detector(fold.model)
    make = Judges(detector, fold.make, Regressions(FLOOR_AND_PEAK, 0.65, fold.rest).verdict)
    nothing = Judges(detector, None, Regressions(FLOOR_AND_PEAK, 0.75, fold.rest, GAINS_DB).verdict)
    yield "its make", make, fold.clips
    yield "nothing", nothing, [gained(clip, gain_db) for clip in fold.clips for gain_db in GAINS_DB]
    yield "its make; its quietest 3 s", make, [quietest(clip, 3) for clip in fold.clips]
    yield "its make; it is sampled at 2000 Hz", make, [slowed(clip, 2000) for clip in fold.clips]
    yield "the loggers; an everyday sound", make, fold.other_sounds
    yield "nothing; an everyday sound", nothing, fold.other_sounds
    by_floor = sorted((clip for clip in fold.rest if not clip.leak), key=lambda clip: plain_measures(clip)["floor"])
    noisy = by_floor[2 * len(by_floor) // 3 :]
    plain = Regressions(FLOOR_AND_PEAK, 0.65, [*noisy, *(clip for clip in fold.rest if clip.leak)])
    yield (
        "the noisiest third of its make",
        Judges(detector, baseline_for_model(fold.model, noisy), plain.verdict),
        fold.clips,
    )


def ultrasonic_trials(detector: Detector, recordings: Sequence[Clip]) -> Trials:
    """Every jet is simulated. No public recording of a real one is known."""
    trials: Trials = defaultdict(list)
    rng = np.random.default_rng(HELD_OUT_SEED)
    nothing = Judges(detector, None, partial(plain_rules.over_limit, plain_rules.best_threshold_db(FIELD)))

    def judges(*usual: Clip) -> Judges:
        limit_db = np.median([band_db(clip.samples, clip.sample_rate) for clip in usual], axis=0) + plain_rules.RISE_DB
        return Judges(detector, baseline_for_model(detector.model, usual), partial(plain_rules.over_limit, limit_db))

    def jet(clip: Clip, snr_db: float) -> Clip:
        return replace(clip, samples=mix_leak(clip.samples, clip.sample_rate, snr_db, rng), leak=True)

    pairs = [halves(clip) for clip in recordings if clip.duration_s >= 2 * detector.recipe.min_valid_s]
    for usual, clip in pairs:
        place, others = judges(usual), [other for other, _ in pairs if other is not usual]
        faint, loud = ([jet(clip, snr_db) for _ in range(_JETS)] for snr_db in (ADDED_DB, 20))
        trials["its place"] += [(place, each) for each in (*[clip] * _JETS, *faint)]
        trials["its place; a jet 20 dB up"] += [(place, each) for each in loud]
        trials["another recorder and place"] += [(judges(other), each) for other in others for each in (clip, faint[0])]
        trials["the other recorders"] += [(judges(*others), each) for each in (clip, loud[0])]
        trials["nothing"] += [(nothing, each) for each in (*[clip] * 4, *loud[:4])]
    for plant in (TARGET, FIELD):
        for number in range(_SCENES):
            takes = draw_scene(plant, number, HELD_OUT_SEED).record(1, (None, None, 0.0))
            name = f"{plant.name} {number}"
            usual, *clips = (
                Clip(name=name, samples=take, sample_rate=RATE, leak=take is takes[2], group=name) for take in takes
            )
            trials["its place, a simulated plant"] += [(judges(usual), clip) for clip in clips]
            trials["nothing, a simulated plant"] += [(nothing, clip) for clip in clips]
    return trials
