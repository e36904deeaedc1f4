"""The ultrasonic method's recipe: two patterns a frame for the network, and what physics says about a hiss."""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from leakwise._support.errors import LeakwiseError
from leakwise.dsp.spectra import PATTERN_BANDS, PATTERN_BLOCKS, ultrasonic_patterns
from leakwise.recipes.base import Bands, Floats, Inputs, Recipe
from leakwise.recipes.evidence import FLOOR, Cue, Evidence, Guard
from leakwise.recipes.ultrasonic.cues import COHERENT, EXTERNAL, GUARDS, LOUDEST_SELF_NOISE_DB, MEASURED, MIRROR

# The patterns' transform is untapered, so loud audible sound spills into their band about 45 dB down. The evidence
# therefore has a tapered spectrum of its own, from the first fifth of each frame.
_TAPERED_SHARE = 5
_SPECTRUM_BANDS = 12
_TONE_DB, _BURSTS_DB = 15.0, 6.0  # From here they are worth a mention.
# Signs of upsampling. Every slower rate in common use divides one of these.
_SLOW_RATES = (44_100, 48_000, 64_000)
_MIRRORED = 0.15  # True ultrasound reads about 0.
_OFF_RATE_BINS = 13  # Well beyond the taper's main lobe.
_CLIFF_DB, _SHELF_DB = 35.0, 20.0  # In 4 kHz: nothing in air, and no microphone, falls this fast.
# The rounding noise of 16-bit samples, at any rate and with or without dither, hides all but the top of a cliff.
_ROUNDING_DB, _SHELF_OVER_ROUNDING_DB = (-114.0, -98.0), 8.0
_EMPTY_BELOW_DB = 100.0  # Under the whole sound: more than any microphone's range.


@cache
def _kernels() -> Any:
    from leakwise.recipes.ultrasonic import kernels  # It loads Numba.

    return kernels


def _neighbours(members: NDArray[np.intp]) -> NDArray[np.intp]:
    """Each window with the next microphone's, (pairs, 2). Repeats that only fill a set make no pair."""
    pairs = np.stack([members, np.roll(members, -1, axis=1)], axis=2)
    return pairs[pairs[..., 0] != pairs[..., 1]]


def _mirror(symmetries: Floats) -> float:
    """From frames' symmetries. A click is symmetric about every frequency, so rates nearby count against it."""
    at_rates, nearby = np.abs(symmetries.sum(axis=0).view(np.complex64)).reshape(2, -1)
    return max(0.0, float(at_rates.max() - 2 * nearby.mean())) / len(symmetries) if len(nearby) else 0.0


