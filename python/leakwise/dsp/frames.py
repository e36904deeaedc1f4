"""Short-time spectra and mel-frequency cepstral coefficients."""

import warnings
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leakwise import _core
from leakwise._support.errors import LeakwiseError
from leakwise.dsp.arguments import Floats, as_samples, choice, finite_number, rate_hz, whole_number
from leakwise.dsp.core import kernels, plan

LONGEST_FRAME = 2**20
MOST_MELS = 4096
LARGEST_BANK = 2**26
_LOG_FLOOR = 1e-10
# Each window is a sum of cosines with these coefficients.
_WINDOWS = {"hamming": (0.54, -0.46), "hann": (0.5, -0.5), "blackman": (0.42, -0.5, 0.08), "rectangular": (1.0,)}
_LOG_UNITS = {"natural": 1.0, "db": 10 / np.log(10)}
# Slaney's scale is linear up to 1000 Hz, which is 15 mel, and then takes 27 mel for each factor of 6.4.
_SLANEY_STEP = np.log(6.4) / 27


def _window_key(window: Any) -> str | bytes:
    if isinstance(window, str):
        return window
    values = np.asarray(window)
    if values.ndim != 1 or values.dtype.kind not in "fiu":
        raise LeakwiseError(f"window={window!r} is no window. Use an array or one of {', '.join(_WINDOWS)}.")
    return values.astype(np.float32).tobytes()


def _taper(window: str | bytes, frame: int, periodic: bool) -> Floats:
    if isinstance(window, bytes):
        values = np.frombuffer(window, dtype=np.float32)
        if len(values) != frame or not np.isfinite(values).all() or not values.any():
            raise LeakwiseError(
                f"window has {len(values)} values for frame={frame}. Give one finite value a sample, not all zero."
            )
        return values
    choice("window", window, _WINDOWS)
    if frame == 1:
        return np.ones(1, dtype=np.float32)
    angles = 2 * np.pi * np.arange(frame) / (frame if periodic else frame - 1)
    return np.sum([size * np.cos(k * angles) for k, size in enumerate(_WINDOWS[window])], axis=0).astype(np.float32)


def _frame_sizes(frame: Any, hop: Any, n_fft: Any) -> tuple[int, int, int]:
    frame = whole_number("frame", frame, 1, LONGEST_FRAME)
    n_fft = frame if n_fft is None else whole_number("n_fft", n_fft, frame, LONGEST_FRAME)
    return frame, whole_number("hop", hop), n_fft


def _mel_edges(fmin: float, fmax: float, count: int, scale: str) -> NDArray[np.float64]:
    ends = np.array([fmin, fmax])
    if scale == "htk":
        low, high = np.log1p(ends / 700)
        return 700 * np.expm1(np.linspace(low, high, count))
    low, high = np.minimum(ends, 1000) * 0.015 + np.log(np.maximum(ends, 1000) / 1000) / _SLANEY_STEP
    mels = np.linspace(low, high, count)
    return np.minimum(mels, 15) / 0.015 * np.exp(np.maximum(mels - 15, 0) * _SLANEY_STEP)


