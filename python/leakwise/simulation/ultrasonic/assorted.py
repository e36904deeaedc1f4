"""Clips that follow no plant's physics, so that a network does not learn the quirks of one simulator.

The same background lies under both labels. A recorder's own noise and a jet can be the same sound, and neither is kept
from looking like the other, so a network that is deaf to gain learns to be unsure where it cannot know.
"""

import numpy as np

from leakwise.simulation.ultrasonic.acoustics import BAND_HZ, RATE, Reals, Spectra, air_absorption, jet_density
from leakwise.simulation.ultrasonic.microphones import NoiseShape, high_pass, resonance
from leakwise.simulation.ultrasonic.sounds import (
    Bat,
    Bearing,
    BlowOff,
    Chirps,
    Impacts,
    Insect,
    Inverter,
    Jet,
    Machinery,
    Sound,
    bins,
    noise_spectra,
)

FAINTEST_LEAK_DB = 3.0  # Over the steady background in the band.
_SELF_NOISE_DB = (-95.0, -43.0)
# These can leave no gap in time or frequency through which a far fainter leak could be heard.
_FILL_THE_BAND = ("chirps", "insects", "bearing")
_BURIED_DB = 12.0


class _Clip:
    """A mix in the making. Levels are in dBFS."""

    def __init__(self, seconds: float, rng: np.random.Generator) -> None:
        self.rng = rng
        self.length = 2 * round(seconds * RATE / 2)
        self.hz = np.maximum(bins(self.length), 1)
        self.band = (self.hz >= BAND_HZ[0]) & (self.hz < BAND_HZ[1])
        self.microphones = int(rng.choice([1, 2, 3, 4], p=[0.45, 0.2, 0.05, 0.3]))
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
        return noise_spectra(np.broadcast_to(density, (1 if shared else self.microphones, len(self.hz))), self.rng)

    def add(self, spectra: Spectra, level_db: float, losses_db: Reals, *, in_band: bool = False) -> None:
        first = np.atleast_2d(spectra)[0]
        rms = np.sqrt(2 * np.sum(np.abs(first[self.band] if in_band else first) ** 2, dtype=float)) / self.length
        self.spectra += spectra * (10 ** ((level_db - losses_db[:, None]) / 20) / float(rms))

    def band_level_db(self) -> float:
        """Of the mix so far, at the loudest microphone."""
        power = 2 * np.sum(np.abs(self.spectra[:, self.band]) ** 2, axis=1, dtype=float) / self.length**2
        return float(10 * np.log10(power.max()))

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
    if clip.chance(0.15):
        return "tones", clip.tones(rng.uniform(19e3, 42e3, round(clip.between(0.6, 12))).tolist())
    sweep = (rng.uniform(15e3, 26e3), rng.uniform(32e3, 48e3))
    duty = min(1, rng.uniform(0.1, 2))
    sounds: list[tuple[str, Sound]] = [
        ("chirps", Chirps(90, sweep[::-1] if clip.chance(0.5) else sweep, clip.between(0.002, 1), duty)),
        ("insects", Insect.draw(90, rng)),
        ("bats", Bat.draw(90, rng)),
        ("impacts", Impacts(90, clip.between(2, 40), clip.between(1e-4, 5e-3), clip.between(3e3, 60e3))),
        ("bearing", Bearing(90, clip.between(20, 800), rng.uniform(20e3, 42e3), clip.between(3, 200))),
        ("inverter", Inverter(90, clip.between(400, 20e3), rng.uniform(0, 60))),
        ("blow_off", BlowOff(Jet(4, clip.between(0.5, 4)), 2, rng.uniform(0.01, 0.06))),
    ]
    name, sound = sounds[rng.choice(len(sounds), p=[0.2, 0.22, 0.1, 0.12, 0.13, 0.17, 0.06])]
    return name, sound.emit(clip.length, rng)


