"""Whether `found` and the uncertainty can be trusted on pipes and recorders as they really are."""

import re

import numpy as np
import pytest

from leakwise.dsp import resample
from leakwise.field.location import locate
from leakwise.field.simulated_pair import SimulatedSensor

RATE = 4096
METAL = {"distance": 150.0, "speed": 1250.0}


def test_the_uncertainty_holds_on_ringing_pipes(pairs):
    errors, uncertainties = [], []
    for seed, position in enumerate(np.linspace(15, 135, 40)):
        a, b = pairs.leak(position, seed=seed, band=(50, 1800), sensors=pairs.ringing_sensors(seed))
        location = locate(a, b, RATE, **METAL)
        if location.found:
            errors.append(abs(location.position - position))
            uncertainties.append(location.uncertainty)
    assert len(errors) >= 36
    assert np.mean(np.less(errors, uncertainties)) >= 0.9
    assert np.median(uncertainties) < 4


def test_a_resonance_is_not_taken_for_distance(pairs):
    sensors = SimulatedSensor(resonances=[(500, 12)]), SimulatedSensor()  # At 500 Hz a lags by 7.6 ms, or 4.8 m.
    location = locate(*pairs.leak(band=(400, 600), sensors=sensors, noise_db=-10), RATE, **METAL)
    assert abs(location.position - 41.3) < min(2, location.uncertainty)


def test_four_equal_lobes_are_all_inside_the_uncertainty(pairs):
    paths = SimulatedSensor(echoes=[(0.0027, 1), (0.0053, -1), (0.008, 1)]), SimulatedSensor()  # Over 5 m.
    location = locate(*pairs.leak(band=(400, 900), sensors=paths), RATE, **METAL, speed_uncertainty=0)
    assert abs(location.position - 41.3) < location.uncertainty < 8


def test_bands_that_disagree_widen_the_uncertainty(pairs):
    both = pairs.leak(41.3, band=(100, 500))[:, :24_000] + pairs.leak(44.3, band=(700, 1100), seed=1)[:, :24_000]
    location = locate(*both, RATE, **METAL, speed_uncertainty=0)
    assert max(abs(location.position - 41.3), abs(location.position - 44.3)) < location.uncertainty + 0.3 < 5


COUPLINGS = {
    "both ways": lambda a, b, share: (a + share * b, b + share * a),
    "capacitive": lambda a, b, share: (a, b + 2 * share * np.gradient(a)),
    "a sample late": lambda a, b, share: (a, b + share * np.roll(a, 1)),
    "unplugged": lambda a, b, share: (a, 0.01 * share * a + np.random.default_rng(0).normal(0, 1e-5, len(a))),
}


@pytest.mark.parametrize("coupling", COUPLINGS)
def test_crosstalk_is_never_found(pairs, coupling):
    statuses = [
        locate(*COUPLINGS[coupling](*pairs.unrelated(seed), share), RATE, **METAL).status
        for seed, share in enumerate(np.geomspace(0.02, 0.5, 20), 1)
    ]
    assert set(statuses) <= {"zero_delay", "not_found"}
    assert statuses[-1] == "zero_delay"


def test_a_leak_is_found_behind_interference_in_another_band(pairs):
    a, b = pairs.leak(band=(100, 400))
    interference = pairs.hiss(seed=1, band=(600, 2000))[: len(a)]
    location = locate(a + 2 * interference, b + 2 * interference, RATE, **METAL)
    assert location.position == pytest.approx(41.3, abs=0.1)
    assert "set aside as crosstalk" in location.message


def test_the_echo_of_a_leak_midway_is_not_placed(pairs):
    sensors = SimulatedSensor(echoes=[(0.05, 0.6)]), SimulatedSensor()
    assert locate(*pairs.leak(75, sensors=sensors), RATE, **METAL).status == "zero_delay"


@pytest.mark.parametrize("lost", [16, 128, 512])
@pytest.mark.parametrize("at_s", [1, 2, 5, 9])
def test_lost_samples_change_the_delay(pairs, lost, at_s):
    a, b = pairs.leak(seconds=10)
    location = locate(a, np.delete(b, slice(at_s * RATE, at_s * RATE + lost)), RATE, **METAL)
    assert (location.status, location.position) == ("delay_changed", None)
    assert location.changed_at_s == pytest.approx(at_s, abs=0.6)
    before_ms, after_ms = map(float, re.search(r"from (\S+) to (\S+) ms", location.message).groups())
    assert (before_ms, after_ms) == pytest.approx((53.9, 53.9 - 1000 * lost / RATE), abs=0.3)


@pytest.mark.parametrize("lost", [1, 2, 4])
def test_a_few_lost_samples_are_named_or_covered(pairs, lost):
    a, b = pairs.leak(seconds=10)
    location = locate(a, np.delete(b, slice(3 * RATE, 3 * RATE + lost)), RATE, **METAL, speed_uncertainty=0)
    assert location.status == "delay_changed" or abs(location.position - 41.3) < location.uncertainty


def test_nights_that_disagree_are_not_combined_into_a_position(pairs):
    a, b = zip(pairs.leak(41.3), pairs.leak(60, seed=1), strict=True)
    assert locate(a, b, RATE, **METAL).status == "delay_changed"


def test_a_lorry_at_the_start_does_not_change_the_delay(pairs):
    sound = pairs.leak(seconds=10)
    sound[:, : 2 * RATE] += 4 * pairs.leak(110, seed=1, noise_db=-30)[:, : 2 * RATE]
    assert locate(*sound, RATE, **METAL).position == pytest.approx(41.3, abs=0.1)


@pytest.mark.parametrize(("ppm", "seconds", "noise_db"), [(50, 10, 0), (-250, 10, 0), (20, 60, 12), (-100, 100, 6)])
def test_a_steady_drift_is_corrected(pairs, ppm, seconds, noise_db):
    a, b = pairs.leak(seconds=seconds, noise_db=noise_db)
    fast = resample(b, RATE, round(RATE * (1 + ppm / 1e6), 6))
    location = locate(a, fast, RATE, **METAL, speed_uncertainty=0)
    assert abs(location.position - 41.3) < location.uncertainty < 0.3
    assert location.drift_ppm == pytest.approx(ppm, rel=0.05, abs=2)
    assert "corrected" in location.message


def test_drift_counts_from_the_first_sample_of_b(pairs):
    a, b = pairs.leak(seconds=14)
    fast = resample(b, RATE, round(RATE * 1.0002, 6))
    location = locate(a[5 * RATE :], fast, RATE, offset_s=-5, **METAL)  # 1 ms, or 0.6 m, has built up by then.
    assert location.position == pytest.approx(41.3, abs=0.05)


def test_one_clock_shows_no_drift(pairs):
    assert [locate(*pairs.leak(seed=seed), RATE, **METAL).drift_ppm for seed in range(10)] == [0] * 10
