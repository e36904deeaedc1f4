"""Simulated examples that are made as training needs them. Only their patterns are kept."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from leakwise.datasets.clips import Clip
from leakwise.recipes.base import Recipe
from leakwise.simulation.ultrasonic import assorted_clips, plant_clips
from leakwise.simulation.ultrasonic.assorted import FAINTEST_LEAK_DB
from leakwise.simulation.ultrasonic.scenes import Plant
from leakwise.training.examples import Examples, clip_windows
from leakwise.training.run import Run

_SEEDS_FROM = 1000  # Clear of the seeds that people give `simulate`, so that these scenes are new ones.
# It is scenes that a network lacks, not frames of the same one. A take is a loop, and over a whole number of frames
# its tones would fall between the patterns' bins less often than real ones do.
_TAKE_FRAMES = 2.5


def examples_of(recipe: Recipe, clips: Iterable[Clip]) -> Examples:
    """Every frame of `clips`, with equal weights."""
    parts = []
    for clip in clips:
        windows = clip_windows(recipe, clip)
        parts.append(
            Examples(recipe.inputs(windows), np.full(len(windows), clip.leak), np.ones(len(windows), np.float32))
        )
    return Examples.join(parts)


def with_fewer_microphones(clip: Clip, rng: np.random.Generator) -> Clip:
    """The clip as heard by one or two of its microphones. One is the loudest in the band, so the label still holds."""
    best = int(np.diff(clip.samples[:, :20_000], 4).var(axis=1).argmax())
    other = int(rng.integers(len(clip.samples))) if rng.random() < 0.5 else best
    return replace(clip, samples=clip.samples[sorted({best, other})])


def simulated_examples(recipe: Recipe, plant: Plant, scenes: int, assorted: int, fewer: float, run: Run) -> Examples:
    """Scenes of `plant`, the share `fewer` of them with fewer microphones, and assorted clips."""
    seed = _SEEDS_FROM + run.seed
    rng = np.random.default_rng(seed)
    plant = replace(plant, snr_db=(FAINTEST_LEAK_DB, plant.snr_db[1]))
    seconds = _TAKE_FRAMES * recipe.window_s
    takes = plant_clips(plant, scenes, seconds=seconds, seed=seed)
    heard = (with_fewer_microphones(clip, rng) if rng.random() < fewer else clip for clip in takes)

    def clips() -> Iterator[Clip]:
        for done, clip in enumerate(chain(heard, assorted_clips(assorted, seconds=seconds, seed=seed))):
            run.progress(f"Simulating the {plant.name} plant", done, 2 * scenes + assorted)
            yield clip

    return examples_of(recipe, clips())
