"""One paper's data, splits and training, shared by all of its experiments."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.model_selection import train_test_split
from torch import nn

from leakwise import __version__
from leakwise._support.logistic import fit_logistic
from leakwise._support.outputs import replacing
from leakwise.datasets.clips import Clip
from leakwise.datasets.copies import grouped
from leakwise.datasets.splits import balanced_weights, fewest_groups, group_folds, usable_folds
from leakwise.recipes.base import Floats, Inputs, Recipe
from leakwise.training.examples import Examples, ExampleStore, clip_windows
from leakwise.training.experiments.catalogue import Effort, Variant
from leakwise.training.experiments.layers import count_multiplications
from leakwise.training.networks.loop import History, Schedule, fit_network, predict
from leakwise.training.run import Run

Indices = NDArray[np.intp]  # Of windows, in a study's examples.
Settings = Mapping[str, Any]
LEVEL_ONLY = Variant("level only", "level_only")
_FORMAT = 1  # Part of every stored fit's key, so fits of another format are never read.
_VALIDATION_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Split:
    train: Indices
    test: Indices
    by_site: bool
    seed: int


class Fit(NamedTuple):
    """A learner's answers for the test windows of a split. NaN marks what a learner does not have."""

    log_odds: NDArray[np.floating]
    parameters: float = math.nan
    multiplications: float = math.nan
    training_accuracy: float = math.nan


