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
from leakwise.recipes.base import HELD_SHARE, Bands, Floats, Inputs, Levels, Recipe
from leakwise.recipes.evidence import FLOOR, NETWORK, UNHEARD, Cue, Evidence
from leakwise.recipes.guards import WATER_GUARDS, Guard
from leakwise.recipes.reasons import Reason

_RUMBLE_HZ = 60.0  # Below this, sensors and the ground differ more than leaks do.
_FLOOR_BANDS = 8  # About a third of an octave each.
_FEWEST_FLOOR_BANDS = 5  # What a recording at 2000 Hz holds of them.
_NARROWEST_BAND_HZ = 100
# Among the features, which end with these.
_KURTOSIS, _PEAK = (TFD_NAMES.index(name) - len(TFD_NAMES) for name in ("kurtosis", "max_abs"))
_LEAST_TONE_SHARE = 0.01  # Noise alone seems to hold up to this much.
# In the order in which cpp/kernels/steady_noise.cpp gives them, after the levels and the unheard share.
_MEASURED = (
    Cue("hiss_share_db", "hiss, against the whole sound", "dB"),
    # Steadiness tells a leak from rain, but between pipes it mostly tells night from day. So it only guards.
    Cue("wander_db", "wandering of the level", "dB"),
    Cue("spread_db", "loud moments over quiet ones", "dB"),
    Cue("tone_share", "share of tones in the hiss", ""),
    Cue("hum_share", "share of tones in the whole sound", ""),
    Cue("depth_db", "deepest hole in the spectrum", "dB"),
    Cue("ringing_db", "ringing of the pipe", "dB"),
    Cue("fade_db", "change of all bands together", "dB"),
    Cue("flicker", "coming and going of each added pitch", ""),
    Cue("added_wander_db", "wandering of the added sound", "dB"),
)
_DERIVED = (
    # A leak's noise buries what a quiet pipe lets through: knocks, passing sounds and faint tones.
    Cue("floor_over_peak_db", "noise floor, against the peaks", "dB", +1),
    Cue("tones_db", "tones, against the hiss", "dB", -1),
    Cue("airborne_db", "likeness to rain or machinery", "dB"),
    Cue("kurtosis", "spikiness of the calm moments", ""),
    Cue("constancy", "swell of single bands, against the floor's", ""),
)


@dataclass(frozen=True, kw_only=True)
class WaterRecipe(Recipe):
    """With `band = []` the network's inputs are the paper's."""

    method: ClassVar[str] = "water"
    cues: ClassVar[tuple[Cue, ...]] = (*_DERIVED, *_MEASURED)
    guards: ClassVar[tuple[Guard, ...]] = WATER_GUARDS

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
                limits = f"{_NARROWEST_BAND_HZ} Hz or wider, and within half the rate"
                raise LeakwiseError(f"The band {list(band)} must be [low, high]: {limits}.")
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
        """The measures are each window's spectrogram, with one more column: the window's kurtosis, then its peak."""
        bins = self._edge_bins[0], self._edge_bins[-1] + 1
        measures = spectrogram(windows, self.window // 2, self.window // 4, n_fft=self._n_fft, bins=bins)
        inputs = self.inputs(windows if gains is None else windows * gains)
        level = windows.std(axis=1) if self.unit_level else 1 if gains is None else 1 / gains[:, 0]
        measures[:, 0, -1] = inputs["features"][:, _KURTOSIS]
        measures[:, 1, -1] = inputs["features"][:, _PEAK] * level
        return inputs, measures

    def evidence(self, measures: Floats, rate: float, clipped: float, usual_db: Levels) -> tuple[Evidence, Levels]:
        bands = self.bands
        held = bisect_right(self._edge_bins, self._bin(HELD_SHARE * rate)) - 1
        edges = [edge - self._edge_bins[0] for edge in self._edge_bins[: held + 1]]
        values = kernels().steady_noise(measures, edges, bands.floor_from, usual_db).tolist()
        evidence = {cue.name: value for cue, value in zip(_MEASURED, values[held + 1 :], strict=True)}
        kurtoses, peaks = map(sorted, measures[:, :2, -1].T.tolist())
        floor = sum([10 ** (level / 10) for level in values[bands.floor_from : held]])
        evidence |= {
            "kurtosis": kurtoses[len(kurtoses) // 3],  # A low rank, as for the levels: passing knocks do not count.
            "floor_over_peak_db": 10 * math.log10(floor / (peaks[-2:][0] ** 2 + 1e-30)),  # Nor does one bang.
            UNHEARD: max(values[held], evidence["tone_share"]),
            # A siren passes through each band in turn, while their sum stays as it is.
            "constancy": evidence["fade_db"] / (evidence["spread_db"] + 1e-6),
            "tones_db": 10 * math.log10(evidence["tone_share"] + _LEAST_TONE_SHARE),
            # Either sign of a leak in a pipe makes up for the other: ringing, or as steady a level as noise can have.
            "airborne_db": evidence["wander_db"] - evidence["ringing_db"] / 2,
            # A leak that clips is mostly hiss. Where hum or rumble clips, the hiss is a small part of the sound.
            "overdrive_db": -evidence["hiss_share_db"] if clipped > 0.5 else 0.0,
        }
        return evidence, np.array(values[:held] + [math.nan] * (bands.count - held))

    def describe(self, evidence: Evidence) -> list[Reason]:
        band, hum_share = "{:g}-{:g} Hz".format(*self.hiss_band), evidence["hum_share"]
        heard = "a leak" if evidence[NETWORK.name] >= 0 else "no leak"
        reasons = [
            Reason("floor", f"In the quiet stretches the noise floor at {band} is {evidence[FLOOR.name]:.0f} dBFS."),
            Reason("network", f"The network hears {heard} most of the time."),
        ]
        if hum_share > 0.5:
            reasons.append(Reason("tones_left_out", f"Tones, which are left out, carry {hum_share:.0%} of the sound."))
        return reasons

    def input_names(self) -> dict[str, tuple[str, ...]]:
        return {"features": self.feature_names}

    def _is_band(self, band: tuple[float, ...]) -> bool:
        is_pair = len(band) == 2 and all(isinstance(edge, int | float) for edge in band)
        return is_pair and band[0] >= 0 and band[0] + _NARROWEST_BAND_HZ <= band[1] <= self.sample_rate / 2

    @cached_property
    def _n_fft(self) -> int:
        return 1 << (self.window // 2 - 1).bit_length()

    @cached_property
    def _edge_bins(self) -> list[int]:
        return [self._bin(edge) for edge in self.bands.edges_hz.tolist()]

    def _bin(self, frequency: float) -> int:
        return round(frequency * self._n_fft / self.sample_rate)
