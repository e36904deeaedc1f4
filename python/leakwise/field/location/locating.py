"""Where between two sensors a leak lies."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from leakwise._support.errors import LeakwiseError
from leakwise.field.location.correlation import Correlation, correlate
from leakwise.field.location.pipe import GivenSection, Pipe, Section, check_distance, pipe_of, section_of
from leakwise.field.location.result import Location
from leakwise.field.location.sensors import Samples, SensorPairs, sensor_pairs
from leakwise.field.location.sound_speed import material_name, sound_speed
from leakwise.field.location.speed_measurement import MeasuredSpeed
from leakwise.field.location.wording import remarks, why_untrusted

_SEARCH_REACH = 1.5  # Times the longest delay that the pipe allows, so that a wrong speed or distance shows.


def locate(
    a: Samples,
    b: Samples,
    sample_rate: float,
    *,
    distance: float | None = None,
    speed: float | None = None,
    material: str | None = None,
    diameter_mm: float | None = None,
    wall_mm: float | None = None,
    sections: Sequence[GivenSection] | None = None,
    speed_uncertainty: float | None = None,
    measured_speed: MeasuredSpeed | None = None,
    offset_s: float | Sequence[float] = 0.0,
    band: tuple[float, float] | None = None,
) -> Location:
    """Place a leak between two sensors from the delay with which its noise reaches them.

    Parameters
    ----------
    a, b : array_like of shape (n,), or lists of them
        The sensors' samples. Only the time that both cover is used. Lists hold several recordings by the same sensors
        in the same places, which are combined.
    sample_rate : float
        In Hz.
    distance : float
        Metres of pipe between the sensors. Not needed with `sections` or `measured_speed`.
    speed : float
        Of sound along the pipe, in m/s.
    material : str
        In place of `speed`. The inner `diameter_mm` narrows the speed, and `wall_mm` narrows it further.
    sections : list of tuples or Section
        In place of `speed` or `material`, for a pipe that changes. From a to b, each is metres and a material or a
        speed: `(30, "cast iron")`, `(8, 325)`. A material may be followed by its inner diameter and wall, in mm.
    speed_uncertainty : float
        In m/s, for every section. By default 2% of a given speed, or the range that the material allows.
    measured_speed : MeasuredSpeed
        From `measure_speed`, for the same two places. It stands alone, or narrows the speeds of a material or sections.
    offset_s : float, or one for each recording
        How many seconds after a's first sample b's was taken.
    band : (float, float)
        The frequencies to search, in Hz; 5 to 5000 by default.

    Returns
    -------
    Location
        A position and its uncertainty, or the reason why there is none.

    Examples
    --------
    >>> import numpy as np
    >>> hiss = np.random.default_rng(0).normal(size=20_000)
    >>> a, b = hiss[192:], hiss[:-192]  # b hears it 48 ms later.
    >>> locate(a, b, 4000, distance=150, speed=1250).message
    'Leak at 45.0 +/- 0.7 m from sensor a (105.0 m from sensor b).'
    >>> round(locate(a, b, 4000, sections=[(130, 1250), (20, 325)]).position, 1)
    73.5
    """
    if sections is None:
        sections = [_only_section(distance, speed, material, diameter_mm, wall_mm, measured_speed)]
    elif any(value is not None for value in (speed, material, diameter_mm, wall_mm)):
        raise LeakwiseError("Each section has its own material or speed, and size. Give none for the whole pipe.")
    pipe = pipe_of(sections, distance, speed_uncertainty)
    if measured_speed is not None:
        pipe = pipe.with_measured_speed(*_measured(measured_speed, pipe.distance))

    sensors = sensor_pairs(a, b, sample_rate, offset_s, band)
    max_delay_s = _SEARCH_REACH * pipe.crossing_s
    sensors.require_length(pipe.distance, pipe.speed, max_delay_s)
    correlation = correlate(sensors, max_delay_s)
    location = _interpret(correlation, pipe, sensors)
    return replace(location, message=" ".join([location.message, *remarks(correlation, sensors)]))


def _only_section(
    distance: float | None,
    speed: float | None,
    material: str | None,
    diameter_mm: float | None,
    wall_mm: float | None,
    measured_speed: MeasuredSpeed | None,
) -> Section:
    if distance is None and measured_speed is not None:
        distance = measured_speed.distance
    if distance is None:
        raise LeakwiseError("Give the distance between the sensors, or the pipe's sections.")
    length = check_distance(distance)
    if material is not None and speed is None:
        usual, uncertainty = sound_speed(material, diameter_mm, wall_mm)
        return Section(length=length, speed=usual, speed_uncertainty=uncertainty, material=material_name(material))
    if (material, diameter_mm, wall_mm) == (None, None, None):
        if speed is not None and measured_speed is None:
            return section_of((length, speed))
        if speed is None and measured_speed is not None:
            usual, uncertainty = _measured(measured_speed, length)
            return Section(length=length, speed=usual, speed_uncertainty=uncertainty)
    raise LeakwiseError(
        "Give either the speed of sound, the pipe's material (with diameter and wall if known), or its sections. "
        "A measured speed goes alone, or with a material or sections."
    )


def _measured(measured: MeasuredSpeed, distance: float) -> tuple[float, float]:
    if measured.speed is None or measured.uncertainty is None:
        raise LeakwiseError(measured.message)
    if not math.isclose(measured.distance, distance, abs_tol=0.05):
        raise LeakwiseError(
            f"The speed was measured over {measured.distance:g} m, and this span is {distance:g} m. "
            "For another length of the same pipe, give its speed and uncertainty as numbers."
        )
    return measured.speed, measured.uncertainty


def _interpret(correlation: Correlation, pipe: Pipe, sensors: SensorPairs) -> Location:
    unplaced = Location(
        status="not_found",
        message="",
        clarity=correlation.clarity,
        distance=pipe.distance,
        speed=pipe.speed,
        speed_uncertainty=pipe.speed_uncertainty,
        sections=pipe.sections,
        positions=pipe.positions(correlation.delays[::-1]),
        correlation=correlation.curve[::-1],
        frequencies=correlation.frequencies,
        coherence=correlation.coherence,
        band_hz=correlation.band_hz,
    )
    if correlation.outcome == "trusted":
        return _place(correlation, pipe, unplaced)
    reason = why_untrusted(correlation, sensors)
    if correlation.outcome == "zero_delay":
        at_zero = replace(unplaced, status="zero_delay", message=f"Zero delay: {reason}", delay_s=correlation.delay_s)
        return _with_other_peak(at_zero, correlation, pipe)
    if change := correlation.change:
        message = f"The delay changed: {reason}"
        return replace(unplaced, status="delay_changed", message=message, changed_at_s=change.at_s)
    return replace(unplaced, message=f"Not found: {reason}")


def _place(correlation: Correlation, pipe: Pipe, unplaced: Location) -> Location:
    position = float(pipe.positions(correlation.delay_s))
    nearest, furthest = pipe.position_range(correlation.delay_s, correlation.uncertainty_s)
    heard = replace(unplaced, delay_s=correlation.delay_s, drift_ppm=1e6 * correlation.drift)
    if nearest <= 0 or furthest >= pipe.distance:
        sensor: Literal["a", "b"] = "a" if correlation.delay_s > 0 else "b"
        inside_by = min(position, pipe.distance - position)
        impossible = furthest < 0 or nearest > pipe.distance
        message = _outside_message(sensor, position, inside_by, impossible)
        location = replace(heard, status="outside_span", beyond=sensor, message=message)
    else:
        uncertainty = max(position - nearest, furthest - position)
        rounding = abs(position - round(position, 1))
        shown = math.ceil(10 * (uncertainty + rounding)) / 10
        from_b = pipe.distance - round(position, 1)
        message = f"Leak at {position:.1f} +/- {shown:.1f} m from sensor a ({from_b:.1f} m from sensor b)."
        location = replace(heard, status="found", position=position, uncertainty=uncertainty, message=message)
    return _with_other_peak(location, correlation, pipe)


def _outside_message(sensor: str, position: float, inside_by: float, impossible: bool) -> str:
    if impossible:
        return (
            f"Outside the span: the peak lies {-inside_by:.1f} m past sensor {sensor}, where none can be. "
            "Check the distance, the speed and the clocks."
        )
    message = (
        f"Outside the span: the peak sits at sensor {sensor}, so the source is there or beyond it. "
        "Move that sensor further out and record again."
    )
    if inside_by > 1:
        message += f" The speed and the peak are too uncertain to tell this from a leak at {position:.1f} m."
    return message


def _with_other_peak(location: Location, correlation: Correlation, pipe: Pipe) -> Location:
    if correlation.other_delay_s is None:
        return location
    other = float(pipe.positions(correlation.other_delay_s))
    message = f"{location.message} Another peak, at {other:.1f} m, is a second source or an echo."
    return replace(location, other_peak=other, message=message)
