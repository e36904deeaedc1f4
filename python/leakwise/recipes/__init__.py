"""One recipe for each method."""

from importlib import import_module
from typing import Any

from leakwise.errors import LeakwiseError
from leakwise.recipes.base import Recipe
from leakwise.settings import from_settings

METHODS = ("water", "ultrasonic")  # Each is a module here that defines RECIPE.


def make_recipe(method: str, **settings: Any) -> Recipe:
    """The recipe of `method`, with `settings` in place of its defaults."""
    if method not in METHODS:
        raise LeakwiseError(f"There is no method {method!r}. Use {' or '.join(METHODS)}, or upgrade leakwise.")
    return from_settings(import_module(f"leakwise.recipes.{method}").RECIPE, settings, "recipe")
