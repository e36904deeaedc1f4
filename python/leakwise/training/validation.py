"""Figures at sites left out. Neither the network, the baseline nor the rule that judges a site has heard it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from leakwise.datasets.clips import Clip
from leakwise.datasets.splits import group_folds, usable_folds
from leakwise.evaluation.outcomes import with_level_only
from leakwise.model.file import Model
from leakwise.training.method import Method
from leakwise.training.networks.base import LeakNetwork
from leakwise.training.run import Run
from leakwise.training.trials import Trials, with_rule


@dataclass(frozen=True)
class Fold:
    """Recordings to test, and a model that has heard none of their sites."""

    clips: list[Clip]
    other_sounds: list[Clip]
    model: Model
    network: LeakNetwork
    rule_trials: Trials  # What its rule was fitted on: other folds, scored by networks that left this one out too.

    def tested(self, method: Method) -> Trials:
        trials = method.trials(self.model, self.clips, self.other_sounds)
        return replace(trials, with_baseline=with_level_only(trials.with_baseline, self.rule_trials.with_baseline))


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

    def members(fold: int) -> tuple[list[Clip], list[Clip]]:
        return [c for c in dealt if fold_of[c] == fold], [c for c in other_sounds if fold_of[c] == fold]

    # One network leaves out two folds. Its trials on each of them go to fit the rule of the other.
    pairs = list(combinations(range(count), 2)) if settings.every_fold else [(0, 1)]
    tested = range(count if settings.every_fold else 1)
    rule_trials: dict[int, list[Trials]] = {fold: [] for fold in tested}
    trained: dict[tuple[int, int], tuple[Model, LeakNetwork]] = {}
    for index, pair in enumerate(pairs, 1):
        pipes, others = ([clip for clip in part if fold_of.get(clip) not in pair] for part in (clips, other_sounds))
        network = method.fit(pipes, others, run.part(f"network {index} of {len(pairs)}"))
        model = method.as_model(network, pipes)
        for fold, partner in (pair, pair[::-1]):
            trained[fold, partner] = model, network
            if fold in tested:
                rule_trials[fold].append(method.trials(model, *members(partner)))

    folds = []
    for fold in tested:
        model, network = trained[fold, (fold + 1) % count]
        trials = Trials.join(rule_trials[fold])
        folds.append(Fold(*members(fold), with_rule(model, method.fit_rule(trials)), network, trials))
    return folds
