"""What the trainer and the exporter ask of a network."""

from abc import ABC, abstractmethod

import torch
from torch import nn

from leakwise.recipes.base import Floats, Inputs
from leakwise.training.networks.graph import Graph


class LeakNetwork(nn.Module, ABC):
    """`forward(**inputs)` takes the recipe's inputs by name and returns the log-odds of a leak, (n,)."""

    @abstractmethod
    def standardise(self, inputs: Inputs) -> None:
        """Take the scaling of the inputs from training examples."""

    @abstractmethod
    def write_graph(self, graph: Graph) -> str:
        """Add this network, in evaluation mode, to `graph`. Returns the name of the log-odds, (n, 1) or (n,)."""

    def input_units(self) -> dict[str, Floats]:
        """By input, the step in which a gradient is stated, where its values' own units would decide a ranking."""
        return {}

    def weights(self) -> dict[str, Floats]:
        return {name: tensor.detach().cpu().numpy() for name, tensor in self.state_dict().items()}

    def load_weights(self, weights: dict[str, Floats]) -> None:
        self.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
