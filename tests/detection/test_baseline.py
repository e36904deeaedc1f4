import json

import numpy as np
import pytest
import soundfile
import soxr
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import leakwise as lw
from leakwise.cli import main
from leakwise.datasets.clips import load_clips


def learnt(detector, *recordings, rate=8000):
    return detector.learn_baseline([detector.score(x, rate) for x in recordings])


def test_the_quiet_spectrum_is_the_level_of_each_band_without_tones_or_bursts(water):
    rng, time = np.random.default_rng(0), np.arange(80_000) / 8000
    noise = rng.normal(0, 0.01, len(time))
    bursts = rng.normal(0, 0.2, len(time)) * (time % 5 < 0.6)
    spectrum = water.score(noise + bursts + 0.05 * np.sin(2 * np.pi * 650 * time), 8000).quiet_spectrum
    expected = 10 * np.log10(0.01**2 * np.diff(spectrum.edges_hz) / 4000)
    assert spectrum.band_hz == (62.6, 1800)
    np.testing.assert_allclose(spectrum.levels, expected, atol=2.5)  # The narrowest bands hold four bins.
    assert lw.QuietSpectrum.from_text(spectrum.to_text()).levels == pytest.approx(spectrum.levels, abs=0.05)


def test_a_leak_too_faint_without_a_baseline_is_found_with_one(water, sounds, street_baseline):
    faint = sounds.street() + sounds.leak() / 5
    alone, judged = water.score(faint, 8000), water.score(faint, 8000, baseline=street_baseline)
    assert (alone.verdict, alone.excess_db, judged.verdict) == ("unsure", None, "leak")
    assert (alone.reason_codes[0], "--baseline" in alone.reasons[0]) == ("needs_baseline", True)
    assert judged.excess_db == pytest.approx(judged.floor_db - street_baseline.channels[0].floor_db)


def test_a_leak_below_the_floors_band_is_not_cleared(water, sounds):
    night = sounds.noise(10, (20, 1900), 0.003, 1)
    low = sounds.noise(10, (20, 1900), 0.003, 2) + sounds.noise(10, (90, 280), 0.004, 3)
    result = water.score(low, 8000, baseline=learnt(water, night))
    assert abs(result.excess_db) < 1
    assert result.verdict == "leak"


def test_a_steady_quiet_night_is_cleared(water, sounds):
    def night(seed):
        return sounds.noise(10, (60, 400), 0.02, seed) + sounds.noise(10, (20, 1900), 0.004, seed + 1)

    assert water.score(night(0), 8000, baseline=learnt(water, night(10))).verdict == "no_leak"


@pytest.mark.parametrize("gain", [0.003, 0.3, 9.81, 3000])
def test_a_common_gain_changes_nothing(water, sounds, gain):
    for x in (sounds.street(), sounds.street() + sounds.leak() / 70, sounds.leak()):
        usual = sounds.street(seed=50)
        plain, gained = (water.score(x * g, 8000, baseline=learnt(water, usual * g)) for g in (1, np.float32(gain)))
        assert gained.verdict == plain.verdict
        assert (gained.probability, gained.excess_db) == pytest.approx((plain.probability, plain.excess_db), abs=0.01)


def test_more_excess_never_makes_a_leak_less_likely(water, sounds, street_baseline):
    mixtures = (sounds.street() + sounds.leak() * 10 ** (db / 20) for db in range(-60, 41, 3))
    results = [water.score(x, 8000, baseline=street_baseline) for x in mixtures]
    assert np.diff([result.probability for result in results]).min() > -0.005
    verdicts = [result.verdict for result in results]
    assert verdicts == sorted(verdicts, key=["no_leak", "unsure", "leak"].index)
    assert (verdicts[0], verdicts[-1]) == ("no_leak", "leak")


@given(st.floats(-50, 30), st.floats(-40, 10), st.booleans())
def test_the_probability_agrees_with_the_verdict(water, sounds, street_baseline, gain_db, leak_db, has_baseline):
    x = (sounds.street(3) + sounds.leak(3) * 10 ** (leak_db / 20)) * 10 ** (gain_db / 20)
    result = water.score(x, 8000, baseline=street_baseline if has_baseline else None)
    low, high = {"no_leak": (0, 0.4), "unsure": (0.2, 0.8), "leak": (0.6, 1)}[result.verdict]
    assert low <= result.probability <= high


