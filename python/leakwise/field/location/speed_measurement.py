"""The speed of sound along a pipe, from a noise made outside the span."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from leakwise.field.location.correlation import correlate
from leakwise.field.location.pipe import check_distance
from leakwise.field.location.sensors import Samples, sensor_pairs
from leakwise.field.location.wording import remarks, why_untrusted

_SLOWEST, _FASTEST = 150.0, 1550.0  # m/s: soft plastic, and warm water in a rigid pipe.
_BETWEEN_RECORDINGS = 0.01  # A leak is heard at other frequencies and another hour than the noise that was made.


@dataclass(frozen=True, slots=True, kw_only=True)
class MeasuredSpeed:
    """The mean speed of sound from one sensor to the other. Give it to `locate` as `measured_speed`.

    Attributes
    ----------
    speed, uncertainty : float or None
        In m/s. Both are None if the speed could not be measured.
    message : str
        The answer, or why there is none.
    distance : float
        Metres between the sensors.
    beyond : {"a", "b"} or None
        The sensor past which the noise was made.

    Examples
    --------
    >>> MeasuredSpeed(speed=1250.0, uncertainty=15.0, message="From last year's survey.", distance=150.0).found
    True
    """

    speed: float | None = None
    uncertainty: float | None = None
    message: str
    distance: float
    beyond: Literal["a", "b"] | None = None

    @property
    def found(self) -> bool:
        """Whether there is a speed that can be trusted."""
        return self.speed is not None

    def to_dict(self) -> dict[str, Any]:
        """The same, as strict JSON can hold it."""
        return {"found": self.found, **asdict(self)}


def measure_speed(
    a: Samples,
    b: Samples,
    sample_rate: float,
    *,
    distance: float,
    offset_s: float | Sequence[float] = 0.0,
    band: tuple[float, float] | None = None,
) -> MeasuredSpeed:
    """Measure the speed of sound between two sensors from a steady noise past one of them, such as an open hydrant.

    Parameters
    ----------
    a, b, sample_rate, offset_s, band
        As for `locate`. The noise must be louder at both sensors than any leak between them.
    distance : float
        Metres of pipe between the sensors. Where past a sensor the noise is made does not matter.

    Returns
    -------
    MeasuredSpeed

    Examples
    --------
    >>> import numpy as np
    >>> hydrant = np.random.default_rng(0).normal(size=20_000)
    >>> measure_speed(hydrant[480:], hydrant[:-480], 4000, distance=150).message
    'Speed 1250 +/- 13 m/s, from a noise past sensor a.'
    """
    distance = check_distance(distance)
    sensors = sensor_pairs(a, b, sample_rate, offset_s, band)
    sensors.require_length(distance, _FASTEST, max_delay_s=distance / _FASTEST)
    correlation = correlate(sensors, min(distance / _SLOWEST, sensors.shortest_s / 4))
    crossing_s = abs(correlation.delay_s)
    other_s = correlation.other_delay_s

    if correlation.outcome != "trusted":
        changed = "the delay changed: " if correlation.change else ""
        reason = changed + why_untrusted(correlation, sensors)
    elif crossing_s * _FASTEST < distance:
        reason = (
            f"the loudest noise gives {distance / crossing_s:.0f} m/s, faster than sound in water, so it lies between "
            "the sensors. Make a louder one past a sensor, and check the distance."
        )
    elif other_s is not None and abs(other_s) > crossing_s + correlation.uncertainty_s:
        reason = (
            f"two noises give {distance / crossing_s:.0f} and {distance / abs(other_s):.0f} m/s, so the louder may "
            "lie between the sensors. Make a louder one past a sensor."
        )
    elif correlation.uncertainty_s > crossing_s / 4:
        reason = "the peak is too broad for so short a span. Move the sensors further apart."
    else:
        speed = distance / crossing_s
        fastest = distance / (crossing_s - correlation.uncertainty_s)
        uncertainty = fastest - speed + _BETWEEN_RECORDINGS * speed
        beyond: Literal["a", "b"] = "a" if correlation.delay_s > 0 else "b"
        answer = f"Speed {speed:.0f} +/- {uncertainty:.0f} m/s, from a noise past sensor {beyond}."
        message = " ".join([answer, *remarks(correlation, sensors)])
        return MeasuredSpeed(speed=speed, uncertainty=uncertainty, message=message, distance=distance, beyond=beyond)
    return MeasuredSpeed(message=f"Speed not measured: {reason}", distance=distance)
