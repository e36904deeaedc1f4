"""Comparing what two files say of their channels."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from leakwise.reading.headings import plain

# Each group holds the spellings of one prefix or unit, as `plain` leaves them: m/s² is "ms2".
_UNIT = re.compile(
    "(?:(k|kilo)|(m|milli)|(u|μ|micro)|(n|nano))?(?:(v|volts?)|(pa|pascals?)|(g)|(ms2)|(ms)|(counts?))(?:ac)?"
)


class Label(NamedTuple):
    """Either part may be empty."""

    name: str
    unit: str


def matching_order(wanted: Sequence[Label], present: Sequence[Label]) -> list[int]:
    """For each of `wanted`, a place among as many `present`: that of the same label, or name, or else any other."""
    places: dict[int, int] = {}
    for parts in (2, 1, 0):
        keys = [list(map(plain, label[:parts])) for label in present]
        for index, label in enumerate(wanted):
            key = list(map(plain, label[:parts]))
            free = [place for place, other in enumerate(keys) if other == key and place not in places.values()]
            if free and index not in places:
                places[index] = free[0]
    return [places[index] for index in range(len(wanted))]


def differ_in_unit(first: str, second: str) -> bool:
    """A unit that is not stated may be any, and so may a word in brackets that is no known unit.

    >>> differ_in_unit("mV", "Volts"), differ_in_unit("µV", "uV"), differ_in_unit("north", "south")
    (True, False, False)
    """
    matches = [_UNIT.fullmatch(plain(unit)) for unit in (first, second)]
    return len({tuple(map(bool, match.groups())) for match in matches if match}) > 1