@dataclass(frozen=True, kw_only=True)
class UltrasonicRecipe(Recipe):
    """Frames of several microphones, heard in `band` (Hz), which the paper's weighting multiplies by `gain`."""

    method: ClassVar[str] = "ultrasonic"
    cues: ClassVar[tuple[Cue, ...]] = (*MEASURED, MIRROR, EXTERNAL)
    guards: ClassVar[tuple[Guard, ...]] = GUARDS
    adapts_network: ClassVar[bool] = True
    claims_rates_from: ClassVar[float] = 88_200

    sample_rate: int = 100_000
    window: int = 10_000
    microphones: int = 4
    segment_s: float = 1.0
    min_valid_s: float = 0.5
    persistence: int = 10  # An air gun or a valve's exhaust blows for a few seconds; a leak never stops.
    band: tuple[float, float] = (20_000.0, 40_000.0)
    gain: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.band) != 2 or not self.band[1] / 4 <= self.band[0] < self.band[1] <= self.sample_rate / 2:
            raise LeakwiseError(
                f"The recipe's band is {self.band!r}. Give [low, high] in Hz, at most two octaves wide and ending by "
                f"{self.sample_rate / 2:g}, half the sample_rate."
            )
        least = math.ceil(1000 * self.sample_rate / (self.band[1] - self.band[0]))
        if self.window < least:
            raise LeakwiseError(f"window={self.window} is too short to resolve the band. Use {least} or more.")
        if not 0 < self.gain < math.inf:
            raise LeakwiseError(f"The recipe's gain is {self.gain!r}. It must be above 0.")

    @property
    def lowest_rate(self) -> float:
        # A recorder's filter needs room above the band: 44.1 kHz holds 20 kHz.
        return min(self.sample_rate, round(self.band[1] * 44.1 / 20))

    @property
    def keep_hz(self) -> float:
        return self.band[1]

    @cached_property
    def bands(self) -> Bands:
        return Bands((float(self.band[0]), float(self.band[1])), _SPECTRUM_BANDS, 0)

    def inputs(self, windows: Floats) -> Inputs:
        singles = windows.reshape(-1, self.window)
        return self._arranged(*self._patterns(singles), np.arange(len(singles)).reshape(-1, self.microphones))

    def analyse(self, windows: Floats, members: NDArray[np.intp], gains: Floats | None) -> tuple[Inputs, Floats]:
        rms, spectrum = self._patterns(windows)
        piece = windows[:, : len(self._taper)]
        tapered = np.fft.rfft((piece - piece.mean(axis=1, keepdims=True)) * self._taper, norm="forward")
        measures, whitened = _kernels().measure(rms, spectrum, tapered, *self._bins, *self._scales)
        in_band = whitened[:, self._bins[0] :]
        _kernels().measure_envelopes(measures, np.fft.ifft(in_band))
        if len(pairs := _neighbours(members)):
            correlations = np.fft.ifft(in_band[pairs[:, 0]] * in_band[pairs[:, 1]].conj())
            _kernels().measure_coherence(measures, pairs, correlations, COHERENT)
        symmetries = _kernels().symmetries(measures, whitened, self._bins[0], self._slow_rates)
        return self._arranged(rms, spectrum, members), np.hstack([symmetries.view(np.float32), measures])

    def evidence(self, measures: Floats, source_rate: float) -> tuple[Evidence, NDArray[np.float64]]:
        split = 4 * len(self._slow_rates)  # Two complex symmetries for each.
        ranked = 10 * np.log10(np.sort(measures[:, split:], axis=0) + np.float32(1e-30))
        levels_db, floor_db, values = _kernels().summarise(ranked, self._band_edges)
        cues = dict(zip((cue.name for cue in MEASURED), values, strict=True))
        cues[MIRROR.name] = _mirror(measures[:, :split])
        cues[EXTERNAL.name] = float(cues["coherence"] >= COHERENT or floor_db > LOUDEST_SELF_NOISE_DB)
        return cues, levels_db

    def describe(self, evidence: Evidence) -> list[str]:
        sentences = [
            f"The steady hiss from {self._band_name} is at {evidence[FLOOR.name]:.0f} dBFS, and the whole sound at "
            f"{evidence['total_db']:.0f} dBFS."
        ]
        if evidence["coherence"] >= COHERENT:
            sentences.append("Two microphones hear the same ultrasound, so it is not their own noise.")
        if evidence["tone_db"] >= _TONE_DB:
            sentences.append("The band also holds a tone, as from a motor drive or a bearing, which is not counted.")
        if evidence["spread_db"] >= _BURSTS_DB:
            sentences.append(f"Bursts lift the band by {evidence['spread_db']:.0f} dB; a leak is what lies between.")
        return sentences

    def input_names(self) -> dict[str, tuple[str, ...]]:
        khz = np.linspace(*self.band, PATTERN_BANDS + 1) / 1000
        return {
            "rms": ("level of the whole sound",) * PATTERN_BLOCKS + ("level in the band",) * PATTERN_BLOCKS,
            "spectrum": tuple(f"{low:.1f}-{high:.1f} kHz" for low, high in pairwise(khz)),
        }

    def missing_band(self, evidence: Evidence) -> str | None:
        advice = f"Record at {self.lowest_rate:g} Hz or more, unfiltered."
        if evidence[MIRROR.name] > _MIRRORED:
            return (
                f"The band from {self._band_name} holds only a mirror image of audible sound: the recording was "
                f"upsampled from a slower one. {advice}"
            )
        is_rounding = _ROUNDING_DB[0] < evidence["upper_db"] < _ROUNDING_DB[1]
        shelf_limit_db = _SHELF_OVER_ROUNDING_DB if is_rounding else _SHELF_DB
        is_cut_off = evidence["cliff_db"] > _CLIFF_DB or evidence["shelf_db"] > shelf_limit_db
        is_empty = evidence["upper_db"] < evidence["total_db"] - _EMPTY_BELOW_DB
        if is_cut_off or is_empty:
            return (
                f"Most of the band from {self._band_name} is empty, without even a microphone's own noise: the "
                f"recording was upsampled from a slower one, or filtered. {advice}"
            )
        return None

    def _patterns(self, windows: Floats) -> tuple[Floats, Floats]:
        """Each single microphone's patterns, (m, 40)."""
        rms, spectrum = ultrasonic_patterns(
            windows[:, None], sample_rate=self.sample_rate, band=self.band, gain=self.gain, remove_offset=True
        )
        return rms[..., 0], spectrum[..., 0]

    def _arranged(self, rms: Floats, spectrum: Floats, members: NDArray[np.intp]) -> Inputs:
        patterns = _kernels().arrange(rms, spectrum, members, *self._scales)
        np.log10(patterns, out=patterns)
        patterns *= 20
        return {"rms": patterns[0], "spectrum": patterns[1]}

    @property
    def _band_name(self) -> str:
        return f"{self.band[0] / 1000:g} to {self.band[1] / 1000:g} kHz"

    @cached_property
    def _scales(self) -> tuple[np.float32, np.float32]:
        """What turns the weighted blocks, and the mean magnitude of flat noise, into RMS in the band."""
        bins = (self.band[1] - self.band[0]) * self.window / self.sample_rate
        return np.float32(1 / self.gain), np.float32(math.sqrt(2 * bins / math.pi))

    @cached_property
    def _bins(self) -> tuple[int, int]:
        """The band's edges in the tapered spectrum."""
        per_hz = self.window // _TAPERED_SHARE / self.sample_rate
        return round(self.band[0] * per_hz), round(self.band[1] * per_hz)

    @cached_property
    def _band_edges(self) -> NDArray[np.intp]:
        """Those of the quiet spectrum, in groups of bins."""
        return np.round(self.bands.edges_hz * self._bins[0] / self.band[0] / _kernels().GROUP).astype(np.intp)

    @cached_property
    def _slow_rates(self) -> NDArray[np.intp]:
        """The slow rates that would leave images in the band, then one near each, in bins."""
        rates = [rate for rate in _SLOW_RATES if 1.5 * self.band[0] < rate < 1.7 * self.band[1]]
        bins = np.round(np.array(rates) * self._bins[0] / self.band[0]).astype(np.intp)
        return np.concatenate([bins, bins + _OFF_RATE_BINS])

    @cached_property
    def _taper(self) -> Floats:
        """A Hann window, scaled so that each bin of flat noise reads as the power of the whole band."""
        taper = np.hanning(self.window // _TAPERED_SHARE + 1)[:-1]
        return (taper * math.sqrt(2 * (self._bins[1] - self._bins[0]) / np.mean(taper**2))).astype(np.float32)
