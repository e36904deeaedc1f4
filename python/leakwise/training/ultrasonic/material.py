"""Simulated examples that are made as training needs them. Only their patterns are kept."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from leakwise.clips import Clip
from leakwise.recipes.base import Recipe
from leakwise.simulation.ultrasonic import assorted_clips, plant_clips
from leakwise.simulation.ultrasonic.scenes import SOURCE
from leakwise.training.examples import Examples, clip_windows
from leakwise.training.loop import Run

_SEEDS_FROM = 1000  # Clear of the seeds that people give `simulate`, so that these scenes are new ones.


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
    return replace(clip, samples=clip.samples[sorted({best, int(rng.choice([best, rng.integers(len(clip.samples))]))})])


def simulated_examples(recipe: Recipe, source_scenes: int, assorted: int, run: Run) -> Examples:
    """Scenes of the source plant, a third of them with fewer microphones, and assorted clips."""
    seed = _SEEDS_FROM + run.seed
    rng = np.random.default_rng(seed)

    def clips() -> Iterator[Clip]:
        for clip in plant_clips(SOURCE, source_scenes, seconds=max(0.5, recipe.window_s), seed=seed):
            yield with_fewer_microphones(clip, rng) if rng.random() < 1 / 3 else clip
        yield from assorted_clips(assorted, seconds=3 * recipe.window_s, seed=seed)

    def reported() -> Iterator[Clip]:
        for done, clip in enumerate(clips()):
            run.progress("Simulating", done, 2 * source_scenes + assorted)
            yield clip

    return examples_of(recipe, reported())
