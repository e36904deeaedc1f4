"""The shipped model, mostly on signals that its simulator did not make."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import resample, resample_poly

from leakwise import Detector
from leakwise.datasets.clips import load_clips
from leakwise.simulation.ultrasonic import plant_clips
from leakwise.simulation.ultrasonic.mixing import mix_leak
from leakwise.simulation.ultrasonic.scenes import HELD_OUT_SEED, TARGET, draw_scene
from leakwise.simulation.ultrasonic.sounds import Inverter

GAINS = (0.05, 0.3, 1, 4)
NEEDS_BASELINE = ("needs_baseline", "self_noise", "outside_sound")


@pytest.fixture(scope="module")
def detector():
    return Detector("ultrasonic")


@pytest.fixture(scope="module")
def real(real_data):
    return load_clips(real_data / "ultrasound")


def baseline_of(detector, samples, rate=100_000):
    return detector.learn_baseline([detector.score(samples, rate)])


def verdict(detector, samples, rate=100_000, baseline=None):
    return detector.score(samples, rate, baseline=baseline).verdict


def humped(made, level_db):
    """A recorder's own noise, with a hump at 20 to 25 kHz and no audible sound."""
    hz = np.fft.rfftfreq(made.shape[1], 1 / made.rate)
    colour = 10 ** (0.6 * np.exp(-(((hz - 23e3) / 4e3) ** 2)))
    return made.at(level_db, np.fft.irfft(np.fft.rfft(made.noise(0, 8e3)) * colour))


@pytest.mark.parametrize(("rate", "microphones"), [(96_000, 1), (100_000, 2), (192_000, 4), (384_000, 3), (96_000, 8)])
def test_with_a_baseline_a_hiss_leaks_and_the_usual_sound_does_not(detector, signals, rate, microphones):
    made = signals(rate, microphones)
    baseline, room = baseline_of(detector, made.room(), rate), made.room()
    for hiss in (made.hiss(-68), made.noise(-35, 15e3), made.noise(-50), made.hiss(-14)):
        assert verdict(detector, room + hiss, rate, baseline) == "leak"
    assert verdict(detector, room, rate, baseline) == "no_leak"


@pytest.mark.parametrize("level_db", [-95, -70, -43])
def test_a_jet_6_db_over_any_recorders_noise_is_found_at_any_gain(detector, signals, level_db):
    made = signals()
    usual, normal = humped(made, level_db), humped(made, level_db)
    leaking = normal + made.hiss(detector.score(usual, made.rate).floor_db + 6)
    for gain in GAINS:
        baseline = baseline_of(detector, usual * gain)
        assert [verdict(detector, x * gain, baseline=baseline) for x in (normal, leaking)] == ["no_leak", "leak"]


@pytest.mark.parametrize("microphones", [1, 2, 4])
def test_a_recorders_own_hiss_is_never_a_leak(detector, signals, microphones):
    made = signals(microphones=microphones)
    for level_db in (-95, -85, -70, -55, -43, -31):
        for own in (made.noise(level_db), humped(made, level_db), made.hiss(level_db)):
            assert verdict(detector, own) in ("no_leak", "unsure")
            copied = detector.score(np.broadcast_to(own[0], own.shape), made.rate)
            assert copied.verdict == "unsure"
            assert "baseline" in copied.reasons[0]


def test_without_a_baseline_a_hiss_leaks_if_it_is_coherent_or_too_loud_for_a_recorder(detector, signals):
    made, (hiss,) = signals(microphones=4), signals().noise(-50, 15e3)
    heard = np.stack([np.roll(hiss, 90 * place) * 0.6**place for place in range(4)])
    assert verdict(detector, made.noise(-75) + heard) == "leak"
    assert verdict(detector, made.room()) == "no_leak"
    assert verdict(detector, signals().room() + signals().hiss(-20)) == "leak"


@pytest.mark.parametrize("microphones", [1, 4])
def test_other_ultrasound_is_never_a_leak(detector, signals, outcome, microphones):
    made = signals(96_000, microphones)
    others = [
        made.tones(-10, [31_234.5]),
        made.tones(-20, np.arange(21_003, 40_000, 2711)),
        *(made.chirps(-15, period) for period in (0.004, 0.03, 0.1, 2)),
        *(made.warble(-15, period) for period in (0.002, 0.005, 0.01, 0.025)),
        *(made.knocks(-25, rate) for rate in (3, 200)),
        made.hiss(-20) * (made.times % 1 < 0.5),
        made.hiss(-50) * (made.times % 0.03 < 0.02),
        made.noise(-65, 16e3, 25e3),
        made.noise(-50, 27e3, 33e3),
    ]
    for background in (lambda: made.noise(-85), made.room):
        usual, tested = background(), background()
        for baseline in (None, baseline_of(detector, usual, made.rate)):
            found = {outcome(detector.score(tested + other, made.rate, baseline=baseline)) for other in others}
            assert "leak" not in found and {"sweeping", "knocking"} <= found


