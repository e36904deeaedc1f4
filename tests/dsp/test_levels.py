import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

from leakwise import dsp

pytestmark = pytest.mark.usefixtures("each_isa")


def plain_rms(x, window, hop):
    return np.sqrt(sliding_window_view(x.astype(float) ** 2, window, axis=-1)[..., ::hop, :].mean(axis=-1))


def test_rms_of_every_short_length(noise):
    for n in range(1, 68):
        x = noise(2, n)
        for window in {1, (n + 2) // 3, (n + 1) // 2, n}:
            for hop in (1, 3, 9):
                assert_allclose(dsp.sliding_rms(x, window, hop), plain_rms(x, window, hop), rtol=1e-6)


@pytest.mark.parametrize("window", [7, 16, 17, 33, 500, 1021, 9000])
def test_rms_stays_accurate_after_a_burst_and_is_zero_in_silence(noise, window):
    x = noise(40_000) * 1e-4
    x[100:110] = 1e4
    x[30_000:] = 0
    for hop in {1, 2, 7, 8, 125, window, window + 3, window // 2}:
        assert_allclose(dsp.sliding_rms(x, window, hop), plain_rms(x, window, hop), rtol=2e-6, atol=0)


@pytest.mark.parametrize("hop", [1, 10, 300_000])
def test_rms_of_a_very_long_window(hop):
    assert_allclose(dsp.sliding_rms(np.full(1_500_000, 0.3, dtype=np.float32), 1_000_000, hop), 0.3, rtol=2e-6)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("hop", [1, 5, 100, 256])
def test_a_non_finite_sample_spoils_only_its_windows(noise, bad, hop):
    x = noise(16_000)
    clean = dsp.sliding_rms(x, 1024, hop)
    x[5000] = bad
    starts = np.arange(len(clean)) * hop
    inside = (starts <= 5000) & (starts + 1024 > 5000)
    spoiled = dsp.sliding_rms(x, 1024, hop)
    assert_array_equal(~np.isfinite(spoiled), inside)
    assert_array_equal(spoiled[~inside], clean[~inside])


@pytest.mark.parametrize("n", [*range(1, 68, 3), 4000, 100_003])
def test_detrend_removes_the_least_squares_line(noise, n):
    x = noise(2, n) + np.linspace(3000, 3005, n, dtype=np.float32)
    assert_allclose(dsp.detrend(x), signal.detrend(x.astype(float)), atol=5e-6)


def test_a_constant_detrends_to_exactly_zero():
    assert not dsp.detrend(np.full(4001, 3075.3)).any()


def plain_inspection(window, flat_run):
    finite = window[np.isfinite(window)]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
    blocks = [window, *window[: len(window) // flat_run * flat_run].reshape(-1, flat_run)]
    repeats = (window[1:] == window[:-1]) & np.isin(window[1:], (low, high))
    return [finite.size < window.size, any((block == block[:1]).all() for block in blocks), low, high, repeats.sum()]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    runs=st.lists(st.tuples(st.sampled_from([-1, 0, 0.5, 2, 2, np.nan, np.inf]), st.integers(1, 90)), min_size=1),
    flat_run=st.integers(1, 70),
)
def test_inspection_of_runs(runs, flat_run):
    x = np.repeat(*zip(*runs, strict=True)).astype(np.float32)
    edges = [0, len(x) // 3, len(x)]
    expected = [plain_inspection(part, flat_run) for part in np.split(x, edges[1:2])]
    assert_array_equal(dsp.inspect_windows(x, edges, flat_run), expected)


def test_inspection_of_clipped_channels(noise):
    x = np.clip(noise(2, 20_000), -1, 1.5)
    x[1, 2100:2300] = 0
    expected = [[plain_inspection(part, 80) for part in np.split(row, [5, 2053, 4100])[1:]] for row in x]
    assert_array_equal(dsp.inspect_windows(x, [5, 2053, 4100, 20_000], 80), expected)
