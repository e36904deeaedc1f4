import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

from leakwise import dsp

pytestmark = pytest.mark.usefixtures("each_isa")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"frame": 255, "hop": 77},
        {"frame": 257, "hop": 300},
        {"frame": 202, "hop": 1, "n_mfcc": 1},
        {"frame": 400, "hop": 160, "n_mfcc": 17, "n_mels": 17, "fmin": 0, "fmax": 4000},
        {"frame": 2048, "hop": 512, "n_mfcc": 40, "n_mels": 128, "fmax": 3900},
    ],
)
def test_mfcc_equals_its_formula(noise, formulas, options):
    x = noise(3, 4000)
    # The lowest filters hold a bin or two that pre-emphasis leaves 40 dB down, which magnifies rounding in the log.
    assert_allclose(dsp.mfcc(x, 8000, **options), formulas.mfcc(x, 8000, **options), atol=3e-4)


def test_mfcc_gives_librosas_numbers(noise):
    librosa = pytest.importorskip("librosa")
    x = noise(22_050)
    expected = librosa.feature.mfcc(y=x, sr=22_050).T
    actual = dsp.mfcc(
        np.pad(x, 1024), 22_050, n_mfcc=20, n_mels=128, frame=2048, hop=512, fmin=0, fmax=None,
        window="hann", periodic=True, preemphasis=0, power=2, level="c0", log="db", mel_scale="slaney", mel_norm="area",
    )  # fmt: skip
    assert_allclose(actual, expected, atol=2e-4)
    bank = librosa.filters.mel(sr=8000, n_fft=256, n_mels=24, fmin=20, fmax=2000, htk=True, norm=None)
    assert_allclose(dsp.mel_bank(8000), bank, atol=1e-6)


def test_level_options_share_their_terms(noise):
    x = noise(1000)
    energy, first, neither = (dsp.mfcc(x, 8000, level=level) for level in ("energy", "c0", None))
    assert_array_equal(energy[:, :12], first[:, 1:])
    assert_array_equal(energy[:, :12], neither[:, :12])
    assert_allclose(dsp.mfcc(x, 8000, log="db"), energy * 10 / np.log(10), atol=1e-4)
    assert_allclose(dsp.mfcc(x, 8000, window=np.hamming(256)), energy, atol=1e-5)


def test_empty_mel_filters_warn():
    with pytest.warns(UserWarning, match="larger n_fft"):
        assert np.isfinite(dsp.mfcc(np.ones(300), 8000, n_mels=200)).all()


def test_a_frame_depends_on_its_own_samples_only(noise):
    quiet, loud = noise(4000) * 1e-4, np.sin(np.arange(4000, dtype=np.float32))
    alone = dsp.mfcc(quiet, 8000)
    assert_array_equal(dsp.mfcc([loud, quiet, loud], 8000)[1], alone)
    assert_array_equal(dsp.mfcc(np.concatenate([quiet, loud]), 8000)[:30], alone)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(
    ("index", "preemphasis", "last"), [(5000, 0.97, 19), (5119, 0, 19), (5119, 0.97, 20)]
)  # Pre-emphasis reaches one sample back.
def test_a_non_finite_sample_spoils_only_its_frames(noise, bad, index, preemphasis, last):
    x, options = noise(16_000), {"frame": 1024, "hop": 256, "preemphasis": preemphasis}
    clean = dsp.mfcc(x, 16_000, **options)
    x[index] = bad
    actual = dsp.mfcc(x, 16_000, **options)
    valid = np.isfinite(actual).all(axis=1)
    assert np.flatnonzero(~valid).tolist() == list(range(16, last + 1))
    assert_array_equal(actual[valid], clean[valid])


@pytest.mark.parametrize(
    ("frame", "n_fft"), [*((n, n) for n in range(1, 68)), (1000, 1000), (1000, 1024), (33, 75), (33, 64)]
)
def test_spectrogram_equals_scipy(noise, frame, n_fft):
    x, hop = noise(3, 3 * frame + 5), (frame + 1) // 2
    window = signal.get_window("hann", frame)
    _, _, density = signal.spectrogram(x.astype(float), 1, window, frame, frame - hop, n_fft, detrend=False)
    expected = density.swapaxes(1, 2) / n_fft
    assert_allclose(dsp.spectrogram(x, frame, hop, n_fft=n_fft), expected, atol=2e-6 * expected.max())


def test_spectrogram_bins_sum_to_the_mean_square_and_can_be_chosen(noise):
    x = noise(5, 4000)
    power = dsp.spectrogram(x, 1000, 500, window="rectangular")
    assert_allclose(power.sum(axis=-1), np.mean(sliding_window_view(x, 1000, -1)[:, ::500] ** 2, axis=-1), rtol=1e-5)
    assert_array_equal(dsp.spectrogram(x, 1000, 500, window="rectangular", bins=[3, 225]), power[..., 3:225])
