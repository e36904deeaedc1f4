import importlib
from pathlib import Path

import numpy as np
import pytest
import soundfile

from leakwise.archive import retries

HERE = Path(__file__).parent


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(retries, "PAUSES_S", (0.01, 0.01))


@pytest.fixture
def stand_in(monkeypatch, tmp_path):
    """A detector that is quick, notes what it scores and can crash or hang. Other processes import it by name."""
    monkeypatch.syspath_prepend(HERE)
    return importlib.import_module("stand_in_detector").StandIn(tmp_path / "scored.log")


@pytest.fixture
def record(tmp_path, monkeypatch):
    """Writes short recordings under the working folder. The stand-in calls a level over 0.5 a leak."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")

    def record(*names, level=0.25, channels=1):
        for name in names:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            with open(name, "wb") as file:
                soundfile.write(file, np.full((100, channels), level), 100, format=name.rpartition(".")[2])
        return list(names)

    return record
