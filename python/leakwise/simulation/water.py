"""Simulated logger recordings: a leak's steady noise ringing in a pipe, and what else a logger hears."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from leakwise._support.errors import LeakwiseError
from leakwise.datasets.clips import Clip

Signal = NDArray[np.float64]
SAMPLE_RATE = 8000
MAX_SECONDS = 3600
_SCENES_PER_SITE = 2


def simulate_water(count: int = 60, seconds: float = 10.0, seed: int = 0) -> Iterator[Clip]:
    """Simulate labelled logger recordings. Each site has its own pipe and gain, and is heard without a leak, then with.

    Parameters
    ----------
    count : int
        How many recordings.
    seconds : float
        The length of each, from 0.5 to 3600.
    seed : int
        Random seed.

    Returns
    -------
    iterator of Clip
        One channel at 8000 Hz, made as it is asked for. A list of them is data for `train`, `adapt` or `evaluate`.

    Examples
    --------
    >>> [(clip.leak, clip.samples.shape) for clip in simulate_water(count=2, seconds=1)]
    [(False, (1, 8000)), (True, (1, 8000))]
    """
    if count < 1 or not 0.5 <= seconds <= MAX_SECONDS:
        raise LeakwiseError(
            f"Cannot simulate {count} recordings of {seconds} s. Ask for 1 or more, of 0.5 to {MAX_SECONDS} s."
        )
    for index in range(count):
        site, leak = divmod(index, _SCENES_PER_SITE)
        pipe = Pipe(np.random.default_rng([seed, site]), round(seconds * SAMPLE_RATE))
        rng = np.random.default_rng([seed, site, leak, 1])
        nuisance = str(rng.choice(list(NUISANCES)))
        loudest = -28 if leak else -18  # A leak that is drowned would be a wrong label.
        sound = pipe.background(rng) + NUISANCES[nuisance](pipe, rng) * _gain(rng.uniform(-44, loudest))
        if leak:
            sound += pipe.leak(rng) * _gain(rng.uniform(-34, -16))
        yield Clip(
            name=f"{index:04d}",
            samples=(sound * pipe.gain).clip(-1, 1).astype(np.float32)[None],
            sample_rate=SAMPLE_RATE,
            leak=bool(leak),
            group=f"simulated site {seed}-{site}",
            category=f"{pipe.material}, {nuisance}",
            simulated=True,
        )


class Pipe:
    """A main and its logger. Sounds are returned at unit RMS, but for the background."""

    def __init__(self, rng: Generator, samples: int) -> None:
        self.time = np.arange(samples) / SAMPLE_RATE
        self.hz = np.fft.rfftfreq(samples, 1 / SAMPLE_RATE)
        self.material = str(rng.choice(["metal", "plastic"]))
        self.gain = _gain(rng.uniform(-4, 4))
        # The wall and fittings ring; plastic damps the highs within metres.
        self._reach_hz = rng.uniform(500, 2000) if self.material == "metal" else rng.uniform(200, 600)
        self._ringing = np.ones(len(self.hz))
        for _ in range(rng.integers(1, 14)):
            centre = np.exp(rng.uniform(np.log(90), np.log(1800)))
            width = max(12.0, centre / rng.uniform(8, 40))
            self._ringing += _gain(rng.uniform(5, 26)) / np.hypot(1, (self.hz - centre) / width)

    def noise(self, rng: Generator, low_hz: float, high_hz: float, order: float) -> Signal:
        shape = self._ringing * self.hz / np.hypot(self.hz, low_hz) / np.hypot(1, (self.hz / high_hz) ** order)
        return _unit(np.fft.irfft(np.fft.rfft(rng.standard_normal(len(self.time))) * shape, len(self.time)))

    def swell(self, rng: Generator, every_s: float, depth_db: float) -> Signal:
        knots = np.arange(0, self.time[-1] + 2 * every_s, every_s)
        return 10 ** (np.interp(self.time, knots, rng.normal(0, depth_db, len(knots))) / 20)

    def leak(self, rng: Generator) -> Signal:
        jet = self.noise(rng, rng.uniform(60, 600), self._reach_hz, rng.uniform(1, 3))
        return jet * self.swell(rng, 1.0, rng.uniform(0, 0.4))

    def background(self, rng: Generator) -> Signal:
        rumble = self.noise(rng, 30, rng.uniform(60, 250), rng.uniform(2, 4)) * self.swell(
            rng, 1.5, rng.uniform(0.5, 3)
        )
        own_hiss = rng.standard_normal(len(self.time))
        return rumble * _gain(rng.uniform(-46, -28)) + own_hiss * _gain(rng.uniform(-72, -54))


def traffic(pipe: Pipe, rng: Generator) -> Signal:
    return _unit(pipe.noise(rng, 30, rng.uniform(80, 350), rng.uniform(2, 4)) * pipe.swell(rng, rng.uniform(0.3, 2), 7))


def knocks(pipe: Pipe, rng: Generator) -> Signal:
    envelope = np.zeros(len(pipe.time))
    for start in rng.integers(len(envelope), size=1 + rng.poisson(2 * pipe.time[-1])):
        decay = np.exp(-pipe.time[: min(SAMPLE_RATE, len(envelope) - start)] / rng.uniform(0.01, 0.08))
        envelope[start : start + len(decay)] += rng.uniform(0.2, 1) * decay
    return _unit(pipe.noise(rng, 50, rng.uniform(200, 1500), 2) * envelope)


def hum(pipe: Pipe, rng: Generator) -> Signal:
    return _harmonics(pipe, rng, rng.choice([50, 60]) + rng.normal(0, 0.05), wow=0.0)


def pump(pipe: Pipe, rng: Generator) -> Signal:
    return _harmonics(pipe, rng, np.exp(rng.uniform(np.log(15), np.log(400))), wow=rng.uniform(0, 0.004))


def rain(pipe: Pipe, rng: Generator) -> Signal:
    """It reaches the sensor through air and the chamber's lid, so the pipe's resonances leave no mark on it."""
    drops = rng.random(len(pipe.time)) < np.exp(rng.uniform(np.log(0.005), 0))
    shape = pipe.hz / np.hypot(pipe.hz, rng.uniform(20, 600)) * (1 + pipe.hz / 100) ** rng.uniform(-1.2, 0.3)
    sound = np.fft.irfft(np.fft.rfft(rng.standard_normal(len(drops)) * drops) * shape, len(drops))
    return _unit(sound * pipe.swell(rng, 1.0, 2.5))


def quiet(pipe: Pipe, rng: Generator) -> Signal:
    return np.zeros(len(pipe.time))


NUISANCES: dict[str, Callable[[Pipe, Generator], Signal]] = {
    f.__name__: f for f in (traffic, knocks, hum, pump, rain, quiet)
}


def _harmonics(pipe: Pipe, rng: Generator, base_hz: float, wow: float) -> Signal:
    phase = 2 * np.pi * base_hz * (pipe.time + wow * np.sin(2 * np.pi * rng.uniform(0.1, 0.5) * pipe.time))
    orders = np.arange(1, min(int(rng.integers(2, 40)), int(1900 / base_hz)) + 1)
    strengths = orders ** -rng.uniform(0, 1.5) * 10 ** (rng.normal(0, 6, len(orders)) / 20)
    total = np.zeros(len(phase))
    for order, strength in zip(orders, strengths, strict=True):
        total += strength * np.sin(order * phase + rng.uniform(0, 2 * np.pi))
    return _unit(total)


def _unit(sound: Signal) -> Signal:
    return sound / (sound.std() + 1e-30)


def _gain(decibels: float) -> float:
    return float(10 ** (decibels / 20))
