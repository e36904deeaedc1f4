"""Which of a network's inputs its score depends on."""

import numpy as np
import torch

from leakwise.recipes.base import Floats, Inputs
from leakwise.training.networks.base import LeakNetwork

_BATCH = 64


def saliency(network: LeakNetwork, inputs: Inputs) -> Inputs:
    """The absolute gradient of each row's log-odds, in the shapes of `inputs` and the network's `input_units`."""
    network.eval()
    parts: dict[str, list[Floats]] = {name: [] for name in inputs}
    for start in range(0, len(next(iter(inputs.values()))), _BATCH):
        batch = {
            name: torch.tensor(array[start : start + _BATCH], requires_grad=True) for name, array in inputs.items()
        }
        gradients = torch.autograd.grad(network(**batch).sum(), list(batch.values()), materialize_grads=True)
        for name, gradient in zip(batch, gradients, strict=True):
            parts[name].append(gradient.abs().numpy())
    units = network.input_units()
    return {name: np.concatenate(part) * units.get(name, np.float32(1)) for name, part in parts.items()}


def shares(gradients: Floats) -> Floats:
    """Each row scaled to a sum of 1, so that every window has an equal say. A row of zeros stays one."""
    totals = gradients.sum(axis=tuple(range(1, gradients.ndim)), keepdims=True)
    return np.divide(gradients, np.maximum(totals, 1e-30), dtype=np.float32)
