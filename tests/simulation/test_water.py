import numpy as np
import pytest

from leakwise._support.errors import LeakwiseError
from leakwise.datasets.clips import load_clips
from leakwise.simulation.water import simulate_water
from leakwise.simulation.writing import write_clips


def test_scenes_are_seeded_and_read_back_as_simulated(tmp_path):
    assert write_clips(simulate_water(6, 2, seed=1), tmp_path) == 6
    for made, read in zip(simulate_water(6, 2, seed=1), load_clips(tmp_path), strict=True):
        np.testing.assert_allclose(read.samples, made.samples, atol=1e-6)
        assert (read.leak, read.group, read.simulated) == (made.leak, made.group, True)
    assert not np.allclose(next(simulate_water(1, 2, seed=2)).samples, next(simulate_water(1, 2, seed=1)).samples)


def test_only_its_own_files_are_replaced(tmp_path):
    for _ in range(2):
        write_clips(simulate_water(2, 1), tmp_path)
    (tmp_path / "labels.csv").write_text("path,label\nmine.wav,leak\n")
    with pytest.raises(LeakwiseError, match="--force"):
        write_clips(simulate_water(2, 1), tmp_path)
    assert "mine.wav" in (tmp_path / "labels.csv").read_text()
