"""Names for the numbers that a network is given."""

from functools import singledispatch

import numpy as np

from leakwise.recipes.base import Recipe
from leakwise.recipes.ultrasonic import UltrasonicRecipe
from leakwise.recipes.water import WaterRecipe

_BLOCKS, _BANDS = 20, 40


@singledispatch
def input_names(recipe: Recipe) -> dict[str, tuple[str, ...]]:
    """By input, a name for each place along its first axis after the batch. Raw samples have none."""
    return {}


@input_names.register
def _(recipe: WaterRecipe) -> dict[str, tuple[str, ...]]:
    return {"features": recipe.feature_names}


@input_names.register
def _(recipe: UltrasonicRecipe) -> dict[str, tuple[str, ...]]:
    khz = np.linspace(*recipe.band, _BANDS + 1) / 1000
    return {
        "rms": ("level of the whole sound",) * _BLOCKS + ("level in the band",) * _BLOCKS,
        "spectrum": tuple(f"{khz[band]:.1f}-{khz[band + 1]:.1f} kHz" for band in range(_BANDS)),
    }
