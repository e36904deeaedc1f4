import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.signal import welch

from leakwise.cli import main
from leakwise.datasets.clips import load_clips
from leakwise.simulation.ultrasonic import assorted_clips
from leakwise.simulation.ultrasonic.acoustics import RATE, Room, air_absorption, jet_density
from leakwise.simulation.ultrasonic.mixing import mix_leak
from leakwise.simulation.ultrasonic.scenes import FIELD, HELD_OUT_SEED, SOURCE, TARGET, draw_scene
from leakwise.simulation.ultrasonic.sounds import Bat, Insect, bins


def band_power(samples, rate=RATE):
    hz, density = welch(samples, rate, nperseg=1000)
    return density[:, (hz >= 20e3) & (hz < 40e3)].sum(axis=1) * hz[1]


def test_the_target_scenes_are_those_committed_before_training():
    with (Path(__file__).parents[2] / "models/ultrasonic-scenes.csv").open(newline="") as file:
        committed = list(csv.DictReader(file))
    assert len(committed) == 400
    assert all(8 <= float(row["snr_db"]) <= 30 for row in committed)
    for number in range(0, 400, 8):
        assert draw_scene(TARGET, number, HELD_OUT_SEED).description() == committed[number]


def test_air_absorbs_about_5_db_a_kilometre_at_1_khz_and_near_1_db_a_metre_in_the_band():
    audible, ultrasonic = air_absorption(np.array([1e3, 30e3]), 20, 70)
    assert audible == pytest.approx(0.005, rel=0.02)
    assert 0.7 < ultrasonic < 1.1


def test_a_jets_power_grows_with_pressure_and_area_and_its_peak_with_a_smaller_hole():
    hz = np.arange(0, 1e8, 500.0)
    small, wide, hard = (jet_density(hz, *jet) for jet in ((1, 0.5), (1, 2), (4, 0.5)))
    assert wide.sum() / small.sum() == pytest.approx(16, rel=0.01)
    assert small.argmax() / wide.argmax() == pytest.approx(4, rel=0.02)
    assert hard.sum() > 5 * small.sum()


def test_without_walls_sound_spreads_and_is_absorbed_and_arrives_late():
    room, listeners, hz = Room((50, 50, 50), 1e-6, 20, 50), [(26, 25, 25), (29, 25, 25)], bins(4000)
    transfer = room.transfer(hz, (25, 25, 25), listeners, np.random.default_rng(0))
    loss_db = 20 * np.log10(abs(transfer[0] / transfer[1]))
    np.testing.assert_allclose(loss_db, 20 * np.log10(4) + 3 * air_absorption(hz, 20, 50), atol=0.01)
    assert np.fft.irfft(transfer).argmax(axis=1) == pytest.approx(np.array([1, 4]) / 343 * RATE, abs=1)


@pytest.mark.parametrize("plant", [SOURCE, TARGET, FIELD])
def test_recordings_have_the_stated_signal_to_noise_ratio(plant):
    for number in range(4):
        scene = replace(draw_scene(plant, number), nuisances={})
        normal, leaking = map(band_power, scene.record(0.5))
        assert 10 * np.log10((leaking / normal - 1).max()) == pytest.approx(scene.snr_db, abs=1.5)


@pytest.mark.parametrize(("rate", "microphones"), [(96_000, 1), (192_000, 6)])
def test_a_mixed_leak_has_the_ratio_asked_for_and_tones_do_not_count(signals, rate, microphones):
    made = signals(rate, microphones)
    noise, tone = made.noise(-70), made.tones(-30, [27_000])
    leak = mix_leak(noise + tone, rate, 12, np.random.default_rng(0)) - noise - tone
    assert 10 * np.log10((band_power(leak, rate) / band_power(noise, rate)).max()) == pytest.approx(12, abs=0.6)


def test_assorted_clips_are_finite_varied_and_within_full_scale():
    clips = list(assorted_clips(120, seconds=0.1))
    assert all(0 < np.abs(clip.samples).max() <= 1 for clip in clips)
    assert {len(clip.samples) for clip in clips} == {1, 2, 3, 4}
    assert len({clip.category for clip in clips}) >= 7


def test_assorted_clips_have_the_same_background_under_both_labels():
    clips = list(assorted_clips(41, seconds=0.1))
    assert [clip.leak for clip in clips] == [False, True] * 20 + [False]
    for normal, leaking in zip(clips[:-1:2], clips[1::2], strict=True):
        added = leaking.samples - normal.samples
        assert abs(np.corrcoef(added.ravel(), normal.samples.ravel())[0, 1]) < 0.1
        assert band_power(added).max() > 0


def test_field_recorders_have_the_floors_and_humps_of_real_ones():
    hz, floors_db, humps = bins(1000), [], 0
    for number in range(60):
        scene = draw_scene(FIELD, number)
        density = scene.microphones[0].noise_density(hz)
        floors_db.append(10 * np.log10(density[200:400].sum() * hz[1] / 20e-6**2) - scene.full_scale_db)
        humps += density[200:250].max() > 2 * max(density[150], density[300])
    assert min(floors_db) < -85
    assert max(floors_db) > -50
    assert humps >= 6


@pytest.mark.parametrize("sound", [Insect(70, 30e3, 5, 20, 0.5, 3e3), Bat(70, (45e3, 25e3), 0.005, 10)])
def test_insects_and_bats_are_ultrasonic_and_pause(sound):
    wave = np.fft.irfft(sound.emit(RATE, np.random.default_rng(0)))
    assert band_power(wave[None])[0] > 0.8 * wave.var()
    powers = (wave.reshape(200, -1) ** 2).mean(axis=1)
    assert np.quantile(powers, 0.2) < 0.01 * powers.mean()


def test_the_command_writes_labelled_recordings_and_the_same_again(tmp_path):
    call = ["simulate", "ultrasonic", "--out", str(tmp_path), "--source-scenes", "1", "--target-scenes", "2"]
    runs = []
    for _ in range(2):
        assert CliRunner().invoke(main, call).exit_code == 0
        runs.append(load_clips(tmp_path / "labels.csv"))
    clips = runs[0]
    assert sorted(clip.domain for clip in clips) == ["source"] * 2 + ["target"] * 4
    assert len({(clip.group, clip.leak) for clip in clips}) == 6
    assert all(clip.simulated and clip.samples.shape == (4, 100_000) for clip in clips)
    assert all(np.array_equal(first.samples, second.samples) for first, second in zip(*runs, strict=True))


@pytest.mark.parametrize("option", [["--seconds", "0"], ["--seconds", "nan"], ["--target-scenes", "-1"]])
def test_the_command_refuses_impossible_sizes(tmp_path, option):
    result = CliRunner().invoke(main, ["simulate", "ultrasonic", "--out", str(tmp_path), *option])
    assert result.exit_code == 2
    assert option[1] in result.output
    assert not list(tmp_path.iterdir())
