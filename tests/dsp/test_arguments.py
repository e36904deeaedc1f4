"""What every kernel does with the arrays and settings that it is given."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from leakwise import LeakwiseError, dsp

KERNELS = {
    "sliding_rms": lambda x: dsp.sliding_rms(x, 100, 30),
    "detrend": dsp.detrend,
    "inspect_windows": lambda x: dsp.inspect_windows(x, [0, 900, 4000], 50),
    "fft_weight": lambda x: dsp.fft_weight(x, 100_000),
    "ultrasonic_patterns": lambda x: dsp.ultrasonic_patterns(x[..., None, :])[0],
    "mfcc": lambda x: dsp.mfcc(x, 8000),
    "mfcc as librosa": lambda x: dsp.mfcc(x, 8000, preset="librosa"),
    "log_mel": lambda x: dsp.log_mel(x, 8000),
    "spectrogram": lambda x: dsp.spectrogram(x, 100, 50),
    "tfd": lambda x: dsp.tfd(x, 8000),
    "water_features": dsp.water_features,
    "water_inputs": lambda x: dsp.water_inputs(x, band=(20, 1800))[0],
    "resample": lambda x: dsp.resample(x, 4096, 8000, 1800),
}
each_kernel = pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)
X = np.ones(4000, dtype=np.float32)


@each_kernel
@pytest.mark.usefixtures("each_isa")
def test_every_layout_equals_a_plain_copy(kernel, noise, tmp_path):
    pcm = (noise(4000) * 3000).astype(np.int16)
    x = pcm.astype(np.float32) / 32768
    x.tofile(tmp_path / "x")
    expected = kernel(x)
    assert expected.dtype == np.float32
    for form in (
        np.repeat(x, 2)[1::2],
        x[::-1].copy()[::-1],
        np.column_stack([x, -x])[:, 0],
        np.frombuffer(b"\0" + x.tobytes(), dtype=np.float32, offset=1),
        np.frombuffer(x.tobytes(), dtype=np.float32),
        np.memmap(tmp_path / "x", dtype=np.float32, mode="r"),
        x.astype(">f4"),
        x.astype(float),
        pcm,
        pcm.astype(">i2"),
        pcm.astype(np.int32) << 16,
    ):
        before = form.copy()
        assert_array_equal(kernel(form), expected)
        assert_array_equal(form, before)


@each_kernel
@pytest.mark.usefixtures("each_isa")
def test_leading_axes_are_separate_and_results_are_fresh(kernel, noise):
    x = np.asfortranarray(noise(2, 3, 4000))
    batch, alone = kernel(x), kernel(x[1, 2])
    assert_array_equal(batch[1, 2], alone)
    assert not np.shares_memory(alone, kernel(x[1, 2]))
    assert kernel(x[:0]).shape == (0, *batch.shape[1:])


@pytest.mark.parametrize(
    ("dtype", "value", "level"),
    [("i2", -32768, 1), ("i2", 16384, 0.5), ("i4", 2**30, 0.5), ("u1", 128, 0), (">u2", 0, 1), ("f8", 300, 300)],
)
def test_pcm_is_divided_by_its_full_scale(dtype, value, level):
    assert dsp.sliding_rms(np.full(8, value, dtype=dtype), 8) == level


def test_plain_float32_is_not_copied():
    assert dsp.as_samples(X) is X


@pytest.mark.parametrize(("n", "frames"), [(0, 0), (1023, 0), (1024, 1), (1279, 1), (1280, 2)])
def test_only_whole_frames_are_computed(n, frames):
    assert dsp.sliding_rms(X[:n], 1024, 256).shape == (frames,)
    assert dsp.mfcc(X[:n], 16_000, frame=1024, hop=256).shape == (frames, 13)
    assert dsp.spectrogram(X[:n], 1024, 256).shape == (frames, 513)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dsp.detrend([1, 2, 3]), "int64, whose full scale"),
        (lambda: dsp.detrend(X * 1j), "complex64"),
        (lambda: dsp.detrend("a.wav"), "one str"),
        (lambda: dsp.detrend([[1.0], [1.0, 2.0]]), "equal length"),
        (lambda: dsp.sliding_rms(X, 0), "window=0"),
        (lambda: dsp.sliding_rms(X, 10, 0.5), "hop=0.5"),
        (lambda: dsp.inspect_windows(X, [0, 4001], 5), "4000 samples"),
        (lambda: dsp.inspect_windows(X, [-1, 5], 5), "rising"),
        (lambda: dsp.fft_weight(X, 8000), "holds no bin"),
        (lambda: dsp.fft_weight(X, None), "sample_rate=None"),
        (lambda: dsp.fft_weight(X, 8000, (300, 200)), "low < high"),
        (lambda: dsp.fft_weight(X, 8000, weights=X), "2001 bins"),
        (lambda: dsp.fft_weight(X, 8000, weights=X[:2001] * np.nan), r"weights\[0\]"),
        (lambda: dsp.fft_weight(X, 8000, (1, 2), weights=X[:2001]), "Both"),
        (lambda: dsp.ultrasonic_patterns(X), "microphones"),
        (lambda: dsp.ultrasonic_patterns(X.reshape(-1, 4)), "4 samples are too short"),
        (lambda: dsp.ultrasonic_patterns(X[None], sample_rate=48_000), "80000 Hz"),
        (lambda: dsp.log_mel(X, 8000, preset="kaldi"), "'water', 'librosa'"),
        (lambda: dsp.log_mel(X, 8000, top_db=-80), "is negative"),
        (lambda: dsp.deltas(X), "frames, values"),
        (lambda: dsp.deltas(X[:, None], width=4), "odd number"),
        (lambda: dsp.deltas(X[:8, None], preset="librosa"), "8 frames"),
        (lambda: dsp.mfcc(X, 3000), "fmax <= 1500"),
        (lambda: dsp.mfcc(X, 8000, n_mfcc=30), "n_mels >= 30"),
        (lambda: dsp.mfcc(X, 8000, frame="256"), "frame='256'"),
        (lambda: dsp.mfcc(X, 8000, n_fft=128), "at least 256"),
        (lambda: dsp.mfcc(X, 8000, window="kaiser"), "hamming"),
        (lambda: dsp.mfcc(X, 8000, window=X), "4000 values"),
        (lambda: dsp.spectrogram(X, 100, 50, bins=(0, 52)), "at most 51"),
        (lambda: dsp.tfd(X[:0], 8000), "0 samples"),
        (lambda: dsp.tfd(X, -1), "sample_rate=-1"),
        (lambda: dsp.water_features(X.reshape(-1, 2)), "time last"),
        (lambda: dsp.resample(X, 3000, 8000, 1800), "less than 1500"),
        (lambda: dsp.resample(X, 1e12, 8000), "limits"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(LeakwiseError, match=message):
        call()
