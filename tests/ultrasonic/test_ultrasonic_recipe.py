from itertools import permutations

import numpy as np
import pytest

from leakwise._support.errors import LeakwiseError
from leakwise.detection.spectrum import total_db
from leakwise.detection.windows import network_members
from leakwise.recipes import make_recipe

RECIPE = make_recipe("ultrasonic")


def measured(samples, recipe=RECIPE):
    """The first channel's cues with its floor, and its quiet spectrum."""
    windows = samples.astype(np.float32).reshape(len(samples), -1, recipe.window)
    members, _ = network_members(np.ones(windows.shape[:2], bool), recipe.microphones)
    _, measures = recipe.analyse(windows.reshape(-1, recipe.window), members, None)
    cues, levels = recipe.evidence(measures[: windows.shape[1]], recipe.sample_rate, 0.0, None)
    return cues | {"floor_db": float(total_db(levels)), "clipped_share": 0.0}, levels


def evidence(samples, recipe=RECIPE):
    return measured(samples, recipe)[0]


def tripped(found):
    guards = (guard for guard in RECIPE.guards if not guard.needless_with_baseline)
    return [guard.name for guard in guards if not guard.leak[0] <= found[guard.cue] <= guard.leak[1]]


def frame(signals):
    """Four unlike microphones."""
    made = signals(microphones=4, seconds=0.1)
    return made.room() + made.hiss() * np.float32([[0.3], [1], [0.03], [0.1]])


def test_inputs_are_the_papers_patterns_in_decibels_loudest_first(signals):
    samples = frame(signals)
    x = samples[[1, 0, 3, 2]].astype(np.float64)
    x -= x.mean(axis=1, keepdims=True)
    spectrum = np.fft.rfft(x)
    weighted = np.fft.irfft(spectrum * ((np.arange(5001) >= 2000) & (np.arange(5001) < 4000)))
    rms = np.sqrt((np.hstack([x, weighted]).reshape(4, 40, 500) ** 2).mean(axis=2))
    bands = (2 * np.abs(spectrum[:, 2000:4000]) / 10_000).reshape(4, 40, 50).mean(axis=2) * np.sqrt(4000 / np.pi)
    floor = min(rms[0, 20:].min(), 1 / (1 / bands[0]).mean())
    inputs = RECIPE.inputs(samples[None])
    np.testing.assert_allclose(inputs["rms"][0], 20 * np.log10(rms.T / floor), atol=1e-3)
    np.testing.assert_allclose(inputs["spectrum"][0], 20 * np.log10(bands.T / floor), atol=1e-3)


@pytest.mark.parametrize("microphones", [1, 2, 3, 4])
def test_inputs_show_no_trace_of_order_gain_or_offset(signals, microphones):
    samples = frame(signals)[:microphones]
    members = np.arange(4)[None] % microphones
    expected, _ = RECIPE.analyse(samples, members, None)
    for order in permutations(range(microphones)):
        actual, _ = RECIPE.analyse(0.05 * samples[list(order)] + 0.01, members, None)
        for name in expected:
            np.testing.assert_allclose(actual[name], expected[name], atol=0.01)


def test_training_sees_what_scoring_sees_when_microphones_are_repeated(signals):
    for microphones in (1, 2, 4):
        members = np.arange(4)[None] % microphones
        samples = frame(signals)
        np.testing.assert_array_equal(
            RECIPE.inputs(samples[members])["rms"], RECIPE.analyse(samples, members, None)[0]["rms"]
        )


def test_only_level_cues_move_with_gain(signals):
    samples = signals().room() + signals().hiss(-60)
    before, after = evidence(samples), evidence(samples * np.float32(0.1))
    for cue in RECIPE.cues:
        assert before[cue.name] - after[cue.name] == pytest.approx(20 * (cue.unit == "dBFS"), abs=0.01), cue.name


@pytest.mark.parametrize("seconds", [0.5, 1])
def test_the_quiet_spectrum_of_white_noise_is_each_bands_share_of_it(signals, seconds):
    made = signals(seconds=seconds)
    levels = np.mean([measured(made.noise(-50))[1] for _ in range(10)], axis=0)
    np.testing.assert_allclose(levels, -50 + 10 * np.log10(np.diff(RECIPE.bands.edges_hz) / 50e3), atol=1.3)
    assert total_db(levels) == pytest.approx(-54, abs=1)


