"""Frames, their windows and their spectra."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from leakwise import _core
from leakwise._support.errors import LeakwiseError
from leakwise.dsp.arguments import Floats, as_samples, choice, whole_number
from leakwise.dsp.core import kernels, plan

LONGEST_FRAME = 2**20
# Each window is a sum of cosines with these coefficients.
_WINDOWS = {"hamming": (0.54, -0.46), "hann": (0.5, -0.5), "blackman": (0.42, -0.5, 0.08), "rectangular": (1.0,)}


def window_key(window: Any) -> str | bytes:
    if isinstance(window, str):
        return window
    values = np.asarray(window)
    if values.ndim != 1 or values.dtype.kind not in "fiu":
        raise LeakwiseError(f"window={window!r} is no window. Use an array or one of {', '.join(_WINDOWS)}.")
    return values.astype(np.float32).tobytes()


def window_values(window: str | bytes, frame: int, periodic: bool) -> Floats:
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


def frame_sizes(frame: Any, hop: Any, n_fft: Any) -> tuple[int, int, int]:
    frame = whole_number("frame", frame, 1, LONGEST_FRAME)
    n_fft = frame if n_fft is None else whole_number("n_fft", n_fft, frame, LONGEST_FRAME)
    return frame, whole_number("hop", hop), n_fft


def _spectrogram_plan(frame: int, hop: int, window: str | bytes, n_fft: Any, bins: Any) -> _core.FramePlan:
    frame, hop, n_fft = frame_sizes(frame, hop, n_fft)
    count = n_fft // 2 + 1
    if bins is not None and (not isinstance(bins, tuple) or len(bins) != 2):
        raise LeakwiseError(f"bins={bins!r} is not a pair. Give (first, stop), within 0 to {count}.")
    first = 0 if bins is None else whole_number("bins[0]", bins[0], 0, count - 1)
    stop = count if bins is None else whole_number("bins[1]", bins[1], first + 1, count)
    taper = window_values(window, frame, periodic=True)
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
    return plan(_spectrogram_plan, frame, hop, window_key(window), n_fft, bins).run(as_samples(x))
