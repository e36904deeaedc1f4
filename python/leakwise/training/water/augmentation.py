"""Fresh training windows for every epoch, so that the network learns leaks rather than sites.

The same backgrounds lie under both labels, so a site's sound says nothing. What is left to learn is whether a noise
like a leak's stands over the usual level.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft

from leakwise.datasets.clips import Clip
from leakwise.datasets.splits import balanced_weights
from leakwise.dsp import resample
from leakwise.recipes.base import Floats
from leakwise.recipes.water import WaterRecipe
from leakwise.simulation.water import simulate_water
from leakwise.training.examples import Examples, clip_windows

Spectra = NDArray[np.complex64]  # (windows, bins)
_EQ_POINTS_HZ = (30, 80, 200, 450, 900, 1800)
# Levels in the hiss band, in dB over the usual background, for sounds that have none of their own: the mean and the
# deviation. The first two overlap, as real ones do, so that the score rises smoothly with the level.
_LEAK_DB, _BACKGROUND_DB, _OTHER_SOUND_DB = (9.0, 5.0), (-1.5, 4.5), (9.0, 5.0)
_SPEEDS = (
    0.85,
    0.92,
    1.0,
    1.09,
    1.18,
)  # Playing at these moves the resonances, by which the network would know a site.
_TURNED_DOWN_DB = (-30.0, -15.0)  # A leak this much fainter than it was is lost in the background, and counts as none.
_LOUDER_DB, _LOUDER_SHARE = 30.0, 0.25  # Some leaks and other sounds are far louder, and must keep their labels.


@dataclass(frozen=True, kw_only=True)
class Augmentation:
    """The `[augmentation]` table of a settings file."""

    windows: int = 0  # Drawn for each epoch; 0 trains on the recordings as they are, as the paper does.
    real_leak_share: float = 0.6  # Of the leaks. Simulated ones make up the rest.
    real_no_leak_share: float = 0.8  # Of the backgrounds, likewise.
    other_sounds_share: float = 0.25  # Of the no-leak windows: these get a sound from no pipe over their background.
    mixed_share: float = 0.25  # Of the leak windows: these get a passing noise over them.
    swapped_share: float = 0.5  # Of all windows.
    simulated_scenes: int = 600
    equaliser_db: float = 6.0
    gain_db: float = 1.5


class Mixer:
    """Draws windows from real, simulated and other sounds, each site and class equally often."""

    def __init__(self, recipe: WaterRecipe, settings: Augmentation) -> None:
        self._recipe, self._settings = recipe, settings
        self._sounds: dict[Clip, list[Floats]] = {}  # At each speed.
        self._floors: dict[Clip, float] = {}
        self._simulated: list[Clip] = []
        hz = np.fft.rfftfreq(recipe.window, 1 / recipe.sample_rate)
        self._hiss = slice(*hz.searchsorted(recipe.hiss_band))
        corners = np.eye(len(_EQ_POINTS_HZ))
        self._curves = np.array([np.interp(np.log1p(hz), np.log(_EQ_POINTS_HZ), one) for one in corners], np.float32)

    def draw(self, clips: Sequence[Clip], other_sounds: Sequence[Clip], seed: Sequence[int]) -> Examples:
        settings, rng = self._settings, np.random.default_rng(seed)
        count = settings.windows
        usual = float(np.median([self._floors[clip] for clip in self._usable(clips, leak=False)]))
        leak = np.arange(count) < count // 2

        mixture = self._sources(clips, False, count, settings.real_no_leak_share, usual, _BACKGROUND_DB, rng)
        leaks = self._sources(clips, True, count, settings.real_leak_share, usual, _LEAK_DB, rng)
        # Some leaks and backgrounds change places, each at the other's level, so their spectra say nothing either.
        swapped = np.flatnonzero(rng.random(count) < settings.swapped_share)
        mixture[swapped], leaks[swapped] = (
            self._at_levels(leaks[swapped], usual * _amplitudes(rng.normal(*_BACKGROUND_DB, len(swapped)))),
            self._at_levels(mixture[swapped], usual * _amplitudes(rng.normal(*_LEAK_DB, len(swapped)))),
        )
        turned_down = _amplitudes(rng.uniform(*_TURNED_DOWN_DB, count))
        leaks *= np.where(leak[:, None], self._sometimes_louder(count, rng), turned_down)
        mixture += leaks

        if self._usable(other_sounds, leak=False):
            disturbed = rng.random(count) < np.where(leak, settings.mixed_share, settings.other_sounds_share)
            noises = self._picked(other_sounds, False, int(disturbed.sum()), rng)
            alone = usual * _amplitudes(rng.normal(*_OTHER_SOUND_DB, len(noises)))
            alone *= self._sometimes_louder(len(noises), rng)
            # Over a leak it stays the fainter in the hiss band, however loud it is below.
            over_leak = self._hiss_levels(leaks[disturbed]) * _amplitudes(rng.uniform(-20, -3, len(noises)))
            mixture[disturbed] += self._at_levels(noises, np.where(leak[disturbed, None], over_leak, alone))

        polarities = rng.choice(np.array([-1, 1], np.float32), (count, 1))
        mixture *= _amplitudes(rng.normal(0, settings.gain_db, count)) * polarities
        return Examples(self._recipe.inputs(fft.irfft(mixture, self._recipe.window)), leak, np.ones(count, np.float32))

    def _sources(
        self,
        clips: Sequence[Clip],
        leak: bool,
        count: int,
        real_share: float,
        usual: float,
        simulated_db: tuple[float, float],
        rng: Generator,
    ) -> Spectra:
        """Real windows at their own level, and simulated ones at `simulated_db` over `usual`, in random order."""
        if not self._simulated:
            scenes = simulate_water(max(2, self._settings.simulated_scenes), self._recipe.window_s + 0.25)
            self._simulated = [replace(scene, group=None) for scene in scenes]
        real = self._picked(clips, leak, round(count * real_share), rng)
        simulated = self._picked(self._simulated, leak, count - len(real), rng)
        simulated = self._at_levels(simulated, usual * _amplitudes(rng.normal(*simulated_db, len(simulated))))
        return np.concatenate([real, simulated])[rng.permutation(count)]

    def _picked(self, clips: Sequence[Clip], leak: bool, count: int, rng: Generator) -> Spectra:
        """Windows as a sensor with another response, but as sensitive in the hiss band, would hear them."""
        usable = self._usable(clips, leak)
        windows = np.empty((count, self._recipe.window), np.float32)
        chances = balanced_weights([clip.group or clip.name for clip in usable], [leak] * len(usable))
        chosen = rng.choice(len(usable), count, p=chances).tolist()
        speeds = rng.integers(len(_SPEEDS), size=count).tolist()
        for window, index, speed, place in zip(windows, chosen, speeds, rng.random(count).tolist(), strict=True):
            # Any start, not only the grid's: the network must not learn a window by heart.
            sound = self._sounds[usable[index]][speed]
            start = int(place * (len(sound) - len(window) + 1))
            window[:] = sound[start : start + len(window)]
        spectra = fft.rfft(windows)
        spectra[:, 0] = 0
        decibels = rng.normal(0, self._settings.equaliser_db, (count, len(self._curves))).astype(np.float32)
        responses = np.exp(decibels * np.float32(np.log(10) / 20) @ self._curves)
        return self._at_levels(spectra * responses, self._hiss_levels(spectra))

    def _usable(self, clips: Sequence[Clip], leak: bool) -> list[Clip]:
        for clip in clips:
            if clip not in self._sounds:
                windows = clip_windows(self._recipe, clip)
                self._sounds[clip] = [self._at_speed(windows.ravel(), speed) for speed in _SPEEDS]
                self._floors[clip] = float(np.median(self._hiss_levels(fft.rfft(windows)))) if len(windows) else 0.0
        return [clip for clip in clips if clip.leak == leak and len(self._sounds[clip][0])]

    def _at_speed(self, sound: Floats, speed: float) -> Floats:
        """A sound that would become shorter than a window stays as it is."""
        rate = self._recipe.sample_rate
        return (
            sound if len(sound) < speed * self._recipe.window else resample(sound, round(rate * speed), rate, rate / 4)
        )

    def _hiss_levels(self, spectra: Spectra) -> Floats:
        """Amplitudes, (windows, 1)."""
        parts = spectra[:, self._hiss].view(np.float32)
        return np.sqrt(np.einsum("ij,ij->i", parts, parts))[:, None] + np.float32(1e-20)

    def _at_levels(self, spectra: Spectra, levels: Floats) -> Spectra:
        return spectra * (levels / self._hiss_levels(spectra))

    @staticmethod
    def _sometimes_louder(count: int, rng: Generator) -> Floats:
        return _amplitudes(rng.uniform(0, _LOUDER_DB, count) * (rng.random(count) < _LOUDER_SHARE))


def _amplitudes(decibels: NDArray[np.float64]) -> Floats:
    """As a column."""
    return (10 ** (decibels / 20)).astype(np.float32)[:, None]
