"""Each step as other packages do it, in float32, with every table made beforehand."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import audioflux
import ducc0
import kaldi_native_fbank
import librosa
import numpy as np
import pyfftw
import python_speech_features
import scipy.fft
import scipy.signal
import torch
from numpy.lib.stride_tricks import sliding_window_view

from harness import EFFORT

Array = np.ndarray
Step = Callable[..., Any]
_FFTW_PLANNING_S = 0.5  # Only the longest rows reach it.


def on_tensors(function: Step) -> Step:
    @torch.inference_mode()
    def run(*arrays: Array) -> Array:
        return function(*map(torch.from_numpy, arrays)).numpy()

    return run


@cache
def _fftw(shape: tuple[int, ...], forward: bool) -> Any:
    samples, bins = _buffer(shape, "float32"), _buffer((*shape[:-1], shape[-1] // 2 + 1), "complex64")
    ends, direction = ((samples, bins), "FFTW_FORWARD") if forward else ((bins, samples), "FFTW_BACKWARD")
    effort = "FFTW_ESTIMATE" if EFFORT.quick else "FFTW_MEASURE"
    return pyfftw.FFTW(*ends, direction=direction, flags=[effort], threads=1, planning_timelimit=_FFTW_PLANNING_S)


def _buffer(shape: tuple[int, ...], dtype: str) -> Array:
    return pyfftw.empty_aligned(shape, dtype)


_kept_buffer = lru_cache(maxsize=16)(_buffer)


def _ducc_forward(x: Array) -> Array:
    bins = _kept_buffer((*x.shape[:-1], x.shape[-1] // 2 + 1), "complex64")
    return ducc0.fft.r2c(x, axes=(x.ndim - 1,), out=bins)


def _ducc_inverse(z: Array, size: int, out: Array | None = None) -> Array:
    out = _kept_buffer((*z.shape[:-1], size), "float32") if out is None else out
    return ducc0.fft.c2r(z, (z.ndim - 1,), size, forward=False, inorm=2, out=out, allow_overwriting_input=True)


# Forward and inverse real transforms. Those of pyFFTW and ducc0 lie in a kept buffer until the next call.
TRANSFORMS: dict[str, tuple[Step, Step]] = {
    "SciPy": (scipy.fft.rfft, scipy.fft.irfft),
    "torch": (on_tensors(torch.fft.rfft), lambda z, size: torch.fft.irfft(torch.from_numpy(z), size).numpy()),
    "pyFFTW": (lambda x: _fftw(x.shape, True)(x), lambda z, size: _fftw((*z.shape[:-1], size), False)(z)),
    "ducc0": (_ducc_forward, _ducc_inverse),
}


def band_mask(size: int, rate: float, band: tuple[float, float]) -> Array:
    scaled = np.arange(size // 2 + 1) * rate
    return ((scaled >= band[0] * size) & (scaled < band[1] * size)).astype(np.float32)


def weighting(package: str, mask: Array) -> Step:
    forward, inverse = TRANSFORMS[package]

    def run(x: Array) -> Array:
        spectrum = forward(x)
        spectrum *= mask
        if package == "ducc0":
            return inverse(spectrum, x.shape[-1], np.empty_like(x))
        weighted = inverse(spectrum, x.shape[-1])
        return weighted.copy() if package == "pyFFTW" else weighted

    return run


def ducc_weightings(mask: Array, size: int) -> list[Step]:
    """ducc0's three ways: through complex bins, through packed real ones in place, and as one convolution."""
    packed_mask = np.repeat(mask, 2)[1 : size + 1] / np.float32(size)
    kernel = np.fft.irfft(mask, size).astype(np.float32)

    def packed(x: Array) -> Array:
        values = ducc0.fft.r2r_fftpack(x, (1,), real2hermitian=True, forward=True)
        values *= packed_mask
        return ducc0.fft.r2r_fftpack(values, (1,), real2hermitian=False, forward=False, out=values)

    return [weighting("ducc0", mask), packed, lambda x: ducc0.fft.convolve_axis(x, np.empty_like(x), 1, kernel)]


def detrenders(size: int) -> dict[str, Step]:
    basis = np.linalg.qr(np.vander(np.arange(size), 2))[0].astype(np.float32)
    rows, tensor = basis.T.copy(), torch.from_numpy(basis)
    return {
        "SciPy": scipy.signal.detrend,
        "NumPy": lambda x: x - (x @ basis) @ rows,
        "torch": on_tensors(lambda x: torch.addmm(x, x @ tensor, tensor.T, alpha=-1)),
    }


