"""A training epoch, against the plain PyTorch loop of training_speed.py."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

import recordings
from harness import EFFORT, Case, Target, charted
from leakwise.training.examples import Examples
from leakwise.training.methods import make_method
from leakwise.training.networks.loop import Schedule, fit_network, predict
from leakwise.training.run import Run
from training_speed import BATCHES, plain_copy, plain_epoch


def counting_steps(network: torch.nn.Module, train: Callable[[], Any]) -> int:
    norm = next(module for module in network.modules() if isinstance(module, torch.nn.BatchNorm1d))
    before = int(norm.num_batches_tracked)
    train()
    return int(norm.num_batches_tracked) - before


def epoch(name: str, steps: int) -> Case:
    method, batch, steps = make_method(name), BATCHES[name], EFFORT.scaled(steps)
    count = steps * batch
    inputs = method.recipe.inputs(recordings.windows(name, count))
    examples, network = Examples(inputs, np.arange(count) % 2 == 0, np.ones(count, np.float32)), method.seeded(Run())
    network.standardise(inputs)
    plain = plain_copy(network)
    torch.testing.assert_close(predict(network, inputs), predict(plain, inputs), atol=1e-3, rtol=1e-3)
    ours = partial(fit_network, network, examples, None, Schedule(epochs=1, batch=batch), Run())
    return Case(
        name=f"{name}, a training epoch in batches of {batch}, for each window",
        ours=partial(counting_steps, network, ours),
        peers={"plain PyTorch loop": partial(counting_steps, plain, partial(plain_epoch, plain, examples, batch))},
        expected=steps,
        items=count,
        targets=[Target(2)],
    )


def headline() -> Iterator[Any]:
    yield charted("water, a training epoch", partial(epoch, "water", 16))
    yield charted("ultrasonic, a training epoch", partial(epoch, "ultrasonic", 4))
