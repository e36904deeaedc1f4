"""The sample rate that a column of times gives."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from leakwise.reading import limits
from leakwise.reading.column_choice import seconds_per_unit
from leakwise.reading.columns import Column
from leakwise.reading.decoding import FileFault, Request, whole_rate

RowOf = Callable[[int], int]  # From a sample's index to the row that a user sees it in.

_MAX_RATE_ERROR = 0.005
_ROUNDING_VALUES = 200


def sample_rate(sound: Column, axis: Column | None, request: Request, row_of: RowOf) -> float:
    """The rate from the times if they settle it, else as the file states it, else as the caller does."""
    given = request.hints.sample_rate

    def stated(why: str) -> float:
        if sound.rate is None:
            return request.hints.rate(why)
        if sound.rate_error > _MAX_RATE_ERROR:
            return request.hints.rate("The time step is rounded too coarsely to give the sample rate.")
        return given if given and abs(given - sound.rate) <= sound.rate_error * sound.rate else sound.rate

    no_times = "The file states no sample rate, and has no column of times that gives one."
    if axis is None or axis.length < 2:
        return stated(no_times)
    ends = min(axis.length, _ROUNDING_VALUES)
    head, tail = axis.read(0, ends).astype(float), axis.read(axis.length - ends, ends).astype(float)
    span, steps, unit_s = float(tail[-1] - head[0]), axis.length - 1, seconds_per_unit(axis)
    if span == 0 and unit_s:
        return stated(no_times)
    rounding = max(_last_place(head), _last_place(tail))
    if axis.dtype == np.float32:
        rounding = max(rounding, 2 * float(np.spacing(np.float32(abs(tail[-1])))))
    if (index := _first_fault(axis, float(head[0]), span / steps, rounding, row_of)) is not None:
        uneven = f"The times or sample numbers do not rise evenly (see row {row_of(index)})."
        if not (request.hints.columns and (sound.rate or given)):
            raise FileFault(
                f"{uneven} Sort the rows or split the table at the gap; or take the samples as they lie, by naming "
                "them with --columns (columns=) and giving the rate with --rate (sample_rate=)."
            )
        request.notes.add_missing(f"{uneven} Samples may be missing.")
        return stated(uneven)

    rate = steps / span / (unit_s or 1)
    # With no stated unit, the times are seconds only if a smaller unit would give an impossible rate.
    if unit_s is None and (sound.rate or round(rate) * 1000 <= limits.MAX_SAMPLE_RATE):
        return stated("The file has no column of times in a stated unit, such as 'Time (s)' or 'time_ms'.")
    if rate < limits.LOWEST_SOUND_RATE:
        raise FileFault(f"At {rate:.3g} Hz the file is a log of readings, not a recording of sound.")
    error = max(rounding / span, 1e-7)
    if error > _MAX_RATE_ERROR and not math.isclose(rounding * steps, span):
        return stated("The times are rounded too coarsely to give the sample rate.")
    agreeing = [known for known in (sound.rate, given) if known and abs(known - rate) <= error * rate]
    return agreeing[0] if agreeing else whole_rate(rate, error)


def _first_fault(axis: Column, start: float, step: float, rounding: float, row_of: RowOf) -> int | None:
    """None if the values lie on a rising line; else the index of the step that is least like the others."""
    is_exact = abs(rounding - step) < 0.02 * step  # Such as 1 kHz in whole milliseconds.
    allowed = 0.4 * step if is_exact else max(0.4 * step, 1.01 * rounding)
    done, is_even = 0, step > 0
    for values in axis.scan():
        if not (is_finite := np.isfinite(values)).all():
            raise FileFault(f"Row {row_of(done + int(is_finite.argmin()))} has no time. Fill it in or remove the row.")
        drift = values - start - step * np.arange(done, done + len(values), dtype=float)
        is_even = is_even and np.abs(drift).max() <= allowed
        done += len(values)
    if is_even:
        return None
    done, previous, worst = 0, start - step, (-1.0, 0)
    for values in axis.scan():
        jumps = np.abs(np.diff(values, prepend=previous) - step)
        worst = max(worst, (float(jumps.max()), done + int(jumps.argmax())))
        done, previous = done + len(values), values[-1]
    return worst[1]


def _last_place(values: NDArray[np.float64]) -> float:
    """The last decimal place that the values use."""
    values = values[np.isfinite(values)]
    for places in range(10):
        scaled = values * 10.0**places
        if np.abs(scaled - scaled.round()).max(initial=0) <= 1e-4 + 4 * np.spacing(np.abs(scaled).max(initial=0)):
            return 10.0**-places
    return 1e-10
