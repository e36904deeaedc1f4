import dataclasses
import gc
import json
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soxr

import leakwise as lw


def pushed(stream, x, size):
    buffer, windows = np.empty_like(x[..., :size]), []
    for start in range(0, x.shape[-1], size):
        chunk = buffer[..., : x[..., start : start + size].shape[-1]]
        chunk[:] = x[..., start : start + size]  # One buffer, refilled, as a sound card's callback has.
        windows += stream.push(chunk)
    return windows


@pytest.mark.parametrize(
    ("rate", "size"), [(4096, 1), (8000, 255), (8000, 4000), (8092, 1024), (44_100, 441), (48_000, 500_000)]
)
def test_chunks_give_the_numbers_of_one_call(water, sounds, rate, size):
    x = soxr.resample(sounds.leak(3 if size == 1 else 23), 8000, rate)
    stream, whole = water.stream(rate), water.score(x, rate)
    windows = pushed(stream, x, size)
    result = stream.close()
    np.testing.assert_allclose(result.channels[0].window_scores, whole.channels[0].window_scores, atol=1e-5)
    np.testing.assert_array_equal(result.channels[0].window_times, np.arange(2 * len(x) // rate) / 2)
    assert [window.score for window in windows] == result.channels[0].window_scores[: len(windows)].tolist()
    assert len(windows) >= len(whole.channels[0].window_scores) - 1
    assert result.probability == pytest.approx(whole.probability, abs=1e-5)
    assert (result.verdict, result.duration_s) == (whole.verdict, whole.duration_s)


@pytest.mark.parametrize("every", [1, 3, 1000])
def test_reading_scores_as_they_come_changes_nothing(water, sounds, every):
    x = np.stack([sounds.leak(23), sounds.street(23)])
    x[1, 9000:13_000] = 0
    stream, whole, windows = water.stream(8000), water.score(x, 8000), []
    for count, chunk in enumerate(np.split(x, 230, axis=1)):
        windows += stream.push(chunk)
        if windows and count % every == 0:
            assert windows[-2].score >= 0
    for found, expected in zip(stream.close().channels, whole.channels, strict=True):
        scores = np.array([window.score for window in windows if window.channel == found.channel], float)
        np.testing.assert_allclose(scores, expected.window_scores, atol=1e-5)
        assert [segment.evidence for segment in found.segments] == [
            pytest.approx(segment.evidence, abs=1e-4) for segment in expected.segments
        ]


def test_small_chunks_reach_the_network_a_segment_at_a_time(sounds, monkeypatch):
    detector, batches = lw.Detector("water"), []
    run = detector.model.network.run
    monkeypatch.setattr(detector.model.network, "run", lambda batch: batches.append(len(batch["raw"])) or run(batch))
    stream, raised = detector.stream(8000), []
    for chunk in np.split(sounds.leak(30), 300):
        stream.push(chunk)
        raised.append(stream.alarm)
    assert batches == [20, 20, 20]
    assert raised == [False] * 299 + [True]


def test_a_window_is_a_plain_value_that_another_thread_may_read(water, sounds):
    x, stream = sounds.leak(25), water.stream(8000)
    with ThreadPoolExecutor(2) as pool:
        read = [pool.submit(dataclasses.asdict, w) for chunk in np.split(x, 50) for w in stream.push(chunk)]
    expected = water.score(x, 8000).channels[0].window_scores
    np.testing.assert_allclose([window.result()["score"] for window in read], expected, atol=1e-5)
    np.testing.assert_allclose(stream.close().channels[0].window_scores, expected, atol=1e-5)
    (window,) = water.stream(8000).push(x[:4000])
    assert len(stored := pickle.dumps(window)) < 200
    assert pickle.loads(stored) == window == lw.Window(0, 0.0, 0.5, window.score)


def test_a_leak_in_the_last_minute_of_an_hour_is_an_event(water, sounds):
    result = water.score(np.concatenate([*[sounds.street(60)] * 59, sounds.leak(60)]), 8000)
    assert result.verdict == "leak"
    assert [(event.start, event.end) for event in result.events] == [(3540, 3600)]


def test_an_alarm_rises_outlasts_a_lorry_and_clears(water, sounds):
    lorry = sounds.leak() + 20 * sounds.street()
    feed = [*[sounds.street()] * 4, *[sounds.leak()] * 4, lorry, sounds.leak(), *[sounds.street()] * 4]
    stream, verdicts = water.stream(8000), []
    for chunk in feed:
        stream.push(chunk)
        verdicts.append(stream.result().verdict)
        assert stream.alarm == (verdicts[-1] == "leak")
    assert verdicts == ["no_leak"] * 4 + ["unsure"] * 2 + ["leak"] * 6 + ["no_leak"] * 2
    assert (stream.result().offset_s, stream.result().duration_s) == (80, 60)


def test_no_window_spans_a_gap(water, sounds):
    stream = water.stream(8000)
    stream.push(sounds.leak(2.25))
    stream.gap(100)
    assert [window.start for window in stream.push(sounds.leak(1))] == [102.25, 102.75]
    assert stream.result().channels[0].window_times.tolist() == [0, 0.5, 1, 1.5, 102.25, 102.75]


def test_a_feed_that_stutters_is_still_judged(water, sounds):
    stream = water.stream(8000, keep_s=120)
    for piece in [*np.split(sounds.leak(48), 30), *np.split(sounds.street(60), 20)]:
        stream.push(piece)
        stream.push([])
        stream.gap(np.float32(0.02))
    result = stream.close()
    assert (result.verdict, len(result.events)) == ("leak", 1)
    assert "gaps" in json.dumps(result.to_dict())


def test_a_long_gap_is_never_cleared(water, sounds):
    stream = water.stream(8000, keep_s=30)
    stream.push(sounds.street(3))
    stream.gap(20)
    assert stream.result().verdict == "unsure"


def test_a_channel_that_dies_in_alarm_is_not_cleared_by_its_neighbour(water, sounds):
    stream = water.stream(8000)
    stream.push(np.stack([sounds.leak(30), sounds.street(30)]))
    stream.push(np.stack([np.zeros(8000 * 80, np.float32), sounds.street(80)]))
    assert stream.result().verdict == "unsure"


def test_a_dead_sensor_is_reported_and_clears_no_alarm(water, sounds):
    stream = water.stream(8000, keep_s=60)
    stream.push(sounds.leak(30))
    stream.push(np.zeros(8000 * 200, np.float32))
    assert (stream.result().status, stream.alarm) == ("no_signal", True)


def test_memory_stays_bounded(water, sounds):
    stream, minute = water.stream(8000, keep_s=120), sounds.street(60)

    def held_after(minutes):
        for _ in range(minutes):
            stream.push(minute)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        assert -held_after(5) + held_after(40) < 40_000  # Keeping these 240 segments would take 200,000.
    finally:
        tracemalloc.stop()


def test_mistakes_are_named(water):
    stream = water.stream(8000)
    assert stream.result().status == "too_short"
    stream.push(np.zeros((2, 10)))
    with pytest.raises(lw.LeakwiseError, match="1 channels and the stream has 2"):
        stream.push(np.zeros(10))
    with pytest.raises(lw.LeakwiseError, match="gap"):
        stream.gap(-1)
    stream.close()
    with pytest.raises(lw.LeakwiseError, match="closed"):
        stream.push(np.zeros((2, 10)))


@pytest.mark.parametrize("rate", [8000, 4096])
@pytest.mark.parametrize("seconds", [10, 3])
def test_a_sensor_that_sleeps_between_recordings_gets_verdicts(water, sounds, street_baseline, rate, seconds):
    stream, verdicts, alarms = water.stream(rate, baseline=street_baseline), [], []
    cycles = 30 // seconds
    for make in [sounds.street] * 3 + [sounds.leak] * cycles:
        stream.push(soxr.resample(make(seconds, seed=len(verdicts)), 8000, rate))
        verdicts.append(stream.result().verdict)
        stream.gap(290)
        alarms.append(stream.alarm)
    assert verdicts[:3] == ["no_leak"] * 3
    assert set(verdicts[3:]) <= {"unsure", "leak"}
    assert alarms == [False] * (2 + cycles) + [True]
    assert stream.result().verdict == "leak"


def test_a_rate_that_lacks_the_band_is_refused_at_once():
    with pytest.raises(lw.LeakwiseError, match="88200 Hz"):
        lw.Detector("ultrasonic").stream(48_000)


@pytest.mark.parametrize("saved_after", range(1, 10))
def test_a_restored_stream_carries_on_as_an_unbroken_one(water, sounds, street_baseline, saved_after):
    # So faint a leak shows only against the baseline, which the state must therefore carry.
    feed = [sounds.street(seed=i) + (2 <= i < 7) * sounds.leak(seed=i) / 15 for i in range(11)]

    def follow(restart):
        stream, seen = water.stream(8000, baseline=street_baseline, min_leak_s=40), []
        for index, chunk in enumerate(feed):
            if restart and index == saved_after:
                stream = lw.Detector("water").stream(8000, state=stream.state())
            stream.push(chunk)
            seen.append((stream.alarm, stream.result().verdict, stream.elapsed_s))
        return seen, stream.close().events

    assert follow(restart=True) == follow(restart=False)
    assert [alarm for alarm, *_ in follow(restart=True)[0]] == [False] * 5 + [True] * 4 + [False] * 2


def test_a_state_is_small_and_saving_it_changes_nothing(water, sounds):
    x = soxr.resample(sounds.leak(305), 8000, 48_000)
    stream = water.stream(48_000)
    stream.push(x[:-48_000])
    assert len(stream.state()) < 3000
    stream.push(x[-48_000:])
    assert stream.close().events == water.score(x, 48_000).events


def test_a_damaged_newer_or_foreign_state_is_refused(water, sounds):
    stream = water.stream(8000)
    stream.push(sounds.leak(12))
    saved = stream.state()
    for bad in (b"", b"hello", saved[:-9], pickle.dumps(1), "text"):
        with pytest.raises(lw.LeakwiseError, match="not what"):
            water.stream(8000, state=bad)
    with pytest.raises(lw.LeakwiseError, match="newer"):
        water.stream(8000, state=saved.replace(b"stream 1", b"stream 2", 1))
    for detector, rate in ((water, 4096), (lw.Detector("ultrasonic"), 100_000)):
        with pytest.raises(lw.LeakwiseError, match="water stream at 8000 Hz"):
            detector.stream(rate, state=saved)


def test_an_alarm_is_logged(water, sounds, caplog):
    with caplog.at_level("INFO", "leakwise"):
        water.stream(8000).push(sounds.leak(30))
    assert caplog.messages == ["Alarm raised on channel 0 at 30.0 s."]
