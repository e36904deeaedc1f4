import numpy as np
import pytest


class Signals:
    """Plain signals that share no code with the simulator. Levels are RMS, in dBFS."""

    def __init__(self, rate=100_000, microphones=1, seconds=1.0):
        self.rate, self.rng = rate, np.random.default_rng([rate, microphones])
        self.shape = (microphones, round(seconds * rate))
        self.times = np.arange(self.shape[1]) / rate

    def at(self, level_db, x):
        return np.broadcast_to(x * 10 ** (level_db / 20) / x.std(), self.shape).astype(np.float32)

    def noise(self, level_db, low=0, high=np.inf):
        hz = np.fft.rfftfreq(self.shape[1], 1 / self.rate)
        spectrum = np.fft.rfft(self.rng.standard_normal(self.shape)) * ((hz >= low) & (hz < high))
        return self.at(level_db, np.fft.irfft(spectrum, self.shape[1]))

    def hiss(self, level_db=-35):
        return self.noise(level_db, 20e3, 40e3)

    def room(self, own_db=-78):
        return self.noise(-28, 30, 9e3) + self.noise(own_db)

    def tones(self, level_db, frequencies):
        return self.at(level_db, sum(np.sin(2 * np.pi * (hz * self.times + self.rng.random())) for hz in frequencies))

    def chirps(self, level_db, period_s):
        since = self.times % period_s
        return self.at(level_db, np.cos(2 * np.pi * since * (20e3 + 10e3 * since / period_s)))

    def warble(self, level_db, period_s):
        hz = 30e3 + 10e3 * np.sin(2 * np.pi * self.times / period_s)
        return self.at(level_db, np.sin(2 * np.pi * np.cumsum(hz) / self.rate))

    def knocks(self, level_db, per_second):
        return self.at(level_db, self.noise(0) * np.exp(-(self.times % (1 / per_second)) / 4e-4))


@pytest.fixture
def signals():
    return Signals
