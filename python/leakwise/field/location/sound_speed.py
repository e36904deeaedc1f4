"""The speed of leak noise along a water-filled pipe, with how far it may be off."""

import math
import re
from dataclasses import dataclass

from leakwise._support.errors import LeakwiseError

_FREE_WATER_SPEED = 1480.0  # m/s
_WATER_BULK_MODULUS_GPA = 2.2
_SURROUNDINGS = 0.03  # Allowance for temperature, soil and joints, which Korteweg's formula leaves out.


@dataclass(frozen=True, slots=True)
class _Material:
    usual_speeds: tuple[float, float]  # m/s, over common sizes.
    moduli_gpa: tuple[float, float]  # Plastics are stiffer to sound than to a steady load, hence their wide ranges.
    other_names: tuple[str, ...] = ()


MATERIALS = {
    "steel": _Material((1090, 1310), (195, 215), ("galvanised steel", "galvanized steel", "mild steel")),
    "ductile iron": _Material((1090, 1310), (160, 180), ("di", "ductile")),
    "cast iron": _Material((1090, 1310), (80, 150), ("ci", "grey iron", "gray iron")),
    "iron": _Material((1090, 1310), (80, 180)),
    "asbestos cement": _Material((1020, 1070), (20, 26), ("ac",)),
    "pvc": _Material((340, 420), (2.7, 4.0), ("upvc", "pvc-u")),
    "polyethylene": _Material((220, 430), (0.8, 2.0), ("pe", "hdpe", "mdpe", "pe80", "pe100")),
}


def _squeezed(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


_BY_NAME = {_squeezed(name): each for main, each in MATERIALS.items() for name in (main, *each.other_names)}


def sound_speed(material: str, diameter_mm: float | None = None, wall_mm: float | None = None) -> tuple[float, float]:
    """The speed in m/s and its uncertainty: by Korteweg's formula, or the material's usual range if no size is given.

    >>> sound_speed("steel")
    (1200.0, 110.0)
    """
    known = _BY_NAME.get(_squeezed(str(material)))
    if known is None:
        raise LeakwiseError(f"Unknown material {material!r}. Choose from {', '.join(MATERIALS)}, or give the speed.")
    if diameter_mm is None and wall_mm is None:
        slow, fast = known.usual_speeds
    elif diameter_mm is None or wall_mm is None:
        raise LeakwiseError("The speed depends on the ratio of diameter to wall. Give both, or neither.")
    elif not (10 <= diameter_mm <= 10_000 and wall_mm > 0 and 2 <= diameter_mm / wall_mm <= 250):
        raise LeakwiseError(
            f"A diameter of {diameter_mm:g} mm with a wall of {wall_mm:g} mm is no water pipe. "
            "Give the inner diameter and the wall's thickness, both in millimetres."
        )
    else:
        slow, fast = (
            _FREE_WATER_SPEED / math.sqrt(1 + _WATER_BULK_MODULUS_GPA / modulus * diameter_mm / wall_mm)
            for modulus in known.moduli_gpa
        )
        slow, fast = slow * (1 - _SURROUNDINGS), fast * (1 + _SURROUNDINGS)
    return (slow + fast) / 2, (fast - slow) / 2
