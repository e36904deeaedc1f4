"""The conversions and checks that every kernel shares."""

import math
import operator
from collections.abc import Collection
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leakwise._support.errors import LeakwiseError
from leakwise.dsp.core import kernels

Floats = NDArray[np.float32]
Band = tuple[float, float]

_FLOAT32, _FLOAT64, _INT16 = np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.int16)


def as_samples(x: ArrayLike) -> Floats:
    """Convert samples to aligned, contiguous, native float32, without a copy where they already are.

    Integer PCM of 8, 16 or 32 bits is divided by its type's full scale, and unsigned PCM is centred first. Floats are
    never rescaled. 64-bit integers have no known full scale and are refused.

    >>> as_samples(np.array([-32768, 16384], dtype=np.int16))
    array([-1. ,  0.5], dtype=float32)
    """
    if type(x) is np.ndarray and x.ndim and (flags := x.flags).c_contiguous and flags.aligned:
        if x.dtype is _FLOAT32:
            return x
        if x.dtype is _INT16:
            return kernels().from_int16(x)
        if x.dtype is _FLOAT64:
            return kernels().from_float64(x)
    try:
        array = np.asarray(x)
    except (ValueError, TypeError, RuntimeError) as error:
        raise LeakwiseError(f"The samples do not form an array ({error}). Pass rows of equal length.") from error
    kind = array.dtype.kind
    bits = 8 * array.dtype.itemsize
    if array.ndim == 0:
        raise LeakwiseError(f"The samples are one {type(x).__name__}, not an array. Pass an array with time last.")
    if kind in "iu" and bits == 64:
        raise LeakwiseError(
            f"The samples are {array.dtype}, whose full scale is unknown. "
            "Pass floats, or PCM in the type it was recorded in (int16 or int32)."
        )
    if kind not in "fiu":
        raise LeakwiseError(f"The samples are {array.dtype}, not real numbers. Pass floats or integer PCM.")
    if kind == "u":
        midpoint = 1 << (bits - 1)
        array = (array ^ midpoint).view(f"i{bits // 8}")
    samples = np.asarray(array, dtype=_FLOAT32, order="C")
    if kind != "f":
        samples *= np.float32(2.0 ** (1 - bits))
    elif not samples.flags.aligned:
        samples = samples.copy()
    return samples if samples.dtype is _FLOAT32 else samples.view(_FLOAT32)


def whole_number(name: str, value: Any, least: int = 1, most: int = 2**62) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise LeakwiseError(f"{name}={value!r} is not a whole number. Pass an int.") from None
    if not least <= number <= most:
        limit = f"at least {least}" if number < least else f"at most {most}"
        raise LeakwiseError(f"{name}={number} is out of range. Use {limit}.")
    return number


def finite_number(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise LeakwiseError(f"{name}={value!r} is not a finite number. Pass an int or a float.")
    return float(value)


def rate_hz(name: str, value: Any) -> float:
    rate = finite_number(name, value)
    if rate <= 0:
        raise LeakwiseError(f"{name}={value!r} is not positive. Give it in Hz.")
    return rate


def choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in list(choices):
        raise LeakwiseError(f"{name}={value!r} is not known. Use one of {', '.join(map(repr, choices))}.")


def as_written(number: float) -> Fraction:
    """The decimal that a float prints as: 4096.003 means 4096003 / 1000."""
    return Fraction(repr(number))


def band_edges(name: str, band: Any) -> Band:
    try:
        low, high = map(float, band)
    except TypeError, ValueError:
        raise LeakwiseError(f"{name}={band!r} is not a pair of numbers. Give (low, high) in Hz.") from None
    if not 0 <= low < high or math.isinf(low):
        raise LeakwiseError(f"{name}={band!r} is empty or negative. Give (low, high) in Hz with 0 <= low < high.")
    return low, high


def first_bin(hz: Fraction, size: int, rate: float) -> int:
    """The first bin at or above a frequency. Exact, so a bin on a band's edge never falls on the wrong side."""
    return min(math.ceil(hz * size / as_written(rate)), size // 2 + 1)


def band_bins(name: str, band: Any, size: int, rate: float) -> tuple[int, int]:
    """The range of one-sided bins with low <= f < high."""
    first, stop = (first_bin(as_written(min(edge, rate)), size, rate) for edge in band_edges(name, band))
    if first == stop:
        raise LeakwiseError(
            f"{name}={band!r} holds no bin of {size} samples at {rate:g} Hz: bins lie {rate / size:g} Hz apart, "
            f"up to {rate / 2:g} Hz. Check the sample rate, or move or widen the band."
        )
    return first, stop
