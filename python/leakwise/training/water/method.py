"""The water network learns from the recordings as they are, or from mixtures drawn afresh for each epoch."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from leakwise.datasets.clips import Clip
from leakwise.recipes.water import WaterRecipe
from leakwise.training.examples import Examples
from leakwise.training.method import Method, hold_out
from leakwise.training.networks.base import LeakNetwork
from leakwise.training.networks.loop import Schedule, fit_network
from leakwise.training.run import Run
from leakwise.training.water.augmentation import Augmentation, Mixer
from leakwise.training.water.pcnn import PCNN, Architecture

PAPER_SCHEDULE = Schedule(epochs=200, batch=32, optimiser="nadam", learning_rate=1e-4, weight_decay=0.01, patience=50)
_VALIDATION_FOLDS = 5


class WaterMethod(Method):
    name: ClassVar[str] = "water"
    defaults: ClassVar[dict[str, Any]] = {
        "architecture": Architecture(),
        "training": PAPER_SCHEDULE,
        "augmentation": Augmentation(),
    }
    recipe: WaterRecipe

    def __init__(self, tables: Mapping[str, Mapping[str, Any]]) -> None:
        super().__init__(tables)
        self._mixer = Mixer(self.recipe, self.settings["augmentation"])

    def build(self) -> LeakNetwork:
        return PCNN(self.settings["architecture"], self.recipe)

    def fit(self, clips: Sequence[Clip], other_sounds: Sequence[Clip], run: Run) -> LeakNetwork:
        schedule = self.settings["training"]
        clips, aside = hold_out(clips, _VALIDATION_FOLDS, run.seed) if schedule.patience else (clips, [])
        plain = None if self.settings["augmentation"].windows else self.store.examples([*clips, *other_sounds])

        def examples(epoch: int) -> Examples:
            return plain or self._mixer.draw(clips, other_sounds, [run.seed, epoch])

        network = self.seeded(run)
        network.standardise(examples(0).inputs)
        fit_network(network, examples, self.store.examples(aside) if aside else None, schedule, run)
        return network
