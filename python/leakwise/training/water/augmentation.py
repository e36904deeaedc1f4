"""Fresh training windows for every epoch, so that the network learns leaks rather than sites."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy import fft

from leakwise.datasets.clips import Clip
from leakwise.datasets.splits import balanced_weights
from leakwise.recipes.base import Floats, Recipe
from leakwise.simulation.water import simulate_water
from leakwise.training.examples import Examples, clip_windows

_EQ_POINTS_HZ = (30, 80, 200, 450, 900, 1800)


@dataclass(frozen=True, kw_only=True)
class Augmentation:
    """The `[augmentation]` table of a settings file."""

    windows: int = 0  # Drawn for each epoch; 0 trains on the recordings as they are, as the paper does.
    # Shares of each label's windows. Simulated scenes make up the rest.
    real_leak_share: float = 0.4
    real_no_leak_share: float = 0.0
    other_sounds_share: float = 0.5
    mixed_share: float = 0.25  # Of all windows: these get a quieter no-leak sound mixed over them.
    simulated_scenes: int = 6000
    equaliser_db: float = 4.0
    gain_db: float = 6.0


class Mixer:
    """Draws windows from real, simulated and other sounds, each site and class equally often."""

    def __init__(self, recipe: Recipe, settings: Augmentation) -> None:
        self._recipe, self._settings = recipe, settings
        self._windows: dict[Clip, Floats] = {}
        self._simulated: list[Clip] = []

    def draw(self, clips: Sequence[Clip], other_sounds: Sequence[Clip], seed: Sequence[int]) -> Examples:
        settings, rng = self._settings, np.random.default_rng(seed)
        if not self._simulated:
            scenes = simulate_water(settings.simulated_scenes, self._recipe.window_s + 0.25)
            self._simulated = [replace(scene, group=None) for scene in scenes]
        half = settings.windows // 2
        leaks = [self._pick(clips, True, round(half * settings.real_leak_share), rng)]
        clear = [
            self._pick(clips, False, round(half * settings.real_no_leak_share), rng),
            self._pick(other_sounds, False, round(half * settings.other_sounds_share), rng),
        ]
        for parts, label in ((leaks, True), (clear, False)):
            parts.append(self._pick(self._simulated, label, max(0, half - sum(map(len, parts))), rng))
        windows = np.concatenate([*leaks, *clear])
        leak = np.arange(len(windows)) < sum(map(len, leaks))

        mixed = rng.random(len(windows)) < settings.mixed_share
        over = windows[rng.choice(np.flatnonzero(~leak), mixed.sum())]
        level = windows[mixed].std(axis=1) / (over.std(axis=1) + 1e-12) * 10 ** (rng.uniform(-20, -3, len(over)) / 20)
        windows[mixed] += over * level[:, None].astype(np.float32)
        return Examples(self._recipe.inputs(self._equalised(windows, rng)), leak, np.ones(len(leak), np.float32))

    def _pick(self, clips: Sequence[Clip], leak: bool, count: int, rng: Generator) -> Floats:
        usable = [clip for clip in clips if clip.leak == leak and len(self._windows_of(clip))]
        picked = np.empty((count if usable else 0, self._recipe.window), np.float32)
        if len(picked):
            chances = balanced_weights([clip.group or clip.name for clip in usable], [leak] * len(usable))
            for row, index in zip(picked, rng.choice(len(usable), count, p=chances), strict=True):
                # Any start, not only the grid's: the network must not learn a window by heart.
                sound = self._windows[usable[index]].ravel()
                start = rng.integers(len(sound) - len(row) + 1)
                row[:] = sound[start : start + len(row)]
        return picked - picked.mean(axis=1, keepdims=True)

    def _windows_of(self, clip: Clip) -> Floats:
        if clip not in self._windows:
            self._windows[clip] = clip_windows(self._recipe, clip)
        return self._windows[clip]

    def _equalised(self, windows: Floats, rng: Generator) -> Floats:
        """Another sensor's response, gain and polarity."""
        octaves = np.log2(np.fft.rfftfreq(self._recipe.window, 1 / self._recipe.sample_rate) + 1)
        curves = np.array([np.interp(octaves, np.log2(_EQ_POINTS_HZ), point) for point in np.eye(len(_EQ_POINTS_HZ))])
        decibels = rng.normal(0, self._settings.equaliser_db, (len(windows), len(curves)))
        decibels += rng.normal(0, self._settings.gain_db, (len(windows), 1))
        response = np.exp((decibels * np.log(10) / 20).astype(np.float32) @ curves.astype(np.float32))
        response *= rng.choice(np.array([-1, 1], np.float32), (len(windows), 1))
        return fft.irfft(fft.rfft(windows) * response, self._recipe.window)
