"""The pipe between two sensors: which position goes with which delay."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from leakwise._support.errors import LeakwiseError
from leakwise.field.location.checks import check_range
from leakwise.field.location.fourier import Values
from leakwise.field.location.sound_speed import material_name, sound_speed

MAX_DISTANCE = 10_000.0
MAX_SECTIONS = 200
_GIVEN_SPEED_UNCERTAINTY = 0.02


@dataclass(frozen=True, slots=True, kw_only=True)
class Section:
    """A length of pipe with one speed of sound.

    `Location.sections` holds those that were used. `locate` also takes them, beside plain tuples, so that each speed
    can have its own uncertainty.

    Parameters
    ----------
    length : float
        In metres.
    speed, speed_uncertainty : float
        Of sound along it, in m/s, and how far that may be off either way.
    material : str, optional
        A name for the picture. It does not change the speed.

    Examples
    --------
    >>> Section(length=8, speed=325, speed_uncertainty=20).speed_range
    (305, 345)
    """

    length: float
    speed: float
    speed_uncertainty: float
    material: str | None = None

    @property
    def speed_range(self) -> tuple[float, float]:
        """The slowest and the fastest that the speed may be, in m/s."""
        return self.speed - self.speed_uncertainty, self.speed + self.speed_uncertainty


# Metres, and a material or a speed in m/s. A material may be followed by the inner diameter and the wall, in mm.
GivenSection = Section | tuple[float, str | float] | tuple[float, str, float] | tuple[float, str, float, float]


@dataclass(frozen=True, slots=True)
class Pipe:
    """Sections with the same speed and uncertainty are one kind of pipe, whose speed is off by the same in all."""

    sections: tuple[Section, ...]  # From sensor a to sensor b.
    measured_crossing_s: tuple[float, float] | None = None  # The least and the most time from one sensor to the other.

    @property
    def distance(self) -> float:
        return math.fsum(section.length for section in self.sections)

    @property
    def speed_range(self) -> tuple[float, float]:
        """Of the mean speed from one sensor to the other."""
        shortest, longest = self.measured_crossing_s or _crossing_range_s(self.sections)
        return self.distance / longest, self.distance / shortest

    @property
    def crossing_s(self) -> float:
        if self.measured_crossing_s:
            return sum(self.measured_crossing_s) / 2
        return math.fsum(section.length / section.speed for section in self.sections)

    @property
    def speed(self) -> float:
        """The mean, from one sensor to the other."""
        return self.sections[0].speed if len(self.sections) == 1 else self.distance / self.crossing_s

    @property
    def speed_uncertainty(self) -> float:
        if len(self.sections) == 1:
            return self.sections[0].speed_uncertainty
        return max(abs(limit - self.speed) for limit in self.speed_range)

    def positions(self, delays: Values | float) -> Values:
        """The metres from sensor a of sources with these delays. The end sections run on past the sensors."""
        places = self._places()
        if self.measured_crossing_s:
            usual = np.mean(self._delay_ranges(places), axis=0)
        else:
            usual = np.sum([extra / kind.speed for kind, extra in self._extra_paths_to_b(places)], axis=0)
        return np.asarray(np.interp(delays, usual[::-1], places[::-1]))

    def position_range(self, delay_s: float, uncertainty_s: float) -> tuple[float, float]:
        """The nearest to sensor a and the furthest from it that the source may be, at any allowed speeds."""
        places = self._places()
        least, most = self._delay_ranges(places)
        nearest = np.interp(delay_s + uncertainty_s, least[::-1], places[::-1])
        furthest = np.interp(delay_s - uncertainty_s, most[::-1], places[::-1])
        return float(nearest), float(furthest)

    def with_measured_speed(self, speed: float, uncertainty: float) -> Pipe:
        """Narrow each section's speed to what a measured mean speed and the other sections' ranges leave it."""
        slowest, fastest = self.speed_range
        if speed + uncertainty < slowest or speed - uncertainty > fastest:
            raise LeakwiseError(
                f"The measured speed, {speed:.0f} m/s, is outside the {slowest:.0f} to {fastest:.0f} m/s that this "
                "pipe allows. Check the lengths and materials, look for an unrecorded repair, and make sure that the "
                "noise was made outside the span."
            )
        shortest = self.distance / min(speed + uncertainty, fastest)
        longest = self.distance / max(speed - uncertainty, slowest)
        narrowed = []
        for section in self.sections:
            others = [each for each in self.sections if each.speed_range != section.speed_range]
            others_shortest, others_longest = _crossing_range_s(others)
            length = self.distance - math.fsum(each.length for each in others)
            slow, fast = section.speed_range
            slow = max(slow, length / (longest - others_shortest))
            fast = length / max(length / fast, shortest - others_longest)
            narrowed.append(replace(section, speed=(slow + fast) / 2, speed_uncertainty=abs(fast - slow) / 2))
        return Pipe(tuple(narrowed), (shortest, longest))

    def _joints(self) -> Values:
        return np.cumsum([0.0, *(section.length for section in self.sections)])

    def _places(self) -> Values:
        """Enough positions, rising, that the delay is as good as straight between them."""
        far_outside = 100 * self.distance * np.array([-1, 1])
        return np.sort(np.concatenate([far_outside, self._joints(), np.arange(1, 512) * (self.distance / 512)]))

    def _paths_to_a(self, places: Values) -> list[tuple[Section, Values]]:
        """Each kind of pipe as one section, and the metres of it between sensor a and each place."""
        joints = self._joints()
        starts, ends = np.append(-np.inf, joints[1:-1]), np.append(joints[1:-1], np.inf)
        kinds: dict[tuple[float, float], tuple[Section, Values]] = {}
        for section, joint, start, end in zip(self.sections, joints, starts, ends, strict=False):
            path = np.clip(places, start, end) - joint
            if section.speed_range in kinds:
                earlier, earlier_path = kinds[section.speed_range]
                section, path = replace(section, length=section.length + earlier.length), path + earlier_path
            kinds[section.speed_range] = section, path
        return list(kinds.values())

    def _extra_paths_to_b(self, places: Values) -> list[tuple[Section, Values]]:
        return [(kind, kind.length - 2 * to_a) for kind, to_a in self._paths_to_a(places)]

    def _delay_ranges(self, places: Values) -> tuple[Values, Values]:
        """The least and the most delay of a source at each place."""
        least, most = _time_ranges(self._extra_paths_to_b(places))
        if self.measured_crossing_s:
            # The delay is also the crossing less twice the time to a, and twice the time to b less the crossing.
            shortest, longest = self.measured_crossing_s
            paths_to_a = self._paths_to_a(places)
            to_a = _time_ranges(paths_to_a)
            to_b = _time_ranges([(kind, kind.length - path) for kind, path in paths_to_a])
            least = np.max([least, shortest - 2 * to_a[1], 2 * to_b[0] - longest], axis=0)
            most = np.min([most, longest - 2 * to_a[0], 2 * to_b[1] - shortest], axis=0)
        return least, most


def _time_ranges(paths: list[tuple[Section, Values]]) -> tuple[Values, Values]:
    """The least and the most time over the given metres, which may be negative, of each kind of pipe."""
    times = np.array([[path / speed for speed in kind.speed_range] for kind, path in paths])
    return times.min(axis=1).sum(axis=0), times.max(axis=1).sum(axis=0)


def _crossing_range_s(sections: Sequence[Section]) -> tuple[float, float]:
    shortest = math.fsum(section.length / section.speed_range[1] for section in sections)
    longest = math.fsum(section.length / section.speed_range[0] for section in sections)
    return shortest, longest


def section_of(given: GivenSection, speed_uncertainty: float | None = None) -> Section:
    """Check a section, and find its speed. `speed_uncertainty` replaces the usual one."""
    if isinstance(given, Section):
        length, material, speed = given.length, given.material, given.speed
        usual_uncertainty = given.speed_uncertainty
    elif not isinstance(given, tuple | list) or not 2 <= len(given) <= 4:
        raise LeakwiseError(f'{given!r} is no section. Give metres and a material or a speed: (30, "cast iron").')
    elif isinstance(given[1], str):
        length, material = given[0], material_name(given[1])
        speed, usual_uncertainty = sound_speed(material, *given[2:])
    elif len(given) > 2:
        raise LeakwiseError(f"The section {given!r} has a speed and a size. A size goes only with a material.")
    else:
        length, material = given[0], None
        speed = check_range("speed", given[1], 50, 7000, "m/s")
        usual_uncertainty = _GIVEN_SPEED_UNCERTAINTY * speed
    speed = check_range("speed", speed, 50, 7000, "m/s")
    uncertainty = usual_uncertainty if speed_uncertainty is None else speed_uncertainty
    return Section(
        length=check_range("a section's length", length, 0.01, MAX_DISTANCE, "metres"),
        speed=speed,
        speed_uncertainty=check_range("speed_uncertainty", uncertainty, 0, speed / 2, "m/s"),
        material=material,
    )


def pipe_of(sections: Sequence[GivenSection], distance: float | None, speed_uncertainty: float | None) -> Pipe:
    """Check the sections, and that they add up to `distance` if that is given too."""
    if not 1 <= len(sections) <= MAX_SECTIONS:
        raise LeakwiseError(f"There are {len(sections)} sections. Give from 1 to {MAX_SECTIONS}.")
    pipe = Pipe(tuple(section_of(each, speed_uncertainty) for each in sections))
    check_distance(pipe.distance)
    if distance is not None and not math.isclose(check_distance(distance), pipe.distance, abs_tol=0.05):
        raise LeakwiseError(
            f"The sections add up to {pipe.distance:g} m, but the distance is {distance:g} m. "
            "List every section from sensor a to sensor b; the distance can then be left out."
        )
    return pipe


def check_distance(distance: object) -> float:
    return check_range("distance", distance, 0.1, MAX_DISTANCE, "metres")
