from datetime import datetime, timedelta

import numpy as np
import pytest
import soundfile

from leakwise.detection.spectrum import QuietSpectrum

# Without a baseline the detector is unsure of most recordings, loud or quiet.
NIGHTS = {
    ".": ("unsure", -60.0),
    "+": ("unsure", -52.0),
    "R": ("unsure", -45.0),
    "L": ("leak", -35.0),
    "n": ("no_leak", -60.0),
    "_": ("unsure", -86.0),
    "x": (None, None),
}


def _row(path, code=".", time=None, gain=0.0, band_hz=(60.0, 1800.0), **more):
    verdict, floor = NIGHTS[code]
    spectrum = floor and QuietSpectrum("water", band_hz, (floor + gain - 10,) * 15, floor_from=5).to_text()
    return {
        "path": path,
        "status": "ok" if verdict else "no_signal",
        "verdict": verdict,
        "probability": verdict and 0.5,
        "floor_db": floor and floor + gain,
        "spread_db": 2.0,
        "start_time": time,
        "sample_rate": 4096,
        "model": "made-up",
        "message": "" if verdict else "The signal is silent.",
        "quiet_spectrum": spectrum,
    } | more


def _fleet(histories, gain=0.0, wander=0.0, **more):
    first, random = datetime(2024, 3, 2, 2), np.random.default_rng(0)
    return [
        _row(
            f"archive/{logger}/{first + timedelta(days=night):%Y%m%d_%H%M}.wav",
            code,
            gain=(gain(night) if callable(gain) else gain) + random.normal(0, wander),
            **more,
        )
        for logger, codes in histories.items()
        for night, code in enumerate(codes)
        if code != " "
    ]


@pytest.fixture
def row():
    """One made-up row of results, by its code in NIGHTS."""
    return _row


@pytest.fixture
def fleet():
    """Made-up rows from {logger: a code a night}, where night N is that of March N, 2024. A space is no file."""
    return _fleet


@pytest.fixture
def table(tmp_path):
    def write(text, name="loggers.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def with_sound(tmp_path, monkeypatch):
    """Gives made-up rows a short recording each, in a scratch folder that is now the current one."""
    monkeypatch.chdir(tmp_path)

    def write(rows):
        for number, each in enumerate(rows):
            (tmp_path / each["path"]).parent.mkdir(parents=True, exist_ok=True)
            noise = np.random.default_rng(number).normal(0, 10 ** (each["floor_db"] / 20), 3 * 4096)
            soundfile.write(each["path"], noise, 4096)
        return rows

    return write
