"""Frozen dataclasses from the tables of a settings file or a model file."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from leakwise._support.errors import LeakwiseError


def from_settings[T](kind: type[T], settings: Mapping[str, Any], section: str) -> T:
    """Build the dataclass `kind`, refusing unknown names and values of another type than the default's."""
    defaults = {field.name: field.default for field in fields(kind)}  # type: ignore[arg-type]
    values = {name: _frozen(value) for name, value in settings.items()}
    for name, value in values.items():
        if name not in defaults:
            raise LeakwiseError(f"[{section}] has no setting {name!r}. Its settings are {', '.join(defaults)}.")
        expected = type(defaults[name])
        allowed = (int, float) if expected is float else (expected,)
        if expected in (bool, int, float, str, tuple) and type(value) not in allowed:
            raise LeakwiseError(f"[{section}] {name} = {settings[name]!r} should look like {defaults[name]!r}.")
    return kind(**values)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value
