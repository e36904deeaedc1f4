"""From what a caller gives to pairs of samples that cover the same time."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from leakwise._support.errors import LeakwiseError
from leakwise.dsp import as_samples, resample
from leakwise.field.location.checks import check_range
from leakwise.field.location.fourier import Values, median_of

MAX_SAMPLES = 2**25  # A sensor, over all its recordings: 11 minutes at 48 kHz.
MAX_RECORDINGS = 100
_DEFAULT_BAND_HZ = (5.0, 5000.0)
_LOWEST_WORKING_RATE = 1000.0
_SHORTEST_S = 1.0

Samples = ArrayLike | Sequence[ArrayLike]


@dataclass(frozen=True, slots=True, eq=False)
class SensorPair:
    """One recording by both sensors."""

    samples: Values  # Shape (2, n), finite, centred, and at most 1 in size.
    b_late_s: float  # Less than a sample: how long after a's samples b's were taken.
    skipped_s: float  # From the moment at which the offset was known to the first of `samples`.


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class SensorPairs:
    """All the usable recordings by one pair of sensors."""

    pairs: list[SensorPair]
    faults: list[str]  # Why each of the others cannot be used.
    sample_rate: float  # Of `pairs`: no higher than the band needs.
    recorded_rate: float
    band: tuple[float, float]
    shortest_s: float

    def require_length(self, distance: float, speed: float, max_delay_s: float) -> None:
        needed_s = max(_SHORTEST_S, 4 * max_delay_s)
        if self.shortest_s < needed_s:
            raise LeakwiseError(
                f"The sensors share {self.shortest_s:.2f} s of sound, and {distance:g} m at {speed:.0f} m/s needs "
                f"{needed_s:.1f} s. Record for longer (10 s or more is usual), and check any offset."
            )


def sensor_pairs(
    a: Samples, b: Samples, sample_rate: float, offset_s: float | Sequence[float], band: tuple[float, float] | None
) -> SensorPairs:
    check_range("sample_rate", sample_rate, 100, 1e6, "Hz")
    band = _searched_band(band, sample_rate)
    from_a, from_b = _recordings("a", a), _recordings("b", b)
    if len(from_a) != len(from_b):
        raise LeakwiseError(f"There are {len(from_a)} recording(s) of a and {len(from_b)} of b. Give as many of each.")
    offsets = offsets_for(offset_s, len(from_a))
    for (number, one), (other_number, other) in combinations(enumerate(from_a, 1), 2):
        if _are_copies(one, other) and _is_alive(one):
            raise LeakwiseError(f"Recordings {number} and {other_number} are the same. Give each one once.")

    decimation = max(1, int(sample_rate / max(2.3 * band[1], _LOWEST_WORKING_RATE)))
    working_rate = sample_rate / decimation
    pairs, faults, shortest = [], [], MAX_SAMPLES
    for number, (first, second, offset) in enumerate(zip(from_a, from_b, offsets, strict=True), 1):
        shift = round(offset * sample_rate)
        first, second = first[max(shift, 0) :], second[max(-shift, 0) :]
        shared = min(len(first), len(second))
        shortest = min(shortest, shared)
        if fault := _why_unusable(first[:shared], second[:shared]):
            faults.append(fault if len(from_a) == 1 else f"in recording {number}, {fault}")
            continue
        samples = np.stack([_normalised(first[:shared]), _normalised(second[:shared])])
        if decimation > 1:
            samples = resample(samples, sample_rate, working_rate, keep_hz=band[1])
        pairs.append(SensorPair(samples, offset - shift / sample_rate, max(-shift, 0) / sample_rate))
    return SensorPairs(
        pairs=pairs,
        faults=faults,
        sample_rate=working_rate,
        recorded_rate=sample_rate,
        band=band,
        shortest_s=shortest / sample_rate,
    )


def offsets_for(offset_s: float | Sequence[float], recordings: int) -> list[float]:
    """One checked offset for each recording."""
    offsets = list(offset_s) if isinstance(offset_s, list | tuple | np.ndarray) else [offset_s] * recordings
    if len(offsets) != recordings:
        raise LeakwiseError(f"There are {len(offsets)} offsets for {recordings} recording(s). Give one, or one each.")
    return [check_range("offset_s", offset, -86_400, 86_400, "seconds") for offset in offsets]


def check_size(name: str, recordings: int, samples: int) -> None:
    if recordings > MAX_RECORDINGS:
        raise LeakwiseError(f"There are {recordings} recordings, past the limit of {MAX_RECORDINGS}. Use the best.")
    if samples > MAX_SAMPLES:
        raise LeakwiseError(f"{name} has {samples:,} samples, past the limit of {MAX_SAMPLES:,}. Use a part of it.")


def _searched_band(band: tuple[float, float] | None, sample_rate: float) -> tuple[float, float]:
    low, high = _DEFAULT_BAND_HZ if band is None else band
    high = min(high, sample_rate / 2)
    if not (low >= 0 and high - low >= 20):
        raise LeakwiseError(f"band={band} is unusable. Give at least 20 Hz between 0 and {sample_rate / 2:g} Hz.")
    return float(low), float(high)


def _recordings(name: str, given: Samples) -> list[Values]:
    """A list or tuple of arrays is several recordings; anything else is one."""
    recordings: Sequence[Any] = [given]
    if isinstance(given, list | tuple) and given and np.ndim(given[0]) > 0:
        recordings = given
    signals = [as_samples(each) for each in recordings]
    for signal in signals:
        if signal.size != signal.shape[-1]:
            raise LeakwiseError(
                f"{name} has shape {signal.shape}. Give one sensor's samples, with shape (n,), "
                "or a list of such arrays for several recordings."
            )
    check_size(name, len(signals), sum(signal.size for signal in signals))
    return [signal.reshape(-1) for signal in signals]


def _why_unusable(a: Values, b: Values) -> str:
    for name, samples in (("a", a), ("b", b)):
        if not _is_alive(samples):
            return f"sensor {name} recorded no signal. Check its cable and its contact with the pipe."
    if _are_copies(a, b):
        return "the two signals are copies of one another. Give recordings of two different sensors."
    return ""


def _is_alive(samples: Values) -> bool:
    finite = _finite(samples)
    return finite.size > 0 and finite.size >= samples.size / 2 and bool(finite.min() < finite.max())


def _are_copies(one: Values, other: Values) -> bool:
    """Whether they are the same, or the same but for the sign. The first few samples usually settle it."""
    return any(
        all(np.array_equal(one[part], sign * other[part], equal_nan=True) for part in (slice(64), slice(None)))
        for sign in (1, -1)
    )


def _finite(samples: Values) -> Values:
    finite = np.isfinite(samples)
    return samples if finite.all() else samples[finite]


def _normalised(samples: Values) -> Values:
    finite = _finite(samples)
    scale = max(-float(finite.min()), float(finite.max()))
    usual = median_of(finite[:: max(1, len(finite) // 1000)])
    centred = samples / scale - usual / scale
    if len(finite) < len(samples):
        centred[~np.isfinite(samples)] = 0
    return centred / (np.abs(centred).max() or 1)