class Cepstra:
    """The water method's MFCCs, (rows, n) to (rows, frames, 13), by hand and by package."""

    def __init__(self, frame: int = 256, hop: int = 128, mels: int = 24, rate: int = 8000, dtype: Any = np.float32):
        self.frame, self.hop, self.mels, self.rate = frame, hop, mels, rate
        self.taper = np.hamming(frame).astype(dtype)
        self.full_bank = librosa.filters.mel(
            sr=rate, n_fft=frame, n_mels=mels, fmin=20, fmax=2000, htk=True, norm=None, dtype=dtype
        )
        self.bins = int(np.flatnonzero(self.full_bank.any(axis=0))[-1]) + 1
        self.bank = self.full_bank[:, : self.bins].T.copy()
        self.dct = scipy.fft.dct(np.eye(mels, dtype=dtype), norm="ortho")[:, 1:13].copy()
        self._tensors = [torch.from_numpy(table) for table in (self.taper, self.bank, self.dct)]

    def by_hand(self) -> dict[str, Step]:
        by_numpy = {f"NumPy with {name}": lambda x, name=name: self.numpy(x, name) for name in TRANSFORMS}
        return {**by_numpy, "torch by hand": on_tensors(self._torch)}

    def numpy(self, x: Array, package: str = "SciPy") -> Array:
        frames = sliding_window_view(_emphasised(x), self.frame, axis=-1)[:, :: self.hop] * self.taper
        energy = np.einsum("rfn,rfn->rf", frames, frames)[..., None]
        magnitudes = np.abs(TRANSFORMS[package][0](frames)[..., : self.bins])
        terms = _log(magnitudes.reshape(-1, self.bins) @ self.bank) @ self.dct
        return np.concatenate([terms.reshape(len(x), -1, 12), _log(energy)], axis=-1)

    def librosa(self, x: Array) -> Array:
        stft = librosa.stft(_emphasised(x), n_fft=self.frame, hop_length=self.hop, window=self.taper, center=False)
        magnitudes = np.abs(stft)
        terms = librosa.feature.mfcc(S=_log(self.full_bank @ magnitudes), n_mfcc=13)[:, 1:]
        energy = librosa.feature.rms(S=magnitudes, frame_length=self.frame) ** 2 * self.frame
        return np.concatenate([terms, _log(energy)], axis=1).swapaxes(1, 2)

    def other_packages(self) -> dict[str, Step]:
        """These have their own mel banks and logarithms: the same work, but not the same numbers."""
        options = kaldi_native_fbank.MfccOptions()
        framing, mel = options.frame_opts, options.mel_opts
        framing.samp_freq, framing.dither, framing.window_type = self.rate, 0, "hamming"
        framing.frame_length_ms, framing.frame_shift_ms = (1000 * n / self.rate for n in (self.frame, self.hop))
        mel.num_bins, mel.low_freq, mel.high_freq = self.mels, 20, 2000

        def kaldi(row: Array) -> Any:
            online = kaldi_native_fbank.OnlineMfcc(options)
            online.accept_waveform(self.rate, row.tolist())
            return [online.get_frame(index) for index in range(online.num_frames_ready)]

        def speech_features(row: Array) -> Array:
            length, step = self.frame / self.rate, self.hop / self.rate
            terms = python_speech_features.mfcc(
                row, self.rate, length, step, 13, self.mels, self.frame, 20, 2000, winfunc=lambda _: self.taper
            )
            return terms[: 1 + (len(row) - self.frame) // self.hop]

        packages: dict[str, Step] = {
            "kaldi-native-fbank": lambda x: np.array([kaldi(row) for row in x]),
            "python_speech_features": lambda x: np.array([speech_features(row) for row in x]),
        }
        if self.frame.bit_count() == 1:
            spectra = audioflux.MelSpectrogram(
                self.mels, self.rate, 20, 2000, self.frame.bit_length() - 1, slide_length=self.hop
            )
            packages["audioflux"] = lambda x: np.array([spectra.mfcc(spectra.spectrogram(row), 13).T for row in x])
        return packages

    def _torch(self, x: torch.Tensor) -> torch.Tensor:
        taper, bank, dct = self._tensors
        emphasised = x.clone()
        emphasised[:, 1:].sub_(x[:, :-1], alpha=0.97)
        frames = emphasised.unfold(1, self.frame, self.hop) * taper
        parts = torch.view_as_real(torch.fft.rfft(frames)[..., : self.bins]).square()
        terms = ((parts[..., 0] + parts[..., 1]).sqrt_() @ bank).clamp_(min=1e-10).log_() @ dct
        energy = torch.linalg.vector_norm(frames, dim=-1, keepdim=True).square_().clamp_(min=1e-10).log_()
        return torch.cat([terms, energy], dim=-1)


def delta(terms: Array) -> Array:
    padded = np.pad(terms, ((0, 0), (2, 2), (0, 0)), "edge")
    return (padded[:, 3:-1] - padded[:, 1:-3] + 2 * (padded[:, 4:] - padded[:, :-4])) / 10


def statistics(x: Array, magnitudes: Array, rate: float = 8000) -> Array:
    """The 21 TFD statistics in as few NumPy passes as we could find."""
    n, ones = x.shape[1], _ones(x.shape[1], x.dtype)
    mean, high, low, size = x @ ones / n, x.max(axis=1), x.min(axis=1), np.abs(x)
    mean_abs, peak = size @ ones / n, np.maximum(high, -low)
    root = (np.sqrt(size, out=size) @ ones / n) ** 2
    centred = x - mean[:, None]
    square = centred * centred
    m2, m3, m4 = square @ ones / n, np.vecdot(square, centred) / n, np.vecdot(square, square) / n
    rms, std = np.sqrt(m2 + mean**2), np.sqrt(m2 * n / (n - 1))
    raw3, raw4 = m3 + 3 * mean * m2 + mean**3, m4 + 4 * mean * m3 + 6 * mean**2 * m2 + mean**4
    powers = _frequency_powers(magnitudes.shape[1], rate / n, x.dtype)
    total, first, second = (magnitudes @ powers).T
    centre, mean_square = first / total, second / total
    variance = mean_square - centre**2
    return np.array(
        [
            mean,
            mean_abs,
            rms,
            peak,
            std,
            high - low,
            m3 * n / ((n - 1) * std**3),
            m4 * n / ((n - 1) * std**4),
            rms / mean_abs,
            peak / rms,
            peak / mean_abs,
            peak / root,
            raw3 / rms**3,
            raw4 / rms**4,
            mean_abs / root,
            powers[magnitudes.argmax(axis=1), 1],
            centre,
            mean_square,
            np.sqrt(mean_square),
            variance,
            np.sqrt(variance),
        ]
    ).T


def patterns(frames: Array, package: str = "SciPy", remove_offset: bool = False) -> Array:
    """The ultrasonic patterns, (n, mics, 10000) to (n, 2, 40, mics)."""
    forward, inverse = TRANSFORMS[package]
    spectrum = forward(frames)
    bands = np.abs(spectrum[..., 2000:4000]).reshape(*frames.shape[:2], 40, 50) @ np.full(50, 2 / 500_000, frames.dtype)
    spectrum[..., :2000] = spectrum[..., 4000:] = 0
    blocks = (part.reshape(*frames.shape[:2], 20, 500) for part in (frames, inverse(spectrum, 10_000)))
    power = np.concatenate([np.vecdot(part, part) for part in blocks], axis=-1) / 500
    if remove_offset:  # From the blocks' means, which spares a pass over the samples.
        means = (frames.reshape(-1, 500) @ _ones(500, frames.dtype)).reshape(*frames.shape[:2], 20) / 500
        power[..., :20] += (means - means.mean(axis=-1, keepdims=True)) ** 2 - means**2
    rms = np.sqrt(power)
    return np.stack([rms, bands], axis=1).swapaxes(2, 3)


@cache
def _ones(size: int, dtype: Any) -> Array:
    return np.ones(size, dtype)


@cache
def _frequency_powers(bins: int, step: float, dtype: Any) -> Array:
    return np.vander(np.arange(bins) * step, 3, increasing=True).astype(dtype)


def _emphasised(x: Array) -> Array:
    emphasised = x * x.dtype.type(-0.97)
    return np.concatenate([x[:, :1], x[:, 1:] + emphasised[:, :-1]], axis=1)


def _log(values: Array) -> Array:
    return np.log(np.maximum(values, 1e-10))
