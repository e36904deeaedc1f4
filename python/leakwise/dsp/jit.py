"""How leakwise compiles with Numba. Importing this loads Numba, so it is imported late."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache

# Sums may be reordered, which lets them vectorise, but nothing assumes finite input. No kernel allocates.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_HELPER_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}


class _OptionalCache(FunctionCache):
    """Numba's disk cache, except that a damaged file or a full disk only means compiling again."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Damaged pickles raise nearly anything.
            with suppress(OSError):
                self.flush()  # Saving reads the index first, so a damaged one would never be replaced.
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, without the GIL, and cache on disk where that is possible."""
    compiled: Any = njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # No cache folder can be written.
        compiled._cache = _OptionalCache(function)
    return compiled


def helper(function: Callable[..., Any]) -> Any:
    """A part of a kernel. Python cannot call it, so it compiles sooner."""
    return njit(**_HELPER_OPTIONS)(function)
