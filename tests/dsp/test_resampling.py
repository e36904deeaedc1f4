import pickle
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from leakwise import dsp

pytestmark = pytest.mark.usefixtures("each_isa")
CASES = [
    *((rate, 8000, 1800) for rate in (4000, 4096, 4096.003, 8000, 8092, 8000.5, 44_100, 48_000, 384_000, 44_100.1)),
    *((rate, 100_000, 40_000) for rate in (96_000, 192_000, 384_000)),
    (16_000, 8000, 100),
    (22_050, 48_000, 9000),
    (1000, 64_000, 400),
    (44_100, 8000, None),
    (4096, 44_100, None),
]


def tones(hz, rate, n):
    return np.cos(2 * np.pi * np.outer(hz, np.arange(n) / rate) + 0.3)


def resampled_tones(hz, source, target, keep):
    """1000 outputs that are clear of the edges, and the same tones at the target rate."""
    resampler = dsp.Resampler(source, target, keep)
    skip = resampler.output_length(resampler.margin + 1)
    x = tones(hz, source, int((2 * skip + 1002) * source / target))
    return resampler.resample(x, 0, skip, 1000), tones(hz, target, skip + 1000)[:, skip:]


@pytest.mark.parametrize(("source", "target", "keep"), CASES)
def test_kept_tones_come_out_exact(source, target, keep):
    actual, exact = resampled_tones(np.linspace(0, keep or 0.45 * min(source, target), 30), source, target, keep)
    assert np.abs(actual - exact).max() < 3e-4  # Ripple and images together; 0.01 dB is 1.2e-3.


@pytest.mark.parametrize(("source", "target", "keep"), [case for case in CASES if case[0] > 1.5 * case[1]])
def test_what_would_fold_is_80_db_down(source, target, keep):
    lowest = target - keep if keep else target / 2
    actual, _ = resampled_tones(np.geomspace(lowest, source / 2, 60), source, target, keep)
    assert np.abs(actual).max() < 1e-4


def test_agrees_with_soxr(noise, formulas):
    soxr = pytest.importorskip("soxr")
    x = formulas.band_pass(noise(44_100), 44_100, (20, 1800))
    expected = soxr.resample(x, 44_100, 8000, "VHQ")
    assert_allclose(dsp.resample(x, 44_100, 8000, 1800)[200:-200], expected[200:-200], atol=1e-4)


@pytest.mark.parametrize(("source", "target", "keep"), CASES)
def test_chunks_with_their_margin_equal_the_whole(noise, source, target, keep):
    x, resampler = noise(2, 30_000), dsp.Resampler(source, target, keep)
    whole = dsp.resample(x, source, target, keep)
    ratio = Fraction(str(source)) / target
    for first, count in [(0, 1), (1, 255), (256, 17), (273, whole.shape[1] - 273)]:
        start = max(int(first * ratio) - resampler.margin, 0)
        stop = int((first + count - 1) * ratio) + resampler.margin + 1
        assert_array_equal(resampler.resample(x[:, start:stop], start, first, count), whole[:, first : first + count])


def test_positions_stay_exact_after_a_year(noise):
    x, resampler = noise(5000), pickle.loads(pickle.dumps(dsp.Resampler(4096.003, 8000, 1800)))
    periods = 32_000  # Of 1000 s each.
    late = resampler.resample(x, periods * 4_096_003, periods * 8_000_000 + 7, 9000)
    assert_array_equal(late, resampler.resample(x, 0, 7, 9000))


@pytest.mark.parametrize("source", [4096, 4096.003, 8000, 44_100])
def test_edges_repeat_and_non_finite_samples_read_as_zero(noise, source):
    for n in (1, 2, 1000):
        assert_allclose(dsp.resample(np.full(n, 0.7), source, 8000, 1800), 0.7, rtol=1e-6)
    x = noise(1000)
    x[[0, 500, 999]] = np.nan, np.inf, -np.inf
    zeroed = np.where(np.isfinite(x), x, 0)
    assert_array_equal(dsp.resample(x, source, 8000, 1800), dsp.resample(zeroed, source, 8000, 1800))
