"""How loud a gas jet is, and what air and walls do to its sound. Pressures are in pascals."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Point = tuple[float, float, float]
# Single precision in practice, but NumPy's annotations widen every product with a Python float.
Reals = NDArray[np.floating[Any]]
Spectra = NDArray[Any]

RATE = 100_000
BAND_HZ = (20_000.0, 40_000.0)
SOUND_SPEED = 343.0
_AMBIENT_BAR = 1.013
_AIR_IMPEDANCE = 413.0
_GAMMA, _GAS_CONSTANT, _GAS_KELVIN = 1.4, 287.0, 293.15
_DISCHARGE = 0.8
_EFFICIENCY_AT_MACH_1 = 1e-4
_PEAK_STROUHAL = 0.2
_LATE_ECHOES = 120


def pascals(level_db: float) -> float:
    """The RMS pressure of a sound pressure level."""
    return 20e-6 * 10 ** (level_db / 20)


def jet_density(hz: Reals, pressure_bar: float, hole_mm: float) -> Reals:
    """The power density, in Pa²/Hz at 1 m, of air that escapes through a round hole at a gauge pressure.

    The flow is isentropic. The share of its power that becomes sound is Lighthill's, 1e-4 M^5, and stops growing once
    the jet is well past sonic. The spectrum rises as f² to its peak at a Strouhal number of 0.2, then falls as 1/f².
    """
    ratio, diameter = 1 + pressure_bar / _AMBIENT_BAR, hole_mm / 1000
    mach = math.sqrt(2 / (_GAMMA - 1) * (ratio ** ((_GAMMA - 1) / _GAMMA) - 1))
    throat = min(mach, 1.0)
    flux = throat * math.sqrt(_GAMMA / (_GAS_CONSTANT * _GAS_KELVIN)) * (1 + (_GAMMA - 1) / 2 * throat**2) ** -3
    mass_flow = _DISCHARGE * math.pi * diameter**2 / 4 * ratio * _AMBIENT_BAR * 1e5 * flux
    speed = mach * SOUND_SPEED / math.sqrt(1 + (_GAMMA - 1) / 2 * mach**2)
    watts = _EFFICIENCY_AT_MACH_1 * min(speed / SOUND_SPEED, 1.5) ** 5 * mass_flow * speed**2 / 2
    peak_hz = _PEAK_STROUHAL * speed / diameter
    squared = (hz / peak_hz) ** 2
    return watts * _AIR_IMPEDANCE / (4 * math.pi) * 4 / (math.pi * peak_hz) * squared / (1 + squared) ** 2


def air_absorption(hz: Reals, celsius: float, humidity_percent: float) -> Reals:
    """Decibels lost in a metre of air at sea level, by the formula of ISO 9613-1."""
    kelvin = celsius + 273.15
    warmth = kelvin / 293.15
    vapour = humidity_percent * 10 ** (4.6151 - 6.8346 * (273.16 / kelvin) ** 1.261)
    oxygen_hz = 24 + 4.04e4 * vapour * (0.02 + vapour) / (0.391 + vapour)
    nitrogen_hz = warmth**-0.5 * (9 + 280 * vapour * math.exp(-4.17 * (warmth ** (-1 / 3) - 1)))
    squared = hz * hz
    oxygen = 0.01275 * math.exp(-2239.1 / kelvin) / (oxygen_hz + squared / oxygen_hz)
    nitrogen = 0.1068 * math.exp(-3352 / kelvin) / (nitrogen_hz + squared / nitrogen_hz)
    return 8.686 * squared * (1.84e-11 * warmth**0.5 + warmth**-2.5 * (oxygen + nitrogen))


@dataclass(frozen=True, slots=True)
class Room:
    """A box with a corner at the origin. Sound arrives directly, off each of six faces, and as a diffuse tail."""

    size_m: Point
    reflection: float  # Of pressure, at a face.
    celsius: float
    humidity_percent: float

    def power_gains(self, hz: Reals, source: Point, listeners: list[Point]) -> Reals:
        """The mean power at each listener, (listeners, hz), of a source that gives 1 at 1 m."""
        metres, gains = self._paths(source, listeners)
        direct, echoes = self._losses(hz, metres, gains)
        return ((gains[:, :1] * direct) ** 2 + (gains[:, 1:] ** 2).sum(1, keepdims=True) * echoes**2).astype(np.float32)

    def transfer(self, hz: Reals, source: Point, listeners: list[Point], rng: np.random.Generator) -> Spectra:
        """The frequency response to each listener, on the bins `hz` of a transform of even length at RATE."""
        metres, gains = self._paths(source, listeners)
        direct, echoes = self._losses(hz, metres, gains)
        metres[:, 7:] += rng.uniform(0, 0.2, metres[:, 7:].shape)
        gains[:, 7:] *= rng.choice([-1, 1], gains[:, 7:].shape)
        length = 2 * (len(hz) - 1)
        impulses = np.zeros((2, len(listeners), length), np.float32)
        listener, path = np.indices(metres.shape)
        np.add.at(impulses, (np.minimum(path, 1), listener, (metres / SOUND_SPEED * RATE).astype(int) % length), gains)
        # Only a scaled transform stays in single precision in NumPy, which halves the time.
        spectra = np.fft.rfft(impulses, norm="forward")
        return (spectra[0] * direct + spectra[1] * echoes) * np.float32(length)

    def _paths(self, source: Point, listeners: list[Point]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Lengths and pressure gains, (listeners, paths), without the air's absorption."""
        size = np.array(self.size_m)
        images = np.tile(source, (7, 1))
        images[1:4] -= 2 * np.diag(source)
        images[4:] += 2 * np.diag(size - source)
        early = np.maximum(np.linalg.norm(np.array(listeners)[:, None] - images, axis=2), 0.1)
        early_gains = np.r_[1, [self.reflection] * 6] / early
        # Image sources fill space evenly, one to a room's volume, and lose a share at each mean free path.
        free_path = 2 / (1 / size).sum()
        beyond, step = np.linspace(0, 24, _LATE_ECHOES, retstep=True)
        late = early[:, :1] + free_path + beyond
        late_gains = np.sqrt(4 * np.pi * step / size.prod()) * self.reflection ** (1 + late / free_path)
        return np.hstack([early, late]), np.hstack([early_gains, late_gains])

    def _losses(self, hz: Reals, metres: NDArray[np.float64], gains: NDArray[np.float64]) -> tuple[Reals, Reals]:
        """What the air leaves of the direct sound, and of the echoes, taken at their mean path in mid-band."""
        nepers = air_absorption(hz, self.celsius, self.humidity_percent) * np.float32(math.log(10) / 20)
        middle = float(np.interp(sum(BAND_HZ) / 2, hz, nepers))
        power = gains[:, 1:] ** 2
        left = (power * np.exp(-2 * middle * metres[:, 1:])).sum(1) / power.sum(1)
        lengths = np.array([metres[:, 0], -np.log(left) / (2 * middle)], np.float32)
        direct, echoes = np.exp(-lengths[:, :, None] * nepers)
        return direct, echoes
