"""The ultrasonic method's recipe: two patterns a frame for the network, and what physics says about a hiss."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from leakwise import _core
from leakwise._support.errors import LeakwiseError
from leakwise.dsp.arguments import as_samples
from leakwise.dsp.core import kernels, plan
from leakwise.dsp.spectra import PATTERN_BANDS, PATTERN_BLOCKS, patterns_plan
from leakwise.recipes.base import Bands, Floats, Inputs, Levels, Recipe
from leakwise.recipes.evidence import BELOW_BAND, CLIPPED_SHARE, COHERENCE, FLOOR, Cue, Evidence
from leakwise.recipes.guards import ULTRASONIC_GUARDS, Guard
from leakwise.recipes.reasons import Reason

# Unrelated noise reaches about 0.17 by chance, and a jet in an echoing room seldom stays under 0.3.
COHERENT = 0.3
NO_PAIR = 0.01  # A microphone reads less only if there is no other to compare it with.
# The noisiest recorders known make -43 dBFS in the band. Add 12 dB of gain, and 3 dB for a hump.
LOUDEST_SELF_NOISE_DB = -28.0
FAINTEST_JET_DB = -64.0  # Echoes can make a jet incoherent. Over a quiet recorder's noise, a faint one is this loud.
# In the order in which the core's `summarise` gives them.
MEASURED = (
    Cue("spread_db", "band's unsteadiness", "dB"),
    Cue("pulsing_db", "fall of the hiss between fast pulses", "dB"),
    Cue("tone_db", "strongest tone in the band", "dB"),
    Cue("comb_db", "ripple of a comb of tones, beyond noise's", "dB"),
    Cue("lines_db", "depth between close spectral lines", "dB"),
    Cue("peakiness_db", "peakiness beyond that of noise", "dB"),
    COHERENCE,
    Cue("cliff_db", "drop at the top of the audio range", "dB"),
    Cue("shelf_db", "drop there from a level shelf", "dB"),
    Cue("upper_db", "level in the middle of the band", "dBFS"),
    Cue("total_db", "level of the whole sound", "dBFS"),
    Cue("mirror", "likeness to an image of audible sound", "of 1"),
    BELOW_BAND,
)
EXTERNAL = Cue("external", "hiss cannot be the recorder's own", "(1 is yes)")
INTERNAL = Cue("internal", "hiss can only be the recorder's own", "(1 is yes)")

# The patterns' transform is untapered, so loud audible sound spills into their band about 45 dB down. The evidence
# therefore has a tapered spectrum of its own, from the first fifth of each frame.
_TAPERED_SHARE = 5
_SPECTRUM_BANDS = 12
_TONE_DB, _BURSTS_DB = 15.0, 6.0  # From here they are worth a mention.
# Signs of upsampling. Every slower rate in common use divides one of these.
_SLOW_RATES = (44_100, 48_000, 64_000)
_MIRRORED = 0.15  # True ultrasound reads about 0.
_CLIFF_DB, _SHELF_DB = 35.0, 20.0  # In 4 kHz: nothing in air, and no microphone, falls this fast.
# The rounding noise of 16-bit samples, at any rate and with or without dither, hides all but the top of a cliff.
_ROUNDING_DB, _SHELF_OVER_ROUNDING_DB = (-114.0, -98.0), 8.0
_EMPTY_BELOW_DB = 100.0  # Under the whole sound: more than any microphone's range.
_DISTORTION_DB = 10.0  # Clipping puts less than this into the band, whereas a jet that clips is mostly in it.


def _hiss_plan(window: int, sample_rate: int, bands: Bands) -> _core.HissPlan:
    size, band = window // _TAPERED_SHARE, bands.range_hz
    low, high = (round(edge * (size / sample_rate)) for edge in band)
    taper = np.hanning(size + 1)[:-1]
    taper *= math.sqrt(2 * (high - low) / np.mean(taper**2))  # Each bin of flat noise reads as the whole band's power.
    groups = (size // 2 + 1) // _core.HISS_GROUP
    edges = [min(round(hz * low / band[0] / _core.HISS_GROUP), groups) for hz in bands.edges_hz]
    # Only these would leave images in the band.
    slow_rates = [round(rate * low / band[0]) for rate in _SLOW_RATES if 1.5 * band[0] < rate < 1.7 * band[1]]
    return kernels().hiss(taper.astype(np.float32), (low, high), edges, slow_rates, COHERENT)


@dataclass(frozen=True, kw_only=True)
class UltrasonicRecipe(Recipe):
    """Frames of several microphones, heard in `band` (Hz), which the paper's weighting multiplies by `gain`."""

    method: ClassVar[str] = "ultrasonic"
    cues: ClassVar[tuple[Cue, ...]] = (*MEASURED, EXTERNAL, INTERNAL)
    guards: ClassVar[tuple[Guard, ...]] = ULTRASONIC_GUARDS
    leeway: ClassVar[float] = 0.5  # The band holds mostly the recorder's own hiss, which is the same every day.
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
        measures = self._hiss.measure(as_samples(windows), rms, spectrum, self._scales, members)
        return self._arranged(rms, spectrum, members), measures

    def evidence(self, measures: Floats, rate: float, clipped: float, usual_db: Levels) -> tuple[Evidence, Levels]:
        values = self._hiss.summarise(measures).tolist()
        floor_db, *measured = values[_SPECTRUM_BANDS:]
        cues = {cue.name: value for cue, value in zip(MEASURED, measured, strict=True)}
        cues[EXTERNAL.name] = float(cues["coherence"] >= COHERENT or floor_db > LOUDEST_SELF_NOISE_DB)
        cues[INTERNAL.name] = float(NO_PAIR < cues["coherence"] < COHERENT and floor_db <= FAINTEST_JET_DB)
        return cues, np.array(values[:_SPECTRUM_BANDS])

    def describe(self, evidence: Evidence) -> list[Reason]:
        floor = f"The steady hiss from {self._band_name} is at {evidence[FLOOR.name]:.0f} dBFS"
        reasons = [Reason("floor", f"{floor}, and the whole sound at {evidence['total_db']:.0f} dBFS.")]
        if evidence["coherence"] >= COHERENT:
            reasons.append(Reason("coherent", "Two microphones hear the same ultrasound, so it is not their own."))
        if evidence["tone_db"] >= _TONE_DB:
            reasons.append(Reason("tones_left_out", "The band also holds a tone, as from a drive, which is left out."))
        if (lift_db := evidence["spread_db"]) >= _BURSTS_DB:
            reasons.append(Reason("bursts", f"Bursts lift the band by {lift_db:.0f} dB; a leak is what lies between."))
        return reasons

    def input_names(self) -> dict[str, tuple[str, ...]]:
        khz = np.linspace(*self.band, PATTERN_BANDS + 1) / 1000
        return {
            "rms": ("level of the whole sound",) * PATTERN_BLOCKS + ("level in the band",) * PATTERN_BLOCKS,
            "spectrum": tuple(f"{low:.1f}-{high:.1f} kHz" for low, high in pairwise(khz)),
        }

    def missing_band(self, evidence: Evidence) -> str | None:
        advice = f"Record at {self.lowest_rate:g} Hz or more, unfiltered."
        if evidence["mirror"] > _MIRRORED:
            return (
                f"The band from {self._band_name} holds only a mirror image of audible sound: the recording was "
                f"upsampled from a slower one. {advice}"
            )
        if evidence[CLIPPED_SHARE] > 0.5 and evidence[FLOOR.name] < evidence["total_db"] - _DISTORTION_DB:
            return (
                f"Audible sound overdrives the recorder, and the distortion fills the band from {self._band_name}. "
                "Lower the gain, or filter that sound out before the amplifier."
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
        """Each single microphone's patterns, (m, 40). The network would turn other rounding into other scores."""
        remove_offset = rounds_alike = True
        patterns = plan(patterns_plan, self.window, self.sample_rate, self.band, self.gain, remove_offset, rounds_alike)
        values = patterns.run(as_samples(windows))
        return values[:, : 2 * PATTERN_BLOCKS].copy(), values[:, 2 * PATTERN_BLOCKS :].copy()

    def _arranged(self, rms: Floats, spectrum: Floats, members: NDArray[np.intp]) -> Inputs:
        patterns = kernels().arrange(rms, spectrum, self._scales, members)
        return {"rms": patterns[0], "spectrum": patterns[1]}

    @property
    def _hiss(self) -> _core.HissPlan:
        """Not kept on the recipe, which must pickle."""
        return plan(_hiss_plan, self.window, self.sample_rate, self.bands)

    @property
    def _band_name(self) -> str:
        return f"{self.band[0] / 1000:g} to {self.band[1] / 1000:g} kHz"

    @cached_property
    def _scales(self) -> tuple[float, float]:
        """What turns the weighted blocks, and the mean magnitude of flat noise, into RMS in the band."""
        bins = (self.band[1] - self.band[0]) * self.window / self.sample_rate
        return 1 / self.gain, math.sqrt(2 * bins / math.pi)
