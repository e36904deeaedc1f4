import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")

BESIDE_THE_CHECKOUT = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The real devices' files (`formats`) and spoiled real recordings (`faults`) that lie beside the checkout."""
    if not (BESIDE_THE_CHECKOUT / "formats").is_dir():
        pytest.skip("the sample files are not in ../shared; they are not part of the repository")
    return BESIDE_THE_CHECKOUT


@pytest.fixture(scope="session")
def real_data():
    """The public recordings, laid out as docs/recordings.md says."""
    if named := os.environ.get("LEAKWISE_DATA"):
        return Path(named).resolve(strict=True)
    if not (BESIDE_THE_CHECKOUT / "data").is_dir():
        pytest.skip("the public recordings are absent; docs/recordings.md says how to get them")
    return BESIDE_THE_CHECKOUT / "data"


@pytest.fixture(scope="session", params=["simulated", "real"])
def loggers(request, tmp_path_factory):
    """A labelled folder of logger recordings. Safety tests take it, so that they also run in a bare clone."""
    from leakwise import simulate_water
    from leakwise.simulation.writing import write_clips

    if request.param == "real":
        return request.getfixturevalue("real_data") / "loggers"
    folder = tmp_path_factory.mktemp("simulated") / "loggers"
    write_clips(simulate_water(24, seed=77), folder)
    return folder


@pytest.fixture(scope="session")
def water():
    import leakwise

    return leakwise.Detector("water")


@pytest.fixture(scope="session")
def outcome():
    """One word for a result: its verdict if that is decided, or else the cause."""
    return lambda result: result.reason_codes[0] if result.verdict == "unsure" else result.verdict or result.status


@pytest.fixture(scope="session")
def street_baseline(water, sounds):
    return water.learn_baseline([water.score(sounds.street(seed=seed), 8000) for seed in (100, 200, 300)])


@pytest.fixture(scope="session")
def sounds():
    """Makers of plain simulated sounds at 8 kHz that the shipped water model has no doubt about."""
    return Sounds()


class Sounds:
    def noise(self, seconds, band, rms, seed):
        import leakwise

        x = leakwise.fft_weight(np.random.default_rng(seed).standard_normal(round(seconds * 8000)), 8000, band=band)
        return x * np.float32(rms / x.std())

    def leak(self, seconds=10, seed=0):
        return self.noise(seconds, (350, 900), 0.05, seed) + self.noise(seconds, (20, 1900), 0.01, seed + 1)

    def street(self, seconds=10, seed=0):
        time = np.arange(round(seconds * 8000)) / 8000
        swell = 10 ** (0.3 * np.sin(2 * np.pi * time / 3.1)).astype(np.float32)
        return self.noise(seconds, (40, 180), 0.02, seed) * swell + self.noise(seconds, (20, 1900), 0.001, seed + 1)