def test_a_sensor_far_under_its_make_is_not_listening(water, sounds):
    make = learnt(water, *(sounds.street(seed=seed) * 10 ** (db / 20) for seed, db in enumerate(range(-8, 9, 2))))
    result = water.score(sounds.street() / 30, 8000, baseline=make)
    assert (result.verdict, result.reason_codes[0]) == ("unsure", "quieter")


def test_a_few_leaks_among_its_recordings_do_a_baseline_no_harm(water, sounds):
    streets = [sounds.street(3, seed) for seed in range(0, 20, 2)]
    clean, mixed = (learnt(water, *streets, *more).channels[0] for more in ([], [sounds.leak(3), sounds.leak(60)]))
    assert (mixed.floor_db, mixed.floor_spread_db) == pytest.approx((clean.floor_db, clean.floor_spread_db), abs=0.1)


def test_noisy_sites_widen_the_margin(water, sounds):
    """Their floors agree, but their resonances show that they are different places."""

    def site(seed):
        rng = np.random.default_rng(seed)
        response_db = np.interp(np.arange(12_001), np.geomspace(100, 6000, 16), rng.normal(0, 8, 16))
        x = lw.fft_weight(rng.standard_normal(24_000), 8000, weights=10 ** (response_db / 20))
        return x * 10 ** ((-30 - water.score(x, 8000).floor_db) / 20)

    places = [site(seed) for seed in range(8)]
    one, many = learnt(water, places[2]), learnt(water, *places)
    assert many.channels[0].floor_db == pytest.approx(one.channels[0].floor_db, abs=1)
    assert many.channels[0].floor_spread_db > one.channels[0].floor_spread_db + 2


def test_among_many_places_no_gain_reverses_a_verdict(water, real_data):
    clips = load_clips(real_data / "loggers")
    make = water.learn_baseline([water.score(clip.samples, clip.sample_rate) for clip in clips if not clip.leak])
    for clip in clips:
        verdicts = {water.score(clip.samples * 2.0**n, clip.sample_rate, baseline=make).verdict for n in range(-4, 5)}
        assert not {"leak", "no_leak"} <= verdicts


def test_many_places_that_all_sound_steady_are_judged_by_their_level(water, sounds):
    """As a fleet's quiet nights do. Their likeness to a leak then says nothing."""
    nights = [sounds.leak(seed=seed) * 10 ** (db / 20) for seed, db in enumerate(range(-38, -21, 2))]
    make = learnt(water, *nights)
    verdicts = [water.score(sounds.leak(seed=50) * 10 ** (db / 20), 8000, baseline=make).verdict for db in (-32, -10)]
    assert verdicts == ["no_leak", "leak"]


def test_the_excess_rests_on_the_bands_that_both_sides_hold():
    usual = lw.QuietSpectrum("water", (100.0, 1600.0), (-40.0, -50.0, -50.0, None), floor_from=1)
    baseline = lw.Baseline.from_spectra([[usual]])
    levels = np.array([[-40, -41, -41, 0], [-25, -50, -50, 0], [-40, -41, np.nan, 0], [np.nan] * 4, [-40, -63, -63, 0]])
    excess = baseline.excess(levels)
    np.testing.assert_allclose(excess.db, [9, 0, 9, np.nan, -13], atol=1e-9)
    np.testing.assert_allclose(excess.rise, [3, 6, 3, np.nan, -1.5], atol=1e-9)
    np.testing.assert_allclose(excess.fall, [-4.5, -4.5, -4.5, np.nan, 2], atol=1e-9)


def test_each_channel_has_its_own_baseline(water, sounds):
    usual = np.stack([sounds.street(seed=8) * 30, sounds.street(seed=6)])
    now = np.stack([sounds.street() * 30, sounds.street() + sounds.leak() / 20])
    result = water.score(now, 8000, baseline=learnt(water, usual))
    assert [channel.verdict for channel in result.channels] == ["no_leak", "leak"]
    assert result.excess_db == result.channels[1].excess_db


