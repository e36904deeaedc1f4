"""Neighbouring alarms that began together, and so are probably one leak."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import product

from leakwise.field.survey.site import Site

REACH_M = 300.0  # About the longest span that a correlator is used over.
_TOGETHER_DAYS = 2
EARTH_RADIUS_M = 6_371_000.0

Point = tuple[float, float, float]


@dataclass(frozen=True, slots=True, kw_only=True)
class Incident:
    """Two or more alarms within 300 m of one another that began within two nights.

    Attributes
    ----------
    number : int
        From 1, most urgent first. Its sites have it as their `incident`.
    since : date
        The first night of its earliest alarm.
    sites : tuple of str
        Their names, most urgent first.
    pair : tuple of str
        The two to correlate: the site that rose most, and the one of its neighbours that rose most.
    distance_m : float
        Between those two, in a straight line. The pipe may be longer.

    Examples
    --------
    >>> burst = Incident(number=1, since=date(2024, 3, 9), sites=("A", "B", "C"), pair=("A", "C"), distance_m=140.0)
    >>> " and ".join(burst.pair)
    'A and C'
    """

    number: int
    since: date
    sites: tuple[str, ...]
    pair: tuple[str, str]
    distance_m: float


def find_incidents(ranked: Sequence[Site]) -> list[Incident]:
    """Also gives each member its `incident` and, for the pair, `correlate_with`."""
    points = {site: _point(site) for site in ranked if site.status == "alarm" and site.latitude is not None}
    cells: dict[tuple[int, ...], list[Site]] = defaultdict(list)
    for site, point in points.items():
        cells[_cell(point)].append(site)

    def free_neighbours(site: Site) -> Iterator[Site]:
        for cell in product(*((index - 1, index, index + 1) for index in _cell(points[site]))):
            for other in cells.get(cell, ()):
                is_free = other is not site and other.incident is None
                if is_free and _began_together(site, other) and math.dist(points[site], points[other]) <= REACH_M:
                    yield other

    incidents: list[Incident] = []
    for loudest in points:
        if loudest.incident or not (partner := min(free_neighbours(loudest), key=_by_rank, default=None)):
            continue
        loudest.incident = number = len(incidents) + 1
        members = [loudest]
        for member in members:  # It grows as neighbours join.
            for neighbour in free_neighbours(member):
                neighbour.incident = number
                members.append(neighbour)
        loudest.correlate_with, partner.correlate_with = partner.site, loudest.site
        incidents.append(
            Incident(
                number=number,
                since=min(site.leak_since for site in members if site.leak_since),
                sites=tuple(site.site for site in sorted(members, key=_by_rank)),
                pair=(loudest.site, partner.site),
                distance_m=round(math.dist(points[loudest], points[partner]), 1),
            )
        )
    return incidents


def _by_rank(site: Site) -> int:
    return site.rank


def _began_together(one: Site, other: Site) -> bool:
    assert one.leak_since and other.leak_since
    return abs((one.leak_since - other.leak_since).days) <= _TOGETHER_DAYS


def _point(site: Site) -> Point:
    """Metres from the earth's centre: near points are then a straight line apart, at any longitude."""
    assert site.latitude is not None and site.longitude is not None
    north, east = math.radians(site.latitude), math.radians(site.longitude)
    from_axis = EARTH_RADIUS_M * math.cos(north)
    return from_axis * math.cos(east), from_axis * math.sin(east), EARTH_RADIUS_M * math.sin(north)


def _cell(point: Point) -> tuple[int, ...]:
    return tuple(math.floor(metres / REACH_M) for metres in point)
