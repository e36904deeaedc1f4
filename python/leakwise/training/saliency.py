"""Which of a network's inputs its score depends on."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import nn

from leakwise.model.file import Model
from leakwise.recipes.base import Floats, Inputs
from leakwise.training.method import restore
from leakwise.training.water.pcnn import PCNN

_BATCH = 64


def saliency(network: nn.Module, inputs: Inputs) -> Inputs:
    """The absolute gradient of each row's log-odds, in the shapes of `inputs`.

    Features that the network standardises count per standard deviation, or their units would decide the ranking.
    """
    network.eval()
    parts: dict[str, list[Floats]] = {name: [] for name in inputs}
    for start in range(0, len(next(iter(inputs.values()))), _BATCH):
        batch = {
            name: torch.tensor(array[start : start + _BATCH], requires_grad=True) for name, array in inputs.items()
        }
        gradients = torch.autograd.grad(network(**batch).sum(), list(batch.values()), materialize_grads=True)
        for name, gradient in zip(batch, gradients, strict=True):
            parts[name].append(gradient.abs().numpy())
    units = _units(network)
    return {name: np.concatenate(part) * units.get(name, np.float32(1)) for name, part in parts.items()}


def shares(gradients: Floats) -> Floats:
    """Each row scaled to a sum of 1, so that every window has an equal say. A row of zeros stays one."""
    totals = gradients.sum(axis=tuple(range(1, gradients.ndim)), keepdims=True)
    return gradients / np.maximum(totals, np.float32(1e-30))


def model_saliency(model: Model, inputs: Inputs) -> Inputs:
    """`saliency` for a model file, from its plain float32 weights."""
    return saliency(restore(model)[1], inputs)


def _units(network: nn.Module) -> Mapping[str, Floats]:
    if not isinstance(network, PCNN):
        return {}
    scale = network.scale.numpy()
    return {"features": np.divide(1, scale, out=np.zeros_like(scale), where=scale > 0)}
