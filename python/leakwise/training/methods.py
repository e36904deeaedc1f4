"""The training of each method, by its name. Each is imported when it is first needed, since it loads torch."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from leakwise.model.file import Model
from leakwise.recipes import make_recipe

if TYPE_CHECKING:
    from leakwise.training.method import Method
    from leakwise.training.networks.base import LeakNetwork


def _water() -> type[Method]:
    from leakwise.training.water.method import WaterMethod

    return WaterMethod


def _ultrasonic() -> type[Method]:
    from leakwise.training.ultrasonic.method import UltrasonicMethod

    return UltrasonicMethod


METHODS: dict[str, Callable[[], type[Method]]] = {"water": _water, "ultrasonic": _ultrasonic}


def make_method(name: str, tables: Mapping[str, Mapping[str, Any]] | None = None) -> Method:
    make_recipe(name)  # Refuses an unknown name.
    import leakwise.training.networks  # noqa: F401  It names the extra to install, where torch is missing.

    return METHODS[name]()(tables or {})


def restore(model: Model) -> tuple[Method, LeakNetwork]:
    """The method of a model file, and its network in torch."""
    recipe = model.recipe.to_dict()
    method = make_method(recipe.pop("method"), {"recipe": recipe, "architecture": model.architecture})
    network = method.build()
    network.load_weights(model.weights())
    return method, network.eval()
