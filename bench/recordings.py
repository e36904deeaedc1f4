"""Simulated sound to time things on."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
import soxr

from leakwise.simulation.water import SAMPLE_RATE, simulate_water


@cache
def sound(seconds: int, rate: int = SAMPLE_RATE) -> np.ndarray:
    scenes = np.concatenate([clip.samples[0] for clip in simulate_water(-(-min(seconds, 130) // 10), 10, seed=7)])
    return np.resize(soxr.resample(scenes, SAMPLE_RATE, rate), seconds * rate)


@cache
def windows(method: str, count: int) -> np.ndarray:
    if method == "water":
        return sound(-(-count // 2)).reshape(-1, 4000)[:count]
    rng = np.random.default_rng(0)
    x = rng.standard_normal((count, 4, 10_001), np.float32)
    coloured = x[..., 1:] + x[..., :-1] * rng.uniform(-1, 1, (count, 1, 1)).astype(np.float32)
    return coloured * rng.uniform(0.001, 0.1, (count, 4, 1)).astype(np.float32)


def at_own_rate(method: str, seconds: int) -> np.ndarray:
    """A recording, (channels, samples), that is `windows` end to end."""
    if method == "water":
        return sound(seconds)[None]
    return np.concatenate(windows(method, 10 * seconds), axis=1)


def long_file(path: Path, minutes: int, rate: int = 4096) -> Path:
    with soundfile.SoundFile(path, "w", rate, 1, "PCM_16") as file:
        for _ in range(minutes):
            file.write(sound(60, rate))
    return path


def many_files(folder: Path, count: int, rate: int = 4096) -> Path:
    """10 s files, a thousand to a folder. Past the first few they are hard links, which spares the disk."""
    originals = sound(120, rate).reshape(12, -1)
    for index in range(count):
        path = folder / f"{index // 1000:03d}" / f"{index:06d}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        if index < len(originals):
            soundfile.write(path, originals[index], rate, "PCM_16")
        else:
            os.link(folder / "000" / f"{index % len(originals):06d}.wav", path)
    return folder
