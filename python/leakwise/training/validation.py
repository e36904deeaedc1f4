"""Figures at sites left out. Neither the network nor the rule that judges a site has heard it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from leakwise.datasets.clips import Clip
from leakwise.datasets.splits import group_folds, usable_folds
from leakwise.detection.stream import score_recording
from leakwise.evaluation.outcomes import Outcome, outcome_of, with_baseline
from leakwise.model.file import Model
from leakwise.training.method import Method
from leakwise.training.networks.base import LeakNetwork
from leakwise.training.networks.export import export
from leakwise.training.rule_fitting import rejudged
from leakwise.training.run import Run


@dataclass(frozen=True)
class Heard:
    """Outcomes from a network that was trained on none of their sites, nor on their classes of other sounds."""

    pipes: list[Outcome]
    others: list[Outcome]


@dataclass(frozen=True)
class Fold:
    """A tested fold, and what its rule may learn from: other folds, heard by networks that left this one out too."""

    tested: Heard
    teachers: Heard
    model: Model
    network: LeakNetwork

    def judged(self, method: Method) -> Heard:
        rule = method.fit_rule(self.teachers.pipes, self.teachers.others)
        model = replace(self.model, rule=rule)
        pipes = with_baseline([rejudged(outcome, model) for outcome in self.tested.pipes], self.teachers.pipes)
        return Heard(pipes, [rejudged(outcome, model) for outcome in self.tested.others])


def joined(parts: Sequence[Heard]) -> Heard:
    return Heard([o for part in parts for o in part.pipes], [o for part in parts for o in part.others])


def hear(model: Model, clips: Sequence[Clip]) -> list[Outcome]:
    return [outcome_of(clip, score_recording(model, clip.samples, clip.sample_rate)) for clip in clips]


def as_model(method: Method, network: LeakNetwork, clips: Sequence[Clip]) -> Model:
    """`network` as a model with a blank rule, its export checked on a spread of `clips`."""
    samples = method.store.examples(clips[:: max(1, len(clips) // 16)]).inputs
    return Model(recipe=method.recipe, network=export(network, samples))


def validate(method: Method, clips: Sequence[Clip], other_sounds: Sequence[Clip], run: Run) -> list[list[Fold]]:
    """The tested folds of each split."""
    settings = method.settings["validation"]
    repeats = settings.repeats if settings.every_fold else 1
    runs = [replace(run, name=f"Split {index + 1} of {repeats}", seed=run.seed + index) for index in range(repeats)]
    return [_split(method, clips, other_sounds, split_run) for split_run in runs]


def _split(method: Method, clips: Sequence[Clip], other_sounds: Sequence[Clip], run: Run) -> list[Fold]:
    settings = method.settings["validation"]
    dealt = [clip for clip in clips if method.tested(clip)]
    groups, labels = [clip.group for clip in dealt], [clip.leak for clip in dealt]
    count = usable_folds(groups, labels, settings.folds, least=3)
    fold_of = dict(zip(dealt, group_folds(groups, labels, count, run.seed), strict=True))
    classes = [clip.group for clip in other_sounds]
    fold_of |= zip(other_sounds, group_folds(classes, [False] * len(classes), count, run.seed), strict=True)

    # One network leaves out two folds, and serves each as the teacher of the other's rule.
    pairs = list(combinations(range(count), 2)) if settings.every_fold else [(0, 1)]
    heard: dict[tuple[int, int], Heard] = {}  # By the fold heard, then the other fold left out.
    trained: dict[tuple[int, int], tuple[Model, LeakNetwork]] = {}
    for index, pair in enumerate(pairs, 1):
        pipes, others = ([clip for clip in part if fold_of.get(clip) not in pair] for part in (clips, other_sounds))
        network = method.fit(pipes, others, run.part(f"network {index} of {len(pairs)}"))
        model = as_model(method, network, pipes)
        for fold, partner in (pair, pair[::-1]):
            trained[fold, partner] = model, network
            parts = ([clip for clip in part if fold_of[clip] == fold] for part in (dealt, other_sounds))
            heard[fold, partner] = Heard(*(hear(model, part) for part in parts))
    return [
        Fold(
            heard[fold, (fold + 1) % count],
            joined([outcomes for (_, partner), outcomes in heard.items() if partner == fold]),
            *trained[fold, (fold + 1) % count],
        )
        for fold in range(count if settings.every_fold else 1)
    ]
