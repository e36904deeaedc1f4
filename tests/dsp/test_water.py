import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from leakwise import dsp

pytestmark = pytest.mark.usefixtures("each_isa")
SHAPE = [dsp.TFD_NAMES.index("skewness"), dsp.TFD_NAMES.index("kurtosis")]


@pytest.mark.parametrize("sizes", [range(2, 68), (1021, 4000, 4096, 200_000)])
def test_tfd_equals_its_formulas(noise, formulas, sizes):
    for n in sizes:
        x = noise(2, n) ** 3 + np.float32([[0], [-2]])
        assert_allclose(dsp.tfd(x, 8000), [formulas.tfd(row, 8000) for row in x], rtol=2e-5, atol=2e-6)


def test_the_peak_frequency_is_the_first_of_equal_maxima():
    click = np.eye(1, 4096)[0]
    assert dsp.tfd(click, 8000)[dsp.TFD_NAMES.index("peak_frequency")] == 0


def test_moments_ignore_scale_and_offset(noise):
    x = noise(4000)
    plain, *others = dsp.tfd([x, x * 1e-8, x * 1e12, x + 100], 8000)[:, SHAPE]
    assert_allclose(others, [plain] * 3, atol=1e-5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [0.0, 0.1, 3075.3])
def test_constant_windows_give_finite_features(value):
    x = np.full(4000, value)
    for statistics in (dsp.tfd(x, 8000), dsp.tfd(x[:1], 8000)):
        assert np.isfinite(statistics).all()
        assert not statistics[SHAPE].any()
    raw, features = dsp.water_inputs(x, band=(20, 1800), unit_level=True)
    assert not raw.any()
    assert np.isfinite([features, dsp.water_features(x)]).all()


@pytest.mark.parametrize(
    ("n", "options"),
    [
        (4000, {}),
        (4000, {"band": (20, 1800)}),
        (4000, {"band": (20, 1800), "unit_level": True}),
        (4000, {"unit_level": True, "n_mfcc": 20, "n_mels": 30, "hop": 100}),
        (2003, {"sample_rate": 4096, "band": (50, 1500), "frame": 200, "fmin": 60, "fmax": 1500}),
        (300, {}),
    ],
)
def test_water_inputs_equal_their_formulas(noise, formulas, n, options):
    x = noise(19, n) * 0.01 + np.linspace(0.5, 0.6, n, dtype=np.float32)
    raw, features = dsp.water_inputs(x, **options)
    expected_raw, expected_features = zip(*(formulas.water_inputs(row, **options) for row in x), strict=True)
    assert_allclose(raw, expected_raw, atol=1e-5)
    assert_allclose(features, expected_features, rtol=2e-5, atol=2e-5)


def test_water_features_are_the_default_inputs(noise):
    x = noise(2, 20, 4000)
    assert_array_equal(dsp.water_features(x), dsp.water_inputs(x)[1])
    assert dsp.water_features(x).shape == (2, 20, len(set(dsp.WATER_FEATURE_NAMES)))


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_window_depends_on_itself_only(noise, bad):
    x = noise(20, 4000) * np.logspace(-4, 2, 20, dtype=np.float32)[:, None]
    x[3, 77] = bad
    raw, features = dsp.water_inputs(x, band=(20, 1800), unit_level=True)
    assert np.isnan(features[3]).all()
    assert np.isnan(dsp.tfd(x[3], 8000)).all()
    assert np.isfinite(np.delete(features, 3, axis=0)).all()
    for row in range(20):
        alone = dsp.water_inputs(x[row], band=(20, 1800), unit_level=True)
        assert_array_equal(alone[0], raw[row])
        assert_array_equal(alone[1], features[row])
