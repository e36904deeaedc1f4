"""Clips that follow no plant's physics, so that a network does not learn the quirks of one simulator.

A network that is deaf to gain cannot tell a flat hiss from a microphone's own noise, except by what else it hears. Here
a flat floor counts as a leak when the rest of the sound is at most about 29 dB above it. The level decides the rest.
"""

import numpy as np

from leakwise.simulation.ultrasonic.acoustics import BAND_HZ, RATE, Reals, Spectra, air_absorption, jet_density
from leakwise.simulation.ultrasonic.sounds import (
    Bearing,
    BlowOff,
    Chirps,
    Impacts,
    Inverter,
    Jet,
    Machinery,
    Sound,
    bins,
    noise_spectra,
)

_DIVIDE_DB = 29.0


class _Clip:
    """A mix in the making. Levels are in dBFS."""

    def __init__(self, seconds: float, rng: np.random.Generator) -> None:
        self.rng = rng
        self.length = 2 * round(seconds * RATE / 2)
        self.hz = np.maximum(bins(self.length), 1)
        self.band = (self.hz >= BAND_HZ[0]) & (self.hz < BAND_HZ[1])
        self.microphones = int(rng.choice([1, 2, 3, 4], p=[0.3, 0.2, 0.05, 0.45]))
        self.spectra = np.zeros((self.microphones, len(self.hz)), np.complex64)

    def between(self, low: float, high: float) -> float:
        """A draw that is even in the logarithm."""
        return float(low * (high / low) ** self.rng.random())

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def differences(self, most_db: float) -> Reals:
        """How much fainter each microphone hears something than the best one does."""
        losses = self.rng.uniform(0, most_db * self.chance(0.6), self.microphones)
        return (losses - losses.min()).astype(np.float32)

    def noise(self, density: Reals, *, shared: bool) -> Spectra:
        return noise_spectra(np.broadcast_to(density, (1 if shared else self.microphones, len(density))), self.rng)

    def add(self, spectra: Spectra, level_db: float, losses_db: Reals, *, in_band: bool = False) -> None:
        first = np.atleast_2d(spectra)[0]
        rms = np.sqrt(2 * np.sum(np.abs(first[self.band] if in_band else first) ** 2, dtype=float)) / self.length
        self.spectra += spectra * (10 ** ((level_db - losses_db[:, None]) / 20) / float(rms))

    def low_pass(self, corner_hz: float, least_order: int = 2) -> Reals:
        if self.chance(0.35):
            return (self.hz < corner_hz).astype(np.float32)
        order = int(self.rng.integers(least_order, 11))
        return 1 / (1 + np.minimum(self.hz / corner_hz, 10 ** (8 / order)) ** (2 * order))

    def high_pass(self, corner_hz: float) -> Reals:
        return 1 - self.low_pass(corner_hz)

    def colour(self, most_db: float) -> Reals:
        """A smooth random power response."""
        knots = self.rng.uniform(-most_db, most_db, self.rng.integers(3, 9))
        return (10 ** (np.interp(self.hz, np.linspace(0, RATE / 2, len(knots)), knots) / 10)).astype(np.float32)

    def tones(self, frequencies: list[float]) -> Spectra:
        times = np.arange(self.length) / RATE
        wave = np.zeros(self.length, np.float32)
        for hz in frequencies:
            cycles = times * hz + self.rng.random()
            wave += self.rng.uniform(0.3, 1) * np.sin((cycles - np.floor(cycles)).astype(np.float32) * (2 * np.pi))
        return np.fft.rfft(wave, norm="forward")

    def wavering(self, spectra: Spectra, depth: float) -> Spectra:
        swell = 1 + depth * np.sin(np.linspace(0, self.between(2, 100), self.length, dtype=np.float32))
        return np.fft.rfft(np.fft.irfft(spectra) * swell, norm="forward")


def _audible(clip: _Clip) -> Spectra:
    rng, kind = clip.rng, clip.rng.random()
    if kind < 0.15:
        fundamental = clip.between(45, 1500)
        return clip.tones([fundamental * harmonic for harmonic in range(1, rng.integers(2, 9))])
    if kind < 0.3:
        machine = Machinery(0, clip.between(100, 2000), clip.between(2e3, 9e3), rng.uniform(10, 24), 50)
        density = machine.density(clip.hz) * 1e10
    else:
        density = clip.low_pass(clip.between(300, 4e3) if clip.chance(0.3) else rng.uniform(3e3, 18e3), 3)
        density /= 1 + (clip.hz / clip.between(20, 500)) ** int(rng.choice([0, 0, 1, 2]))
    spectra = clip.noise(density, shared=clip.chance(0.4))
    return clip.wavering(spectra, rng.random()) if clip.chance(0.15) else spectra


