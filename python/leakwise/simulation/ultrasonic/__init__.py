"""Simulated plants, heard by ultrasonic microphones."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from leakwise._support.errors import LeakwiseError
from leakwise._support.paths import FilePath
from leakwise._support.progress import Progress, silent
from leakwise.datasets.clips import Clip
from leakwise.simulation.ultrasonic.acoustics import RATE
from leakwise.simulation.ultrasonic.assorted import assorted_clip
from leakwise.simulation.ultrasonic.scenes import SOURCE, TARGET, Plant, draw_scene
from leakwise.simulation.writing import write_clips

SECONDS = (0.5, 60.0)
MAX_SCENES = 100_000


def plant_clips(plant: Plant, scenes: int, *, seconds: float = 1.0, seed: int = 0) -> Iterator[Clip]:
    """Each scene twice, without its leak and with it. A scene is a group."""
    for number in range(scenes):
        scene = draw_scene(plant, number, seed)
        for leak, samples in zip((False, True), scene.record(seconds), strict=True):
            yield Clip(
                name=f"{scene.name}-{'leak' if leak else 'normal'}",
                samples=np.asarray(samples, np.float32),
                sample_rate=RATE,
                leak=leak,
                group=scene.name,
                category=f"leak with {scene.category}" if leak else scene.category,
                domain=plant.domain,
                simulated=True,
            )


def assorted_clips(count: int, *, seconds: float = 1.0, seed: int = 0) -> Iterator[Clip]:
    """Hisses, and other sounds in turn, that follow no plant's physics."""
    for number in range(count):
        leak, name = number % 2 == 1, f"assorted-{seed}-{number:04d}"
        samples, category = assorted_clip(np.random.default_rng([seed, number]), leak=leak, seconds=seconds)
        yield Clip(
            name=name,
            samples=np.asarray(samples, np.float32),
            sample_rate=RATE,
            leak=leak,
            group=name,
            category=category,
            simulated=True,
        )


def simulate_ultrasonic(
    out: FilePath,
    *,
    source_scenes: int = 60,
    target_scenes: int = 100,
    seconds: float = 1.0,
    seed: int = 0,
    force: bool = False,
    progress: Progress = silent,
) -> int:
    """Write four-microphone recordings of both plants, and `labels.csv`, to the folder `out`. Returns how many.

    Each scene gives two recordings, without its leak and with it, of 1.2 MB a second.
    """
    scenes = source_scenes + target_scenes
    if min(source_scenes, target_scenes) < 0 or not 1 <= scenes <= MAX_SCENES:
        raise LeakwiseError(
            f"Cannot simulate {source_scenes} source and {target_scenes} target scenes. "
            f"Ask for 1 to {MAX_SCENES:,} in all."
        )
    if not SECONDS[0] <= seconds <= SECONDS[1]:
        raise LeakwiseError(f"seconds={seconds} is out of range. A recording lasts {SECONDS[0]:g} to {SECONDS[1]:g} s.")
    if seed < 0:
        raise LeakwiseError(f"seed={seed} is negative. Use 0 or more.")

    def clips() -> Iterator[Clip]:
        plants = (SOURCE, source_scenes), (TARGET, target_scenes)
        for done, clip in enumerate(chain(*(plant_clips(*plant, seconds=seconds, seed=seed) for plant in plants))):
            progress("Simulating", done, 2 * scenes)
            yield clip

    return write_clips(clips(), Path(out), force=force)
