import numpy as np
import pytest

from leakwise.field.simulated_pair import SimulatedSensor, simulate_pair


class Pairs:
    """Makers of simulated sounds at 4096 Hz, on 150 m of pipe at 1250 m/s unless told otherwise."""

    def hiss(self, seconds=6, seed=100, band=(200, 1200), rate=4096):
        spectrum = np.fft.rfft(np.random.default_rng(seed).normal(size=seconds * rate))
        frequencies = np.fft.rfftfreq(seconds * rate, 1 / rate)
        sound = np.fft.irfft(spectrum * ((frequencies > band[0]) & (frequencies < band[1])))
        return 0.05 * sound / sound.std()

    def leak(self, position=41.3, *, seconds=6, band=(200, 1200), seed=0, **options):
        pipe = {} if "sections" in options else {"distance": 150.0, "speed": 1250.0}
        source = self.hiss(seconds, 100 + seed, band)
        return simulate_pair(source, 4096, position=position, seed=seed, **pipe | options)

    def unrelated(self, seed, seconds=4):
        """Two noises, each with humps of its own in its spectrum."""
        random = np.random.default_rng(seed)
        noise = np.fft.rfft(random.normal(size=(2, seconds * 4096)))
        frequencies = np.fft.rfftfreq(seconds * 4096, 1 / 4096)
        for row in noise:
            humps = [(random.uniform(80, 1500), random.uniform(1, 10)) for _ in range(3)]
            row *= SimulatedSensor(resonances=humps, floor=0.03).response(frequencies)
        return 0.1 * np.fft.irfft(noise)

    def ringing_sensors(self, seed):
        random = np.random.default_rng(seed)
        return tuple(
            SimulatedSensor(
                echoes=[(random.uniform(0.002, 0.04), random.uniform(-0.6, 0.6)) for _ in range(3)],
                resonances=[(random.uniform(300, 900), random.uniform(4, 15))],
                phase_deg=random.uniform(0, 360),
            )
            for _ in "ab"
        )


@pytest.fixture(scope="session")
def pairs():
    return Pairs()
