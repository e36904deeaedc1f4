"""Where between two sensors a leak lies."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leakwise._support.errors import LeakwiseError
from leakwise._support.paths import FilePath
from leakwise.dsp import as_samples, resample
from leakwise.field.location.correlation import Correlation, correlate
from leakwise.field.location.picture import draw_location
from leakwise.field.location.sound_speed import sound_speed
from leakwise.reading import read

MAX_SAMPLES = 2**25  # A sensor: 11 minutes at 48 kHz.
_GIVEN_SPEED_UNCERTAINTY = 0.02
_DEFAULT_BAND_HZ = (5.0, 5000.0)
_SEARCH_REACH = 1.5  # Times the longest delay the pipe allows, so that a wrong speed or distance shows.
_MIN_SECONDS = 1.0

Status = Literal["found", "not_found", "outside_span"]


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Location:
    """The outcome of a correlation, in metres from sensor a. `position` is None unless the leak was found."""

    status: Status
    message: str
    position: float | None = None
    uncertainty: float | None = None  # Plus or minus: the delay's share and the speed's, added.
    beyond: Literal["a", "b"] | None = None  # The sensor at or past which the source lies.
    delay_s: float | None = None  # Positive when the sound reaches b later than a.
    band_hz: tuple[float, float] | None = None  # Where the sensors are coherent.
    other_peak: float | None = None  # A second source or an echo, at least half as strong.
    clarity: float  # The peak over the height it must reach: under 1 is no peak.
    distance: float
    speed: float
    speed_uncertainty: float
    positions: NDArray[np.float64]  # Rising, and reaching past both sensors.
    correlation: NDArray[
        np.complexfloating
    ]  # At `positions`: the real part is the coefficient, the modulus its envelope.

    @property
    def found(self) -> bool:
        return self.status == "found"

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON, without the curve."""
        names = [name for name in self.__slots__ if name not in ("positions", "correlation")]
        return {"found": self.found} | {name: getattr(self, name) for name in names}

    def draw(self, path: FilePath, *, force: bool = False) -> None:
        """Draw the correlation along the pipe, as PNG, SVG or PDF."""
        draw_location(self, Path(path), force=force)


def locate(
    a: ArrayLike,
    b: ArrayLike,
    sample_rate: float,
    *,
    distance: float,
    speed: float | None = None,
    material: str | None = None,
    diameter_mm: float | None = None,
    wall_mm: float | None = None,
    speed_uncertainty: float | None = None,
    offset_s: float = 0.0,
    band: tuple[float, float] | None = None,
) -> Location:
    """Place a leak between two sensors from the delay with which its noise reaches them.

    Parameters
    ----------
    a, b : array_like, shape (n,)
        The sensors' samples, on one clock. Only the time that both cover is used.
    distance : float
        Metres of pipe between the sensors.
    speed : float
        Of sound along the pipe, in m/s. Or give `material`, with the inner `diameter_mm` and `wall_mm` if known.
    speed_uncertainty : float
        In m/s. By default 2% of a given speed, or the range that the material allows.
    offset_s : float
        How many seconds after a's first sample b's was taken.
    band : (low, high)
        The frequencies to search, in Hz; 5 to 5000 by default.
    """
    _check_range("sample_rate", sample_rate, 100, 1e6, "Hz")
    _check_range("distance", distance, 0.1, 10_000, "metres")
    _check_range("offset_s", offset_s, -86_400, 86_400, "seconds")
    speed, speed_uncertainty = _speed(speed, speed_uncertainty, material, diameter_mm, wall_mm)
    low, high = _band(band, sample_rate)

    shift = round(offset_s * sample_rate)
    first, second = _sensor("a", a)[max(shift, 0) :], _sensor("b", b)[max(-shift, 0) :]
    shared = min(len(first), len(second))
    max_delay = _SEARCH_REACH * distance / speed
    if shared < (needed := max(_MIN_SECONDS, 4 * max_delay)) * sample_rate:
        raise LeakwiseError(
            f"The sensors share {shared / sample_rate:.2f} s of sound, and {distance:g} m at {speed:.0f} m/s needs "
            f"{needed:.1f} s. Record for longer (10 s or more is usual), and check any offset."
        )
    first, second = first[:shared], second[:shared]

    nothing = Location(
        status="not_found",
        message=_why_unusable(first, second),
        clarity=0.0,
        distance=float(distance),
        speed=speed,
        speed_uncertainty=speed_uncertainty,
        positions=np.empty(0),
        correlation=np.empty(0, complex),
    )
    if nothing.message:
        return nothing
    peak = correlate(first, second, sample_rate, max_delay, (low, high))
    remainder = offset_s - shift / sample_rate
    return _interpret(replace(peak, delay=peak.delay + remainder, delays=peak.delays + remainder), nothing, sample_rate)


