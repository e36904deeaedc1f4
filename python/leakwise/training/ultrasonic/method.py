"""Stage 1 learns each pattern's CNN on plentiful source data; stage 2 joins them on scarce target data."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch

from leakwise._support.errors import LeakwiseError
from leakwise.datasets.clips import Clip
from leakwise.detection.rule import Rule
from leakwise.model.file import Model
from leakwise.recipes.base import Floats
from leakwise.simulation.ultrasonic.scenes import FIELD, TARGET, Plant
from leakwise.training.adaptation import Adaptation
from leakwise.training.examples import Examples
from leakwise.training.method import Method, Validation
from leakwise.training.networks.base import LeakNetwork
from leakwise.training.networks.loop import History, Schedule, fit_network
from leakwise.training.run import Run
from leakwise.training.trials import Trials
from leakwise.training.ultrasonic import adaptation
from leakwise.training.ultrasonic.levels import Levels, against_own_baselines
from leakwise.training.ultrasonic.material import examples_of, simulated_examples, with_fewer_microphones
from leakwise.training.ultrasonic.networks import (
    PATTERNS,
    Architecture,
    AveragedNetwork,
    FusionNetwork,
    PatternNetwork,
    build_network,
)

_ADAPTING = Schedule(epochs=6, batch=64, learning_rate=3e-4, cosine_decay=True)
_ADAPTING_SCENES, _ADAPTING_ASSORTED = 40, 700


@dataclass(frozen=True, kw_only=True)
class Transfer:
    """The `[transfer]` table of a settings file. The paper's own training has the last six at 0."""

    pretrained: bool = True  # False is the paper's non-TL: stage 2 from scratch.
    frozen: bool = True  # Whether stage 2 leaves the pretrained CNNs alone.
    target_share: float = 1.0  # Of the target's training frames, drawn at random from each label.
    source_scenes: int = 200  # Simulated for stage 1, beside any recordings whose domain is "source".
    target_scenes: int = 0  # Simulated for stage 2, beside the target recordings.
    finishing_scenes: int = 0  # Further target scenes, new to the network, on which `[finishing]` ends stage 2.
    assorted_clips: int = 2000  # Hisses, rooms, tones and knocks that follow no one simulator's physics.
    rehearsal: float = 1.0  # Source frames in each epoch of stage 2, for each target frame, so that it stays general.
    fewer_microphones: float = 0.25  # The share of recordings that are heard by only one or two as well.

    def __post_init__(self) -> None:
        amounts = self.source_scenes, self.target_scenes, self.assorted_clips, self.rehearsal, self.fewer_microphones
        if not 0 < self.target_share <= 1 or min(*amounts, self.finishing_scenes) < 0:
            raise LeakwiseError(f"{self}: target_share must be above 0 and at most 1, and no amount below 0.")


