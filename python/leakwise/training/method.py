"""What a method must say about its training."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar

import torch

from leakwise._support.errors import LeakwiseError
from leakwise._support.settings import from_settings
from leakwise.datasets.clips import Clip
from leakwise.datasets.splits import fewest_groups, group_folds
from leakwise.detection.rule import Rule
from leakwise.model.file import Model
from leakwise.recipes import make_recipe
from leakwise.recipes.evidence import EXCESS, FLOOR, NETWORK
from leakwise.training.adaptation import Adaptation
from leakwise.training.examples import ExampleStore
from leakwise.training.networks.base import LeakNetwork
from leakwise.training.networks.export import export
from leakwise.training.networks.loop import Schedule, fit_network
from leakwise.training.rule_fitting import RuleSettings, fit_rule
from leakwise.training.run import Run
from leakwise.training.trials import (
    Trials,
    baseline_for_model,
    score_at_gains,
    score_clips,
    trusting_its_baseline,
    with_rule,
)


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

    def __init__(self, tables: Mapping[str, Mapping[str, Any]]) -> None:
        defaults = {"validation": Validation(), "rule": RuleSettings(), "training": Schedule(), **self.defaults}
        if unknown := set(tables) - {"recipe", *defaults}:
            raise LeakwiseError(
                f"The {self.name} method has no table [{min(unknown)}]. Its tables are recipe, {', '.join(defaults)}."
            )
        self.recipe = make_recipe(self.name, **tables.get("recipe", {}))
        self.settings: dict[str, Any] = {
            table: from_settings(type(default), asdict(default) | dict(tables.get(table, {})), table)
            for table, default in defaults.items()
        }
        cues = [cue.name for cue in (FLOOR, EXCESS, NETWORK, *self.recipe.cues)]
        if unknown := set(self.settings["rule"].leave_out) - set(cues):
            raise LeakwiseError(f"[rule] leave_out names {unknown.pop()!r}, which is not one of {', '.join(cues)}.")
        self.store = ExampleStore(self.recipe)

    @abstractmethod
    def build(self) -> LeakNetwork:
        """An untrained network of the `architecture` settings."""

    def fit(self, clips: Sequence[Clip], other_sounds: Sequence[Clip], run: Run) -> LeakNetwork:
        """Train a network on `clips`, and on `other_sounds` (no leaks, from no pipe) if there are any."""
        network, examples = self.seeded(run), self.store.examples([*clips, *other_sounds])
        network.standardise(examples.inputs)
        fit_network(network, examples, None, self.settings["training"], run)
        return network

    def as_model(self, network: LeakNetwork, clips: Sequence[Clip]) -> Model:
        """`network` with the baseline of the `clips` that trained it, and a rule that is not yet fitted."""
        samples = self.store.examples(clips[:: max(1, len(clips) // 16)]).inputs
        model = with_rule(Model(recipe=self.recipe, network=export(network, samples)), self.settings["rule"].unfitted)
        baseline = baseline_for_model(model, filter(self.tested, clips))
        floor_db = baseline.pooled.channels[0].floor_db if self.recipe.hears_level else None
        return replace(model, baseline=baseline.to_dict(), network_floor_db=floor_db)

    def trials(self, model: Model, clips: Sequence[Clip], other_sounds: Sequence[Clip]) -> Trials:
        """Score recordings that `model` has not heard, to fit a rule or to test one."""
        trusting, range_db = trusting_its_baseline(model), self.settings["rule"].gain_range_db
        return Trials(
            with_baseline=score_clips(trusting, clips),
            other_sounds=score_clips(trusting, other_sounds),
            unknown_gain=score_at_gains(model, clips, range_db) if range_db else [],
            other_sounds_unknown_gain=score_clips(model, other_sounds) if range_db else [],
        )

    def fit_rule(self, trials: Trials) -> Rule:
        return fit_rule(self.recipe, trials, self.settings["rule"])

    def tested(self, clip: Clip) -> bool:
        """Whether a clip is split into folds. One that is not goes to every `fit`, and into no figure."""
        return True

    def adaptation(self, network: LeakNetwork) -> Adaptation:
        """How `adapt` moves `network`, where the recipe `adapts_network`."""
        return Adaptation()

    def seeded(self, run: Run) -> LeakNetwork:
        torch.manual_seed(run.seed)
        return self.build()


def hold_out(clips: Sequence[Clip], folds: int, seed: int) -> tuple[list[Clip], list[Clip]]:
    """Set one of `folds` parts of the sites aside; none if either label has only one site."""
    groups, labels = [clip.group or clip.name for clip in clips], [clip.leak for clip in clips]
    folds = min(folds, fewest_groups(groups, labels))
    aside = group_folds(groups, labels, folds, seed) == 0 if folds > 1 else [False] * len(clips)
    pairs = list(zip(clips, aside, strict=True))
    return [clip for clip, out in pairs if not out], [clip for clip, out in pairs if out]