def mel_bank(
    sample_rate: float,
    n_fft: int = 256,
    n_mels: int = 24,
    fmin: float = 20,
    fmax: float | None = 2000,
    *,
    mel_scale: Literal["htk", "slaney"] = "htk",
    mel_norm: Literal["peak", "area"] = "peak",
) -> Floats:
    """Build the triangular filters that `mfcc` uses, as an array (n_mels, n_fft // 2 + 1).

    `fmax=None` means half the sample rate. Triangles have a peak of 1, or with `mel_norm="area"` an area of 1.
    """
    rate = rate_hz("sample_rate", sample_rate)
    n_fft = whole_number("n_fft", n_fft, 1, LONGEST_FRAME)
    n_mels = whole_number("n_mels", n_mels, 1, MOST_MELS)
    if n_mels * (n_fft // 2) > LARGEST_BANK:
        raise LeakwiseError(f"n_mels={n_mels} filters over n_fft={n_fft} pass {LARGEST_BANK} weights. Lower either.")
    low = finite_number("fmin", fmin)
    high = rate / 2 if fmax is None else finite_number("fmax", fmax)
    if not 0 <= low < high <= rate / 2:
        raise LeakwiseError(
            f"fmin={low:g} and fmax={high:g} Hz do not fit sample_rate={rate:g}. Use 0 <= fmin < fmax <= {rate / 2:g}."
        )
    choice("mel_scale", mel_scale, ("htk", "slaney"))
    choice("mel_norm", mel_norm, ("peak", "area"))
    edges = _mel_edges(low, high, n_mels + 2, mel_scale)
    edges[[0, -1]] = low, high
    hz = np.arange(n_fft // 2 + 1) * rate / n_fft
    bank = np.empty((n_mels, len(hz)), dtype=np.float32)
    for i in range(n_mels):
        peak = 2 / (edges[i + 2] - edges[i]) if mel_norm == "area" else 1
        bank[i] = np.interp(hz, edges[i : i + 3], (0, peak, 0))
    if empty := np.count_nonzero(~bank.any(axis=1)):
        warnings.warn(
            f"{empty} of the {n_mels} mel filters fall between bins, which lie {rate / n_fft:g} Hz apart, and measure "
            "nothing. Use fewer filters or a larger n_fft.",
            stacklevel=2,
        )
    return bank


def mfcc_plan(
    frame: int,
    hop: int,
    sample_rate: float,
    n_mfcc: int,
    n_mels: int,
    fmin: float,
    fmax: float | None,
    window: str | bytes = "hamming",
    periodic: bool = False,
    preemphasis: float = 0.97,
    n_fft: int | None = None,
    power: int = 1,
    level: str | None = "energy",
    log: str = "natural",
    mel_scale: Literal["htk", "slaney"] = "htk",
    mel_norm: Literal["peak", "area"] = "peak",
) -> _core.FramePlan:
    """Check the settings of `mfcc` and build its tables."""
    frame, hop, n_fft = _frame_sizes(frame, hop, n_fft)
    choice("power", power, (1, 2))
    choice("level", level, ("energy", "c0", None))
    choice("log", log, _LOG_UNITS)
    bank = mel_bank(sample_rate, n_fft, n_mels, fmin, fmax, mel_scale=mel_scale, mel_norm=mel_norm)
    n_mfcc = whole_number("n_mfcc", n_mfcc, 1, MOST_MELS)
    first_term = 0 if level == "c0" else 1
    term_count = n_mfcc - 1 if level == "energy" else n_mfcc
    terms = np.arange(first_term, first_term + term_count)[:, None]
    if terms.size and terms[-1, 0] >= n_mels:
        raise LeakwiseError(
            f"n_mfcc={n_mfcc} needs more than n_mels={n_mels}. Ask for fewer, or use n_mels >= {terms[-1, 0] + 1}."
        )
    dct = np.sqrt(np.where(terms == 0, 1, 2) / n_mels) * np.cos(np.pi * terms * (np.arange(n_mels) + 0.5) / n_mels)
    used = np.flatnonzero(bank.any(axis=0))
    first, stop = (used[0], used[-1] + 1) if used.size else (0, 1)
    emphasis = finite_number("preemphasis", preemphasis)
    settings = _core.FrameSettings(_taper(window, frame, periodic), hop, n_fft, emphasis, power == 2, (first, stop))
    unit = _LOG_UNITS[log]
    mixing = (dct * unit).astype(np.float32)
    energy_unit = unit if level == "energy" else 0.0
    return kernels().cepstrum(settings, bank[:, first:stop].copy(), mixing, _LOG_FLOOR, energy_unit)


def mfcc(
    x: ArrayLike,
    sample_rate: float,
    n_mfcc: int = 13,
    n_mels: int = 24,
    frame: int = 256,
    hop: int = 128,
    fmin: float = 20,
    fmax: float | None = 2000,
    *,
    window: str | ArrayLike = "hamming",
    periodic: bool = False,
    preemphasis: float = 0.97,
    n_fft: int | None = None,
    power: Literal[1, 2] = 1,
    level: Literal["energy", "c0"] | None = "energy",
    log: Literal["natural", "db"] = "natural",
    mel_scale: Literal["htk", "slaney"] = "htk",
    mel_norm: Literal["peak", "area"] = "peak",
) -> Floats:
    """Compute mel-frequency cepstral coefficients of each whole frame.

    The defaults are the water method's: DCT terms 1 to 12, then the frame's log energy.

    Parameters
    ----------
    x : array_like, shape (..., n)
        Samples, with time last. Integers are PCM.
    sample_rate : float
        In Hz.
    n_mfcc, n_mels : int
        How many values a frame gives, and from how many mel filters.
    frame, hop : int
        In samples. Nothing is padded, so a signal shorter than a frame gives no frames.
    fmin, fmax, mel_scale, mel_norm
        The filters, as in `mel_bank`.
    window, periodic
        "hamming", "hann", "blackman" or "rectangular", symmetric unless `periodic`; or `frame` values.
    preemphasis : float
        `y[i] = x[i] - preemphasis * x[i - 1]` along the whole row; 0 turns it off.
    n_fft : int, optional
        Frames are padded with zeros to this length.
    power : 1 or 2
        Filter the magnitude or the power.
    level : "energy", "c0" or None
        How loudness enters: as the log energy after terms 1 and up, as DCT term 0 before them, or not at all.
    log : "natural" or "db"
        `ln` or `10 log10` of `max(value, 1e-10)`.

    Returns
    -------
    ndarray of float32, shape (..., frames, n_mfcc)
        Silence gives finite values.

    Examples
    --------
    >>> mfcc(np.zeros((2, 4000)), 8000).shape
    (2, 30, 13)
    """
    taper = _window_key(window)
    options = (taper, periodic, preemphasis, n_fft, power, level, log, mel_scale, mel_norm)
    return plan(mfcc_plan, frame, hop, sample_rate, n_mfcc, n_mels, fmin, fmax, *options).run(as_samples(x))


def _spectrogram_plan(frame: int, hop: int, window: str | bytes, n_fft: Any, bins: Any) -> _core.FramePlan:
    frame, hop, n_fft = _frame_sizes(frame, hop, n_fft)
    count = n_fft // 2 + 1
    if bins is not None and (not isinstance(bins, tuple) or len(bins) != 2):
        raise LeakwiseError(f"bins={bins!r} is not a pair. Give (first, stop), within 0 to {count}.")
    first = 0 if bins is None else whole_number("bins[0]", bins[0], 0, count - 1)
    stop = count if bins is None else whole_number("bins[1]", bins[1], first + 1, count)
    taper = _taper(window, frame, periodic=True)
    sides = np.where(2 * np.arange(first, stop) % n_fft == 0, 1, 2)
    scales = sides / (n_fft * np.square(taper, dtype=np.float64).sum())
    settings = _core.FrameSettings(taper, hop, n_fft, 0.0, True, (first, stop))
    return kernels().spectrogram(settings, scales.astype(np.float32))


def spectrogram(
    x: ArrayLike,
    frame: int,
    hop: int,
    *,
    window: str | ArrayLike = "hann",
    n_fft: int | None = None,
    bins: tuple[int, int] | None = None,
) -> Floats:
    """Compute the power in each bin of each whole frame: (..., n) -> (..., frames, bins).

    A frame's one-sided bins sum to its mean square, weighted by the square of the window. Named windows are those of
    `mfcc`, in their periodic form. `bins=(first, stop)` computes only those bins; bin k lies at k * rate / n_fft.

    >>> spectrogram(np.ones(4), 4, 4, window="rectangular").round(6)
    array([[1., 0., 0.]], dtype=float32)
    """
    return plan(_spectrogram_plan, frame, hop, _window_key(window), n_fft, bins).run(as_samples(x))
