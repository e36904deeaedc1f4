import json

import numpy as np
import pytest

import leakwise as lw
from leakwise.field.location import locate
from leakwise.field.location import sensors as sensors_module
from leakwise.field.simulated_pair import simulate_pair
from leakwise.reading import read_labels

RATE = 4096
METAL = {"distance": 150.0, "speed": 1250.0}


def hum(samples, mains=50.03):
    time = np.arange(samples) / RATE
    return sum(np.sin(2 * np.pi * k * mains * time + k * k) / np.sqrt(k) for k in range(1, 31))


def test_a_whole_sample_delay_gives_the_textbook_position(pairs):
    sound = pairs.hiss()
    location = lw.locate(sound[100:], sound[:-100], RATE, **METAL)  # b hears it 100 samples later.
    assert location.delay_s == pytest.approx(100 / RATE, abs=1e-5)
    assert location.position == pytest.approx((150 - 1250 * 100 / RATE) / 2, abs=0.005)


@pytest.mark.parametrize("position", [5.0, 41.3, 75.4, 131.07])
def test_position_is_finer_than_a_sample(pairs, position):
    location = locate(*pairs.leak(position), RATE, **METAL, speed_uncertainty=0)
    assert location.found and location.other_peak is None
    assert abs(location.position - position) < min(0.02, location.uncertainty)  # A sample is 0.15 m.
    assert location.band_hz == pytest.approx((200, 1200), abs=40)


def test_loggers_leaks_under_equal_noise(loggers):
    paths = sorted(each.path for each in read_labels(loggers) if each.leak)
    assert len(paths) >= 12
    for seed, (path, position) in enumerate(zip(paths, np.linspace(10, 138, len(paths)), strict=True)):
        recording = lw.read(path)
        source = recording.samples[0, : int(10 * recording.sample_rate)]
        a, b = simulate_pair(source, recording.sample_rate, position=position, **METAL, seed=seed)
        location = locate(a, b, recording.sample_rate, **METAL, speed_uncertainty=0)
        assert abs(location.position - position) < min(0.25, location.uncertainty), path.name


def test_simulated_plastic_pipe(pairs):
    a, b = simulate_pair(pairs.hiss(10, band=(10, 1000)), RATE, position=18, distance=60, speed=330, loss_factor=0.06)
    location = locate(a, b, RATE, distance=60, speed=330)
    assert abs(location.position - 18) < location.uncertainty < 1
    assert location.band_hz[1] < 250


def test_unrelated_noises_that_share_a_hum_are_not_found():
    random = np.random.default_rng(1)
    hums = [hum(3 * RATE, mains) for mains in (49.9, 50.03, 60.05, 87.3)]  # The last is a pump.
    for trial in range(100):
        a, b = random.normal(size=(2, 3 * RATE)) + hums[trial % 4] * 10 ** random.uniform(-1.5, 1)
        location = locate(a, b, RATE, **METAL)
        assert (location.status, location.found, location.position) == ("not_found", False, None), trial


def test_a_leak_is_found_under_a_much_louder_hum(pairs):
    sensors = pairs.leak()
    assert locate(*sensors + hum(sensors.shape[1]), RATE, **METAL).position == pytest.approx(41.3, abs=0.05)


def test_a_bang_is_no_leak_and_hides_none(pairs):
    bang = np.zeros(pairs.leak().shape)
    bang[0, 9000:10000] = bang[1, 8900:9900] = 100 * pairs.hiss(seed=7)[:1000]
    noise = np.random.default_rng(2).normal(scale=0.05, size=bang.shape)
    assert locate(*noise + bang, RATE, **METAL).status == "not_found"
    assert locate(*pairs.leak() + bang, RATE, **METAL).position == pytest.approx(41.3, abs=0.05)


def test_a_passing_noise_is_not_found(pairs):
    source = pairs.hiss() * (np.arange(6 * RATE) < RATE)
    location = locate(*simulate_pair(source, RATE, position=41.3, **METAL, noise_db=6), RATE, **METAL)
    assert location.status == "not_found" and "passing" in location.message


@pytest.mark.parametrize(("position", "sensor"), [(-30, "a"), (0, "a"), (150, "b"), (200, "b")])
def test_a_source_past_a_sensor_is_outside_the_span(pairs, position, sensor):
    location = locate(*pairs.leak(position), RATE, **METAL)
    assert (location.status, location.beyond, location.position) == ("outside_span", sensor, None)


def test_an_impossible_delay_blames_the_inputs(pairs):
    location = locate(*pairs.leak(1), RATE, distance=120, speed=1250)
    assert location.status == "outside_span" and "Check the distance" in location.message


def test_uncertainty_covers_a_wrong_speed(pairs):
    off_centre, central = (locate(*pairs.leak(position), RATE, distance=150, material="steel") for position in (20, 70))
    assert 1 < abs(off_centre.position - 20) < off_centre.uncertainty
    assert abs(central.position - 70) < central.uncertainty < off_centre.uncertainty / 5


def test_a_second_leak_is_mentioned(pairs):
    second = simulate_pair(0.9 * pairs.hiss(seed=3), RATE, position=108.7, **METAL, seed=5)
    location = locate(*pairs.leak() + second, RATE, **METAL)
    assert sorted([location.position, location.other_peak]) == pytest.approx([41.3, 108.7], abs=0.1)


