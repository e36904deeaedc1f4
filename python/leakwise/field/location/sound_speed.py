"""The speed of leak noise along a water-filled pipe, with how far it may be off."""

import math
import re
from dataclasses import dataclass

import numpy as np

from leakwise._support.errors import LeakwiseError
from leakwise.field.location.checks import check_range

_FREE_WATER_SPEED = 1480.0  # m/s
_WATER_BULK_MODULUS_GPA = 2.2
_SURROUNDINGS = 0.03  # Allowance for temperature, soil and joints, which Korteweg's formula leaves out.


@dataclass(frozen=True, slots=True, kw_only=True)
class _Material:
    usual_speeds: tuple[float, float]  # m/s, over common sizes.
    moduli_gpa: tuple[float, float]  # Plastics are stiffer to sound than to a steady load, hence their wide ranges.
    usual_walls_mm: dict[float, float]  # By inner diameter. Past either end, the wall is in proportion.
    wall_spread: float = 1.3  # Pressure classes make a wall this many times thicker or thinner than the usual one.
    other_names: tuple[str, ...] = ()


_IRON_AND_STEEL_SPEEDS = (1090, 1460)
MATERIALS = {
    "steel": _Material(
        usual_speeds=_IRON_AND_STEEL_SPEEDS,
        moduli_gpa=(195, 215),
        usual_walls_mm={15: 2.6, 50: 3.6, 150: 5, 300: 6.3, 600: 8, 1200: 12},
        other_names=("galvanised steel", "galvanized steel", "mild steel"),
    ),
    "ductile iron": _Material(
        usual_speeds=_IRON_AND_STEEL_SPEEDS,
        moduli_gpa=(160, 180),
        usual_walls_mm={80: 6, 200: 6.3, 600: 9.9, 1200: 15.3},
        other_names=("di", "ductile"),
    ),
    "cast iron": _Material(
        usual_speeds=_IRON_AND_STEEL_SPEEDS,
        moduli_gpa=(80, 150),
        usual_walls_mm={50: 8, 100: 10, 300: 15, 600: 22, 1200: 35},
        other_names=("ci", "grey iron", "gray iron"),
    ),
    "spun iron": _Material(
        usual_speeds=_IRON_AND_STEEL_SPEEDS,
        moduli_gpa=(100, 150),
        usual_walls_mm={80: 7.5, 150: 9, 300: 12, 600: 17},
        other_names=("si", "spun cast iron"),
    ),
    "iron": _Material(
        usual_speeds=_IRON_AND_STEEL_SPEEDS,
        moduli_gpa=(80, 180),
        usual_walls_mm={50: 7, 100: 8, 300: 11, 600: 15, 1200: 24},
        wall_spread=1.5,
    ),
    "copper": _Material(
        usual_speeds=(1090, 1400),
        moduli_gpa=(110, 130),
        usual_walls_mm={13: 0.9, 26: 1.1, 52: 1.5, 104: 2.2},
        other_names=("cu",),
    ),
    "lead": _Material(
        usual_speeds=(980, 1320),
        moduli_gpa=(14, 18),
        usual_walls_mm={13: 4.5, 25: 6, 50: 8},
        other_names=("pb",),
    ),
    "concrete": _Material(
        usual_speeds=(950, 1250),
        moduli_gpa=(25, 45),
        usual_walls_mm={300: 45, 600: 65, 1200: 110},
        other_names=("reinforced concrete", "prestressed concrete"),
    ),
    "asbestos cement": _Material(
        usual_speeds=(880, 1120),
        moduli_gpa=(20, 26),
        usual_walls_mm={75: 10, 150: 15, 300: 26, 600: 46},
        other_names=("ac",),
    ),
    "pvc": _Material(
        usual_speeds=(250, 560),
        moduli_gpa=(2.7, 4.0),
        usual_walls_mm={100: 5},
        wall_spread=1.7,
        other_names=("upvc", "pvc-u"),
    ),
    "polyethylene": _Material(
        usual_speeds=(220, 430),
        moduli_gpa=(0.8, 2.0),
        usual_walls_mm={100: 8.6},
        other_names=("pe", "hdpe", "mdpe", "pe80", "pe100"),
    ),
}


def _squeezed(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


_MAIN_NAMES = {_squeezed(name): main for main, each in MATERIALS.items() for name in (main, *each.other_names)}


def material_name(given: str) -> str:
    """The key in `MATERIALS` of any of a material's names."""
    name = _MAIN_NAMES.get(_squeezed(str(given)))
    if name is None:
        raise LeakwiseError(f"Unknown material {given!r}. Choose from {', '.join(MATERIALS)}, or give the speed.")
    return name


def sound_speed(material: str, diameter_mm: float | None = None, wall_mm: float | None = None) -> tuple[float, float]:
    """The speed in m/s and its uncertainty: by Korteweg's formula, or the material's usual range if no size is given.

    >>> sound_speed("steel")
    (1275.0, 185.0)
    """
    known = MATERIALS[material_name(material)]
    if diameter_mm is not None:
        thinnest, thickest = _walls_mm(known, diameter_mm, wall_mm)
        slow = _korteweg(diameter_mm, thinnest, known.moduli_gpa[0]) * (1 - _SURROUNDINGS)
        fast = _korteweg(diameter_mm, thickest, known.moduli_gpa[1]) * (1 + _SURROUNDINGS)
    elif wall_mm is not None:
        raise LeakwiseError("The speed depends on the ratio of diameter to wall. Give the inner diameter too.")
    else:
        slow, fast = known.usual_speeds
    return (slow + fast) / 2, (fast - slow) / 2


def _walls_mm(material: _Material, diameter_mm: float, wall_mm: float | None) -> tuple[float, float]:
    """The thinnest and the thickest that the wall may be."""
    check_range("diameter_mm", diameter_mm, 10, 10_000, "millimetres")
    if wall_mm is None:
        diameters, walls = zip(*material.usual_walls_mm.items(), strict=True)
        listed = min(max(diameter_mm, diameters[0]), diameters[-1])
        usual = float(np.interp(listed, diameters, walls)) * diameter_mm / listed
        return usual / material.wall_spread, usual * material.wall_spread
    check_range("wall_mm", wall_mm, diameter_mm / 250, diameter_mm / 2, "millimetres")
    return wall_mm, wall_mm


def _korteweg(diameter_mm: float, wall_mm: float, modulus_gpa: float) -> float:
    return _FREE_WATER_SPEED / math.sqrt(1 + _WATER_BULK_MODULUS_GPA / modulus_gpa * diameter_mm / wall_mm)
