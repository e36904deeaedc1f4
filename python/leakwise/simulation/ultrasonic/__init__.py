"""Simulated plants, heard by ultrasonic microphones."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from leakwise._support.errors import LeakwiseError
from leakwise._support.paths import FilePath
from leakwise._support.progress import Progress, silent
from leakwise.datasets.clips import Clip
from leakwise.simulation.ultrasonic.acoustics import RATE, Reals
from leakwise.simulation.ultrasonic.assorted import assorted_takes
from leakwise.simulation.ultrasonic.scenes import FIELD, SOURCE, TARGET, Plant, draw_scene
from leakwise.simulation.writing import write_clips

SECONDS = (0.5, 60.0)
MAX_SCENES = 100_000


def plant_clips(plant: Plant, scenes: int, *, seconds: float = 1.0, seed: int = 0) -> Iterator[Clip]:
    """Each scene twice, without its leak and with it. A scene is a group."""
    for number in range(scenes):
        scene = draw_scene(plant, number, seed)
        yield from _labelled(scene.record(seconds), scene.name, scene.category, plant.domain)


def assorted_clips(count: int, *, seconds: float = 1.0, seed: int = 0) -> Iterator[Clip]:
    """Backgrounds that follow no plant's physics, each without a leak and then with one, `count` clips in all."""
    for number in range(0, count, 2):
        group = f"assorted-{seed}-{number:04d}"
        takes, category = assorted_takes(np.random.default_rng([seed, number]), seconds)
        yield from _labelled(takes, group, category)[: count - number]


def _labelled(takes: list[Reals], group: str, category: str, domain: str | None = None) -> list[Clip]:
    return [
        Clip(
            name=f"{group}-{'leak' if leak else 'normal'}",
            samples=np.asarray(samples, np.float32),
            sample_rate=RATE,
            leak=leak,
            group=group,
            category=f"leak with {category}" if leak else category,
            domain=domain,
            simulated=True,
        )
        for leak, samples in zip((False, True), takes, strict=True)
    ]


def simulate_ultrasonic(
    out: FilePath,
    *,
    source_scenes: int = 60,
    target_scenes: int = 100,
    field_scenes: int = 0,
    seconds: float = 1.0,
    seed: int = 0,
    force: bool = False,
    progress: Progress = silent,
) -> int:
    """Write four-microphone recordings of simulated plants, and `labels.csv`, to a folder.

    Each scene gives two recordings, without its leak and with it, of 1.2 MB a second.

    Parameters
    ----------
    out : path
        The folder to write.
    source_scenes, target_scenes : int
        Scenes of the large source plant, and of the small target plant with its one kind of microphone.
    field_scenes : int
        Scenes of any place and any recorder, with faint jets, insects and bats. Their domain is "target".
    seconds : float
        The length of each recording, from 0.5 to 60.
    seed : int
        Random seed.
    force : bool
        Whether to replace files that differ.
    progress : callable, optional
        Called with a name, the recordings done and their total.

    Returns
    -------
    int
        How many recordings were written.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     simulate_ultrasonic(folder, source_scenes=0, target_scenes=1, seconds=0.5)
    2
    """
    scenes = source_scenes + target_scenes + field_scenes
    if min(source_scenes, target_scenes, field_scenes) < 0 or not 1 <= scenes <= MAX_SCENES:
        raise LeakwiseError(
            f"Cannot simulate {source_scenes} source, {target_scenes} target and {field_scenes} field scenes. "
            f"Ask for 1 to {MAX_SCENES:,} in all."
        )
    if not SECONDS[0] <= seconds <= SECONDS[1]:
        raise LeakwiseError(f"seconds={seconds} is out of range. A recording lasts {SECONDS[0]:g} to {SECONDS[1]:g} s.")
    if seed < 0:
        raise LeakwiseError(f"seed={seed} is negative. Use 0 or more.")

    def clips() -> Iterator[Clip]:
        plants = (SOURCE, source_scenes), (TARGET, target_scenes), (FIELD, field_scenes)
        for done, clip in enumerate(chain(*(plant_clips(*plant, seconds=seconds, seed=seed) for plant in plants))):
            progress("Simulating", done, 2 * scenes)
            yield clip

    return write_clips(clips(), Path(out), force=force)
