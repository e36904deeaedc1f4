"""Mel filters, log-mel spectra and mel-frequency cepstral coefficients."""

import warnings
from collections.abc import Callable
from enum import Enum
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leakwise import _core
from leakwise._support.errors import LeakwiseError
from leakwise.dsp.arguments import Floats, as_samples, choice, finite_number, rate_hz, whole_number
from leakwise.dsp.core import kernels, plan
from leakwise.dsp.frames import LONGEST_FRAME, frame_sizes, window_key, window_values

MOST_MELS = 4096
LARGEST_BANK = 2**26
_LOG_FLOOR = 1e-10
_DB_PER_LOG = 10 / np.log(10)
_LOG_UNITS = {"natural": 1.0, "db": _DB_PER_LOG}
# Slaney's scale is linear up to 1000 Hz, which is 15 mel, and then takes 27 mel for each factor of 6.4.
_SLANEY_STEP = np.log(6.4) / 27

Preset = Literal["water", "librosa"]


class _Unset(Enum):
    FROM_PRESET = 0

    __hash__ = object.__hash__  # Enum's own is written in Python, and would double the cost of a small call.

    def __repr__(self) -> str:
        return "<from preset>"


_FROM_PRESET: Any = _Unset.FROM_PRESET


class MelSettings(NamedTuple):
    """The options of `mfcc`. The defaults are the water method's."""

    frame: int = 256
    n_fft: int | None = None
    hop: int = 128
    n_mels: int = 24
    fmin: float = 20
    fmax: float | None = 2000
    window: str | bytes = "hamming"
    periodic: bool = False
    preemphasis: float = 0.97
    power: int = 1
    log: str = "natural"
    mel_scale: Literal["htk", "slaney"] = "htk"
    mel_norm: Literal["peak", "area"] = "peak"
    center: bool = False
    top_db: float | None = None
    n_mfcc: int = 13
    level: str | None = "energy"


_PRESETS = {
    "water": MelSettings(),
    "librosa": MelSettings(
        frame=2048,
        hop=512,
        n_mels=128,
        fmin=0,
        fmax=None,
        window="hann",
        periodic=True,
        preemphasis=0,
        power=2,
        log="db",
        mel_scale="slaney",
        mel_norm="area",
        center=True,
        top_db=80,
        n_mfcc=20,
        level="c0",
    ),
}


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
    """Build the triangular filters that `log_mel` and `mfcc` use, as an array (n_mels, n_fft // 2 + 1).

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


def _settings(preset: Any, options: tuple[Any, ...]) -> MelSettings:
    """The preset, changed by the options that were given. They come in the order of MelSettings."""
    choice("preset", preset, _PRESETS)
    named = zip(MelSettings._fields, options, strict=False)
    given = {name: value for name, value in named if value is not _FROM_PRESET}
    settings = _PRESETS[preset]._replace(**given)
    if preset != "librosa" or settings.n_fft is None:
        return settings
    # librosa's frames are always n_fft long, with the window in their middle.
    frame, _, n_fft = frame_sizes(given.get("frame", settings.n_fft), settings.hop, settings.n_fft)
    spare = n_fft - frame
    window = np.pad(window_values(settings.window, frame, settings.periodic), (spare // 2, spare - spare // 2))
    return settings._replace(frame=n_fft, window=window.tobytes())


def _framing(sample_rate: Any, settings: MelSettings) -> tuple[_core.FrameSettings, Floats]:
    """How the core cuts and transforms frames, and the filters over the bins that it measures."""
    frame, hop, n_fft = frame_sizes(settings.frame, settings.hop, settings.n_fft)
    choice("power", settings.power, (1, 2))
    choice("log", settings.log, _LOG_UNITS)
    filters = (settings.n_mels, settings.fmin, settings.fmax)
    bank = mel_bank(sample_rate, n_fft, *filters, mel_scale=settings.mel_scale, mel_norm=settings.mel_norm)
    used = np.flatnonzero(bank.any(axis=0))
    first, stop = (used[0], used[-1] + 1) if used.size else (0, 1)
    window = window_values(settings.window, frame, settings.periodic)
    emphasis = finite_number("preemphasis", settings.preemphasis)
    framing = _core.FrameSettings(window, hop, n_fft, emphasis, settings.power == 2, (first, stop))
    return framing, bank[:, first:stop].copy()


def _dct(settings: MelSettings) -> NDArray[np.float64]:
    """The rows of the orthonormal DCT that give the terms asked for."""
    choice("level", settings.level, ("energy", "c0", None))
    n_mfcc = whole_number("n_mfcc", settings.n_mfcc, 1, MOST_MELS)
    n_mels = settings.n_mels
    first_term = 0 if settings.level == "c0" else 1
    term_count = n_mfcc - 1 if settings.level == "energy" else n_mfcc
    terms = np.arange(first_term, first_term + term_count)[:, None]
    if terms.size and terms[-1, 0] >= n_mels:
        raise LeakwiseError(
            f"n_mfcc={n_mfcc} needs more than n_mels={n_mels}. Ask for fewer, or use n_mels >= {terms[-1, 0] + 1}."
        )
    return np.sqrt(np.where(terms == 0, 1, 2) / n_mels) * np.cos(np.pi * terms * (np.arange(n_mels) + 0.5) / n_mels)


def cepstrum_plan(sample_rate: Any, settings: MelSettings) -> _core.FramePlan:
    """The core's one pass from samples to coefficients. It neither pads nor clips."""
    framing, bank = _framing(sample_rate, settings)
    unit = _LOG_UNITS[settings.log]
    mixing = (_dct(settings) * unit).astype(np.float32)
    energy_unit = unit if settings.level == "energy" else 0.0
    return kernels().cepstrum(framing, bank, mixing, _LOG_FLOOR, energy_unit)


