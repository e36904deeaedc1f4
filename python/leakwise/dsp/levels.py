"""Kernels that work in the time domain."""

import numpy as np
from numpy.typing import ArrayLike

from leakwise._support.errors import LeakwiseError
from leakwise.dsp.arguments import Floats, as_samples, whole_number
from leakwise.dsp.core import kernels


def sliding_rms(x: ArrayLike, window: int, hop: int = 1) -> Floats:
    """Measure the RMS of each whole window.

    Only squares inside a window are added, so a burst or a NaN affects no other window.

    Parameters
    ----------
    x : array_like, shape (..., n)
        Samples, with time last. Integers are PCM.
    window, hop : int
        The length of a window and the step to the next, in samples.

    Returns
    -------
    ndarray of float32, shape (..., 1 + (n - window) // hop)
        In the unit of `x`. A row shorter than a window gives no values.

    Examples
    --------
    >>> sliding_rms([3.0, -3.0, 3.0, -3.0], 2)
    array([3., 3., 3.], dtype=float32)
    """
    return kernels().sliding_rms(as_samples(x), whole_number("window", window), whole_number("hop", hop))


def detrend(x: ArrayLike) -> Floats:
    """Remove the least-squares line from each row.

    Parameters
    ----------
    x : array_like, shape (..., n)
        Samples, with time last. Integers are PCM.

    Returns
    -------
    ndarray of float32, shape (..., n)
        A constant row becomes exactly 0.

    Examples
    --------
    >>> detrend([1.0, 3.0, 3.0, 1.0])
    array([-1.,  1.,  1., -1.], dtype=float32)
    """
    return kernels().detrend(as_samples(x))


def inspect_windows(x: ArrayLike, edges: ArrayLike, flat_run: int) -> Floats:
    """Look for gaps, dropouts and clipping in x[..., edges[i]:edges[i + 1]]: (..., n) -> (..., len(edges) - 1, 5).

    The five values are:

    0. 1 if the window has a NaN or an infinity;
    1. 1 if it is all equal, or one of its whole blocks of `flat_run` samples, counted from its start, is;
    2. its least finite sample (0 if it has none);
    3. its greatest;
    4. how many samples equal both one of those two and the sample before them in the window.

    >>> inspect_windows([0.0, 1.0, 1.0, 1.0], [0, 4], 2)
    array([[0., 1., 0., 1., 2.]], dtype=float32)
    """
    samples = as_samples(x)
    bounds = np.asarray(edges)
    if bounds.ndim != 1 or not bounds.size or bounds.dtype.kind not in "iu":
        raise LeakwiseError(f"edges={edges!r} is not a list of whole numbers. Give one more edge than windows.")
    try:
        return kernels().inspect(samples, bounds.astype(np.int64, copy=False), whole_number("flat_run", flat_run))
    except IndexError:
        raise LeakwiseError(
            f"edges={bounds} fall back or leave the {samples.shape[-1]} samples. Give rising sample indices."
        ) from None
