"""The ultrasonic method's use of the C++ core."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

from leakwise.dsp.core import kernels
from leakwise.recipes import make_recipe

SETTINGS = {"taper": np.ones(500, np.float32), "band": (100, 200), "edges": [20, 30, 40], "slow_rates": [240]}
FRAMES, PATTERN, PAIR = np.ones((2, 500), np.float32), np.ones((2, 40), np.float32), np.array([[0, 1]])


def hiss_plan(**changes):
    return kernels().hiss(*(SETTINGS | changes).values(), 0.3)


def test_scoring_does_not_load_numba():
    script = (
        "import sys, leakwise, numpy\n"
        "leakwise.Detector('ultrasonic').score(numpy.random.default_rng(0).normal(0, 0.01, (4, 192_000)), 192_000)\n"
        "sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], timeout=300).returncode == 0


def test_a_recipe_that_has_been_used_still_pickles():
    recipe = make_recipe("ultrasonic")
    recipe.analyse(np.zeros((1, recipe.window), np.float32), np.zeros((1, 4), np.intp), None)
    assert pickle.loads(pickle.dumps(recipe)) == recipe


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"taper": np.ones(0, np.float32)}, "bins"),
        ({"band": (100, 252)}, "bins"),
        ({"band": (100, 104)}, "narrow"),
        ({"edges": [20, 20, 40]}, "rising"),
        ({"edges": [20, 51]}, "rising"),
        ({"edges": [20, 39]}, "span"),
        ({"edges": [2, 40]}, "span"),
        ({"slow_rates": [2**64 - 1]}, "slow rate"),
    ],
)
def test_settings_that_would_reach_outside_a_spectrum_are_refused(changes, cause):
    with pytest.raises(ValueError, match=cause):
        hiss_plan(**changes)


@pytest.mark.parametrize("members", [[[0, 2]], [[-1, 0]], [0, 1], [[]]])
def test_members_must_be_rows_of_frames(members):
    arguments = PATTERN, PATTERN, (1, 1), np.array(members, np.intp)
    with pytest.raises(ValueError, match="indices"):
        kernels().arrange(*arguments)
    with pytest.raises(ValueError, match="indices"):
        hiss_plan().measure(FRAMES, *arguments)


def test_arrays_of_the_wrong_size_are_refused():
    plan = hiss_plan()
    for frames, spectrum in [(FRAMES[:1], PATTERN), (PATTERN, PATTERN), (FRAMES, PATTERN[:1]), (FRAMES, FRAMES)]:
        with pytest.raises(ValueError, match="do not fit"):
            plan.measure(frames, PATTERN, spectrum, (1, 1), PAIR)
    for measures in (plan.measure(FRAMES, PATTERN, PATTERN, (1, 1), PAIR)[:0], PATTERN):
        with pytest.raises(ValueError, match="measures"):
            plan.summarise(measures)
