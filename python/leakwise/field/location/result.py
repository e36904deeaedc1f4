"""What `locate` returns."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from leakwise._support.paths import FilePath
from leakwise.field.location.picture import draw_location
from leakwise.field.location.pipe import Section

Status = Literal["found", "not_found", "outside_span", "zero_delay", "delay_changed"]


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Location:
    """Where a leak lies between two sensors, or why that cannot be said. Positions are in metres from sensor a.

    Attributes
    ----------
    status : {"found", "not_found", "outside_span", "zero_delay", "delay_changed"}
        Only "found" has a position. None of the others means that there is no leak.
    message : str
        The answer and what to do next, in words.
    position, uncertainty : float or None
        The leak lies within `uncertainty` of `position`. Both the delay's doubt and the speeds' are in it.
    beyond : {"a", "b"} or None
        For "outside_span", the sensor at or past which the source lies.
    delay_s : float or None
        Positive when the sound reaches b later than a.
    band_hz : (float, float) or None
        Where the sensors are coherent.
    other_peak : float or None
        The position of a second source or an echo, at least half as strong.
    clarity : float
        The peak over the height that it must reach: under 1 is no peak.
    drift_ppm : float
        How much faster b's clock ran than a's, in parts per million. It has been corrected.
    changed_at_s : float or None
        For "delay_changed", about when. Several recordings count as one, end to end.
    distance, speed, speed_uncertainty : float
        Metres between the sensors, and the mean speed from one to the other, in m/s.
    sections : tuple of Section
        The pipe from a to b, with the speeds that were used.
    positions, correlation : ndarray
        Rising positions that reach past both sensors, and the correlation there: its real part is the coefficient, and
        its modulus the envelope.
    frequencies, coherence : ndarray
        Hz, and the squared coherence there, from 0 to 1.

    Examples
    --------
    >>> from leakwise.field.location import locate
    >>> hiss = np.random.default_rng(0).normal(size=20_000)
    >>> location = locate(hiss[200:], hiss[:-200], 4000, distance=150, speed=1250)
    >>> location.found, round(location.position, 2), round(location.delay_s, 4)
    (True, 43.75, 0.05)
    """

    status: Status
    message: str
    position: float | None = None
    uncertainty: float | None = None
    beyond: Literal["a", "b"] | None = None
    delay_s: float | None = None
    band_hz: tuple[float, float] | None = None
    other_peak: float | None = None
    clarity: float
    drift_ppm: float = 0.0
    changed_at_s: float | None = None
    distance: float
    speed: float
    speed_uncertainty: float
    sections: tuple[Section, ...]
    positions: NDArray[np.floating]
    correlation: NDArray[np.complexfloating]
    frequencies: NDArray[np.floating]
    coherence: NDArray[np.floating]

    @property
    def found(self) -> bool:
        """Whether there is a position that can be trusted."""
        return self.status == "found"

    def to_dict(self) -> dict[str, Any]:
        """Everything but the curves, as strict JSON can hold it."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        plain = {name: value for name, value in values.items() if not isinstance(value, np.ndarray)}
        return {"found": self.found, **plain, "sections": [asdict(section) for section in self.sections]}

    def draw(self, path: FilePath, *, force: bool = False) -> None:
        """Draw the correlation along the pipe, the sections and the coherence. Needs the `plot` extra.

        Parameters
        ----------
        path : path
            Ends in .png, .svg or .pdf.
        force : bool
            Replace a file that leakwise did not draw.
        """
        draw_location(self, Path(path), force=force)
