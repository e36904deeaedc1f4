"""What `adapt` asks of a method. By default the network stays as it is, so nothing here needs torch."""

from collections.abc import Sequence
from typing import Any, ClassVar

from leakwise.datasets.clips import Clip
from leakwise.model.file import Model
from leakwise.recipes.base import Floats
from leakwise.training.run import Run


class Adaptation:
    folds: ClassVar[int] = 5  # How many times `adapt` repeats itself to check whether it helped.

    def clips(self, given: Sequence[Clip], run: Run) -> list[Clip]:
        """What to learn from and check on: the user's clips, or stretches of them with simulated leaks."""
        return list(given)

    def refit(self, model: Model, clips: Sequence[Clip], run: Run) -> tuple[Model, dict[str, Floats]]:
        """The model with its network moved to `clips`, and that network's plain weights."""
        return model, model.weights()

    def findings(self, checks: Sequence[tuple[Model, Sequence[Clip]]]) -> dict[str, Any]:
        """Further figures to report, named in plain words. Each model comes with clips that it never heard."""
        return {}
