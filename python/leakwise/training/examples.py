"""Training examples, cut and measured by the code that scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from leakwise._support.errors import LeakwiseError
from leakwise.datasets.clips import Clip
from leakwise.datasets.splits import balanced_weights
from leakwise.detection.windows import Windower, network_members
from leakwise.recipes.base import Floats, Inputs, Recipe


@dataclass(frozen=True)
class Examples:
    """Rows of network inputs, each with a label and a weight in the loss."""

    inputs: Inputs
    leak: NDArray[np.bool_]
    weights: Floats

    def __len__(self) -> int:
        return len(self.leak)

    def __getitem__(self, rows: NDArray[np.integer | np.bool_] | slice) -> Examples:
        return Examples({name: array[rows] for name, array in self.inputs.items()}, self.leak[rows], self.weights[rows])

    @classmethod
    def join(cls, parts: Sequence[Examples]) -> Examples:
        inputs = {name: np.concatenate([part.inputs[name] for part in parts]) for name in parts[0].inputs}
        return cls(inputs, np.concatenate([p.leak for p in parts]), np.concatenate([p.weights for p in parts]))


def clip_windows(recipe: Recipe, clip: Clip) -> Floats:
    """A clip's valid windows as the network's user passes them, (n, *recipe.window_shape)."""
    if clip.sample_rate < recipe.lowest_rate:
        raise LeakwiseError(
            f"{clip.name} is sampled at {clip.sample_rate:g} Hz; the {recipe.method} method needs "
            f"{recipe.lowest_rate:g} Hz or more."
        )
    parts = [np.empty((0, *recipe.window_shape), np.float32)]
    for windows in Windower(recipe, clip.sample_rate).push(clip.samples, last=True):
        members, _ = network_members(windows.valid, recipe.microphones)
        parts.append(windows.samples[windows.valid][members].reshape(-1, *recipe.window_shape))
    return np.concatenate(parts)


class ExampleStore:
    """Computes each clip's inputs once, however many folds use them."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._inputs: dict[Clip, Inputs] = {}

    def inputs(self, clip: Clip) -> Inputs:
        if clip not in self._inputs:
            self._inputs[clip] = self._recipe.inputs(clip_windows(self._recipe, clip))
        return self._inputs[clip]

    def owners(self, clips: Sequence[Clip]) -> NDArray[np.intp]:
        """For each row of `examples(clips)`, the position of its clip."""
        return np.repeat(np.arange(len(clips)), [len(next(iter(self.inputs(clip).values()))) for clip in clips])

    def examples(self, clips: Sequence[Clip]) -> Examples:
        """Weighted so that each label, and each site within it, counts equally."""
        owners = self.owners(clips)
        if not len(owners):
            raise LeakwiseError(f"These recordings hold no valid window of {self._recipe.window_s:g} s.")
        parts = [self.inputs(clip) for clip in clips]
        leak = [clips[owner].leak for owner in owners]
        weights = balanced_weights([clips[owner].group or clips[owner].name for owner in owners], leak) * len(leak)
        inputs = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return Examples(inputs, np.array(leak), weights.astype(np.float32))
