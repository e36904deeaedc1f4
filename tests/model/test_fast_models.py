import numpy as np
import pytest

import leakwise as lw
from leakwise.simulation.ultrasonic import plant_clips
from leakwise.simulation.ultrasonic.scenes import TARGET

CLIPS = {"water": lambda: lw.simulate_water(40, seconds=2), "ultrasonic": lambda: plant_clips(TARGET, 12, seconds=0.5)}


@pytest.mark.parametrize("method", CLIPS)
def test_a_fast_model_is_a_small_network_that_ranks_sound_as_its_full_one_does(method):
    full, fast = lw.Detector(method), lw.Detector(f"{method}-fast")
    assert fast.name in lw.info()["models"]
    assert fast.recipe == full.recipe
    full_size, fast_size = (sum(array.size for array in d.model.weights().values()) for d in (full, fast))
    assert fast_size < full_size / 5

    clips = list(CLIPS[method]())
    scores = [
        [d.score(clip.samples, clip.sample_rate).channels[0].window_scores.mean() for clip in clips]
        for d in (full, fast)
    ]
    assert np.corrcoef(scores)[0, 1] > 0.7