@pytest.mark.parametrize("rate", [2000, 3200, 3960])
def test_a_slow_recording_is_judged_on_the_bands_that_it_holds(water, sounds, street_baseline, rate):
    street, leak = (soxr.resample(x, 8000, rate) for x in (sounds.street(), sounds.street() + sounds.leak() / 10))
    result = water.score(street, rate, baseline=street_baseline)
    expected = "usual_sound" if rate == 3960 else "missing_bands"
    assert (result.reason_codes[0], result.excess_db) == (expected, pytest.approx(0, abs=1))
    assert result.quiet_spectrum.levels_db.count(None) == {2000: 3, 3200: 1, 3960: 0}[rate]
    assert water.score(leak, rate, baseline=learnt(water, street, rate=rate)).verdict == "leak"
    assert water.score(street, rate, baseline=learnt(water, street, rate=rate)).verdict == "no_leak"


def test_a_baseline_of_another_method_or_channel_count_is_refused(water, sounds, street_baseline, tmp_path):
    with pytest.raises(lw.LeakwiseError, match="for the water method"):
        lw.Detector("ultrasonic").stream(100_000, baseline=street_baseline)
    pair = np.stack([sounds.street()] * 2)
    with pytest.raises(lw.LeakwiseError, match=r"1 channel.*has 2"):
        water.score(pair, 8000, baseline=street_baseline)
    soundfile.write(tmp_path / "pair.wav", pair.T, 8000)
    assert water.score_file(tmp_path / "pair.wav", baseline=street_baseline).status == "unsupported"
    with pytest.raises(lw.LeakwiseError, match="differ in their channels"):
        learnt(water, pair, sounds.street())
    with pytest.raises(lw.LeakwiseError, match="silence"):
        learnt(water, np.zeros(80_000))
    with pytest.raises(lw.LeakwiseError, match=r"score\(\) first"):
        water.learn_baseline(sounds.street())


def test_a_baseline_is_a_small_file_that_replaces_no_other(street_baseline, tmp_path):
    path = tmp_path / "usual.json"
    street_baseline.save(path)
    street_baseline.save(path)
    assert lw.Baseline.load(path) == street_baseline
    assert path.stat().st_size < 2000
    stored = json.loads(path.read_text())
    broken = [{"leakwise_baseline": 3}, {"channels": []}, {"floor_from": 99}, {"band_hz": "wide"}, {"method": None}]
    for text in ["", "{}", *(json.dumps(stored | change) for change in broken), json.dumps(stored)[:200]]:
        path.write_text(text)
        with pytest.raises(lw.LeakwiseError, match=r"usual\.json"):
            lw.Baseline.load(path)
    path.write_text("someone's notes")
    with pytest.raises(lw.LeakwiseError, match="already exists"):
        street_baseline.save(path)


def test_the_commands_learn_and_use_a_baseline(sounds, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recordings = {"usual/a": sounds.street(seed=4), "usual/dead": np.zeros(40_000), "now/no_leak/a": sounds.street()}
    for name, x in (recordings | {"now/leak/a": sounds.street() + sounds.leak() / 5}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(f"{name}.wav", x, 8000, "FLOAT")

    def run(call):
        return CliRunner().invoke(main, call.split())

    learning = run("baseline usual --out usual.json --jobs 0")
    assert (learning.exit_code, "dead.wav" in learning.stderr, "from 1 recording" in learning.stdout) == (1, True, True)
    for source in ("usual.json", "usual"):
        rows = run(f"score now --baseline {source} --jobs 0 --format jsonl").stdout.splitlines()
        assert [json.loads(row)["verdict"] for row in rows] == ["leak", "no_leak"]
        assert run(f"evaluate now --baseline {source}").stdout.startswith("Of 2 recordings judged, 2 are right")
    assert "Without --baseline" in run("score now --jobs 0").stderr
    assert "Give one with --baseline" in run("evaluate now").stdout
    assert run("explain now/leak/a.wav --baseline usual.json --out why.png --no-gradients").stdout.startswith("LEAK")
    assert "must last 20 s" in run("score now/leak/a.wav --baseline usual.json --min-leak 20").stdout
