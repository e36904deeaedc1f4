"""From a torch network to an ONNX graph that is known to agree with it."""

import numpy as np

from leakwise._support.errors import LeakwiseError
from leakwise.model.runtime import Network
from leakwise.recipes.base import Inputs
from leakwise.training.networks.base import LeakNetwork
from leakwise.training.networks.graph import Graph
from leakwise.training.networks.loop import predict

TOLERANCE = 1e-4
_BATCHES = (1, 2, 7, 64)


def export(network: LeakNetwork, samples: Inputs) -> Network:
    """The float32 graph of `network`, checked against torch on `samples` at several batch sizes."""
    graph = Graph({name: array.shape[1:] for name, array in samples.items()})
    exported = Network(graph.finish(network.cpu().eval().write_graph(graph)))
    available = len(next(iter(samples.values())))
    for size in _BATCHES:
        rows = np.random.default_rng(size).integers(available, size=size)
        batch = {name: array[rows] for name, array in samples.items()}
        expected = predict(network, batch).sigmoid().numpy()
        error = np.abs(exported.run(batch) - expected).max()
        if not error <= TOLERANCE:
            raise LeakwiseError(
                f"The exported graph differs from torch by {error:.2g} in a batch of {size}. "
                "If training diverged, lower the learning rate."
            )
    return exported
