from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from leakwise import dsp
from leakwise.recipes.ultrasonic import UltrasonicRecipe

pytestmark = pytest.mark.usefixtures("each_isa")


@pytest.mark.parametrize(
    "sizes", [range(1, 200), (243, 1021, 1024, 2401, 4000, 4001, 9999, 10_000), (44_100, 65_536, 100_003)]
)
def test_weights_of_any_length(noise, sizes):
    for n in sizes:
        x, weights = noise(17, n), noise(n // 2 + 1)
        expected = np.fft.irfft(np.fft.rfft(x.astype(float)) * weights, n)
        assert_allclose(dsp.fft_weight(x, 1000, weights=weights), expected, atol=4e-6, err_msg=f"{n=}")


@pytest.mark.parametrize("n", [30, 256, 10_000])
def test_a_loud_or_broken_row_leaves_the_rest_of_its_batch_alone(noise, n):
    x = noise(16, n)
    spoiled = x.copy()
    spoiled[3] *= 1e8
    spoiled[4, 5] = np.nan
    clean, found = (np.delete(dsp.fft_weight(rows, 100_000), [3, 4], axis=0) for rows in (x, spoiled))
    assert_array_equal(found, clean)


@pytest.mark.parametrize(("hz", "factor"), [(19_990, 0), (20_000, 2.5), (39_990, 2.5), (40_000, 0)])
def test_a_band_holds_its_lower_edge_but_not_its_upper(hz, factor):
    tone = np.sin(2 * np.pi * hz * np.arange(10_000) / 100_000)
    assert_allclose(dsp.fft_weight(tone, 100_000, gain=2.5), factor * tone, atol=3e-6)


def test_a_band_may_be_open_above(noise):
    x = noise(1000)
    assert_allclose(dsp.fft_weight(x, 1000, [0, np.inf]), x, atol=2e-6)


@pytest.mark.parametrize(
    ("shape", "rate", "band", "gain"),
    [
        ((5, 4, 10_000), 100_000, (20e3, 40e3), 1),
        ((17, 1134), 96_000, (20e3, 48e3), 2),  # Its blocks start on odd samples too.
        ((1, 19_200), 192_000, (25e3, 65e3), 3),
        ((2, 2, 7, 1013), 96_000, (20e3, 48e3), 0.5),
    ],
)
def test_ultrasonic_patterns(noise, formulas, shape, rate, band, gain):
    x, n = noise(*shape), shape[-1]
    rms, spectrum = dsp.ultrasonic_patterns(x, sample_rate=rate, band=band, gain=gain)
    paths = (x.astype(float), gain * formulas.band_pass(x, rate, band))
    blocks = [block for path in paths for block in np.split(path, np.arange(1, 20) * n // 20, axis=-1)]
    assert_allclose(rms, np.stack([np.sqrt(np.mean(block**2, axis=-1)) for block in blocks], axis=-2), rtol=2e-6)
    sizes, hz = 2 * np.abs(np.fft.rfft(paths[0])) / n, np.arange(n // 2 + 1) * rate / n
    means = [sizes[..., (hz >= low) & (hz < high)].mean(axis=-1) for low, high in pairwise(np.linspace(*band, 41))]
    assert_allclose(spectrum, np.stack(means, axis=-2), rtol=3e-6)


@pytest.mark.parametrize("n", [10_000, 1013])
@pytest.mark.parametrize("microphones", [4, 16])
def test_a_bad_microphone_spoils_only_itself(noise, n, microphones):
    x = noise(microphones, n)
    clean = np.array(dsp.ultrasonic_patterns(x))
    x[1, 500] = np.nan
    spoiled = np.array(dsp.ultrasonic_patterns(x))
    assert np.isnan(spoiled[1, :, 1]).all()
    assert_array_equal(np.delete(spoiled, 1, axis=-1), np.delete(clean, 1, axis=-1))


def test_patterns_without_the_offset(noise):
    x = noise(18, 10_000) * 1e-3 + np.float32(0.5)
    centred = x - x.mean(axis=-1, keepdims=True, dtype=float)
    assert_allclose(dsp.ultrasonic_patterns(x, remove_offset=True), dsp.ultrasonic_patterns(centred), rtol=2e-6)
    assert not np.any(dsp.ultrasonic_patterns(np.full((1, 10_000), 0.3), remove_offset=True))


def test_the_ultrasonic_network_gets_the_same_bits_in_any_batch(noise):
    recipe, frames = UltrasonicRecipe(), noise(5, 4, 10_000)
    together = recipe.inputs(frames)
    for index in (0, 4):
        for name, alone in recipe.inputs(frames[index : index + 1]).items():
            assert_array_equal(alone[0], together[name][index])
