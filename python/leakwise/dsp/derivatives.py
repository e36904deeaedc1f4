"""How features change from frame to frame."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leakwise._support.errors import LeakwiseError
from leakwise.dsp.arguments import Floats, choice, whole_number
from leakwise.dsp.mel import Preset

WIDTHS = {"water": 5, "librosa": 9}


def derivative_weights(width: int, order: int) -> NDArray[np.float64]:
    """The weights on `width` frames that give the last derivative of their least-squares polynomial of this order."""
    lags = np.arange(width) - width // 2
    shape = lags if order == 1 else lags**2 - np.mean(lags**2)
    return math.factorial(order) * shape / np.sum(shape**2)


def _slide(values: Floats, weights: NDArray[np.float64]) -> Floats:
    count = values.shape[-2] - len(weights) + 1
    total = np.zeros_like(values[..., :count, :])
    for lag, weight in enumerate(weights.astype(np.float32)):
        total += weight * values[..., lag : lag + count, :]
    return total


def _repeat_edges(values: Floats, count: int) -> Floats:
    return values.take(np.arange(-count, values.shape[-2] + count), axis=-2, mode="clip")


def deltas(features: ArrayLike, order: int = 1, *, width: int | None = None, preset: Preset = "water") -> Floats:
    """Estimate how fast each feature changes from one frame to the next.

    Parameters
    ----------
    features : array_like, shape (..., frames, values)
        As `mfcc` and `log_mel` give them.
    order : 1 or 2
        The first or the second derivative.
    width : int, optional
        The odd number of frames behind each estimate: 5 under "water", and 9 under "librosa".
    preset : "water" or "librosa"
        "water" takes the least-squares slope, `order` times over, with the edge frames repeated. "librosa" gives
        `librosa.feature.delta`: one polynomial fit, with the first and last estimates repeated. It needs `width`
        frames.

    Returns
    -------
    ndarray of float32, shape (..., frames, values)
        The change for each frame, or its change in turn.

    Examples
    --------
    >>> deltas([[0.0], [1.0], [2.0], [3.0], [4.0]]).ravel().round(3)
    array([0.5, 0.8, 1. , 0.8, 0.5], dtype=float32)
    """
    choice("preset", preset, WIDTHS)
    order = whole_number("order", order, 1, 2)
    width = whole_number("width", WIDTHS[preset] if width is None else width, 3, 1001)
    if width % 2 == 0:
        raise LeakwiseError(f"width={width} has no middle frame. Use an odd number.")
    given = np.asarray(features)
    if given.ndim < 2 or given.dtype.kind not in "fiu":
        raise LeakwiseError(
            f"features has shape {given.shape} and type {given.dtype}. Pass real numbers as (..., frames, values)."
        )
    values = given.astype(np.float32)
    frames = values.shape[-2]
    if frames == 0:
        return values
    if preset == "librosa":
        if frames < width:
            raise LeakwiseError(f"features has {frames} frames, fewer than width={width}. Use a smaller width.")
        return _repeat_edges(_slide(values, derivative_weights(width, order)), width // 2)
    for _ in range(order):
        values = _slide(_repeat_edges(values, width // 2), derivative_weights(width, 1))
    return values
