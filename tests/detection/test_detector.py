import io
import json

import numpy as np
import pytest
import soundfile
import soxr

import leakwise as lw
from leakwise.model.runtime import MAX_BATCH, Network


def test_a_steady_hiss_is_a_leak_and_a_street_is_not(water, sounds):
    leak, street = water.score(sounds.leak(), 8000), water.score(sounds.street(), 8000)
    assert (leak.verdict, street.verdict) == ("leak", "no_leak")
    assert leak.probability > 0.65 > 0.25 > street.probability
    assert (leak.reason_codes[0], street.reason_codes[0]) == ("loud_and_leak_like", "quiet_and_unlike_leak")
    assert [(event.start, event.end, event.channel) for event in leak.events] == [(0, 10, 0)]
    assert street.events == ()
    assert leak.floor_db == pytest.approx(20 * np.log10(0.05), abs=1)
    assert any("noise floor" in reason for reason in leak.reasons)


@pytest.mark.parametrize("value", [0, 0.1, 3075.3, np.nan, np.inf])
def test_a_dead_sensor_gets_no_verdict(water, value):
    result = water.score(np.full(80_000, value, np.float32), 8000)
    assert (result.status, result.verdict, result.probability) == ("no_signal", None, None)
    assert "sensor" in result.message
    assert np.isnan(water.score_windows(np.full((2, 4000), value, np.float32))).all()


@pytest.mark.parametrize(("samples", "windows"), [(0, 0), (10, 0), (3999, 0), (4000, 1), (15_999, 3)])
def test_under_two_seconds_is_too_short(water, sounds, samples, windows):
    result = water.score(sounds.leak()[:samples], 8000)
    assert (result.status, result.verdict) == ("too_short", None)
    assert "2 s" in result.message
    assert len(result.channels[0].window_scores) == windows


def test_two_seconds_are_enough(water, sounds):
    assert water.score(sounds.leak(2), 8000).verdict == "leak"


@pytest.mark.parametrize("rate", [8000, 44_100])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_non_finite_sample_spoils_only_its_window(water, sounds, rate, bad):
    x = soxr.resample(sounds.leak(), 8000, rate)
    x[rate - 1] = 0
    expected = water.score(x, rate).channels[0].window_scores.copy()
    x[rate - 1], expected[1] = bad, np.nan
    result = water.score(x, rate)
    np.testing.assert_allclose(result.channels[0].window_scores, expected, atol=1e-5)
    assert result.verdict == "leak"
    assert "0.5 s" in result.message
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["channels"][0]["window_scores"][1] is None


def test_a_mostly_dead_recording_is_never_cleared(water, sounds):
    x = np.concatenate([sounds.street(), np.zeros(8000 * 60, np.float32)])
    assert water.score(x, 8000).verdict == "unsure"


def test_channels_are_judged_apart_and_any_leak_counts(water, sounds):
    leak = sounds.leak()
    result = water.score(np.stack([sounds.street(), np.zeros_like(leak), leak, -2.5 * leak]), 8000)
    assert [channel.verdict for channel in result.channels] == ["no_leak", None, "leak", "leak"]
    assert (result.status, result.verdict) == ("ok", "leak")
    assert "Channel 1" in result.message
    assert "channel 3" in result.reasons[result.reason_codes.index("channel")]
    assert result.floor_db == pytest.approx(water.score(2.5 * leak, 8000).floor_db, abs=1e-3)


def test_the_layout_and_the_rate_are_never_guessed(water):
    with pytest.raises(lw.LeakwiseError, match=r"\(channels, n\)"):
        water.score(np.zeros((16_000, 2)), 8000)
    with pytest.raises(lw.LeakwiseError, match="sample_rate"):
        water.score(np.zeros(16_000))
    with pytest.raises(lw.LeakwiseError, match=r"\(n, 4000\)"):
        water.score_windows(np.zeros((3, 3999)))