@pytest.mark.parametrize("microphones", [1, 4])
@pytest.mark.parametrize("drive_db", [-45, -30, -15])
def test_a_faint_jet_under_a_motor_drive_is_never_cleared(detector, signals, outcome, microphones, drive_db):
    made = signals(microphones=microphones)
    drive = made.tones(drive_db, np.arange(8003, 49_000, 8003))
    leaking = made.room(-74) + drive + made.hiss(-58)
    assert outcome(detector.score(leaking, 100_000)) in NEEDS_BASELINE
    for usual in (made.room(-74), made.room(-74) + drive):
        assert verdict(detector, leaking, baseline=baseline_of(detector, usual)) == "leak"


@pytest.mark.parametrize("number", range(4))
def test_a_faint_jet_under_a_motor_drive_is_never_cleared_in_a_simulated_plant(detector, outcome, number):
    scene = draw_scene(TARGET, number, seed=7)
    scene = replace(scene, nuisances={"inverter": (Inverter(78, 8e3, 50), scene.machinery[0][1])})
    usual, leaking = scene.record(1, (None, 20 - scene.snr_db))
    gain = 10 ** ((-58 - detector.score(leaking, 100_000).floor_db) / 20)
    assert outcome(detector.score(leaking * gain, 100_000)) in ("leak", *NEEDS_BASELINE)
    assert verdict(detector, leaking * gain, baseline=baseline_of(detector, usual * gain)) == "leak"


@pytest.mark.parametrize("has_baseline", [True, False])
def test_an_air_gun_in_a_quiet_minute_is_no_leak_and_raises_no_alarm(detector, signals, has_baseline):
    made = signals(microphones=2)
    quiet, blowing = made.room(), made.room() + made.hiss(-20)
    baseline = baseline_of(detector, made.room()) if has_baseline else None
    stream = detector.stream(made.rate, baseline=baseline)
    for second in range(60):
        stream.push(blowing if 20 <= second < 24 else quiet)
        assert not stream.alarm
    result = stream.close()
    assert (result.verdict, result.events) == ("no_leak", ())
    assert "For 4 s it sounds like a leak" in result.reasons[result.reason_codes.index("stopped")]
    assert verdict(detector, np.hstack([quiet, *[blowing] * 10, quiet]), baseline=baseline) == "leak"


@pytest.mark.parametrize(("microphones", "best"), [(2, 1), (4, 2), (7, 5)])
def test_the_reasons_name_the_microphone_and_the_simulation(detector, signals, microphones, best):
    made = signals(microphones=microphones)
    samples = made.room() + made.hiss() * (np.arange(microphones) == best)[:, None]
    result = detector.score(samples, made.rate, baseline=baseline_of(detector, made.room()))
    assert result.verdict == "leak"
    assert [event.channel for event in result.events] == [best]
    assert result.reason_codes[:2] == ("band_rose", "channel")
    assert f"channel {best}" in result.reasons[1]
    assert "simulated" in result.message


def test_gain_never_turns_a_verdict_round(detector, signals):
    made = signals(microphones=2)
    plain = [made.room(-66), made.room(-88), made.room() + made.hiss(-35), made.noise(-40), made.noise(-70)]
    for samples in (*plain, *draw_scene(TARGET, 1, seed=7).record(1)):
        verdicts = {verdict(detector, samples * gain) for gain in GAINS}
        assert None not in verdicts
        assert not {"leak", "no_leak"} <= verdicts


@pytest.mark.parametrize("slow", [44_100, 48_000])
@pytest.mark.parametrize("hiss_db", [-200, -30])
def test_a_slow_or_upsampled_recording_is_unsupported(detector, signals, slow, hiss_db):
    made = signals(slow)
    (samples,) = made.room(own_db=-85) + made.noise(hiss_db, 15e3)
    cases = [(samples, slow)]
    for rate in (96_000, 250_000):
        places = np.arange(rate) * slow / rate
        filtered = resample(samples, rate), resample_poly(samples, rate, slow)
        for fast in (*filtered, np.interp(places, np.arange(slow), samples), samples[places.astype(int)]):
            cases += [(fast, rate), (np.round(fast * 32767).astype(np.int16), rate)]
    results = [detector.score(*case) for case in cases]
    assert [result.status for result in results] == ["unsupported"] * len(cases)
    assert all("88200 Hz" in result.message for result in results)