def locate_files(
    a: FilePath,
    b: FilePath | None = None,
    *,
    offset_s: float | None = None,
    channels: tuple[int, int] | None = None,
    sample_rate: float | None = None,
    dtype: str | None = None,
    file_channels: int | None = None,
    **pipe: Any,
) -> Location:
    """`locate` on one two-channel file, or on two files and the `offset_s` between them (0 if synchronised).

    `channels` picks a's and b's channel, counted from 0. `sample_rate`, `dtype` and `file_channels` (their number)
    are for files that do not state them. The other options are those of `locate`.
    """
    if b is not None and offset_s is None:
        raise LeakwiseError(
            "Two files may come from two clocks, and 10 ms between them moves the answer by 6 m on metal pipe. "
            "If they started at the same instant, say --synchronised (offset_s=0); "
            "if the second started later by a known time, give --offset SECONDS."
        )
    first = read(a, sample_rate=sample_rate, dtype=dtype, channels=file_channels)
    second = first if b is None else read(b, sample_rate=sample_rate, dtype=dtype, channels=file_channels)
    counts = len(first.samples), len(second.samples)
    held = f"{a} has {counts[0]} channel(s)" + ("" if b is None else f" and {b} has {counts[1]}")
    if channels is None and counts != ((2, 2) if b is None else (1, 1)):
        raise LeakwiseError(
            f"{held}. Give one two-channel file or two one-channel files, or pick two with --channels A B (from 0). "
            "For an interleaved raw file, give --file-channels N."
        )
    picked = channels or ((0, 1) if b is None else (0, 0))
    if not all(0 <= channel < count for channel, count in zip(picked, counts, strict=True)):
        raise LeakwiseError(f"Cannot use channels {picked[0]} and {picked[1]}: {held}. Channels count from 0.")
    rate = min(first.sample_rate, second.sample_rate)
    x, y = (
        each.samples[channel] if each.sample_rate == rate else resample(each.samples[channel], each.sample_rate, rate)
        for each, channel in zip((first, second), picked, strict=True)
    )
    location = locate(x, y, rate, offset_s=offset_s or 0.0, **pipe)
    notes = [note.rstrip(".") + "." for note in dict.fromkeys([*first.notes, *second.notes])]
    if first.start_time and second.start_time and bool(first.start_time.tzinfo) == bool(second.start_time.tzinfo):
        stated = (second.start_time - first.start_time).total_seconds()
        if b is not None and abs(stated - (offset_s or 0.0)) >= 1:
            notes.append(f"By their own stamps the files start {stated:g} s apart: check that they are a pair.")
    return replace(location, message=" ".join([location.message, *notes]))


def _check_range(name: str, value: float, low: float, high: float, unit: str) -> None:
    if not isinstance(value, int | float | np.integer | np.floating) or not low <= value <= high:
        raise LeakwiseError(f"{name}={value!r} is out of range. Give a number in {unit}, from {low:g} to {high:g}.")


def _speed(
    speed: float | None, margin: float | None, material: str | None, diameter_mm: float | None, wall_mm: float | None
) -> tuple[float, float]:
    if material is not None and speed is None:
        speed, usual_margin = sound_speed(material, diameter_mm, wall_mm)
    elif speed is not None and (material, diameter_mm, wall_mm) == (None, None, None):
        _check_range("speed", speed, 50, 7000, "m/s")
        usual_margin = _GIVEN_SPEED_UNCERTAINTY * speed
    else:
        raise LeakwiseError("Give either the speed of sound or the pipe's material (with diameter and wall if known).")
    if margin is not None:
        _check_range("speed_uncertainty", margin, 0, speed / 2, "m/s")
    return float(speed), float(usual_margin if margin is None else margin)


