"""Resampling between any two rates, with filters no longer than the band of interest needs."""

import math
from fractions import Fraction
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from leakwise import _core
from leakwise._support.errors import LeakwiseError
from leakwise.dsp.arguments import Floats, as_samples, as_written, rate_hz, whole_number
from leakwise.dsp.core import kernels

MOST_TAPS = 2**16
MOST_UPSAMPLING = 2**12
_ATTENUATION_DB = 84.0  # Kaiser's formulas fall a few dB short for short filters.
_LARGEST_TABLE = 2**17
# Linear interpolation between this many phases a period of the slower rate errs by less than -90 dB.
_PHASES = 256


def _ratio(source_rate: float, target_rate: float) -> Fraction:
    return (as_written(source_rate) / as_written(target_rate)).limit_denominator(2**44)


@lru_cache(maxsize=32)
def _design(source_rate: float, target_rate: float, keep_hz: float | None) -> tuple[_core.ResamplePlan, Fraction, int]:
    """The filter, the source samples per output, and the taps on each side of an output."""
    ratio = _ratio(source_rate, target_rate)
    slower = min(source_rate, target_rate)
    if ratio == 1:
        return kernels().resampler(np.ones((2, 1), dtype=np.float32), 1, 1), ratio, 0
    if keep_hz is not None and keep_hz >= slower / 2:
        raise LeakwiseError(
            f"keep_hz={keep_hz:g} is more than {slower:g} samples a second can hold. Keep less than {slower / 2:g} Hz."
        )
    keep, stop = (0.45 * slower, 0.5 * slower) if keep_hz is None else (keep_hz, slower - keep_hz)
    # Kaiser's length formula fails for a transition that is nearly the whole band.
    width = min(stop - keep, 0.6 * slower) / source_rate
    half = math.ceil((_ATTENUATION_DB - 7.95) / (2.285 * 2 * math.pi * width) / 2)
    if 2 * half > MOST_TAPS or ratio * MOST_UPSAMPLING < 1:
        raise LeakwiseError(
            f"Resampling from {source_rate:g} to {target_rate:g} Hz while keeping {keep:g} Hz is past the limits of "
            f"{MOST_TAPS} taps and {MOST_UPSAMPLING} times the rate. Check the rates, keep less, or go in two steps."
        )
    exact = ratio.denominator * 2 * half <= _LARGEST_TABLE
    phases = ratio.denominator if exact else math.ceil(_PHASES * slower / source_rate)
    offsets = np.arange(1 - half, half + 1) - np.arange(phases + 1)[:, None] / phases
    window = np.i0(0.1102 * (_ATTENUATION_DB - 8.7) * np.sqrt(1 - (offsets / half) ** 2))
    table = np.sinc(offsets * (keep + stop) / source_rate) * window
    table /= table.sum(axis=1, keepdims=True)
    return kernels().resampler(table.astype(np.float32), ratio.numerator, ratio.denominator), ratio, half


class Resampler:
    """A Kaiser-windowed sinc resampler that holds no stream state, so results never depend on chunking.

    Output `j` lies at source position `j * source_rate / target_rate`. The response is flat within 0.01 dB up to
    `keep_hz`, and whatever would fold or image below `keep_hz` is about 80 dB down; above `keep_hz` the output may
    hold aliases. With `keep_hz=None` it is flat to 90% of the lower Nyquist frequency and holds none. At equal rates
    samples are copied.

    Attributes
    ----------
    margin : int
        An output at source position p reads no sample outside `floor(p) - margin` to `floor(p) + margin`.
    """

    def __init__(self, source_rate: float, target_rate: float, keep_hz: float | None = None) -> None:
        self.source_rate = rate_hz("source_rate", source_rate)
        self.target_rate = rate_hz("target_rate", target_rate)
        self.keep_hz = None if keep_hz is None else rate_hz("keep_hz", keep_hz)
        self._plan, ratio, self.margin = _design(self.source_rate, self.target_rate, self.keep_hz)
        self._step, self._denominator = ratio.as_integer_ratio()

    def __reduce__(self) -> tuple[type[Resampler], tuple[float, float, float | None]]:
        return Resampler, (self.source_rate, self.target_rate, self.keep_hz)

    def output_length(self, source_length: int) -> int:
        """Count the outputs that lie before source position `source_length`."""
        return -(-whole_number("source_length", source_length, 0) * self._denominator // self._step)

    def resample(self, x: ArrayLike, first_source: int, first_output: int, count: int) -> Floats:
        """Compute `count` outputs from `first_output` on: (..., n) -> (..., count).

        `x` holds the source samples from index `first_source` on. Its first and last samples repeat past its ends,
        and NaN and infinity read as 0.
        """
        samples = as_samples(x)
        count = whole_number("count", count, 0)
        if count and not samples.shape[-1]:
            raise LeakwiseError(f"count={count} outputs were asked of no samples. Pass the source samples, time last.")
        first_output = whole_number("first_output", first_output, 0)
        first_source = whole_number("first_source", first_source, -(2**62))
        position, remainder = divmod(first_output * self._step, self._denominator)
        start = position - first_source - max(self.margin - 1, 0)
        return self._plan.run(samples, whole_number("the source position", start, -(2**62)), remainder, count)


def resample(x: ArrayLike, source_rate: float, target_rate: float, keep_hz: float | None = None) -> Floats:
    """Resample whole signals with a `Resampler`: (..., n) -> (..., ceil(n * target_rate / source_rate)).

    >>> resample(np.ones(44_100), 44_100, 8000).shape
    (8000,)
    """
    samples = as_samples(x)
    resampler = Resampler(source_rate, target_rate, keep_hz)
    return resampler.resample(samples, 0, 0, resampler.output_length(samples.shape[-1]))
