"""The shipped model, on signals that its simulator did not make."""

from pathlib import Path

import numpy as np
import pytest
from scipy.signal import resample, resample_poly

from leakwise import Detector
from leakwise.simulation.ultrasonic import plant_clips
from leakwise.simulation.ultrasonic.scenes import HELD_OUT_SEED, TARGET


@pytest.fixture(scope="module")
def detector():
    return Detector("ultrasonic")


@pytest.mark.parametrize(
    ("rate", "microphones"),
    [*((rate, count) for rate in (96_000, 100_000, 192_000) for count in (1, 2, 4)), (384_000, 3), (96_000, 8)],
)
def test_a_steady_hiss_leaks_and_a_room_does_not(detector, signals, rate, microphones):
    made = signals(rate, microphones)
    room = made.room()
    for samples in (room + made.hiss(-50), room + made.noise(-35, 15e3), made.noise(-50), made.hiss(-12)):
        assert detector.score(samples, rate).verdict == "leak"
    assert detector.score(room, rate).verdict == "no_leak"
    assert detector.score(made.room(own_db=-65), rate).verdict == "no_leak"


@pytest.mark.parametrize("microphones", [1, 4])
def test_other_ultrasound_is_never_a_leak(detector, signals, microphones):
    made = signals(96_000, microphones, seconds=2)
    others = [
        made.noise(-65),
        made.tones(-10, [31_234.5]),
        made.tones(-20, np.arange(21_003, 40_000, 2711)),
        *(made.chirps(-15, period) for period in (0.004, 0.03, 0.1, 2)),
        *(made.warble(-15, period) for period in (0.002, 0.005, 0.01, 0.025)),
        *(made.knocks(-25, rate) for rate in (3, 200)),
        made.hiss(-20) * (made.times % 1 < 0.5),
    ]
    for background in (made.noise(-85), made.room()):
        for other in others:
            assert detector.score(background + other, made.rate).verdict in ("no_leak", "unsure")


@pytest.mark.parametrize(("microphones", "best"), [(2, 1), (4, 2), (7, 5)])
def test_the_reasons_name_the_microphone_and_the_simulation(detector, signals, microphones, best):
    made = signals(microphones=microphones)
    result = detector.score(made.room() + made.hiss() * (np.arange(microphones) == best)[:, None], made.rate)
    assert result.verdict == "leak"
    assert {event.channel for event in result.events} == {best}
    assert f"channel {best}" in result.reasons[0]
    assert "simulated" in result.message


def test_gain_never_turns_a_verdict_round(detector, signals):
    made = signals(microphones=2)
    for samples in (made.room(-66), made.room(-88), made.room() + made.hiss(-50), made.noise(-50), made.noise(-70)):
        results = [detector.score(samples * gain, made.rate) for gain in (0.05, 0.3, 1, 4)]
        assert all(result.status == "ok" for result in results)
        assert not {"leak", "no_leak"} <= {result.verdict for result in results}


@pytest.mark.parametrize("slow", [44_100, 48_000])
@pytest.mark.parametrize("hiss_db", [-200, -30])
def test_a_slow_or_upsampled_recording_is_unsupported(detector, signals, slow, hiss_db):
    made = signals(slow)
    samples = made.room(own_db=-85) + made.noise(hiss_db, 20e3)
    cases = [(samples, slow)]
    for fast in (resample(samples, 96_000, axis=1), resample_poly(samples, 96_000, slow, axis=1)):
        cases += [(fast, 96_000), (np.round(fast * 32767).astype(np.int16), 96_000)]
    for case in cases:
        result = detector.score(*case)
        assert result.status == "unsupported"
        assert "88200 Hz" in result.message


def test_a_quiet_room_in_16_bits_is_not_taken_for_upsampled(detector, signals):
    samples = np.round(signals(192_000).room(own_db=-90) * 32767).astype(np.int16)
    assert detector.score(samples, 192_000).verdict == "no_leak"


def test_held_out_target_scenes(detector):
    right = []
    for clip in plant_clips(TARGET, 25, seed=HELD_OUT_SEED):
        result = detector.score(clip.samples, clip.sample_rate)
        right.append(np.mean((result.channels[0].window_scores >= 0.5) == clip.leak))
        assert result.verdict != ("no_leak" if clip.leak else "leak")
    assert np.mean(right) >= 0.97  # The whole set is measured by bench/ultrasonic_accuracy.py.


@pytest.mark.parametrize("label", ["leak", "no_leak"])
def test_the_example_recordings(detector, label):
    path = Path(__file__).parents[2] / f"examples/recordings/ultrasonic/simulated_ultrasonic_{label}.flac"
    assert detector.score_file(path).verdict == label
