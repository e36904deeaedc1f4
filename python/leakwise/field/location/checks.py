"""The check that every number from a caller passes."""

import numpy as np

from leakwise._support.errors import LeakwiseError


def check_range(name: str, value: object, low: float, high: float, unit: str) -> float:
    if not isinstance(value, int | float | np.integer | np.floating) or not low <= value <= high:
        raise LeakwiseError(f"{name}={value!r} is out of range. Give a number in {unit}, from {low:g} to {high:g}.")
    return float(value)