class UltrasonicMethod(Method):
    """Recordings whose domain is "source" train stage 1. All others are the target."""

    name: ClassVar[str] = "ultrasonic"
    defaults: ClassVar[dict[str, Any]] = {
        "architecture": Architecture(),
        "transfer": Transfer(),
        "levels": Levels(),
        "pretraining": Schedule(),
        "training": Schedule(),
        "finishing": Schedule(epochs=6, cosine_decay=True),
        "validation": Validation(every_fold=False),
    }

    def __init__(self, tables: Mapping[str, Mapping[str, Any]]) -> None:
        super().__init__(tables)
        self.histories: dict[str, History] = {}  # Of the latest fit of each stage 1 pattern, and of "stage 2".
        self._simulated: dict[tuple[str, int, int, int], Examples] = {}

    def build(self) -> LeakNetwork:
        return build_network(self.settings["architecture"], self.recipe.microphones)

    def tested(self, clip: Clip) -> bool:
        return clip.domain != "source"

    def fit(self, clips: Sequence[Clip], other_sounds: Sequence[Clip], run: Run) -> LeakNetwork:
        transfer, head = self.settings["transfer"], self.settings["architecture"].head
        target = self.target_examples([*filter(self.tested, clips), *other_sounds], run)
        if head in (*PATTERNS, "average"):  # These have no stage 2, so they learn from the target itself.
            parts = self.fit_stage_one(target, run, PATTERNS if head == "average" else (head,))
            return AveragedNetwork(parts).eval() if head == "average" else parts[0]
        source = None
        if transfer.pretrained or transfer.rehearsal:
            source = self.source_examples([clip for clip in clips if not self.tested(clip)], run)
        stage_one = self.fit_stage_one(source, run) if source and transfer.pretrained else None
        return self.finish(self.fit_stage_two(stage_one, target, run, source), source, run)

    def finish(self, network: FusionNetwork, source: Examples | None, run: Run) -> FusionNetwork:
        """Many epochs over the same scenes learn them by heart; a few over new ones undo that."""
        transfer, run = self.settings["transfer"], replace(run.part("finishing"), seed=run.seed + 1)
        if transfer.finishing_scenes:
            fresh = self._simulate(TARGET, transfer.finishing_scenes, 0, run)
            self._fit_rehearsing(network, fresh, source, transfer.rehearsal, self.settings["finishing"], run)
        return network

    def trials(self, model: Model, clips: Sequence[Clip], other_sounds: Sequence[Clip]) -> Trials:
        trials = super().trials(model, clips, other_sounds)
        if not self.settings["levels"].pinned:
            return trials
        return replace(trials, with_baseline=against_own_baselines(model, clips))

    def fit_rule(self, trials: Trials) -> Rule:
        return self.settings["levels"].applied_to(super().fit_rule(trials))

    def source_examples(self, clips: Sequence[Clip], run: Run) -> Examples:
        transfer = self.settings["transfer"]
        parts = [self.store.examples(clips)] if clips else []
        if transfer.source_scenes or transfer.assorted_clips:
            parts.append(self._simulate(FIELD, transfer.source_scenes, transfer.assorted_clips, run))
        if not parts:
            raise LeakwiseError(
                'Stage 1 has nothing to learn from. Give some recordings the domain "source", or raise '
                "[transfer] source_scenes."
            )
        return Examples.join(parts)

    def target_examples(self, clips: Sequence[Clip], run: Run) -> Examples:
        transfer, rng = self.settings["transfer"], np.random.default_rng(run.seed)
        examples = self.store.examples(clips)
        if fewer := [c for c in clips if len(c.samples) > 2 and rng.random() < transfer.fewer_microphones]:
            examples = Examples.join(
                [examples, examples_of(self.recipe, (with_fewer_microphones(c, rng) for c in fewer))]
            )
        if transfer.target_scenes:
            examples = Examples.join([examples, self._simulate(TARGET, transfer.target_scenes, 0, run)])
        return share_of(examples, transfer.target_share, rng)

    def fit_stage_one(self, examples: Examples, run: Run, patterns: Sequence[str] = PATTERNS) -> list[PatternNetwork]:
        networks = []
        for pattern in patterns:
            torch.manual_seed(run.seed)
            network = PatternNetwork(pattern, self.recipe.microphones)
            network.standardise(examples.inputs)
            part = run.part(f"stage 1, {pattern} pattern")
            self.histories[pattern] = fit_network(network, examples, None, self.settings["pretraining"], part)
            networks.append(network)
        return networks

    def fit_stage_two(
        self, stage_one: Sequence[PatternNetwork] | None, target: Examples, run: Run, source: Examples | None = None
    ) -> FusionNetwork:
        """Without `stage_one`, the CNNs start from scratch. `source` is rehearsed as the settings say."""
        network, transfer = self.seeded(run), self.settings["transfer"]
        assert isinstance(network, FusionNetwork)
        if stage_one:
            network.rms, network.spectrum = (copy.deepcopy(part.map) for part in stage_one)
            network.freeze_maps(transfer.frozen)
        else:
            network.standardise(target.inputs)
        self._fit_rehearsing(network, target, source, transfer.rehearsal, self.settings["training"], run)
        return network

    def adaptation(self, network: LeakNetwork) -> Adaptation:
        return PlantAdaptation(self, network)

    def refit(self, network: LeakNetwork, clips: Sequence[Clip], run: Run) -> LeakNetwork:
        """A copy of `network`, moved to `clips`. One without stage 2 stays as it is."""
        if not isinstance(network, FusionNetwork):
            return network
        network = copy.deepcopy(network)
        network.freeze_maps(self.settings["transfer"].frozen)
        source = self._simulate(FIELD, _ADAPTING_SCENES, _ADAPTING_ASSORTED, run)
        self._fit_rehearsing(network, self.store.examples(clips), source, 1.0, _ADAPTING, run)
        return network

    def _simulate(self, plant: Plant, scenes: int, assorted: int, run: Run) -> Examples:
        if (key := (plant.name, scenes, assorted, run.seed)) not in self._simulated:
            fewer = self.settings["transfer"].fewer_microphones
            self._simulated[key] = simulated_examples(self.recipe, plant, scenes, assorted, fewer, run)
        return self._simulated[key]

    def _fit_rehearsing(
        self,
        network: FusionNetwork,
        target: Examples,
        source: Examples | None,
        rehearsal: float,
        schedule: Schedule,
        run: Run,
    ) -> None:
        def epoch_examples(epoch: int) -> Examples:
            if not source:
                return target
            rows = np.random.default_rng([run.seed, epoch]).permutation(len(source))
            return Examples.join([target, source[rows[: round(rehearsal * len(target))]]])

        self.histories["stage 2"] = fit_network(network, epoch_examples, None, schedule, run.part("stage 2"))


class PlantAdaptation(Adaptation):
    """Continues stage 2 on the user's sound, with simulated leaks mixed in where none was recorded."""

    folds: ClassVar[int] = adaptation.PARTS

    def __init__(self, method: UltrasonicMethod, network: LeakNetwork) -> None:
        self._method, self._network = method, network

    def clips(self, given: Sequence[Clip], run: Run) -> list[Clip]:
        recipe = self._method.recipe
        cut = adaptation.stretches(given, recipe)
        return cut if any(clip.leak for clip in cut) else adaptation.with_simulated_leaks(cut, recipe, run.seed)

    def refit(self, model: Model, clips: Sequence[Clip], run: Run) -> tuple[Model, dict[str, Floats]]:
        network = self._method.refit(self._network, clips, run)
        return replace(model, network=self._method.as_model(network, clips).network), network.weights()

    def findings(self, checks: Sequence[tuple[Model, Sequence[Clip]]]) -> dict[str, Any]:
        return adaptation.findings(checks)


def share_of(examples: Examples, share: float, rng: np.random.Generator) -> Examples:
    """A random share of each label's frames, and at least one."""
    rows = [rng.permutation(np.flatnonzero(examples.leak == leak)) for leak in (False, True)]
    chosen = examples[np.sort(np.concatenate([part[: max(1, round(share * len(part)))] for part in rows]))]
    return replace(chosen, weights=chosen.weights / chosen.weights.mean())
