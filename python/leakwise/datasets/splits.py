"""Splits that keep each site on one side, and weights that give each site one voice."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from leakwise._support.errors import LeakwiseError


def fewest_groups(groups: Sequence[Hashable], labels: Sequence[bool]) -> int:
    """The number of groups in which the rarer label occurs."""
    pairs = set(zip(groups, labels, strict=True))
    return min(sum(label == wanted for _, label in pairs) for wanted in (False, True))


def group_folds(groups: Sequence[Hashable], labels: Sequence[bool], folds: int, seed: int) -> NDArray[np.intp]:
    """A fold for each item. A group is never divided, and each label's groups are dealt evenly among the folds."""
    kinds: dict[Hashable, set[bool]] = defaultdict(set)
    for group, label in zip(groups, labels, strict=True):
        kinds[group].add(bool(label))
    shuffled = [list(kinds)[index] for index in np.random.default_rng(seed).permutation(len(kinds))]
    held = np.zeros((folds, 2), int)
    fold_of = {}
    for group in sorted(shuffled, key=lambda group: -len(kinds[group])):
        columns = [int(label) for label in kinds[group]]
        fold_of[group] = fold = int(np.lexsort((held.sum(axis=1), held[:, columns].sum(axis=1)))[0])
        held[fold, columns] += 1
    return np.array([fold_of[group] for group in groups], np.intp)


def usable_folds(groups: Sequence[Hashable], labels: Sequence[bool], wanted: int, least: int) -> int:
    """As many folds, up to `wanted`, as can each hold both labels."""
    available = fewest_groups(groups, labels)
    if available < least:
        raise LeakwiseError(
            f"One label has recordings from only {available} site(s), and leaving sites out needs {least} for each of "
            "leak and no_leak. Add recordings from other sites, or use `leakwise adapt`."
        )
    return min(wanted, available)


def balanced_weights(groups: Sequence[Hashable], labels: Sequence[bool]) -> NDArray[np.float64]:
    """Weights that sum to 1, equal between the labels and, within a label, between groups."""
    pairs = list(zip(groups, map(bool, labels), strict=True))
    sizes = Counter(pairs)
    groups_of = Counter(label for _, label in sizes)
    return np.array([1 / (sizes[pair] * groups_of[pair[1]] * len(groups_of)) for pair in pairs])
