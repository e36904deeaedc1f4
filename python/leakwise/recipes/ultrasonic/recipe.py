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
from leakwise.recipes.evidence import NETWORK, Cue, Evidence, Guard

# The patterns' transform is untapered, so loud audible sound spills into their band about 45 dB down. The evidence
# therefore has a tapered spectrum of its own, from the first fifth of each frame.
_TAPERED_SHARE = 5
_TONE_DB = 15.0
_SPECTRUM_BANDS = 12
_SWEEP = "The ultrasound is a sweeping tone, as from a ranging sensor, and not a hiss."
_CLICKS = "The ultrasound is a fast train of clicks, as from a bearing or sparking, and not a hiss."
_COMB = "The ultrasound is a dense comb of tones, as from power electronics, and not a hiss."
_MASKED = "Sweeps or bursts far louder than the hiss fill most frames, so the network cannot hear it."
_GUARDS = (
    # Noise has a peakiness of 0, give or take 0.2, and a sweep of about 0.12.
    Guard(name="slow_sweep", withholds="leak", cue="peakiness_db", side="below", limit=-0.9, reason=_SWEEP),
    Guard(name="sweep", withholds="leak", cue="sweep", side="above", limit=0.3, reason=_SWEEP),
    Guard(name="clicks", withholds="leak", cue="peakiness_db", side="above", limit=2.0, reason=_CLICKS),
    Guard(name="comb", withholds="leak", cue="comb_db", side="above", limit=10.0, reason=_COMB),
    Guard(name="lines", withholds="leak", cue="lines_db", side="above", limit=3.0, reason=_COMB),
    Guard(name="masked", withholds="leak", cue="lines_db", side="below", limit=-15.0, reason=_MASKED),
)
_FILTER_CLIFF_DB = 35.0  # In 4 kHz: nothing in air, and no microphone, falls this fast.
# The rounding noise of 16-bit samples, with dither, lies under -98 dBFS, and hides all but the top of a cliff.
_SHELF_DB, _SIXTEEN_BIT_DB = 6.0, -98.0
_EMPTY_BELOW_DB = 100.0  # Under the whole sound: more than any microphone's range.


@cache
def _kernels() -> Any:
    from leakwise.recipes.ultrasonic import kernels  # It loads Numba.

    return kernels


@dataclass(frozen=True, kw_only=True)
class UltrasonicRecipe(Recipe):
    """Frames of several microphones, heard in `band` (Hz), which the paper's weighting multiplies by `gain`."""

    method: ClassVar[str] = "ultrasonic"
    cues: ClassVar[tuple[Cue, ...]] = (
        Cue("rise_db", "band's rise over the sound below it", "dB", +1),
        Cue("spread_db", "band's unsteadiness", "dB"),
        Cue("tone_db", "strongest tone in the band", "dB"),
        Cue("comb_db", "mean height of tones in the band", "dB"),
        Cue("lines_db", "depth between close spectral lines", "dB"),
        Cue("peakiness_db", "peakiness beyond that of noise", "dB"),
        Cue("sweep", "likeness to a gliding tone", "of 1"),
        Cue("cliff_db", "drop at the top of the audio range", "dB"),
        Cue("shelf_db", "drop there from a level shelf", "dB"),
        Cue("upper_db", "level in the middle of the band", "dBFS"),
        Cue("total_db", "level of the whole sound", "dBFS"),
    )
    guards: ClassVar[tuple[Guard, ...]] = _GUARDS
    adapts_network: ClassVar[bool] = True
    claims_rates_from: ClassVar[float] = 88_200

    sample_rate: int = 100_000
    window: int = 10_000
    microphones: int = 4
    segment_s: float = 1.0
    min_valid_s: float = 0.5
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
        _kernels().measure_envelopes(measures, np.fft.ifft(whitened))
        return self._arranged(rms, spectrum, members), measures

    def evidence(self, measures: Floats, source_rate: float) -> tuple[Evidence, NDArray[np.float64]]:
        ranked = 10 * np.log10(np.sort(measures, axis=0) + np.float32(1e-30))
        low, high = (edge // _kernels().GROUP for edge in self._bins)
        smooth, (floor_db, *values) = _kernels().summarise(ranked, low, high)
        edges = np.round(self.bands.edges_hz * low / self.band[0]).astype(np.intp)
        power = np.add.reduceat(10 ** (smooth[: edges[-1]].astype(np.float64) / 10), edges[:-1])
        levels_db = floor_db + 10 * np.log10(power / power.sum())
        return dict(zip((cue.name for cue in self.cues), values, strict=True)), levels_db

    def describe(self, evidence: Evidence) -> list[str]:
        sentences = [
            f"The steady hiss from {self._band_name} is at {evidence['floor_db']:.0f} dBFS, and the whole sound at "
            f"{evidence['total_db']:.0f} dBFS."
        ]
        if (rise := evidence["rise_db"]) >= 6:
            more = " or more" if rise >= _kernels().MOST_RISE_DB else ""
            sentences.append(f"It stands {rise:.0f} dB{more} above the quietest sound below it, as a gas jet's does.")
        if evidence["tone_db"] >= _TONE_DB:
            sentences.append("The band also holds a tone, as from a motor drive or a bearing, which is not counted.")
        if evidence["spread_db"] >= 6:
            sentences.append(f"Bursts lift the band by {evidence['spread_db']:.0f} dB; a leak is what lies between.")
        if NETWORK.name in evidence:
            opinion = "a leak" if evidence[NETWORK.name] > 0 else "no leak"
            sentences.append(f"The network, which is deaf to gain, hears {opinion} in most frames.")
        return sentences

    def input_names(self) -> dict[str, tuple[str, ...]]:
        khz = np.linspace(*self.band, PATTERN_BANDS + 1) / 1000
        return {
            "rms": ("level of the whole sound",) * PATTERN_BLOCKS + ("level in the band",) * PATTERN_BLOCKS,
            "spectrum": tuple(f"{low:.1f}-{high:.1f} kHz" for low, high in pairwise(khz)),
        }

    def missing_band(self, evidence: Evidence) -> str | None:
        least_shelf = _SHELF_DB + 1.5 * max(0.0, evidence["floor_db"] - _SIXTEEN_BIT_DB)
        cut_off = evidence["cliff_db"] > _FILTER_CLIFF_DB or evidence["shelf_db"] > least_shelf
        if not cut_off and evidence["upper_db"] > evidence["total_db"] - _EMPTY_BELOW_DB:
            return None
        return (
            f"Most of the band from {self._band_name} is empty, without even a microphone's own noise: the recording "
            f"was upsampled from a slower one, or filtered. Record at {self.lowest_rate:g} Hz or more, unfiltered."
        )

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
    def _taper(self) -> Floats:
        """A Hann window, scaled so that each bin of flat noise reads as the power of the whole band."""
        taper = np.hanning(self.window // _TAPERED_SHARE + 1)[:-1]
        return (taper * math.sqrt(2 * (self._bins[1] - self._bins[0]) / np.mean(taper**2))).astype(np.float32)
