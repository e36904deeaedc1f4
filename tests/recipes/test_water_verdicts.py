"""What the shipped water model must never do. These test robustness, not accuracy: it was trained on the loggers.

Each runs on simulated pipes, and on the real loggers where they are present.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest
import soxr
from scipy import signal

import leakwise as lw
from leakwise.datasets.clips import load_clips

TIME = np.arange(80_000) / 8000


class Pipe(NamedTuple):
    x: np.ndarray
    rate: float
    leak: bool
    result: lw.Result


@pytest.fixture(scope="module")
def clips(loggers):
    return load_clips(loggers)


@pytest.fixture(scope="module", params=["no baseline", "a baseline of the make"])
def baseline(request, water, clips):
    sound = [water.score(clip.samples, clip.sample_rate) for clip in clips if not clip.leak]
    return None if request.param == "no baseline" else water.learn_baseline(sound)


@pytest.fixture(scope="module")
def judge(water, baseline):
    return lambda x, rate: water.score(x, rate, baseline=baseline)


@pytest.fixture(scope="module")
def pipes(clips, judge):
    return [Pipe(c.samples[0], c.sample_rate, c.leak, judge(c.samples, c.sample_rate)) for c in clips]


@pytest.fixture(scope="module")
def leaks(pipes):
    """Those that are found as they are, and those over the usual level that are not cleared."""
    kept = [
        p for p in pipes if p.result.verdict == "leak" or (p.result.verdict == "unsure" and p.result.floor_db > -35)
    ]
    return [(p.x - p.x.mean(), p.rate) for p in kept if p.leak]


def test_every_recording_gets_a_verdict_and_some_are_decided(pipes):
    assert {pipe.result.status for pipe in pipes} == {"ok"}
    assert sum(pipe.result.verdict == ("leak" if pipe.leak else "no_leak") for pipe in pipes) >= len(pipes) / 8


def test_without_a_baseline_no_gain_reverses_a_verdict(water, clips):
    for clip in clips:
        verdicts = {water.score(clip.samples * gain, clip.sample_rate).verdict for gain in (0.05, 0.2, 0.5, 1, 2, 4)}
        assert not {"leak", "no_leak"} <= verdicts


def test_physical_units_are_not_taken_for_a_leak(water, clips, outcome):
    found = Counter(outcome(water.score(clip.samples * 9.81, clip.sample_rate)) for clip in clips if not clip.leak)
    assert not found["leak"] and found.most_common(1)[0][0] == "physical_units"


def test_an_offset_or_a_faster_rate_hardly_moves_the_probability(judge, pipes):
    for x, rate, _, result in pipes:
        for changed in (judge(x + 0.1, rate), judge(soxr.resample(x, rate, 44_100), 44_100)):
            assert changed.probability == pytest.approx(result.probability, abs=0.05)


@pytest.mark.parametrize(("place", "share"), [(0, 0.25), (0.13, 0.25), (0.75, 0.25), (0.2, 0.6), (0, 1)])
def test_loud_noise_or_zeros_never_clear_a_leak(judge, leaks, place, share):
    rng = np.random.default_rng(0)
    for x, rate in leaks:
        stretch = slice(round(place * len(x)), round((place + share) * len(x)))
        zeroed = x.copy()
        zeroed[stretch] = 0
        assert judge(zeroed, rate).verdict != "no_leak"
        white = rng.standard_normal(len(x[stretch]))
        for noise in (white, lw.fft_weight(white, rate, band=(30, 200))):
            for loudness in (1, 3, 30):
                noisy = x.copy()
                noisy[stretch] += noise * (loudness * x.std() / noise.std())
                assert judge(noisy, rate).verdict != "no_leak"


def broken_up(x, rate, period_s, share, left):
    return x * np.where(np.arange(len(x)) / rate % period_s < share * period_s, left, 1)


@pytest.mark.parametrize("left", [0, 1e-3], ids=["zeros", "muted"])
@pytest.mark.parametrize("period_s", [0.02, 0.047, 0.1])
def test_brief_dropouts_never_clear_a_leak(water, sounds, outcome, period_s, left):
    usual = sounds.noise(10, (30, 1900), 0.004, seed=0)
    leaking = usual + sounds.noise(10, (400, 700), 0.007, seed=1)
    baseline = water.learn_baseline([water.score(usual, 8000)])
    assert water.score(leaking, 8000, baseline=baseline).verdict == "leak"
    for share in (0.1, 0.3, 0.5, 0.7, 0.9):
        spoiled = broken_up(leaking, 8000, period_s, share, left)
        assert outcome(water.score(spoiled, 8000, baseline=baseline)) in ("leak", "no_signal", "knocking")


@pytest.mark.parametrize("left", [0, 1e-3], ids=["zeros", "muted"])
def test_brief_dropouts_never_clear_a_loggers_leak(judge, leaks, outcome, left):
    for period_s, share in ((0.02, 0.7), (0.047, 0.5), (0.1, 0.7)):
        found = {outcome(judge(broken_up(x, rate, period_s, share, left), rate)) for x, rate in leaks}
        assert found <= {"leak", "no_signal", "knocking"}


@pytest.mark.parametrize("steps", [0.4, 0.7, 1.5])
def test_a_faint_sound_that_rests_between_steps_is_no_dropout(water, sounds, steps):
    x = sounds.noise(10, (30, 600), steps, seed=3)
    assert not np.isnan(water.score(np.round(x + 0.2).astype(np.int16), 8000).channels[0].window_scores).any()


def quiet_start(x, rate, seconds):
    return x * np.where(np.arange(len(x)) < seconds * rate, 0.01, 1)


def faded(x, rate, seconds):
    time = np.arange(len(x)) / rate
    return x * np.minimum(1, np.minimum(time, time[-1] - time) / seconds)


def stuck(x, rate, size):
    return np.resize(x[5000 : 5000 + size], len(x))


def interpolated(x, rate, slow):
    slow_x = soxr.resample(x, rate, slow)
    return np.interp(np.arange(len(x)) / rate, np.arange(len(slow_x)) / slow, slow_x)


def upsampled(x, rate, slow):
    return soxr.resample(soxr.resample(x, rate, slow), slow, rate)


def rolled_off(x, rate, order):
    return signal.sosfilt(signal.butter(order, 200, fs=rate, output="sos"), x)


@pytest.mark.parametrize(
    ("spoil", "amount", "causes"),
    [
        *[(quiet_start, seconds, {"leak", "fading", "wandering", "airborne"}) for seconds in (1.2, 3, 5)],
        *[(faded, seconds, {"leak", "fading", "wandering", "airborne"}) for seconds in (1, 2, 5)],
        *[(stuck, size, {"no_signal"}) for size in (64, 500, 1024)],
        *[(interpolated, slow, {"leak", "upsampled"}) for slow in (500, 1000)],
        *[(upsampled, slow, {"leak", "upsampled", "fading"}) for slow in (600, 1000)],
        *[(rolled_off, order, {"leak", "upsampled"}) for order in (4, 8)],
    ],
)
def test_a_recorders_fault_never_clears_a_leak(judge, leaks, outcome, spoil, amount, causes):
    found = [outcome(judge(spoil(x, rate, amount), rate)) for x, rate in leaks]
    assert "no_leak" not in found
    assert sum(word in causes for word in found) >= len(found) / 2


def test_wrapped_or_stuck_samples_are_named_and_never_a_leak(judge, pipes):
    for x, rate, *_ in pipes:
        unsigned = (np.round((x - x.mean()) * 32767) + 32768).astype(np.uint16)
        for spoiled, cause in ((unsigned.view(np.int16), "unsigned"), (stuck(x, rate, 700), "stuck")):
            result = judge(spoiled, rate)
            assert (result.status, cause in result.message) == ("no_signal", True)


def test_the_spoiled_recordings_never_get_the_opposite_verdict(water, shared):
    for path in (shared / "faults" / "spoiled").glob("*.wav"):
        assert water.score_file(path).verdict != ("leak" if path.stem == "wrapped" else "no_leak")


def test_a_disconnected_sensor_is_never_cleared(judge, outcome):
    pickup = 0.01 * np.sin(2 * np.pi * 50 * TIME) + np.random.default_rng(0).normal(0, 1e-5, len(TIME))
    assert outcome(judge(pickup, 8000)) == "quieter"


@pytest.mark.parametrize("base", [24.5, 50, 60, 147, 410, 997])
def test_hum_and_pump_tones_are_never_a_leak(water, sounds, street_baseline, base):
    rng = np.random.default_rng(0)
    harmonics = np.arange(1, int(2000 / base))[:, None]
    waves = np.sin(2 * np.pi * base * harmonics * TIME + rng.uniform(0, 7, harmonics.shape))
    for falloff in (0, 1, 2):
        tones = (waves / harmonics**falloff).sum(axis=0)
        for level in (0.003, 0.03, 0.3):
            hum = tones * (level / tones.std())
            assert water.score(hum + sounds.street(), 8000, baseline=street_baseline).verdict != "leak"
            for hiss in (0, 0.001, level / 10):
                assert water.score(hum + rng.normal(0, hiss, len(TIME)), 8000).verdict != "leak"


def pump_tones(base, count, size, rate):
    """With unit power."""
    harmonics = np.arange(1, count + 1)[:, None]
    waves = np.sin(2 * np.pi * base * harmonics * np.arange(size) / rate + harmonics**2)
    pump = (waves / harmonics**0.5).sum(axis=0)
    return pump / pump.std()


@pytest.mark.parametrize("base", [20, 24.5, 29.5])
def test_a_slow_pump_is_no_leak_against_the_places_own_baseline(water, clips, outcome, base):
    found = Counter()
    for clip in (clip for clip in clips if not clip.leak):
        x, rate = clip.samples[0] - clip.samples.mean(), clip.sample_rate
        baseline, pump = water.learn_baseline([water.score(x, rate)]), pump_tones(base, 12, len(x), rate)
        for loudness in (1, 5):
            found[outcome(water.score(x + pump * loudness * x.std(), rate, baseline=baseline))] += 1
    assert not found["leak"] and found["no_leak"] + found["tonal"] + found["changed"] > 0.8 * found.total()


@pytest.mark.parametrize("hunting", [0.02, 0.07])
def test_a_pump_that_changes_speed_is_no_leak(water, sounds, hunting):
    usual, harmonics = sounds.noise(10, (30, 1900), 0.002, seed=0), np.arange(1, 25)[:, None]
    turns = np.cumsum(45 * (1 + hunting * np.sin(TIME))) / 8000
    pump = 0.02 * (np.sin(2 * np.pi * harmonics * turns + harmonics**2) / harmonics).sum(axis=0)
    result = water.score(usual + pump, 8000, baseline=water.learn_baseline([water.score(usual, 8000)]))
    assert (result.verdict, result.reason_codes[0]) == ("unsure", "tonal")
    assert water.score(usual, 8000).channels[0].evidence["flicker"] == pytest.approx(1 - np.pi / 4, abs=0.02)


@pytest.mark.parametrize(("base", "count"), [(147, 10), (410, 1), (997, 1)])
def test_a_pumps_tones_never_clear_a_leak(judge, leaks, base, count):
    for x, rate in leaks:
        pump = pump_tones(base, count, len(x), rate)
        for loudness in (0.5, 1, 2):
            assert judge(x + pump * loudness * x.std(), rate).verdict != "no_leak"


@pytest.mark.parametrize("rms", [2e-5, 3e-4, 3e-3, 0.1])
@pytest.mark.parametrize("rate", [4096, 48_000])
def test_a_sensors_own_hiss_is_never_a_leak(water, rms, rate):
    result = water.score(np.round(np.random.default_rng(0).normal(0, rms * 32768, 10 * rate)).astype(np.int16), rate)
    assert result.verdict in ("unsure", "no_leak")


def test_a_faint_leak_is_unsure_and_says_what_would_settle_it(water, sounds):
    result = water.score(sounds.leak() / 10, 8000)
    assert (result.verdict, result.reason_codes[0]) == ("unsure", "needs_baseline")
    assert "--baseline" in result.reasons[0]


@pytest.mark.parametrize("strokes_hz", [3, 5, 8, 10])
@pytest.mark.parametrize("decay_s", [0.002, 0.03])
def test_a_machine_too_slow_for_a_tone_is_no_leak(water, sounds, street_baseline, outcome, strokes_hz, decay_s):
    strokes = sounds.noise(10, (200, 1200), 0.3, seed=5) * np.exp(-(TIME % (1 / strokes_hz)) / decay_s)
    clicks = np.cos(2 * np.pi * strokes_hz * np.arange(1, 1900 // strokes_hz)[:, None] * TIME).mean(axis=0)
    for machine in (strokes, clicks):
        for baseline in (None, street_baseline):
            result = water.score(machine + sounds.street(), 8000, baseline=baseline)
            assert outcome(result) in ("knocking", "physical_units")


def test_passing_knocks_do_not_hide_a_leak(water, sounds, street_baseline):
    knocks = sounds.noise(10, (200, 1200), 0.3, seed=5) * np.exp(-(TIME % 1.5) / 0.01)
    assert water.score(sounds.leak() + knocks, 8000, baseline=street_baseline).verdict == "leak"


def test_against_many_places_a_smooth_noise_is_a_leak_only_if_it_is_quite_steady(water, sounds):
    places = [sounds.street(seed=seed) * 10 ** (gain_db / 20) for seed, gain_db in enumerate(range(-8, 9, 2))]
    make = water.learn_baseline([water.score(x, 8000) for x in places])
    white = np.random.default_rng(0).standard_normal(len(TIME))
    steady = 0.05 * signal.sosfilt(signal.butter(2, [300, 1200], "bandpass", fs=8000, output="sos"), white)
    swelling = steady * 10 ** (np.sin(2 * np.pi * TIME / 3) / 20)
    assert water.score(steady, 8000, baseline=make).verdict == "leak"
    assert water.score(swelling, 8000, baseline=make).reason_codes[0] == "airborne"