def _nuisance(clip: _Clip) -> tuple[str, Spectra]:
    rng = clip.rng
    sweep = (rng.uniform(15e3, 26e3), rng.uniform(32e3, 48e3))
    sounds: list[tuple[str, Sound]] = [
        (
            "chirps",
            Chirps(90, sweep[::-1] if clip.chance(0.5) else sweep, clip.between(0.002, 1), min(1, rng.uniform(0.1, 2))),
        ),
        ("impacts", Impacts(90, clip.between(2, 40), clip.between(1e-4, 5e-3), clip.between(3e3, 60e3))),
        ("bearing", Bearing(90, clip.between(20, 800), rng.uniform(20e3, 42e3), clip.between(3, 200))),
        ("inverter", Inverter(90, clip.between(400, 20e3), rng.uniform(0, 60))),
        ("blow_off", BlowOff(Jet(4, clip.between(0.5, 4)), 2, rng.uniform(0.01, 0.06))),
    ]
    if clip.chance(0.3):
        return "tones", clip.tones(rng.uniform(19e3, 42e3, round(clip.between(0.6, 12))).tolist())
    name, sound = sounds[rng.choice(len(sounds), p=[0.35, 0.2, 0.15, 0.2, 0.1])]
    return name, sound.emit(clip.length, rng)


def _hiss(clip: _Clip) -> tuple[Reals, float]:
    """A power density, and how far above it other sound may be while it still differs from a microphone's own."""
    rng, kind = clip.rng, clip.rng.random()
    flat = _DIVIDE_DB - 0.5
    if kind < 0.2:
        return np.ones_like(clip.hz), flat
    if kind < 0.35:
        return clip.high_pass(BAND_HZ[0]) * clip.low_pass(BAND_HZ[1]), flat + 2
    if kind < 0.58:
        return clip.high_pass(rng.uniform(8e3, 23e3)) * clip.low_pass(rng.uniform(37e3, 70e3)), flat
    if kind < 0.7:
        return clip.high_pass(rng.uniform(20e3, 27e3)) * clip.low_pass(rng.uniform(35e3, 45e3)), flat + 8
    if kind < 0.85:
        slope = rng.uniform(-4, 3)  # The exponent of frequency: -12 to +9 dB an octave.
        return clip.high_pass(rng.uniform(2e3, 20e3)) * (clip.hz / 3e4) ** slope, flat + 3 * slope
    loss_db = air_absorption(clip.hz, 20, 50) * rng.uniform(0, 8)
    return jet_density(clip.hz, rng.uniform(0.3, 7), clip.between(0.2, 3)) * 10 ** (10 - loss_db / 10), flat


def _pauses(sound: Spectra) -> bool:
    """Whether some tenth of a second holds next to none of the sound."""
    power = np.fft.irfft(sound) ** 2
    return min(part.mean() for part in np.array_split(power, max(1, 10 * len(power) // RATE))) < 0.1 * power.mean()


def assorted_clip(rng: np.random.Generator, *, leak: bool, seconds: float = 0.5) -> tuple[Reals, str]:
    """One to four microphones' samples at RATE, with a random gain and response, and what can be heard in them."""
    clip = _Clip(seconds, rng)
    own_db = rng.uniform(-98, -67)
    own_colour = clip.colour(2.5 * clip.chance(0.4))
    clip.add(clip.noise(own_colour, shared=False), own_db, clip.differences(1.5), in_band=True)
    if leak and clip.chance(0.08):
        category = "hiss"  # That floor, and nothing else.
    elif leak:
        category, (density, room_db) = "hiss", _hiss(clip)
        level_db = max(own_db + rng.uniform(8, 20), rng.uniform(-66, -15))
        losses_db = clip.differences(18)
        if clip.chance(0.25):
            losses_db[:], losses_db[rng.integers(clip.microphones)] = 200, 0
        room_db += min(8, float(losses_db.max()), level_db - own_db - 6)
        hiss = clip.noise(density * clip.colour(5 * clip.chance(0.3)), shared=clip.chance(0.4))
        hiss = clip.wavering(hiss, rng.uniform(0, 0.4)) if clip.chance(0.12) else hiss
        clip.add(hiss, level_db, losses_db, in_band=True)
        if clip.chance(0.7):
            sound = _audible(clip) * clip.low_pass(15e3, 8)  # It must not bury the hiss.
            clip.add(sound, level_db + room_db - 45 * rng.random() ** 1.7, clip.differences(6))
        if clip.chance(0.25):
            clip.add(_nuisance(clip)[1], level_db + rng.uniform(-10, 14), clip.differences(10))
    else:
        category, needs_room = "audible", True
        if clip.chance(0.55):
            category, sound = _nuisance(clip)
            # Between its events, a sound with no room would leave only a flat floor, which counts as a leak.
            needs_room = clip.chance(0.5) or _pauses(sound)
            clip.add(sound, own_db + rng.uniform(10 if needs_room else _DIVIDE_DB, 70), clip.differences(10))
        if needs_room:
            sound = _audible(clip) * clip.low_pass(16e3, 6)
            clip.add(sound, own_db + _DIVIDE_DB + 0.5 + 40 * rng.random() ** 1.4, clip.differences(6))
    # Resampling from another rate leaves the band alone, and more or less of what lies above it.
    clip.spectra[:, clip.hz > rng.uniform(43e3, 57e3)] = 0
    samples = np.fft.irfft(clip.spectra) * 10 ** (-clip.differences(5 * clip.chance(0.4))[:, None] / 20)
    return samples / max(1, float(np.abs(samples).max())), category