def _hiss(clip: _Clip) -> Reals:
    """The power density of a leak."""
    rng, kind = clip.rng, clip.rng.random()
    if kind < 0.1:
        return np.ones_like(clip.hz)
    if kind < 0.22:
        return clip.high_pass(BAND_HZ[0]) * clip.low_pass(BAND_HZ[1])
    if kind < 0.42:
        return clip.high_pass(rng.uniform(8e3, 23e3)) * clip.low_pass(rng.uniform(37e3, 70e3))
    if kind < 0.52:
        return clip.high_pass(rng.uniform(20e3, 27e3)) * clip.low_pass(rng.uniform(35e3, 45e3))
    if kind < 0.65:
        slope = rng.uniform(-4, 3)  # The exponent of frequency: -12 to +9 dB an octave.
        return clip.high_pass(rng.uniform(2e3, 20e3)) * (clip.hz / 3e4) ** slope
    loss_db = air_absorption(clip.hz, 20, 50) * rng.uniform(0, 10)
    jet = jet_density(clip.hz, rng.uniform(0.3, 7), clip.between(0.2, 3)) * 10 ** (10 - loss_db / 10)
    return jet * resonance(clip.hz, rng.uniform(20e3, 70e3), rng.uniform(0.7, 4))


def _add_self_noise(clip: _Clip, level_db: float, filtered: Reals) -> None:
    """Mostly that of matched microphones; at times each is of another make."""
    makes = clip.microphones if clip.chance(0.12) else 1
    shapes = np.array([NoiseShape.draw(clip.rng).density(clip.hz) for _ in range(makes)])
    density = np.ones_like(clip.hz) if clip.chance(0.2) else shapes * filtered
    clip.add(clip.noise(density, shared=False), level_db, clip.differences(12 if makes > 1 else 1.5), in_band=True)


def _add_leak(clip: _Clip, level_db: float) -> None:
    losses_db = clip.differences(18)
    if clip.chance(0.2):  # Only one microphone hears it.
        losses_db[:], losses_db[clip.rng.integers(clip.microphones)] = 200, 0
    hiss = clip.noise(_hiss(clip) * clip.colour(5 * clip.chance(0.3)), shared=clip.chance(0.4))
    if clip.chance(0.12):
        hiss = clip.wavering(hiss, clip.rng.uniform(0, 0.4))
    clip.add(hiss, level_db, losses_db, in_band=True)


def assorted_takes(rng: np.random.Generator, seconds: float) -> tuple[list[Reals], str]:
    """One to four microphones' samples at RATE, without a leak and with one, and what else can be heard in them."""
    clip, category = _Clip(seconds, rng), "self-noise"
    own_db = rng.uniform(*_SELF_NOISE_DB)
    filtered = high_pass(clip.hz, rng.uniform(1e3, 18e3) * clip.chance(0.4))
    _add_self_noise(clip, own_db, filtered)
    if clip.chance(0.7):
        category = "audible"
        clip.add(_audible(clip) * clip.low_pass(16e3, 6), own_db + rng.uniform(0, 60), clip.differences(6))
    leak_db = clip.band_level_db() + FAINTEST_LEAK_DB + 45 * rng.random() ** 1.7
    if clip.chance(0.5):
        category, sound = _nuisance(clip)
        clip.add(sound, own_db + rng.uniform(5, 55), clip.differences(10))
        if category in _FILL_THE_BAND:
            leak_db = max(leak_db, clip.band_level_db() - _BURIED_DB)
    # Resampling from another rate leaves the band alone, and more or less of what lies above it.
    kept = clip.hz <= rng.uniform(43e3, 57e3)
    gains = 10 ** (-clip.differences(5 * clip.chance(0.4))[:, None] / 20)
    normal = np.fft.irfft(clip.spectra * kept) * gains
    _add_leak(clip, leak_db)
    leaking = np.fft.irfft(clip.spectra * kept) * gains
    peak = max(1.0, float(np.abs(normal).max()), float(np.abs(leaking).max()))
    return [normal / peak, leaking / peak], category
