"""The catalogue of the papers' experiments. `leakwise.training.experiments.reproduce` runs them."""

from collections.abc import Sequence

from leakwise._support.errors import LeakwiseError
from leakwise.training.experiments.catalogue import ultrasonic, water
from leakwise.training.experiments.catalogue.description import EFFORTS, Effort, Experiment, Variant

EXPERIMENTS = {experiment.name: experiment for experiment in (*water.EXPERIMENTS, *ultrasonic.EXPERIMENTS)}
__all__ = ["EFFORTS", "EXPERIMENTS", "Effort", "Experiment", "Variant", "select"]


def select(names: Sequence[str]) -> list[Experiment]:
    """The experiments called `names`, each once. A method's name stands for all of its own, and "all" for all."""
    chosen: dict[str, Experiment] = {}
    for name in names:
        wanted = name.lower()
        found = {key: each for key, each in EXPERIMENTS.items() if wanted in (key, each.method, "all")}
        if not found:
            raise LeakwiseError(
                f"There is no experiment {name!r}. Use all, water, ultrasonic or any of {', '.join(EXPERIMENTS)}."
            )
        chosen |= found
    return list(chosen.values())
