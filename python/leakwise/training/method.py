"""What a method must say about its training. Each has a package here, named for it, that defines METHOD."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from importlib import import_module
from typing import Any, ClassVar

import torch

from leakwise._support.errors import LeakwiseError
from leakwise._support.settings import from_settings
from leakwise.datasets.clips import Clip
from leakwise.datasets.splits import fewest_groups, group_folds
from leakwise.evaluation.outcomes import Outcome
from leakwise.model.file import Model
from leakwise.model.rule import Rule
from leakwise.recipes import make_recipe
from leakwise.training.examples import ExampleStore
from leakwise.training.networks.base import LeakNetwork
from leakwise.training.rule_adaptation import adapted_rule
from leakwise.training.rule_fitting import RuleSettings, fit_rule
from leakwise.training.run import Run


@dataclass(frozen=True, kw_only=True)
class Validation:
    """The `[validation]` table of a settings file."""

    folds: int = 5
    repeats: int = 1
    # True: every fold is tested, and the final network learns from all. False, for costly networks: one fold is
    # tested, one fits the rule, and the network that learnt from the rest is the final one.
    every_fold: bool = True

    def __post_init__(self) -> None:
        if self.folds < 3 or self.repeats < 1:
            raise LeakwiseError(f"{self}: folds must be 3 or more (network, rule, test) and repeats 1 or more.")


class Method(ABC):
    """A method with its settings: the tables of a settings file, by name."""

    name: ClassVar[str]
    # Each table's defaults, as a frozen dataclass. `architecture` is required, and is stored in the model file.
    defaults: ClassVar[dict[str, Any]]
    adaptation_folds: ClassVar[int] = 5  # How many times `adapt` repeats itself to check whether it helped.

    def __init__(self, tables: Mapping[str, Mapping[str, Any]]) -> None:
        defaults = {"validation": Validation(), "rule": RuleSettings(), **self.defaults}
        if unknown := set(tables) - {"recipe", *defaults}:
            raise LeakwiseError(
                f"The {self.name} method has no table [{min(unknown)}]. Its tables are recipe, {', '.join(defaults)}."
            )
        self.recipe = make_recipe(self.name, **tables.get("recipe", {}))
        self.settings: dict[str, Any] = {
            table: from_settings(type(default), asdict(default) | dict(tables.get(table, {})), table)
            for table, default in defaults.items()
        }
        cues = [cue.name for cue in self.recipe.cues]
        if unknown := set(self.settings["rule"].leave_out) - set(cues):
            raise LeakwiseError(f"[rule] leave_out names {unknown.pop()!r}, which is not one of {', '.join(cues)}.")
        self.store = ExampleStore(self.recipe)

    @abstractmethod
    def build(self) -> LeakNetwork:
        """An untrained network of the `architecture` settings."""

    @abstractmethod
    def fit(self, clips: Sequence[Clip], other_sounds: Sequence[Clip], run: Run) -> LeakNetwork:
        """Train a network on `clips`, and on `other_sounds` (no leaks, from no pipe) if there are any."""

    def fit_rule(self, outcomes: Sequence[Outcome], other_sounds: Sequence[Outcome]) -> Rule:
        return fit_rule(self.recipe, outcomes, self.settings["rule"], other_sounds)

    def tested(self, clip: Clip) -> bool:
        """Whether a clip is split into folds. One that is not goes to every `fit`, and into no figure."""
        return True

    def adaptation_clips(self, clips: Sequence[Clip], run: Run) -> list[Clip]:
        """What `adapt` learns from and checks on: the user's clips, or stretches of them with simulated leaks."""
        return list(clips)

    def refit(self, network: LeakNetwork, clips: Sequence[Clip], run: Run) -> LeakNetwork | None:
        """A copy of `network` moved to the user's clips; None if `adapt` should change only the rule."""
        return None

    def adapt_rule(self, rule: Rule, outcomes: Sequence[Outcome]) -> Rule:
        return adapted_rule(rule, self.recipe, outcomes)

    def adaptation_findings(self, checks: Sequence[tuple[Model, Sequence[Clip]]]) -> dict[str, Any]:
        """Further figures for `adapt` to report, named in plain words. Each model comes with clips it never heard."""
        return {}

    def seeded(self, run: Run) -> LeakNetwork:
        torch.manual_seed(run.seed)
        return self.build()


def make_method(name: str, tables: Mapping[str, Mapping[str, Any]] | None = None) -> Method:
    make_recipe(name)  # Refuses an unknown name.
    return import_module(f"leakwise.training.{name}").METHOD(tables or {})


def restore(model: Model) -> tuple[Method, LeakNetwork]:
    """The method of a model file, and its network in torch."""
    recipe = model.recipe.to_dict()
    method = make_method(recipe.pop("method"), {"recipe": recipe, "architecture": model.architecture})
    network = method.build()
    network.load_weights(model.weights())
    return method, network.eval()


def hold_out(clips: Sequence[Clip], folds: int, seed: int) -> tuple[list[Clip], list[Clip]]:
    """Set one of `folds` parts of the sites aside; none if either label has only one site."""
    groups, labels = [clip.group or clip.name for clip in clips], [clip.leak for clip in clips]
    folds = min(folds, fewest_groups(groups, labels))
    aside = group_folds(groups, labels, folds, seed) == 0 if folds > 1 else [False] * len(clips)
    pairs = list(zip(clips, aside, strict=True))
    return [clip for clip, out in pairs if not out], [clip for clip, out in pairs if out]
