"""Buried water mains: the PCNN's inputs, and the evidence of a noise that never stops."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from leakwise._support.errors import LeakwiseError
from leakwise.dsp import TFD_NAMES, spectrogram, water_inputs
from leakwise.dsp.core import kernels
from leakwise.dsp.water import water_feature_names
from leakwise.recipes.base import HELD_SHARE, Bands, Floats, Inputs, Recipe
from leakwise.recipes.evidence import UNHEARD, Cue, Evidence, Guard
from leakwise.recipes.water import wording
from leakwise.recipes.water.comb import comb_db

_RUMBLE_HZ = 60.0  # Below this, sensors and the ground differ more than leaks do.
_FLOOR_BANDS = 8  # About a third of an octave each.
_FEWEST_FLOOR_BANDS = 5  # What a recording at 2000 Hz holds of them.
_NARROWEST_BAND_HZ = 100
_KURTOSIS = TFD_NAMES.index("kurtosis") - len(TFD_NAMES)  # Among the features, which end with these.
# In the order in which cpp/kernels/steady_noise.cpp gives them.
_STEADY_NOISE_CUES = (
    "hiss_share_db",
    "wander_db",
    "spread_db",
    "tone_share",
    "hum_share",
    "top_share_db",
    "depth_db",
    "ringing_db",
    "fade_db",
    UNHEARD,
    "flicker",
)


@dataclass(frozen=True, kw_only=True)
class WaterRecipe(Recipe):
    """With `band = []` the network's inputs are the paper's."""

    method: ClassVar[str] = "water"
    cues: ClassVar[tuple[Cue, ...]] = wording.CUES
    guards: ClassVar[tuple[Guard, ...]] = wording.GUARDS

    sample_rate: int = 8000
    window: int = 4000
    microphones: int = 1
    segment_s: float = 10.0
    min_valid_s: float = 2.0
    band: tuple[float, ...] = (20.0, 1800.0)  # Loggers sample at 4096 Hz: more would only tell devices apart.
    hiss_band: tuple[float, ...] = (300.0, 1800.0)  # Above most traffic and hum.
    unit_level: bool = False  # True makes the network deaf to gain.
    n_mfcc: int = 13
    n_mels: int = 24
    frame: int = 256
    hop: int = 128
    fmin: float = 20.0
    fmax: float = 2000.0

    def __post_init__(self) -> None:
        super().__post_init__()
        for band in (self.hiss_band, self.band or self.hiss_band):
            if not self._is_band(band):
                raise LeakwiseError(
                    f"The band {list(band)} must be [low, high]: {_NARROWEST_BAND_HZ} Hz or wider, and within "
                    "half the rate."
                )
        if self.microphones != 1 or self.window_s < 0.1:
            raise LeakwiseError("The water method takes one channel at a time, in windows of 0.1 s or more.")
        if self.hiss_band[0] <= 0 or np.diff(self._edge_bins).min() < 1:
            raise LeakwiseError(f"hiss_band = {list(self.hiss_band)} is too low or narrow for the window. Widen it.")

    @property
    def hears_level(self) -> bool:
        return not self.unit_level

    @cached_property
    def lowest_rate(self) -> float:
        needed_hz = self.bands.edges_hz[self.bands.floor_from + _FEWEST_FLOOR_BANDS]
        return 100 * math.ceil(needed_hz / HELD_SHARE / 100)

    @cached_property
    def bands(self) -> Bands:
        low, high = self.hiss_band
        ratio = (high / low) ** (1 / _FLOOR_BANDS)
        below = min(max(0, math.floor(math.log(low / _RUMBLE_HZ, ratio))), _FLOOR_BANDS)
        return Bands((round(low / ratio**below, 1), float(high)), below + _FLOOR_BANDS, below)

    @property
    def keep_hz(self) -> float | None:
        return max(self.band[1], self.hiss_band[1]) if self.band else None

    @property
    def feature_names(self) -> tuple[str, ...]:
        return water_feature_names(self.n_mfcc)

    @property
    def constant_features(self) -> tuple[str, ...]:
        return ("mean", "rms", "std") if self.unit_level else ("mean",)

    def inputs(self, windows: Floats) -> Inputs:
        raw, features = water_inputs(
            windows,
            sample_rate=self.sample_rate,
            band=(self.band[0], self.band[1]) if self.band else None,
            unit_level=self.unit_level,
            n_mfcc=self.n_mfcc,
            n_mels=self.n_mels,
            frame=self.frame,
            hop=self.hop,
            fmin=self.fmin,
            fmax=self.fmax,
        )
        return {"raw": raw, "features": features}

    def analyse(self, windows: Floats, members: NDArray[np.intp], gains: Floats | None) -> tuple[Inputs, Floats]:
        """The measures are each window's spectrogram, with one more column that holds the window's kurtosis."""
        bins = self._edge_bins[0], self._edge_bins[-1] + 1
        measures = spectrogram(windows, self.window // 2, self.window // 4, n_fft=self._n_fft, bins=bins)
        inputs = self.inputs(windows if gains is None else windows * gains)
        measures[..., -1] = inputs["features"][:, _KURTOSIS, None]
        return inputs, measures

    def evidence(self, measures: Floats, source_rate: float) -> tuple[Evidence, NDArray[np.float64]]:
        bands = self.bands
        held = bisect_right(self._edge_bins, self._bin(HELD_SHARE * source_rate)) - 1
        edges = [edge - self._edge_bins[0] for edge in self._edge_bins[: held + 1]]
        values = kernels().steady_noise(measures, edges, bands.floor_from).tolist()
        levels_db = np.array(values[:held] + [math.nan] * (bands.count - held))
        evidence = dict(zip(_STEADY_NOISE_CUES, values[held:], strict=True))
        # Either sign of a leak in a pipe makes up for the other: ringing, or as steady a level as noise can have.
        evidence[wording.AIRBORNE.name] = evidence["wander_db"] - evidence["ringing_db"] / 2
        # A low rank, as for the levels: passing knocks do not count.
        evidence[wording.KURTOSIS.name] = sorted(measures[:, 0, -1].tolist())[len(measures) // 3]
        evidence[wording.COMB.name] = comb_db(measures[..., :-1], self._edge_bins[0], self.sample_rate / self._n_fft)
        # A leak may lie wholly in the bands that a slow recording lacks.
        held_share = (held - bands.floor_from) / _FLOOR_BANDS
        evidence[UNHEARD] = 1 - (1 - evidence[UNHEARD]) * held_share
        return evidence, levels_db

    def describe(self, evidence: Evidence) -> list[str]:
        return wording.describe(evidence, self.hiss_band)

    def input_names(self) -> dict[str, tuple[str, ...]]:
        return {"features": self.feature_names}

    def input_in_words(self, name: str) -> str:
        return wording.feature_in_words(name)

    def _is_band(self, band: tuple[float, ...]) -> bool:
        if len(band) != 2 or not all(isinstance(edge, int | float) for edge in band):
            return False
        low, high = band
        return low >= 0 and low + _NARROWEST_BAND_HZ <= high <= self.sample_rate / 2

    @cached_property
    def _n_fft(self) -> int:
        return 1 << (self.window // 2 - 1).bit_length()

    @cached_property
    def _edge_bins(self) -> list[int]:
        return [self._bin(edge) for edge in self.bands.edges_hz.tolist()]

    def _bin(self, frequency: float) -> int:
        return round(frequency * self._n_fft / self.sample_rate)
