"""Optional dependencies, imported on demand."""

from importlib import import_module
from typing import Any

from leakwise._support.errors import LeakwiseError


def require(module: str, extra: str, purpose: str) -> Any:
    """Import `module`, or say which extra of leakwise provides it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise LeakwiseError(
            f"{purpose} needs {module}, which could not be imported ({error}). Install the extra leakwise[{extra}]: "
            f"pip install '.[{extra}]' in a clone of leakwise."
        ) from error
