from datetime import datetime, timedelta

import numpy as np
import pytest
import soundfile

NIGHTS = {
    ".": ("no_leak", 0.1, -60.0),
    "L": ("leak", 0.9, -35.0),
    "?": ("unsure", 0.45, -58.0),
    "!": ("unsure", 0.7, -45.0),
    "x": (None, None, None),
}


def _row(path, code=".", time=None, gain=0.0, **more):
    verdict, probability, floor = NIGHTS[code]
    return {
        "path": path,
        "status": "ok" if verdict else "no_signal",
        "verdict": verdict,
        "probability": probability,
        "floor_db": floor and floor + gain,
        "spread_db": 2.0,
        "start_time": time,
        "sample_rate": 4096,
        "model": "made-up",
        "message": "" if verdict else "The signal is silent.",
    } | more


def _fleet(histories, gain=0.0, **more):
    first = datetime(2024, 3, 2, 2)
    return [
        _row(f"archive/{logger}/{first + timedelta(days=night):%Y%m%d_%H%M}.wav", code, gain=gain, **more)
        for logger, codes in histories.items()
        for night, code in enumerate(codes)
        if code != " "
    ]


@pytest.fixture
def row():
    """One made-up row of results: `.` no leak, `L` leak, `?` unsure, `!` unsure and loud, `x` no signal."""
    return _row


@pytest.fixture
def fleet():
    """Made-up rows from {logger: a character a night}, where night N is that of March N, 2024. A space is no file."""
    return _fleet


@pytest.fixture
def with_sound(tmp_path, monkeypatch):
    """Gives made-up rows a short recording each, in a scratch folder that is now the current one."""
    monkeypatch.chdir(tmp_path)

    def write(rows):
        for each in rows:
            (tmp_path / each["path"]).parent.mkdir(parents=True, exist_ok=True)
            tone = np.sin(2 * np.pi * 512 * np.arange(3 * 4096) / 4096) * (each["verdict"] == "leak")
            soundfile.write(each["path"], 0.1 * tone + np.random.default_rng(0).normal(0, 0.002, len(tone)), 4096)
        return rows

    return write
