"""Buried water mains: the PCNN's inputs, and the evidence of a noise that never stops."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib import import_module
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from leakwise._support.errors import LeakwiseError
from leakwise.dsp import TFD_NAMES, spectrogram, water_inputs
from leakwise.recipes.base import NETWORK, Cue, Evidence, Floats, Inputs, Recipe

_RUMBLE_HZ = 60.0  # Below this, sensors and the ground differ more than leaks do.
_MOST_TONES = 0.5  # Of the power in the hiss band.
_MOST_HUM = 0.9  # Of all power: pipes ring at low frequencies, so more is allowed there.
_MOST_WANDER_DB = 6.0
_EMPTY_DB = -70.0  # Under the whole sound: further than a sensor's own hiss lies.


@cache
def _steady_noise() -> Any:
    """Imported late, since it loads Numba."""
    return import_module("leakwise.recipes.water.steady_noise")


@dataclass(frozen=True, kw_only=True)
class WaterRecipe(Recipe):
    """With `band = []` and `unit_level = false` the network's inputs are the paper's."""

    method: ClassVar[str] = "water"
    cues: ClassVar[tuple[Cue, ...]] = (
        Cue("floor_db", "noise floor", "dBFS", +1, uses_level=True),
        Cue("hiss_share_db", "hiss, against the whole sound", "dB", +1),
        Cue("unsteadiness", "unsteadiness", "log2 dB", -1),
        NETWORK,
        Cue("top_share_db", "top of the band, against the whole sound", "dB", 0),
        Cue("spread_db", "spread from quiet to loud", "dB", 0),
        Cue("tone_share", "share of tones in the hiss band", "", -1),
        Cue("hum_share", "share of tones in the whole sound", "", -1),
        Cue("ringing", "ringing of the pipe", "log2 dB", +1, only_for_likeness=True),
    )

    sample_rate: int = 8000
    window: int = 4000
    microphones: int = 1
    segment_s: float = 10.0
    min_valid_s: float = 2.0
    band: tuple[float, ...] = (20.0, 1800.0)  # Loggers sample at 4096 Hz: more would only tell devices apart.
    hiss_band: tuple[float, ...] = (300.0, 1800.0)  # Above most traffic and hum.
    unit_level: bool = True  # The network is deaf to gain, and the rule weighs the level itself.
    n_mfcc: int = 13
    n_mels: int = 24
    frame: int = 256
    hop: int = 128
    fmin: float = 20.0
    fmax: float = 2000.0

    def __post_init__(self) -> None:
        super().__post_init__()
        for band in (self.hiss_band, self.band or self.hiss_band):
            if [isinstance(edge, int | float) for edge in band] != [True, True] or not 0 <= band[0] <= band[
                1
            ] - 100 <= self.sample_rate / 2 - 100:
                raise LeakwiseError(
                    f"The band {list(band)} must be [low, high]: 100 Hz or wider, within half the rate."
                )
        if self.microphones != 1 or self.window_s < 0.1:
            raise LeakwiseError("The water method takes one channel at a time, in windows of 0.1 s or more.")
        if not self.unit_level:
            cues = [replace(cue, uses_level=True) if cue is NETWORK else cue for cue in self.cues]
            object.__setattr__(self, "cues", tuple(cues))

    @property
    def lowest_rate(self) -> float:
        return 2.2 * self.hiss_band[1]

    @property
    def keep_hz(self) -> float | None:
        return max(self.band[1], self.hiss_band[1]) if self.band else None

    @property
    def feature_names(self) -> tuple[str, ...]:
        names = [*(f"mfcc_{index}" for index in range(1, self.n_mfcc)), "energy"]
        return (*(prefix + name for prefix in ("", "delta_", "delta2_") for name in names), *TFD_NAMES)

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

    def analyse(self, windows: Floats, members: NDArray[np.intp]) -> tuple[Inputs, Floats]:
        bins = self._bin(_RUMBLE_HZ), self._bin(self.hiss_band[1])
        return self.inputs(windows), spectrogram(
            windows, self.window // 2, self.window // 4, n_fft=self._n_fft, bins=bins
        )

    def evidence(self, measures: Floats) -> Evidence:
        measuring, first_hiss = _steady_noise(), max(0, self._bin(self.hiss_band[0]) - self._bin(_RUMBLE_HZ))
        values = measuring.steady_noise(measures.reshape(-1, measures.shape[-1]), first_hiss)
        return dict(zip(measuring.NAMES, values, strict=True))

    def input_names(self) -> dict[str, tuple[str, ...]]:
        return {"features": self.feature_names}

    def objections(self, evidence: Evidence) -> list[str]:
        objections = []
        if evidence["tone_share"] > _MOST_TONES or evidence["hum_share"] > _MOST_HUM:
            objections.append(
                "Narrow tones carry most of the sound, as from a pump or mains hum; they may hide a leak."
            )
        if 2 ** evidence["unsteadiness"] > _MOST_WANDER_DB:
            objections.append("The level wanders too much for a leak.")
        return objections

    def reservations(self, evidence: Evidence) -> list[str]:
        if evidence["top_share_db"] > _EMPTY_DB:
            return []
        return ["The top of the band is empty, without even a sensor's own hiss: it was filtered, or upsampled."]

    def describe(self, evidence: Evidence) -> list[str]:
        low, high = self.hiss_band
        wander = 2 ** evidence["unsteadiness"]
        steadiness = "is steady" if wander < 1.5 else "varies a little" if wander < 3 else "comes and goes"
        likeness = "like" if evidence[NETWORK.name] >= 0 else "unlike"
        sentences = [
            f"In the quiet stretches the noise floor at {low:g}-{high:g} Hz is {evidence['floor_db']:.0f} dBFS.",
            f"The noise {steadiness}: the quieter stretches differ by {wander:.1f} dB.",
            f"Hiss, rather than rumble or tones, makes up {10 ** (evidence['hiss_share_db'] / 10):.0%} of the sound.",
            "Its spectrum is smooth, as that of sound in air is."
            if evidence["ringing"] < 0
            else "Its spectrum has resonances, as sound in a pipe does.",
            f"The network finds most half-seconds {likeness} noise in a pipe.",
        ]
        if evidence["hum_share"] > _MOST_TONES:
            sentences.append(f"Narrow tones, left out of the floor, carry {evidence['hum_share']:.0%} of the sound.")
        return sentences

    @cached_property
    def _n_fft(self) -> int:
        return 1 << (self.window // 2 - 1).bit_length()

    def _bin(self, frequency: float) -> int:
        return round(frequency * self._n_fft / self.sample_rate)
