"""Guards: ranges of one cue, outside which a verdict is `unsure`. bench/proving_ground.py shows what each prevents."""

from math import inf
from typing import NamedTuple

from leakwise.recipes.evidence import BEYOND_FULL_SCALE
from leakwise.recipes.reasons import ReasonCode

Range = tuple[float, float]


class Guard(NamedTuple):
    name: ReasonCode
    cue: str
    leak: Range = (-inf, inf)  # Where the cue must lie for this verdict.
    no_leak: Range = (-inf, inf)  # Unless it lay outside that in the baseline too.
    leak_at_one_place: Range | None = None  # Where a baseline of the very place allows more.
    needless_with_baseline: bool = False


PHYSICAL_UNITS = Guard("physical_units", BEYOND_FULL_SCALE, leak=(0, 0.5), needless_with_baseline=True)
# A jet's noise is the sum of countless eddies, so it is Gaussian. What such noise reads is given beside each guard.
WATER_GUARDS = (
    PHYSICAL_UNITS,
    Guard("clipping", "overdrive_db", leak=(-inf, 3), no_leak=(-inf, 3)),
    Guard("droning", "constancy", leak=(0, 2.8)),  # Up to 1.7
    Guard("knocking", "kurtosis", leak=(0, 4), no_leak=(0, 4)),  # 3
    Guard("tonal", "flicker", leak=(0.16, 0.27), no_leak=(0.16, 0.27)),  # 0.21
    Guard("wandering", "added_wander_db", leak=(0, 2.8)),  # 0.5 to 2
    Guard("airborne", "airborne_db", leak=(-inf, 0.5), leak_at_one_place=(-inf, 1.2)),  # Up to 0.4
    # Traffic leaves some band alone, if only the sensor's own hiss. A fade, a mute or a phone moves them all.
    Guard("fading", "fade_db", no_leak=(0, 2.5)),  # 1
    Guard("upsampled", "depth_db", no_leak=(0, 58)),  # Real loggers read up to 56 without a leak.
    Guard("masked", "masked_spreads", no_leak=(-inf, 0.5)),
)
ULTRASONIC_GUARDS = (
    PHYSICAL_UNITS,
    Guard("sweeping", "peakiness_db", leak=(-1.5, inf)),  # 0
    Guard("knocking", "peakiness_db", leak=(-inf, 1), no_leak=(-inf, 2)),  # 0
    Guard("pulsing", "pulsing_db", leak=(-inf, 2.5), no_leak=(-inf, 5)),  # Up to 2
    Guard("tonal", "comb_db", leak=(-0.12, 0.35)),  # 0
    Guard("close_tones", "lines_db", leak=(-inf, 1.3)),  # Up to 1
    Guard("self_noise", "external", leak=(0.5, 1), needless_with_baseline=True),
    Guard("outside_sound", "internal", no_leak=(0.5, 1), needless_with_baseline=True),
)
