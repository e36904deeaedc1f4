"""How leakwise compiles with Numba. Importing this loads Numba, so it is imported late."""

from collections.abc import Callable
from typing import Any

from numba import njit


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, without the GIL, and cache on disk where that is possible.

    Sums may be reordered, which lets them vectorise, but nothing assumes finite input.
    """
    options: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # No cache folder can be written.
        return njit(**options)(function)
