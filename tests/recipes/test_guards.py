"""Each guard stands between some simulated sound and the wrong verdict."""

from dataclasses import replace
from functools import cache
from itertools import cycle, islice

import numpy as np
import pytest

import leakwise as lw
import spoiling
from leakwise.simulation.ultrasonic.acoustics import RATE
from leakwise.simulation.ultrasonic.scenes import TARGET, draw_scene

TRIES = 1000
# By guard: the condition, what the recording is judged against, and whether it leaks.
PREVENTS = {
    ("water", "physical_units"): ("mV for V", "nothing", False),
    ("water", "clipping"): ("clipping rumble", "its place", False),
    ("water", "droning"): ("a siren", "its place", False),
    ("water", "knocking"): ("a piston or a meter", "its place", False),
    ("water", "tonal"): ("a pump that changes speed", "its place", False),
    ("water", "wandering"): ("traffic", "its place", False),
    ("water", "airborne"): ("rain", "nothing", False),
    ("water", "fading"): ("a gate", "nothing", True),
    ("water", "upsampled"): ("upsampled", "its make", True),
    ("water", "masked"): ("a pump", "nothing", True),
    ("ultrasonic", "physical_units"): ("mV for V", "nothing", False),
    ("ultrasonic", "sweeping"): ("a sweeping tone", "nothing", False),
    ("ultrasonic", "knocking"): ("clicks", "its place", False),
    ("ultrasonic", "pulsing"): ("pulses", "its place", False),
    ("ultrasonic", "tonal"): ("tones 470 to 500 Hz apart", "its place", False),
    ("ultrasonic", "close_tones"): ("a dense comb of tones", "its place", False),
    ("ultrasonic", "self_noise"): ("a noisy recorder", "nothing", False),
    ("ultrasonic", "outside_sound"): ("a low-pass filter", "nothing", True),
}


def rain(x, rate, rng):
    swell = 10 ** (rng.uniform(0.5, 1.5) * np.sin(2 * np.pi * spoiling.times(x, rate) / 3) / 20)
    return x + 0.1 * rng.standard_normal(x.shape) * swell


def gate(x, rate, rng):
    return x * np.where(spoiling.times(x, rate) % 5 < rng.uniform(1.5, 3), rng.uniform(0.1, 0.5), 1)


def noisy_recorder(x, rate, rng):
    return x + 0.03 * spoiling.noise(x, rate, rng, (18e3, 42e3))


@cache
def places(method):
    """The rate, and for each of a few places its usual sound and that with a leak."""
    if method == "ultrasonic":
        scenes = [draw_scene(TARGET, number, seed=7) for number in range(4)]
        takes = [replace(scene, nuisances={}).record(1) for scene in scenes]
        return RATE, [*takes, *([take[:1] for take in pair] for pair in takes)]
    rng, empty = np.random.default_rng(0), np.zeros((1, 80_000))

    def noise(band, rms):
        x = spoiling.noise(empty, 8000, rng, band)
        return x * (rms / x.std())

    usual = [noise((30, 1900), 0.002) + noise((low, 2 * low), 1 / low) for low in (60, 100, 300, 500)]
    return 8000, [(x, x + noise((350, 900), rms)) for x, rms in zip(usual, (0.006, 0.01, 0.02, 0.04), strict=True)]


@pytest.mark.parametrize(("method", "most"), [("water", 10), ("ultrasonic", 8)])
def test_every_guard_is_listed_here_and_they_are_few(method, most):
    names = [guard.name for guard in lw.Detector(method).recipe.guards]
    assert sorted(names) == sorted(name for owner, name in PREVENTS if owner == method)
    assert len(names) <= most


@pytest.mark.parametrize(("method", "guard"), PREVENTS)
def test_a_guard_prevents_a_wrong_verdict(method, guard):
    condition, against, leak = PREVENTS[method, guard]
    spoilers = spoiling.WATER if method == "water" else spoiling.ULTRASONIC
    spoil = (spoilers | {"rain": rain, "a gate": gate, "a noisy recorder": noisy_recorder})[condition]
    guarded, (rate, pairs), rng = lw.Detector(method), places(method), np.random.default_rng(0)
    dropped = {"no_leak" if leak else "leak": [guard]}
    unguarded = lw.Detector(replace(guarded.model, rule=guarded.model.rule | {"dropped": dropped}))
    make = [usual * gain for usual, _ in pairs for gain in (0.5, 1, 2)]
    for usual, leaking in islice(cycle(pairs), TRIES):
        known = [guarded.score(x, rate) for x in {"nothing": [], "its place": [usual], "its make": make}[against]]
        baseline = guarded.learn_baseline(known, force=True) if known else None
        x = spoil(leaking if leak else usual, rate, rng) * (1 if known else rng.uniform(0.25, 1))
        result, wrong = guarded.score(x, rate, baseline=baseline), "no_leak" if leak else "leak"
        if result.reason_codes[:1] == (guard,) and unguarded.score(x, rate, baseline=baseline).verdict == wrong:
            assert result.verdict == "unsure"
            return
    pytest.fail(f"{guard} prevented nothing in {TRIES} tries")
