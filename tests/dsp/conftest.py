"""Runs every test under each instruction set, and holds the plain float64 formulas that the kernels must equal."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, signal

from leakwise import dsp
from leakwise.dsp import core, resampling


def forget_instruction_set():
    for cached in (core.instruction_set, core.kernels, core._short_plans, core._long_plans, resampling._design):
        cached.cache_clear()


@pytest.fixture(params=dsp.instruction_sets())
def each_isa(request, monkeypatch):
    monkeypatch.setenv("LEAKWISE_ISA", request.param)
    forget_instruction_set()
    assert dsp.instruction_set() == request.param
    yield
    forget_instruction_set()


@pytest.fixture
def noise():
    generator = np.random.default_rng(0)
    return lambda *shape: generator.standard_normal(shape, dtype=np.float32)


class Formulas:
    @staticmethod
    def band_pass(x, rate, band):
        n = x.shape[-1]
        hz = np.arange(n // 2 + 1) * rate / n
        return np.fft.irfft(np.fft.rfft(x.astype(float)) * ((hz >= band[0]) & (hz < band[1])), n)

    @staticmethod
    def mfcc(x, rate, n_mfcc=13, n_mels=24, frame=256, hop=128, fmin=20, fmax=2000):
        y = signal.lfilter([1, -0.97], 1, x.astype(float))
        frames = sliding_window_view(y, frame, axis=-1)[..., ::hop, :] * np.hamming(frame)
        mels = np.linspace(2595 * np.log10(1 + fmin / 700), 2595 * np.log10(1 + fmax / 700), n_mels + 2)
        edges = 700 * (10 ** (mels[:, None] / 2595) - 1)
        hz = np.fft.rfftfreq(frame, 1 / rate)
        rising, falling = (hz - edges[:-2]) / (edges[1:-1] - edges[:-2]), (edges[2:] - hz) / (edges[2:] - edges[1:-1])
        bank = np.maximum(0, np.minimum(rising, falling))
        logs = np.log(np.maximum(np.abs(np.fft.rfft(frames)) @ bank.T, 1e-10))
        energy = np.log(np.maximum((frames**2).sum(axis=-1, keepdims=True), 1e-10))
        return np.concatenate([fft.dct(logs, norm="ortho")[..., 1:n_mfcc], energy], axis=-1)

    @staticmethod
    def tfd(x, rate):
        x, n = x.astype(float), len(x)
        m, a, r, p = x.mean(), np.abs(x).mean(), np.sqrt(np.mean(x**2)), np.abs(x).max()
        q, s = np.sqrt(np.abs(x)).mean() ** 2, x.std(ddof=1)
        skewness, kurtosis = (np.sum((x - m) ** k) / ((n - 1) * s**k) for k in (3, 4))
        size, f = np.abs(np.fft.rfft(x)), np.fft.rfftfreq(n, 1 / rate)
        c, square = np.average(f, weights=size), np.average(f**2, weights=size)
        variance = np.average((f - c) ** 2, weights=size)
        factors = [r / a, p / r, p / a, p / q, np.mean(x**3) / r**3, np.mean(x**4) / r**4, a / q]
        spectral = [f[size.argmax()], c, square, np.sqrt(square), variance, np.sqrt(variance)]
        return np.array([m, a, r, p, s, np.ptp(x), skewness, kurtosis, *factors, *spectral])

    @staticmethod
    def delta(c):
        c = np.pad(c, ((2, 2), (0, 0)), mode="edge")
        return (c[3:-1] - c[1:-3] + 2 * (c[4:] - c[:-4])) / 10

    @classmethod
    def water_inputs(cls, window, sample_rate=8000, band=None, unit_level=False, **mfcc_options):
        x = signal.detrend(window.astype(float))
        x = x if band is None else cls.band_pass(x, sample_rate, band)
        raw = x / np.sqrt(np.mean(x**2))
        x = raw if unit_level else x
        c = cls.mfcc(x, sample_rate, **mfcc_options)
        means = [part.mean(axis=0) for part in (c, cls.delta(c), cls.delta(cls.delta(c)))]
        return raw, np.concatenate([*means, cls.tfd(x, sample_rate)])


@pytest.fixture
def formulas():
    return Formulas
