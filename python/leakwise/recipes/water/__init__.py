"""Buried water mains: all that scoring knows of the method."""

from leakwise.recipes.water.recipe import WaterRecipe

__all__ = ["WaterRecipe"]