def test_polarity_gain_offset_and_dropouts_do_not_matter(pairs):
    a, b = pairs.leak()
    b = 0.3 - 1e-3 * b
    a[5000:5100] = np.nan
    assert locate(a, b[:-500], RATE, **METAL).position == pytest.approx(41.3, abs=0.02)


def test_dead_and_duplicated_sensors_are_named(pairs):
    a, _ = pairs.leak()
    assert "sensor b recorded no signal" in locate(a, np.full_like(a, 0.1), RATE, **METAL).message
    assert "copies" in locate(a, a.copy(), RATE, **METAL).message


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"distance": 150}, "either the speed"),
        (METAL | {"material": "pvc"}, "either the speed"),
        ({"distance": 150, "material": "cheese"}, "Choose from steel"),
        ({"distance": 150, "material": "pvc", "wall_mm": 5}, "diameter too"),
        ({"distance": 150, "material": "pvc", "diameter_mm": 0.1, "wall_mm": 0.005}, "millimetres"),
        ({"speed": 1250}, "Give the distance"),
        ({"sections": [(150, 1250)], "speed": 1250}, "its own material"),
        ({"sections": [(100, 1250)], "distance": 150}, "add up to 100 m"),
        ({"sections": []}, "0 sections"),
        ({"sections": (150, "steel")}, "no section"),
        ({"sections": [("steel", 150)]}, "length='steel'"),
        ({"sections": [(150, 1250, 100)]}, "only with a material"),
        ({"sections": [(160, 1250), (-10, 1250)]}, "length=-10"),
        (METAL | {"offset_s": [0, 0]}, "2 offsets for 1"),
        ({"distance": -1, "speed": 1250}, "distance=-1"),
        ({"distance": float("nan"), "speed": 1250}, "distance=nan"),
        ({"distance": 150, "speed": 1.25}, "speed=1.25"),
        ({"distance": 900, "speed": 300}, "needs 18.0 s"),
        (METAL | {"band": (3000, 4000)}, "band="),
        (METAL | {"offset_s": 60}, "share 0.00 s"),
    ],
)
def test_mistakes_name_their_cause(pairs, options, cause):
    with pytest.raises(lw.LeakwiseError, match=cause):
        locate(*pairs.leak(), RATE, **options)


def test_shape_and_size_are_checked(pairs, monkeypatch):
    with pytest.raises(lw.LeakwiseError, match="one sensor's samples"):
        locate(pairs.leak(), pairs.leak(), RATE, **METAL)
    monkeypatch.setattr(sensors_module, "MAX_SAMPLES", 1000)
    with pytest.raises(lw.LeakwiseError, match="limit of 1,000"):
        locate(*pairs.leak(), RATE, **METAL)


@pytest.mark.parametrize("hz", [50, 123.456, 333])
def test_a_noiseless_tone_is_not_found(hz):
    phase = 2 * np.pi * hz * np.arange(10 * RATE) / RATE
    assert locate(np.sin(phase), 0.5 * np.sin(phase + 1), RATE, **METAL).status == "not_found"


@pytest.mark.parametrize("rate", [100, 1000, 44_100])
@pytest.mark.parametrize("seconds", [1, 2.7])
def test_short_recordings_at_any_rate_give_an_answer(rate, seconds):
    lag = rate // 20
    sound = np.random.default_rng(0).normal(size=int(seconds * rate) + lag)
    location = locate(sound[lag:], sound[:-lag], rate, **METAL)
    json.dumps(location.to_dict(), allow_nan=False)
    assert location.found or rate == 100
    assert not location.found or abs(location.position - 43.75) <= location.uncertainty


def test_a_leak_too_faint_for_one_night_is_found_in_several(pairs):
    nights = [pairs.leak(seed=night, noise_db=17) for night in range(10)]
    assert sum(locate(a, b, RATE, **METAL).found for a, b in nights) <= 1
    a, b = [night[0, : 24_000 - 100 * number] for number, night in enumerate(nights)], [night[1] for night in nights]
    location = locate(a, b, RATE, **METAL)
    assert abs(location.position - 41.3) < location.uncertainty < 2
    assert "10 recordings were combined" in location.message


def test_many_nights_of_noise_are_no_leak(pairs):
    a, b = zip(*(pairs.unrelated(seed) for seed in range(10)), strict=True)
    assert locate(a, b, RATE, **METAL).status == "not_found"


def test_a_dead_night_is_left_out_and_a_repeated_one_refused(pairs):
    a, b = pairs.leak()
    location = locate([a, a[::-1]], [b, 0 * b], RATE, **METAL)
    assert location.found and "in recording 2, sensor b recorded no signal" in location.message
    with pytest.raises(lw.LeakwiseError, match="1 and 2 are the same"):
        locate([a, a], [b, b], RATE, **METAL)


def test_each_night_may_have_its_own_offset(pairs):
    (a1, b1), (a2, b2) = pairs.leak(seed=1), pairs.leak(seed=2)
    location = locate([a1, a2], [b1, b2[300:]], RATE, offset_s=[0, 300 / RATE], **METAL)
    assert location.position == pytest.approx(41.3, abs=0.02)
