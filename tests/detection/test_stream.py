import gc
import json
import tracemalloc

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
    assert stream.result().status == "too_short"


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
