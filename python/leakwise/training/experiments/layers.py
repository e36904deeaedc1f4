"""What a network computes on its way to a score."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
from torch import nn

from leakwise.recipes.base import Floats, Inputs
from leakwise.training.networks.loop import predict


def count_multiplications(network: nn.Module, inputs: Inputs) -> int:
    """For one window, in convolutions, dense layers and LSTMs."""
    counts = []

    def count(module: Any, arguments: Any, output: Any) -> None:
        if isinstance(module, nn.LSTM):
            weights = sum(array.numel() for name, array in module.named_parameters() if name.startswith("weight"))
            counts.append(weights * arguments[0].shape[1])
        else:
            counts.append(module.weight[0].numel() * output.numel())

    counted = [m for m in network.modules() if isinstance(m, nn.Conv1d | nn.Conv2d | nn.Linear | nn.LSTM)]
    _watch(network, {name: array[:1] for name, array in inputs.items()}, counted, count)
    return sum(counts)


def layer_outputs(network: nn.Module, layers: Mapping[str, nn.Module], inputs: Inputs) -> dict[str, Floats]:
    """Each layer's output for every window, flattened."""
    outputs: dict[nn.Module, list[Floats]] = {layer: [] for layer in layers.values()}

    def keep(module: nn.Module, arguments: Any, output: Any) -> None:
        outputs[module].append((output[0] if isinstance(output, tuple) else output).flatten(1).numpy())

    _watch(network, inputs, outputs, keep)
    return {title: np.concatenate(outputs[layer]) for title, layer in layers.items()}


def _watch(network: nn.Module, inputs: Inputs, modules: Iterable[nn.Module], hook: Callable[..., None]) -> None:
    with ExitStack() as stack:
        for module in modules:
            stack.enter_context(module.register_forward_hook(hook))
        predict(network, inputs)
