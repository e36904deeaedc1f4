"""Log-mel spectra, deltas and librosa's numbers."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import fft

import leakwise as lw

pytestmark = pytest.mark.usefixtures("each_isa")


@pytest.fixture(scope="module")
def librosa():
    return pytest.importorskip("librosa")


@pytest.fixture
def sound(noise):
    """Noise, a loud tone over faint noise, then silence, so that the 80 dB clip matters."""
    tone = np.sin(np.arange(7000) * 0.3).astype(np.float32)
    return np.concatenate([0.1 * noise(9001), tone + 1e-5 * noise(7000), np.zeros(6000, np.float32)])


@pytest.mark.parametrize(
    ("rate", "ours", "theirs"),
    [
        (22_050, {}, {}),
        (8000, {}, {}),
        (44_100, {"center": False}, {"center": False}),
        (16_000, {"n_fft": 400, "hop": 160, "n_mels": 80}, {"n_fft": 400, "hop_length": 160, "n_mels": 80}),
        (16_000, {"frame": 401, "n_fft": 512, "n_mels": 40}, {"win_length": 401, "n_fft": 512, "n_mels": 40}),
        (16_000, {"frame": 1023, "fmax": 7000, "mel_scale": "htk"}, {"n_fft": 1023, "fmax": 7000, "htk": True}),
    ],
)
def test_the_preset_gives_librosas_numbers(librosa, sound, rate, ours, theirs):
    levels = librosa.power_to_db(librosa.feature.melspectrogram(y=sound, sr=rate, **theirs)).T
    assert np.ptp(levels) == pytest.approx(80)
    # float32 rounding lies about 140 dB under a frame's peak, which shows in levels that are 80 dB under it.
    assert_allclose(lw.log_mel(sound, rate, preset="librosa", **ours), levels, atol=0.01)
    terms = librosa.feature.mfcc(y=sound, sr=rate, **theirs).T
    assert_allclose(lw.mfcc(sound, rate, preset="librosa", **ours), terms, atol=0.01)


@pytest.mark.parametrize("kernel", [lw.log_mel, lw.mfcc])
def test_each_row_is_clipped_against_its_own_peak(kernel, sound):
    quiet = sound * 1e-3
    together = kernel([sound, quiet, sound * 1e3], 22_050, preset="librosa")
    assert_array_equal(together[1], kernel(quiet, 22_050, preset="librosa"))


@pytest.mark.parametrize("kernel", [lw.log_mel, lw.mfcc])
def test_a_nan_spoils_only_its_own_frames_when_clipped(kernel, sound):
    clean = kernel(sound, 22_050, preset="librosa")
    sound[3000] = np.nan
    spoilt = kernel(sound, 22_050, preset="librosa")
    valid = np.isfinite(spoilt).all(axis=1)
    assert np.flatnonzero(~valid).tolist() == [4, 5, 6, 7]
    assert_array_equal(spoilt[valid], clean[valid])


@pytest.mark.parametrize("options", [{}, {"top_db": 20}, {"center": True}, {"top_db": 20, "log": "db"}])
def test_mfcc_is_the_dct_of_log_mel(sound, options):
    terms = lw.mfcc(sound, 8000, **options)
    assert_allclose(terms[:, :12], fft.dct(lw.log_mel(sound, 8000, **options), norm="ortho")[:, 1:13], atol=2e-4)
    assert_array_equal(terms[:, 12], lw.mfcc(sound, 8000, **options | {"top_db": None})[:, 12])


def test_top_db_is_in_decibels_whatever_the_logarithm(sound):
    assert np.ptp(lw.log_mel(sound, 8000, top_db=20)) == pytest.approx(np.log(100))


def test_a_clipped_signal_shorter_than_a_frame_gives_no_frames():
    assert lw.mfcc(np.ones((2, 100)), 22_050, preset="librosa", center=False).shape == (2, 0, 20)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize(("frames", "width"), [(40, None), (9, None), (12, 3)])
def test_deltas_give_librosas_numbers(librosa, noise, order, frames, width):
    features = noise(2, frames, 13)
    expected = librosa.feature.delta(features, order=order, width=width or 9, axis=-2)
    assert_allclose(lw.deltas(features, order, width=width, preset="librosa"), expected, atol=1e-5)


@pytest.mark.parametrize("frames", [1, 3, 30])
def test_deltas_equal_the_water_methods_formula(noise, formulas, frames):
    features = noise(frames, 13)
    assert_allclose(lw.deltas(features), formulas.delta(features), atol=1e-6)
    assert_allclose(lw.deltas(features, 2), formulas.delta(formulas.delta(features)), atol=1e-6)


@pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork:DeprecationWarning")
def test_they_work_in_a_data_loaders_workers(noise):
    torch = pytest.importorskip("torch")
    clips = torch.from_numpy(noise(4, 5000))
    transform = partial(lw.log_mel, sample_rate=16_000, preset="librosa")
    expected = transform(clips)  # The workers inherit a used plan.
    loader = torch.utils.data.DataLoader(
        torch.utils.data.StackDataset(clips),
        batch_size=2,
        num_workers=2,
        collate_fn=lambda batch: torch.from_numpy(lw.deltas(transform(torch.stack([clip for (clip,) in batch])))),
        multiprocessing_context="fork",
    )
    assert_array_equal(torch.cat(list(loader)), lw.deltas(expected))