def test_a_rate_that_lacks_the_band_is_unsupported(water, sounds):
    result = water.score(sounds.leak(), 1990)
    assert result.status == "unsupported"
    assert "2000 Hz" in result.message


def test_a_plant_recording_needs_a_choice_of_model(water, sounds):
    x = soxr.resample(sounds.street(), 8000, 96_000)
    assert "--model" in lw.Detector().score(x, 96_000).message
    assert water.score(x, 96_000).verdict == "no_leak"


def test_pcm_strided_and_read_only_samples_agree_with_floats(water, sounds):
    pcm = (sounds.leak() * 32768).astype(np.int16)
    expected = water.score(pcm / 32768, 8000).probability
    for x in (pcm, pcm.astype(">i2"), np.repeat(pcm, 2)[::2], np.frombuffer(pcm.tobytes(), np.int16)):
        assert water.score(x, 8000).probability == expected


def test_clipping_is_flagged(water, sounds):
    assert not water.score(sounds.leak(), 8000).clipped
    result = water.score((sounds.leak() * 6).clip(-0.5, 0.5), 8000)
    assert result.clipped
    assert "clipped" in result.message


def test_a_path_bytes_and_a_file_agree(water, sounds, tmp_path):
    path = tmp_path / "20240101_020000.wav"
    soundfile.write(path, sounds.leak(), 8000, "FLOAT")
    expected = water.score(sounds.leak(), 8000).probability
    for source in (path, str(path), path.read_bytes(), io.BytesIO(path.read_bytes())):
        assert water.score_file(source).probability == expected
    assert water.score_file(path).to_dict()["start_time"] == "2024-01-01T02:00:00"
    assert water.score_file(path.read_bytes(), max_seconds=5).status == "unreadable"
    assert water.score_file(b"not a recording").status == "unreadable"


def test_window_scores_do_not_depend_on_their_batch(water, sounds):
    windows = np.concatenate([sounds.leak(20) * 1e-3, sounds.street(20)]).reshape(-1, 4000)
    scores, order = water.score_windows(windows), np.random.default_rng(0).permutation(80)
    np.testing.assert_allclose(water.score_windows(windows[order]), scores[order], atol=1e-5)
    np.testing.assert_allclose([water.score_windows(window)[0] for window in windows], scores, atol=1e-5)
    np.testing.assert_allclose(water.score(windows.ravel(), 8000).channels[0].window_scores, scores, atol=1e-5)
    assert water.score_windows(np.empty((0, 4000))).shape == (0,)


@pytest.mark.parametrize("model", ["water", "ultrasonic"])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_only_a_window_with_a_non_finite_sample_scores_nan(model, bad):
    detector = lw.Detector(model)
    windows = np.random.default_rng(0).standard_normal((9, *detector.recipe.window_shape), np.float32)
    expected, rows = detector.score_windows(windows), windows.reshape(9, -1)
    for row in range(1, 9):
        rows[row, (row - 1) * (rows.shape[1] - 1) // 7] = bad
    np.testing.assert_allclose(detector.score_windows(windows), [expected[0], *[np.nan] * 8], atol=1e-5)


def test_no_batch_exceeds_the_cap(water, sounds, monkeypatch):
    sizes, run = [], Network.run
    monkeypatch.setattr(Network, "run", lambda self, batch: sizes.append(len(batch["raw"])) or run(self, batch))
    water.score_windows(sounds.leak(100).reshape(-1, 4000))
    water.score(np.stack([sounds.leak(50)] * 3), 8000)
    assert sum(sizes) == 500
    assert max(sizes) == MAX_BATCH


def test_a_lone_bang_beyond_full_scale_does_not_withhold_a_lasting_leak(water, sounds):
    x = sounds.leak(50)
    x[-100] = 3
    assert water.score(x, 8000).verdict == "leak"
    assert water.score(sounds.leak(50) * 9.81, 8000).verdict == "unsure"