class Study(ABC):
    """A variant's learner `NAME` is the method `learn_NAME(settings, split)`."""

    paper_schedule: ClassVar[Schedule]
    test_share: ClassVar[float]  # Of the paper's random split.

    def __init__(self, recipe: Recipe, clips: Sequence[Clip], effort: Effort, run: Run, folder: Path) -> None:
        self.recipe, self.effort, self.run, self.folder = recipe, effort, run, folder
        self.notes: list[str] = []  # What a reader of any figure must know.
        self.store = ExampleStore(recipe)
        self.clips = grouped(clips)
        self.examples = self.store.examples(self.clips)
        self.recording_of = self.store.owners(self.clips)
        self.groups = np.array([clip.group for clip in self.clips])[self.recording_of]
        self.folds = usable_folds(self.groups.tolist(), self.examples.leak.tolist(), effort.folds, least=2)
        self.left_out = "sites" if all(clip.group for clip in clips) else "recordings"
        self.simulated = any(clip.simulated for clip in clips)
        if self.left_out != "sites":
            self.notes.append(
                "Not every recording has a group, so sites are not held out and the figures are optimistic."
            )
        self.key = digest(recipe, clips_digest(self.clips))
        if empty := len(self.clips) - len(set(self.recording_of.tolist())):
            self.notes.append(f"{empty} recording(s) hold no valid window and are left out.")

    @abstractmethod
    def level_db(self, windows: Floats) -> NDArray[np.floating]:
        """The level of each window, for LEVEL_ONLY."""

    @abstractmethod
    def pictured_network(self, variant: Variant, split: Split) -> tuple[nn.Module, History]:
        """The network that pictures show, and its history with the test windows' loss and accuracy."""

    @abstractmethod
    def layers(self, network: nn.Module) -> dict[str, nn.Module]:
        """The layers of the pictured network whose outputs t-SNE shows, by title."""

    def of_windows(self, measure: Callable[[Floats], NDArray[Any]]) -> NDArray[Any]:
        """`measure` of every window's samples, one recording at a time."""
        parts = (clip_windows(self.recipe, clip) for clip in self.clips)
        return np.concatenate([measure(windows) for windows in parts if len(windows)])

    def splits(self, repeat: int) -> list[Split]:
        """The paper's random split of windows, then the folds that leave sites out."""
        seed = (self.run.seed + repeat) % 2**32
        indices = np.arange(len(self.examples))
        train, test = train_test_split(
            indices, test_size=self.test_share, stratify=self.examples.leak, random_state=seed
        )
        fold = group_folds(self.groups.tolist(), self.examples.leak.tolist(), self.folds, seed)
        by_site = [Split(indices[fold != index], indices[fold == index], True, seed) for index in range(self.folds)]
        return [Split(np.sort(train), np.sort(test), False, seed), *by_site]

    def schedule(self, settings: Settings) -> Schedule:
        changes = {**self.effort.schedules[self.recipe.method], **settings.get("training", {})}
        return replace(self.paper_schedule, **changes)

    def fit_key(self, variant: Variant, split: Split) -> str:
        learning = variant.learner, {name: value for name, value in variant.settings.items() if name != "training"}
        effort = asdict(self.schedule(variant.settings)), self.effort.least_steps, self.effort.eemd_trials
        return digest(self.key, learning, effort, split.test.tolist(), split.by_site, split.seed)

    def fit(self, variant: Variant, split: Split) -> Fit:
        """The stored fit, or a new one, which is then stored."""
        path = self.folder / f"{self.fit_key(variant, split)}.npz"
        if not path.exists():
            fitted: Fit = getattr(self, f"learn_{variant.learner}")(variant.settings, split)
            with replacing(path) as scratch, scratch.open("wb") as file:
                np.savez(file, **fitted._asdict())
        with np.load(path) as stored:
            return Fit(stored["log_odds"].astype(np.float64), *(float(stored[name]) for name in Fit._fields[1:]))

    def training_examples(self, split: Split, inputs: Inputs | None = None) -> Examples:
        """The papers weigh all windows alike. With sites left out, labels weigh the same, and so do a label's sites."""
        leak = self.examples.leak[split.train]
        weights = np.ones(len(split.train))
        if split.by_site:
            weights = balanced_weights(self.groups[split.train].tolist(), leak.tolist()) * len(leak)
        return Examples(take(inputs or self.examples.inputs, split.train), leak, weights.astype(np.float32))

    def train(self, network: nn.Module, settings: Settings, split: Split, inputs: Inputs | None = None) -> History:
        """Fit `network`. Early stopping watches a part of the training windows, split as the test windows are."""
        schedule = self.schedule(settings)
        examples = self.training_examples(split, inputs)
        watched = None
        groups = self.groups[split.train].tolist() if split.by_site else split.train.tolist()
        labels = examples.leak.tolist()
        folds = min(_VALIDATION_FOLDS, fewest_groups(groups, labels))
        if schedule.patience and folds > 1:
            aside = group_folds(groups, labels, folds, split.seed) == 0
            examples, watched = examples[~aside], examples[aside]
        return fit_network(network, examples, watched, schedule, Run(seed=split.seed))

    def train_watching_test(self, network: nn.Module, variant: Variant, split: Split, schedule: Schedule) -> History:
        """Fit for a picture. The test windows are only watched, so nothing stops early."""
        run = replace(
            self.run, name=variant.label, seed=split.seed, checkpoints=self.folder / self.fit_key(variant, split)
        )
        test = replace(self.examples[split.test], weights=np.ones(len(split.test), np.float32))
        return fit_network(network, self.training_examples(split), test, replace(schedule, patience=0), run)

    def measure_fit(self, network: nn.Module, split: Split, history: History, inputs: Inputs | None = None) -> Fit:
        test = take(inputs or self.examples.inputs, split.test)
        costs = self.count_parameters(network), count_multiplications(network, test)
        return Fit(predict(network, test).numpy(), *costs, history[-1]["accuracy"])

    def count_parameters(self, network: nn.Module) -> int:
        return sum(parameter.numel() for parameter in network.parameters())

    def seeded(self, build: Callable[[], Any], split: Split) -> Any:
        torch.manual_seed(split.seed)
        return build()

    def learn_level_only(self, settings: Settings, split: Split) -> Fit:
        level = self.of_windows(self.level_db).astype(np.float64)
        examples = self.training_examples(split)
        slope, bias = fit_logistic(level[split.train, None], examples.leak, examples.weights.astype(np.float64))
        return Fit(slope[0] * level[split.test] + bias, 2)


def take(inputs: Inputs, indices: Indices) -> Inputs:
    return {name: array[indices] for name, array in inputs.items()}


def digest(*parts: object) -> str:
    return hashlib.sha256(repr((_FORMAT, __version__, parts)).encode()).hexdigest()[:20]


def clips_digest(clips: Sequence[Clip]) -> str:
    """Changes with any sample, rate, label or grouping, but not when the files move."""
    first_of_group: dict[str | None, int] = {}
    parts = []
    for index, clip in enumerate(clips):
        samples = hashlib.sha256(clip.samples.tobytes()).digest()
        group = first_of_group.setdefault(clip.group, index)
        parts.append((samples, clip.sample_rate, clip.leak, group))
    return digest(parts)