def test_the_floor_is_the_hiss_whatever_else_sounds(signals):
    made = signals()
    hiss, ring = made.hiss(-70), made.noise(-45, 29e3, 32e3)
    for other in (0, made.noise(-15, 0, 16e3), made.tones(-20, [23_456.7, 31_111.1]), made.knocks(-40, 7), ring):
        assert evidence(hiss + other)["floor_db"] == pytest.approx(-70, abs=1.5)


@pytest.mark.parametrize(
    ("make", "guard"),
    [
        (lambda made: made.chirps(-15, 0.005), "tonal"),
        (lambda made: made.chirps(-15, 0.02), "sweeping"),
        (lambda made: made.hiss(-30) * (made.times % 0.05 < 0.03), "pulsing"),
        (lambda made: made.knocks(-25, 300), "knocking"),
        (lambda made: made.tones(-15, np.arange(20_123, 40_000, 497)), "tonal"),
        (lambda made: made.tones(-15, np.arange(20_123, 40_000, 97)), "close_tones"),
    ],
)
def test_broadband_sounds_that_are_no_hiss_trip_a_guard(signals, make, guard):
    made = signals()
    found = evidence(make(made) + made.noise(-80))
    assert guard in tripped(found)
    assert RECIPE.missing_band(found) is None


@pytest.mark.parametrize("tones_db", [-45, -30, -15])
def test_a_hiss_under_loud_tones_trips_no_guard(signals, tones_db):
    made = signals()
    assert not tripped(evidence(made.hiss(-58) + made.tones(tones_db, np.arange(4003, 49_000, 4003))))


def test_a_drive_whose_harmonics_mirror_each_other_is_not_taken_for_upsampled(signals):
    made = signals()
    harmonics = sum(np.cos(2 * np.pi * hz * made.times) for hz in range(2000, 49_000, 2000))
    drive = made.at(-25, harmonics * (1 + np.cos(2 * np.pi * 94 * made.times)))
    assert RECIPE.missing_band(evidence(made.noise(-58) + drive)) is None


def test_only_sound_that_reaches_two_microphones_at_different_times_is_coherent(signals):
    own, (hiss,) = signals(microphones=2).noise(-70), signals().hiss(-65)
    assert evidence(own + np.stack([hiss, np.roll(hiss, 217)]))["coherence"] > 0.45
    assert evidence(own)["coherence"] == pytest.approx(0.15, abs=0.03)
    for nothing_to_compare in (own[:1], own + hiss, np.stack([own[0], -0.5 * own[0]])):
        assert evidence(nothing_to_compare)["coherence"] == pytest.approx(0)


@pytest.mark.parametrize("value", [0.0, 0.3])
def test_constant_frames_give_finite_numbers(value):
    samples = np.full((8, 10_000), value, np.float32)
    assert all(np.isfinite(array).all() for array in RECIPE.inputs(samples.reshape(2, 4, -1)).values())
    assert np.isfinite(list(evidence(samples.reshape(1, -1)).values())).all()


def test_rate_band_gain_frame_and_microphones_belong_to_the_recipe(signals):
    recipe = make_recipe("ultrasonic", sample_rate=192_000, band=[30e3, 70e3], gain=3.0, window=9600, microphones=2)
    samples = signals(192_000).noise(-40, 30e3, 70e3)
    assert recipe.inputs(samples.reshape(-1, 2, 9600))["spectrum"].shape == (10, 40, 2)
    assert evidence(samples, recipe)["floor_db"] == pytest.approx(-40, abs=1)


@pytest.mark.parametrize("settings", [{"band": [20e3, 60e3]}, {"band": [4e4, 2e4]}, {"window": 500}, {"gain": 0.0}])
def test_impossible_settings_are_named(settings):
    with pytest.raises(LeakwiseError, match=next(iter(settings))):
        make_recipe("ultrasonic", **settings)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_microphones_fill_a_set_alike_whether_or_not_a_frame_is_invalid(channels):
    valid = np.ones((channels, 5), bool)
    members, rows = network_members(valid, 4)
    assert members[1].tolist() == [1 + 5 * (place % channels) for place in range(4)]
    searched = network_members(np.pad(valid, ((0, 0), (0, 1))), 4)
    assert (members.tolist(), rows.tolist()) == (searched[0].tolist(), searched[1].tolist())
