"""The choice of instruction set, and the cache of the plans built with it."""

import os
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np

from leakwise import _core
from leakwise._support.errors import LeakwiseError

LONGEST_TRANSFORM = 2**28
# A plan's tables are a few times the size of its signal, so few long ones are kept.
_SHORT_PLAN = 2**16
_LONGEST_KEPT_PLAN = 2**22


def instruction_sets() -> list[str]:
    """Name the instruction sets that this CPU can run, best first."""
    return list(_core.usable_kernels())


@cache
def instruction_set() -> str:
    """Name the instruction set in use: the best, unless LEAKWISE_ISA named another before the first call."""
    usable = instruction_sets()
    wanted = os.environ.get("LEAKWISE_ISA", "")
    name = wanted.strip().lower() or usable[0]
    if name not in usable:
        raise LeakwiseError(
            f"LEAKWISE_ISA={wanted!r} is not an instruction set that this CPU runs. "
            f"Use one of {', '.join(usable)}, or unset it."
        )
    return name


@cache
def kernels() -> _core.Kernels:
    return _core.usable_kernels()[instruction_set()]


def _build(build: Callable[..., Any], *settings: Any) -> Any:
    return build(*settings)


# lru_cache holds no lock while it builds, so a fork at any moment leaves it usable.
_short_plans = lru_cache(maxsize=64, typed=True)(_build)
_long_plans = lru_cache(maxsize=4, typed=True)(_build)


def _frozen(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


def plan[Plan](build: Callable[..., Plan], size: Any, *settings: Any) -> Plan:
    """Return `build(size, *settings)`, which checks the settings, from the cache if it is there."""
    try:
        if size <= _SHORT_PLAN:
            return _short_plans(build, size, *settings)
        if size <= _LONGEST_KEPT_PLAN:
            return _long_plans(build, size, *settings)
    except TypeError:
        # Lists and arrays cannot be keys, and settings of a wrong type are for `build` to name.
        if any(isinstance(value, list | np.ndarray) for value in settings):
            return plan(build, size, *map(_frozen, settings))
    return build(size, *settings)


def _new_transform(size: int) -> _core.Transform:
    if not 1 <= size <= LONGEST_TRANSFORM:
        raise LeakwiseError(
            f"The signal has {size} samples along its last axis, and a spectrum takes 1 to {LONGEST_TRANSFORM}. "
            "Put time last, and cut a longer signal into frames."
        )
    return kernels().transform(size)


def transform(size: int) -> _core.Transform:
    return plan(_new_transform, size)