_Step = Callable[[Floats], Floats]


def _with_padding(frames: _core.FramePlan, settings: MelSettings) -> _Step:
    if not settings.center:
        return frames.run
    margin = settings.frame // 2

    def run(samples: Floats) -> Floats:
        size = samples.shape[-1]
        padded = np.empty((*samples.shape[:-1], size + 2 * margin), dtype=np.float32)
        padded[..., :margin] = padded[..., margin + size :] = 0
        padded[..., margin : margin + size] = samples
        return frames.run(padded)

    return run


def _log_mel_step(sample_rate: Any, settings: MelSettings) -> _Step:
    framing, bank = _framing(sample_rate, settings)
    unit = _LOG_UNITS[settings.log]
    unclipped = _with_padding(kernels().log_bands(framing, bank, _LOG_FLOOR, unit), settings)
    if settings.top_db is None:
        return unclipped
    if finite_number("top_db", settings.top_db) < 0:
        raise LeakwiseError(f"top_db={settings.top_db!r} is negative. Give the decibels to keep, or None to keep all.")
    depth = np.float32(settings.top_db / _DB_PER_LOG * unit)

    def run(samples: Floats) -> Floats:
        levels = unclipped(samples)
        # fmax passes over NaN, so a bad frame does not spoil its row.
        peaks = np.fmax.reduce(levels, axis=(-2, -1), keepdims=True, initial=-np.inf)
        return np.maximum(levels, peaks - depth, out=levels)

    return run


def _mfcc_step(sample_rate: Any, settings: MelSettings) -> _Step:
    if settings.top_db is None:
        return _with_padding(cepstrum_plan(sample_rate, settings), settings)
    levels = _log_mel_step(sample_rate, settings)
    terms = kernels().product(_dct(settings).astype(np.float32))
    if settings.level != "energy":
        return lambda samples: terms.run(levels(samples))
    energy = _mfcc_step(sample_rate, settings._replace(top_db=None, n_mfcc=1))
    return lambda samples: np.concatenate([terms.run(levels(samples)), energy(samples)], axis=-1)


def _build(
    _size: Any, step: Callable[[Any, MelSettings], _Step], sample_rate: Any, preset: Any, *options: Any
) -> _Step:
    return step(sample_rate, _settings(preset, options))


def _planned(step: Callable[[Any, MelSettings], _Step], sample_rate: Any, preset: Any, *options: Any) -> _Step:
    frame = options[0]
    size = 0 if frame is _FROM_PRESET else frame  # The presets' frames are short, which is all that the cache asks.
    return plan(_build, size, step, sample_rate, preset, *options)