def _band(band: tuple[float, float] | None, sample_rate: float) -> tuple[float, float]:
    low, high = _DEFAULT_BAND_HZ if band is None else band
    if not (low >= 0 and min(high, sample_rate / 2) - low >= 20):
        raise LeakwiseError(f"band={band} is unusable. Give at least 20 Hz between 0 and {sample_rate / 2:g} Hz.")
    return low, min(high, sample_rate / 2)


def _sensor(name: str, samples: ArrayLike) -> NDArray[np.float32]:
    signal = as_samples(samples)
    if signal.size != signal.shape[-1]:
        raise LeakwiseError(f"{name} has shape {signal.shape}. Give one sensor's samples, with shape (n,).")
    if signal.size > MAX_SAMPLES:
        raise LeakwiseError(f"{name} has {signal.size:,} samples, past the limit of {MAX_SAMPLES:,}. Use a part of it.")
    return signal.reshape(-1)


def _why_unusable(a: NDArray[np.float32], b: NDArray[np.float32]) -> str:
    for name, samples in (("a", a), ("b", b)):
        finite = samples[np.isfinite(samples)]
        if finite.size < samples.size / 2 or finite.min() == finite.max():
            return f"Not found: sensor {name} recorded no signal. Check its cable and its contact with the pipe."
    if np.array_equal(a, b, equal_nan=True) or np.array_equal(a, -b, equal_nan=True):
        return "Not found: the two signals are copies of one another. Give recordings of two different sensors."
    return ""


def _interpret(peak: Correlation, nothing: Location, sample_rate: float) -> Location:
    distance, speed = nothing.distance, nothing.speed
    drawn = replace(
        nothing,
        clarity=peak.clarity,
        positions=(distance - speed * peak.delays[::-1]) / 2,
        correlation=peak.curve[::-1],
    )
    if peak.clarity < 1:
        advice = "Record for longer, at a quieter hour, or with the sensors closer together."
        return replace(drawn, message=f"Not found: the correlation has no clear peak. {advice}")
    if not peak.lasting:
        return replace(drawn, message="Not found: the sensors share a passing noise, not a lasting one. Record again.")

    position = (distance - speed * peak.delay) / 2
    uncertainty = (speed * peak.delay_uncertainty + nothing.speed_uncertainty * abs(peak.delay)) / 2
    other = _other_peak(drawn.positions, np.abs(drawn.correlation), peak.clarity)
    heard = replace(drawn, delay_s=peak.delay, band_hz=peak.band, other_peak=other)
    notes = [] if other is None else [f"Another peak, at {other:.1f} m, is a second source or an echo."]

    inside_by = distance / 2 - abs(position - distance / 2)
    if inside_by <= uncertainty:
        sensor: Literal["a", "b"] = "a" if peak.delay > 0 else "b"
        message = f"Outside the span: the peak sits at sensor {sensor}, so the source is there or beyond it. "
        message += "Move that sensor further out and record again."
        if inside_by < -uncertainty:
            message = f"Outside the span: the peak lies {-inside_by:.1f} m past sensor {sensor}, where none can be. "
            message += "Check the distance, the speed and the clocks."
        elif inside_by > 1:
            message += f" The speed and the peak are too uncertain to tell this from a leak at {position:.1f} m."
        return replace(heard, status="outside_span", beyond=sensor, message=" ".join([message, *notes]))

    if abs(peak.delay) < 0.5 / sample_rate:
        notes.append("Interference in both cables also peaks exactly midway: move one sensor and confirm.")
    shown = math.ceil(10 * (uncertainty + abs(position - round(position, 1)))) / 10
    message = f"Leak at {position:.1f} +/- {shown:.1f} m from sensor a ({distance - position:.1f} m from sensor b)."
    return replace(
        heard, status="found", position=position, uncertainty=uncertainty, message=" ".join([message, *notes])
    )


def _other_peak(positions: NDArray[np.float64], envelope: NDArray[np.float64], clarity: float) -> float | None:
    """The highest clear peak that a valley, several main peaks wide, parts from the main one."""
    top = int(envelope.argmax())
    low = np.flatnonzero(envelope < envelope[top] / 4)
    left, right = low[low < top].max(initial=0), low[low > top].min(initial=len(envelope) - 1)
    reach = max(4 * (positions[right] - positions[left]), 5.0)
    rest = np.where(np.abs(positions - positions[top]) > reach, envelope, 0)
    return float(positions[rest.argmax()]) if rest.max() > envelope[top] * max(0.5, 1 / clarity) else None
