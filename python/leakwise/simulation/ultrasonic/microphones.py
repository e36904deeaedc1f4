"""Ultrasonic microphones with their recorders: what they do to sound, and the noise that they make themselves."""

from dataclasses import dataclass

import numpy as np

from leakwise.simulation.ultrasonic.acoustics import BAND_HZ, RATE, Point, Reals, pascals

_BAND = np.linspace(*BAND_HZ, 41, dtype=np.float32)


@dataclass(frozen=True, slots=True)
class NoiseShape:
    """The smooth colour of a recorder's own noise."""

    knots_db: tuple[float, ...]  # Evenly spaced from 0 Hz to half of RATE.
    hump_hz: float
    hump_db: float
    hump_width_hz: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> NoiseShape:
        """A tilt with ripples, and in most recorders a hump, which is usually at 20 to 25 kHz."""
        count = int(rng.integers(3, 12))
        knots_db = np.linspace(0, rng.normal(-4, 9), count) + rng.uniform(0, 5) * rng.uniform(-1, 1, count)
        hump_hz = rng.uniform(20e3, 25e3) if rng.random() < 0.6 else rng.uniform(14e3, 50e3)
        hump_db = rng.uniform(2, 18) if rng.random() < 0.65 else 0.0
        return cls(tuple(knots_db.tolist()), hump_hz, hump_db, rng.uniform(2e3, 10e3))

    def density(self, hz: Reals) -> Reals:
        """The power density, with a mean of 1 in the band."""
        return self._power(hz) / self._power(_BAND).mean()

    def _power(self, hz: Reals) -> Reals:
        levels_db = np.interp(hz, np.linspace(0, RATE / 2, len(self.knots_db)), self.knots_db).astype(np.float32)
        levels_db += self.hump_db / (1 + ((hz - self.hump_hz) / self.hump_width_hz) ** 2)
        return np.exp(levels_db * np.float32(np.log(10) / 10))


def resonance(hz: Reals, resonance_hz: float, sharpness: float) -> Reals:
    """The power response of a capsule with one resonance, whose Q is `sharpness`."""
    squared = (hz / resonance_hz) ** 2
    return 1 / ((1 - squared) ** 2 + squared / sharpness**2)


def high_pass(hz: Reals, corner_hz: float) -> Reals:
    """The power response of the second-order filter with which many recorders keep audible sound out."""
    return 1 / (1 + (corner_hz / np.maximum(hz, 1)) ** 4)


@dataclass(frozen=True, slots=True)
class Microphone:
    """A capsule with one resonance, its recorder's filter, and their own noise."""

    position: Point
    resonance_hz: float
    sharpness: float  # The resonance's Q.
    sensitivity_db: float
    noise_db: float  # In the band, as a sound pressure level.
    acoustic_noise_share: float  # The share of that noise which passes through the resonance.
    noise_shape: NoiseShape | None = None  # None is flat.
    high_pass_hz: float = 0.0

    def response(self, hz: Reals) -> Reals:
        power = resonance(hz, self.resonance_hz, self.sharpness) * high_pass(hz, self.high_pass_hz)
        return 10 ** (self.sensitivity_db / 20) * np.sqrt(power)

    def noise_density(self, hz: Reals) -> Reals:
        share = self.acoustic_noise_share
        colour = 1 - share + share * resonance(hz, self.resonance_hz, self.sharpness)
        if self.noise_shape:
            colour *= self.noise_shape.density(hz)
        colour *= high_pass(hz, self.high_pass_hz)
        return pascals(self.noise_db) ** 2 / (BAND_HZ[1] - BAND_HZ[0]) * colour
