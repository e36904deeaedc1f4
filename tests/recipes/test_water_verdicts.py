"""What the shipped water model must never do. These test robustness, not accuracy: it was trained on the loggers."""

import numpy as np
import pytest
import soxr

import leakwise as lw
from leakwise.reading import read_labels

TIME = np.arange(80_000) / 8000


@pytest.fixture(scope="module")
def loggers(shared, water):
    recordings = [(lw.read(row.path), row.leak) for row in read_labels(shared / "data" / "loggers")]
    return [(r.samples[0], r.sample_rate, leak, water.score(r.samples, r.sample_rate)) for r, leak in recordings]


def test_every_logger_gets_a_verdict(loggers):
    assert [result.status for *_, result in loggers] == ["ok"] * 51


def test_gain_never_turns_a_verdict_round(water, loggers):
    for x, rate, *_ in loggers:
        assert not {"leak", "no_leak"} <= {water.score(x * gain, rate).verdict for gain in (0.05, 0.2, 0.5, 1, 2, 4)}


def test_an_offset_or_a_faster_rate_hardly_moves_the_probability(water, loggers):
    for x, rate, _, result in loggers:
        for changed in (water.score(x + 0.3, rate), water.score(soxr.resample(x, rate, 44_100), 44_100)):
            assert changed.probability == pytest.approx(result.probability, abs=0.05)


@pytest.mark.parametrize("place", [0, 0.13, 0.4, 0.75])
def test_loud_noise_or_zeros_never_clear_a_leak(water, loggers, place):
    rng = np.random.default_rng(0)
    for x, rate, leak, result in loggers:
        if not leak or result.verdict == "no_leak":
            continue
        start, quarter = round(place * len(x)), len(x) // 4
        white = rng.standard_normal(quarter)
        zeroed = x.copy()
        zeroed[start : start + len(x) // 5] = 0
        assert water.score(zeroed, rate).verdict != "no_leak"
        for noise in (white, lw.fft_weight(white, rate, band=(30, 200))):
            for loudness in (1, 2, 3, 5, 10, 30):
                noisy = x.copy()
                noisy[start : start + quarter] += noise * (loudness * x.std() / noise.std())
                assert water.score(noisy, rate).verdict != "no_leak"


def test_a_leak_filtered_away_or_a_disconnected_sensor_is_never_cleared(water, loggers):
    for x, rate, leak, _ in loggers:
        for slow in (600, 1000) if leak else ():
            assert (
                water.score(soxr.resample(soxr.resample(x - x.mean(), rate, slow), slow, 8000), 8000).verdict
                != "no_leak"
            )
    pickup = 0.01 * np.sin(2 * np.pi * 50 * TIME) + np.random.default_rng(0).normal(0, 1e-5, len(TIME))
    assert water.score(pickup, 8000).verdict == "unsure"


@pytest.mark.parametrize("base", [24.5, 50, 60, 147, 410, 997])
@pytest.mark.parametrize("falloff", [0, 1, 2])
def test_hum_and_pump_tones_are_never_a_leak(water, base, falloff):
    rng = np.random.default_rng(0)
    tones = sum(
        np.sin(2 * np.pi * base * k * TIME + rng.uniform(0, 7)) / k**falloff for k in range(1, int(2000 / base))
    )
    for level in (0.003, 0.03, 0.3):
        for hiss in (0, 0.001, level / 10):
            assert water.score(tones * (level / tones.std()) + rng.normal(0, hiss, len(TIME)), 8000).verdict != "leak"


@pytest.mark.parametrize("rms", [2e-5, 3e-4, 1e-3, 3e-3])
@pytest.mark.parametrize("rate", [4096, 48_000])
def test_a_sensors_own_hiss_is_never_a_leak(water, rms, rate):
    result = water.score(np.round(np.random.default_rng(0).normal(0, rms * 32768, 10 * rate)).astype(np.int16), rate)
    assert result.verdict in ("unsure", "no_leak")


def test_a_faint_leak_is_unsure_and_says_why(water, sounds):
    result = water.score(sounds.leak() / 100, 8000)
    assert result.verdict == "unsure"
    assert "gain" in result.reasons[0]
