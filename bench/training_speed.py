"""A training epoch of each paper's network, against a plain PyTorch loop on torch's own layers.

python bench/training_speed.py
"""

import copy
import time
from collections.abc import Callable
from unittest import mock

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset
from torch.utils.flop_counter import FlopCounterMode

from leakwise.training.examples import Examples
from leakwise.training.methods import make_method
from leakwise.training.networks.layers import BatchNorm, Convolution, Dense
from leakwise.training.networks.loop import Schedule, fit_network, predict
from leakwise.training.networks.lstm import BidirectionalLSTM
from leakwise.training.run import Run
from leakwise.training.ultrasonic import networks
from leakwise.training.water import pcnn
from peaks import float32_peak

BATCHES = {"water": 32, "ultrasonic": 128}  # The papers'.
STEPS, ROUNDS = 4, 12


class PlainAttention(networks.AttentiveLSTM):
    def forward(self, maps):
        states = self.lstm(maps.transpose(1, 2))[0]
        states = self.norm(states.flatten(0, 1)).view(*states.shape[:2], 2, -1).permute(2, 0, 1, 3).contiguous()
        final = torch.stack([states[0, :, -1], states[1, :, 0]])
        weights = ((final @ self.similarity)[:, :, None] @ states.transpose(2, 3)).softmax(3)
        features = (torch.cat([(weights @ states)[:, :, 0], final], 2) @ self.mix).tanh()
        return features.transpose(0, 1).flatten(1), weights


class PlainDense(nn.Linear):
    def forward(self, maps):
        return super().forward(maps.flatten(1))


PLAIN_LAYERS = {
    Dense: PlainDense,
    Convolution: nn.Conv1d,
    BatchNorm: nn.BatchNorm1d,
    BidirectionalLSTM: nn.LSTM,
    networks.AttentiveLSTM: PlainAttention,
}
PLAIN_FUNCTIONS = {"pool": lambda x: functional.max_pool1d(x, 2), "join": lambda maps: torch.cat(maps, 2)}


def plain_copy(network: nn.Module) -> nn.Module:
    plain = copy.deepcopy(network)
    for module in plain.modules():
        module.__class__ = PLAIN_LAYERS.get(type(module), type(module))
    return plain


def plain_epoch(network: nn.Module, examples: Examples, batch: int) -> None:
    arrays = *examples.inputs.values(), examples.leak.astype(np.float32)
    loader = DataLoader(TensorDataset(*map(torch.from_numpy, arrays)), batch, shuffle=True)
    optimiser = torch.optim.Adam(network.train().parameters())
    with mock.patch.multiple(pcnn, **PLAIN_FUNCTIONS), mock.patch.multiple(networks, **PLAIN_FUNCTIONS):
        for *inputs, leak in loader:
            optimiser.zero_grad()
            functional.binary_cross_entropy_with_logits(network(*inputs), leak).backward()
            optimiser.step()


def best_seconds(*works: Callable[[], object]) -> list[float]:
    def seconds(work: Callable[[], object]) -> float:
        start = time.thread_time()
        work()
        return time.thread_time() - start

    return np.min([[seconds(work) for work in works] for _ in range(ROUNDS)], axis=0).tolist()


def compare(name: str, batch: int) -> None:
    method, rng, count = make_method(name), np.random.default_rng(0), STEPS * batch
    inputs = method.recipe.inputs(rng.standard_normal((count, *method.recipe.window_shape), np.float32))
    examples, network = Examples(inputs, rng.random(count) < 0.5, np.ones(count, np.float32)), method.seeded(Run())
    network.standardise(inputs)
    plain = plain_copy(network)
    torch.testing.assert_close(predict(network, inputs), predict(plain, inputs), atol=1e-3, rtol=1e-3)

    def epoch() -> None:
        fit_network(network, examples, None, Schedule(epochs=1, batch=batch), Run())

    by_onednn = {torch.ops.mkldnn._linear_pointwise: lambda a, b, *_, **__: 2 * np.prod(a) * b[0]}
    with FlopCounterMode(display=False, custom_mapping=by_onednn) as counter:
        epoch()
    ours, theirs = best_seconds(epoch, lambda: plain_epoch(plain, examples, batch))
    limit = counter.get_total_flops() / float32_peak()
    print(
        f"{name}, for each window: leakwise {1e6 * ours / count:.0f} us, plain loop {1e6 * theirs / count:.0f} us, "
        f"{theirs / ours:.2f}x. Its products alone, as fast as one large one, take {1e6 * limit / count:.0f} us."
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    for method_name, batch_size in BATCHES.items():
        compare(method_name, batch_size)
