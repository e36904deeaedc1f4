"""Gas leaks in plants: all that scoring knows of the method."""

from leakwise.recipes.ultrasonic.recipe import UltrasonicRecipe

__all__ = ["UltrasonicRecipe"]