def log_mel(
    x: ArrayLike,
    sample_rate: float,
    n_mels: int = _FROM_PRESET,
    frame: int = _FROM_PRESET,
    hop: int = _FROM_PRESET,
    fmin: float = _FROM_PRESET,
    fmax: float | None = _FROM_PRESET,
    *,
    preset: Preset = "water",
    window: str | ArrayLike = _FROM_PRESET,
    periodic: bool = _FROM_PRESET,
    preemphasis: float = _FROM_PRESET,
    n_fft: int | None = _FROM_PRESET,
    power: Literal[1, 2] = _FROM_PRESET,
    log: Literal["natural", "db"] = _FROM_PRESET,
    mel_scale: Literal["htk", "slaney"] = _FROM_PRESET,
    mel_norm: Literal["peak", "area"] = _FROM_PRESET,
    center: bool = _FROM_PRESET,
    top_db: float | None = _FROM_PRESET,
) -> Floats:
    """Compute the logarithm of each mel filter's output in each frame.

    Parameters
    ----------
    x : array_like, shape (..., n)
        Samples, with time last. Integers are PCM.
    sample_rate : float
        In Hz.
    preset : "water" or "librosa"
        Sets every option that is not given. "librosa" gives `power_to_db(melspectrogram(y=x, sr=sample_rate)).T`.
        Below, each option's value under "water" comes first, then that under "librosa".
    n_mels : int
        How many filters: 24; 128.
    frame, hop : int
        In samples: 256 and 128; 2048 and 512.
    fmin, fmax, mel_scale, mel_norm
        The filters, as in `mel_bank`: 20, 2000, "htk" and "peak"; 0, None, "slaney" and "area".
    window, periodic
        "hamming", "hann", "blackman", "rectangular" or `frame` values: symmetric "hamming"; periodic "hann".
    preemphasis : float
        `y[i] = x[i] - preemphasis * x[i - 1]` along the whole row: 0.97; 0.
    n_fft : int, optional
        Frames are padded with zeros to this length. Under "librosa" the window lies in the middle, and is this long
        unless `frame` is given.
    power : 1 or 2
        Filter the magnitude or the power: 1; 2.
    log : "natural" or "db"
        `ln` or `10 log10` of `max(value, 1e-10)`: "natural"; "db".
    center : bool
        Put half a frame of zeros at each end, so that frame t is centred on sample `t * hop`: False; True. Without
        them, a signal shorter than a frame gives no frames.
    top_db : float or None
        Raise each value to within this much of its own row's peak, as `log="db"` measures it: None; 80.

    Returns
    -------
    ndarray of float32, shape (..., frames, n_mels)
        Silence gives finite values.

    Examples
    --------
    >>> log_mel(np.zeros((2, 22_050)), 22_050, preset="librosa").shape
    (2, 44, 128)
    >>> log_mel(np.zeros(16_000), 16_000, preset="librosa", n_fft=400, hop=160, n_mels=80).shape
    (101, 80)
    """
    window = window if window is _FROM_PRESET else window_key(window)
    options = (frame, n_fft, hop, n_mels, fmin, fmax, window, periodic, preemphasis, power, log, mel_scale, mel_norm)
    return _planned(_log_mel_step, sample_rate, preset, *options, center, top_db)(as_samples(x))


def mfcc(
    x: ArrayLike,
    sample_rate: float,
    n_mfcc: int = _FROM_PRESET,
    n_mels: int = _FROM_PRESET,
    frame: int = _FROM_PRESET,
    hop: int = _FROM_PRESET,
    fmin: float = _FROM_PRESET,
    fmax: float | None = _FROM_PRESET,
    *,
    preset: Preset = "water",
    window: str | ArrayLike = _FROM_PRESET,
    periodic: bool = _FROM_PRESET,
    preemphasis: float = _FROM_PRESET,
    n_fft: int | None = _FROM_PRESET,
    power: Literal[1, 2] = _FROM_PRESET,
    level: Literal["energy", "c0"] | None = _FROM_PRESET,
    log: Literal["natural", "db"] = _FROM_PRESET,
    mel_scale: Literal["htk", "slaney"] = _FROM_PRESET,
    mel_norm: Literal["peak", "area"] = _FROM_PRESET,
    center: bool = _FROM_PRESET,
    top_db: float | None = _FROM_PRESET,
) -> Floats:
    """Compute mel-frequency cepstral coefficients of each frame: the orthonormal DCT of `log_mel`.

    Parameters
    ----------
    x : array_like, shape (..., n)
        Samples, with time last. Integers are PCM.
    sample_rate : float
        In Hz.
    preset : "water" or "librosa"
        Sets every option that is not given. "water" gives DCT terms 1 to 12, then the frame's log energy. "librosa"
        gives `librosa.feature.mfcc(y=x, sr=sample_rate).T`.
    n_mfcc : int
        How many values a frame gives: 13 under "water", and 20 under "librosa".
    level : "energy", "c0" or None
        How loudness enters: as the log energy after terms 1 and up ("water"), as DCT term 0 before them ("librosa"),
        or not at all.
    n_mels, frame, hop, fmin, fmax, window, periodic, preemphasis, n_fft, power, log, mel_scale, mel_norm
        As in `log_mel`.
    center, top_db
        Likewise.

    Returns
    -------
    ndarray of float32, shape (..., frames, n_mfcc)
        Silence gives finite values.

    Examples
    --------
    >>> mfcc(np.zeros((2, 4000)), 8000).shape
    (2, 30, 13)
    >>> mfcc(np.zeros(22_050), 22_050, preset="librosa").shape
    (44, 20)
    """
    window = window if window is _FROM_PRESET else window_key(window)
    options = (frame, n_fft, hop, n_mels, fmin, fmax, window, periodic, preemphasis, power, log, mel_scale, mel_norm)
    return _planned(_mfcc_step, sample_rate, preset, *options, center, top_db, n_mfcc, level)(as_samples(x))
