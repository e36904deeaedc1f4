"""One recipe for each method."""

from typing import Any

from leakwise._support.errors import LeakwiseError
from leakwise._support.settings import from_settings
from leakwise.recipes.base import Recipe
from leakwise.recipes.ultrasonic import UltrasonicRecipe
from leakwise.recipes.water import WaterRecipe

RECIPES: dict[str, type[Recipe]] = {"water": WaterRecipe, "ultrasonic": UltrasonicRecipe}


def make_recipe(method: str, **settings: Any) -> Recipe:
    """The recipe of `method`, with `settings` in place of its defaults."""
    if method not in RECIPES:
        raise LeakwiseError(f"There is no method {method!r}. Use {' or '.join(RECIPES)}, or upgrade leakwise.")
    return from_settings(RECIPES[method], settings, "recipe")