def test_a_quiet_room_in_16_bits_is_not_taken_for_upsampled(detector, signals):
    samples = np.round(signals(192_000, 2).room(own_db=-82) * 32767).astype(np.int16)
    assert verdict(detector, samples, 192_000) == "no_leak"


def test_real_recorders_are_never_called_a_leak_at_any_gain(detector, real):
    assert {verdict(detector, clip.samples * gain, clip.sample_rate) for clip in real for gain in GAINS} == {"unsure"}


def test_real_recorders_are_cleared_by_their_baseline_and_a_jet_is_found(detector, real):
    rng, normal, leaking = np.random.default_rng(0), [], []
    for clip in (clip for clip in real if clip.duration_s >= 1):
        rate, half = clip.sample_rate, clip.samples.shape[1] // 2
        baseline, tested = baseline_of(detector, clip.samples[:, :half], rate), clip.samples[:, half:]
        normal.append(verdict(detector, tested, rate, baseline))
        leaking.append(verdict(detector, mix_leak(tested, rate, 6, rng), rate, baseline))
    assert "leak" not in normal
    assert "no_leak" not in leaking
    assert min(normal.count("no_leak"), leaking.count("leak")) >= len(normal) - 1


def test_held_out_target_scenes(detector):
    right = []
    for clip in plant_clips(TARGET, 25, seed=HELD_OUT_SEED):
        result = detector.score(clip.samples, clip.sample_rate)
        right.append(np.mean((result.channels[0].window_scores >= 0.5) == clip.leak))
        assert result.verdict != ("no_leak" if clip.leak else "leak")
    assert np.mean(right) >= 0.94  # The whole set is measured by bench/ultrasonic_accuracy.py.


@pytest.mark.parametrize("label", ["leak", "no_leak"])
def test_the_example_recordings(detector, label):
    path = Path(__file__).parents[2] / f"examples/recordings/ultrasonic/simulated_ultrasonic_{label}.flac"
    assert detector.score_file(path).verdict == label


@pytest.mark.parametrize("period_s", [0.002, 0.02, 0.047, 0.1, 0.3])
@pytest.mark.parametrize("rate", [96_000, 384_000])
def test_lost_packets_never_clear_a_leak(detector, signals, outcome, rate, period_s):
    made = signals(rate)
    baseline, leaking = baseline_of(detector, made.room(), rate), made.room() + made.hiss(-72)
    assert verdict(detector, leaking, rate, baseline) == "leak"
    for share in (0.1, 0.3, 0.5, 0.7, 0.9):
        is_lost = (made.times + 0.013) % period_s < share * period_s
        result = detector.score(np.where(is_lost, 0, leaking), rate, baseline=baseline)
        assert outcome(result) in ("no_signal", "unsupported")


@pytest.mark.parametrize("share", [0.5, 0.7, 0.9])
def test_a_gate_that_mutes_every_frame_does_not_clear_a_leak(detector, signals, share):
    made = signals()
    baseline, leaking = baseline_of(detector, made.noise(-60)), made.noise(-60) + made.hiss(-55)
    gated = leaking * np.where((made.times + 0.013) % 0.02 < share * 0.02, 1e-3, 1)
    codes = [detector.score(x, made.rate, baseline=baseline).reason_codes[0] for x in (leaking, gated)]
    assert codes[0] == "band_rose"
    assert codes[1] in ("knocking", "pulsing", "gain_changed")


@pytest.mark.parametrize("level_db", [-3, 10])
def test_a_recorder_overdriven_by_audible_sound_is_named_but_a_jet_may_clip(detector, signals, level_db):
    made = signals()
    baseline, roar = baseline_of(detector, made.room()), (made.room() + made.noise(level_db, 30, 10e3)).clip(-1, 1)
    result = detector.score(roar, made.rate, baseline=baseline)
    assert (result.status, "overdrives" in result.message) == ("unsupported", True)
    assert verdict(detector, (made.room() + made.noise(level_db, 10e3)).clip(-1, 1), baseline=baseline) == "leak"
    partly = detector.score(np.hstack([made.room(), roar, made.room()]), made.rate, baseline=baseline)
    assert "Left out: 1 s" in partly.message
