"""What a plant's sources emit, 1 m away: leaks, and the things that are mistaken for them."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from leakwise.simulation.ultrasonic.acoustics import RATE, Reals, Spectra, jet_density, pascals

Span = tuple[float, float]


def bins(length: int) -> Reals:
    """The frequencies of a transform of `length` samples at RATE."""
    return np.arange(length // 2 + 1, dtype=np.float32) * np.float32(RATE / length)


def noise_spectra(density: Reals, rng: np.random.Generator) -> Spectra:
    """The transforms of Gaussian noise whose power density, on the last axis, is given at `bins`."""
    draws = rng.standard_normal((*density.shape, 2), np.float32).view(np.complex64)[..., 0]
    return draws * np.sqrt(density * np.float32(RATE * (density.shape[-1] - 1) / 2))


def _spectrum(wave: Reals, rms: float) -> Spectra:
    return np.fft.rfft(wave.astype(np.float32), norm="forward") * np.float32(len(wave) * rms / wave.std())


def _ring(length: int, ring_hz: float, sharpness: float) -> Spectra:
    """The response of a struck resonance."""
    ratio = bins(length) / ring_hz
    return 1j * ratio / (1 - ratio**2 + 1j * ratio / sharpness)


def _starts(length: int, per_second: float, rng: np.random.Generator) -> list[int]:
    return rng.integers(length, size=max(1, rng.poisson(per_second * length / RATE))).tolist()


def _add(wave: Reals, start: int, event: Reals) -> None:
    """Recordings are synthesised as loops, so an event that runs past the end comes round to the start."""
    wave[(start + np.arange(len(event))) % len(wave)] += event


class Sound(Protocol):
    def emit(self, length: int, rng: np.random.Generator) -> Spectra:
        """The transform of `length` fresh samples."""


@dataclass(frozen=True, slots=True)
class Jet:
    pressure_bar: float
    hole_mm: float

    def density(self, hz: Reals) -> Reals:
        return jet_density(hz, self.pressure_bar, self.hole_mm)

    def emit(self, length: int, rng: np.random.Generator) -> Spectra:
        return noise_spectra(self.density(bins(length)), rng)


@dataclass(frozen=True, slots=True)
class Machinery:
    """A fan, pump or compressor: a roar that falls away into the band, and the harmonics of its shaft."""

    level_db: float
    corner_hz: float
    knee_hz: float
    fall_db_per_octave: float  # Above the knee.
    shaft_hz: float

    def density(self, hz: Reals) -> Reals:
        return self._shape(hz) * (pascals(self.level_db) ** 2 / float(self._shape(bins(2000)).sum() * RATE / 2000))

    def emit(self, length: int, rng: np.random.Generator) -> Spectra:
        density = self.density(bins(length))
        harmonics = np.round(np.arange(1, 40) * self.shaft_hz * length / RATE).astype(int)
        density[harmonics] *= 1 + 10 * length / RATE
        return noise_spectra(density, rng)

    def _shape(self, hz: Reals) -> Reals:
        steeper = (hz / self.knee_hz) ** (self.fall_db_per_octave / 3 - 1.5)
        return 1 / ((1 + (hz / self.corner_hz) ** 1.5) * (1 + steeper))


@dataclass(frozen=True, slots=True)
class Bearing:
    """A worn bearing: a fast, slightly uneven train of knocks that ring its housing."""

    level_db: float
    knocks_hz: float
    ring_hz: float
    sharpness: float

    def emit(self, length: int, rng: np.random.Generator) -> Spectra:
        knocks = np.zeros(length, np.float32)
        count = max(1, round(self.knocks_hz * length / RATE))
        times = (np.arange(count) + rng.normal(0, 0.03, count)) * length / count
        knocks[times.astype(int) % length] = rng.uniform(0.5, 1, count)
        ringing = _spectrum(knocks, 1) * _ring(length, self.ring_hz, self.sharpness)
        return _spectrum(np.fft.irfft(ringing), pascals(self.level_db))


@dataclass(frozen=True, slots=True)
class Inverter:
    """A motor drive: harmonics of its switching frequency, with sidebands at twice the motor's."""

    level_db: float
    switching_hz: float
    motor_hz: float

    def emit(self, length: int, rng: np.random.Generator) -> Spectra:
        harmonic, sideband = np.mgrid[1 : int(0.48 * RATE / self.switching_hz) + 1, -2:3]
        strength = 0.4 ** np.abs(sideband) / np.sqrt(harmonic) * rng.uniform(0.3, 1, harmonic.shape)
        where = np.round((harmonic * self.switching_hz + 2 * sideband * self.motor_hz) * length / RATE).astype(int)
        spectrum = np.zeros(length // 2 + 1, np.complex64)
        spectrum[where] = strength * np.exp(2j * np.pi * rng.random(where.shape))
        return spectrum * np.float32(length * pascals(self.level_db) / np.sqrt(2 * (strength**2).sum()))


@dataclass(frozen=True, slots=True)
class Impacts:
    """Metal on metal: bursts of broad noise that die in milliseconds."""

    level_db: float  # At the start of a burst.
    per_second: float
    decay_s: float
    corner_hz: float

    def emit(self, length: int, rng: np.random.Generator) -> Spectra:
        envelope = np.zeros(length, np.float32)
        burst = np.exp(-np.arange(min(length, 10 * self.decay_s * RATE), dtype=np.float32) / (self.decay_s * RATE))
        for start in _starts(length, self.per_second, rng):
            _add(envelope, start, burst * rng.uniform(0.3, 1))
        noise = np.fft.irfft(noise_spectra(1 / (1 + (bins(length) / self.corner_hz) ** 2), rng))
        wave = envelope * noise * (pascals(self.level_db) / noise.std())
        return _spectrum(wave, wave.std())


@dataclass(frozen=True, slots=True)
class BlowOff:
    """A pneumatic exhaust or an air gun: a real jet, but a short one."""

    jet: Jet
    per_second: float
    duration_s: float

    def emit(self, length: int, rng: np.random.Generator) -> Spectra:
        envelope = np.zeros(length, np.float32)
        puff = np.linspace(1, 0, min(length, round(self.duration_s * RATE)), dtype=np.float32) ** 0.7
        for start in _starts(length, self.per_second, rng):
            _add(envelope, start, puff)
        wave = np.minimum(envelope, 1) * np.fft.irfft(self.jet.emit(length, rng))
        return _spectrum(wave, wave.std())


@dataclass(frozen=True, slots=True)
class Chirps:
    """A ranging sensor or a pest repeller: a tone that sweeps, over and over."""

    level_db: float
    sweep_hz: Span
    period_s: float
    duty: float

    def emit(self, length: int, rng: np.random.Generator) -> Spectra:
        progress = (np.arange(length) / (RATE * self.period_s) + rng.random()) % 1 / self.duty
        progress[:2] = 0  # Never all silence, however short the recording.
        hz = self.sweep_hz[0] + (self.sweep_hz[1] - self.sweep_hz[0]) * np.minimum(progress, 1)
        wave = np.sin(2 * np.pi / RATE * np.cumsum(hz)) * (progress < 1)
        return _spectrum(wave, pascals(self.level_db))


@dataclass(frozen=True, slots=True)
class Insect:
    """A bush-cricket: syllables of tooth strikes that ring a broad resonance, sung without a pause."""

    level_db: float
    ring_hz: float
    sharpness: float
    syllables_hz: float
    duty: float
    strikes_hz: float  # Within a syllable. At many thousands they merge into noise.

    @classmethod
    def draw(cls, level_db: float, rng: np.random.Generator) -> Insect:
        sharpness, syllables_hz, strikes_hz = np.exp(rng.uniform(np.log([1.5, 6, 800]), np.log([20, 150, 40e3])))
        ring_hz, duty = rng.uniform(12e3, 45e3), rng.uniform(0.3, 0.95)
        return cls(level_db, ring_hz, float(sharpness), float(syllables_hz), duty, float(strikes_hz))

    def emit(self, length: int, rng: np.random.Generator) -> Spectra:
        progress = (np.arange(length, dtype=np.float32) * (self.syllables_hz / RATE) + rng.random()) % 1 / self.duty
        strikes = np.zeros(length, np.float32)
        times = _starts(length, self.strikes_hz, rng)
        strikes[times] = rng.standard_normal(len(times))
        strikes *= np.sin(np.pi * np.minimum(progress, 0.999))
        ringing = _spectrum(strikes, 1) * _ring(length, self.ring_hz, self.sharpness) ** 2
        return _spectrum(np.fft.irfft(ringing), pascals(self.level_db))


@dataclass(frozen=True, slots=True)
class Bat:
    """Echolocation: short calls that sweep down and level off."""

    level_db: float  # During a call.
    sweep_hz: Span
    call_s: float
    per_second: float

    @classmethod
    def draw(cls, level_db: float, rng: np.random.Generator) -> Bat:
        end_hz = rng.uniform(17e3, 42e3)
        return cls(level_db, (rng.uniform(end_hz, 49e3), end_hz), rng.uniform(0.002, 0.02), rng.uniform(4, 30))

    def emit(self, length: int, rng: np.random.Generator) -> Spectra:
        progress = np.linspace(0, 1, min(length, round(self.call_s * RATE)))
        hz = self.sweep_hz[1] + (self.sweep_hz[0] - self.sweep_hz[1]) * (1 - progress) ** 3
        call = np.sin(2 * np.pi / RATE * np.cumsum(hz)) * np.sin(np.pi * progress)
        wave = np.zeros(length, np.float32)
        for start in _starts(length, self.per_second, rng):
            _add(wave, start, call * (pascals(self.level_db) / call.std() * rng.uniform(0.3, 1)))
        return _spectrum(wave, float(wave.std()))
