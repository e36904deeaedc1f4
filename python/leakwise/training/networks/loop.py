"""The training loop of every network."""

import copy
import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from leakwise._support.errors import LeakwiseError
from leakwise._support.outputs import replacing
from leakwise.recipes.base import Inputs
from leakwise.training.examples import Examples
from leakwise.training.run import Run

History = list[dict[str, float]]  # For each epoch: loss and accuracy, and valid_loss and valid_accuracy if validated.
# torch's defaults are the papers' settings. Only Adam has a fused step.
_OPTIMISERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "nadam": partial(torch.optim.NAdam, foreach=True),
    "adam": partial(torch.optim.Adam, fused=True),
}


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """The `[training]` table of a settings file."""

    epochs: int = 30
    batch: int = 128
    optimiser: str = "adam"
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    patience: int = 0  # Stop after this many epochs without a better validation loss; 0 never stops early.
    cosine_decay: bool = False

    def __post_init__(self) -> None:
        if self.epochs < 1 or self.batch < 2 or self.learning_rate <= 0 or self.optimiser not in _OPTIMISERS:
            raise LeakwiseError(
                f"{self}: epochs must be 1 or more, batch 2 or more, the rate above 0 and the optimiser nadam or adam."
            )


def fit_network(
    network: nn.Module,
    train: Examples | Callable[[int], Examples],
    valid: Examples | None,
    schedule: Schedule,
    run: Run,
) -> History:
    """Train `network` in place, on a GPU if torch has one, and leave it on the CPU in evaluation mode.

    `train` may be a function of the epoch, for fresh augmentation. With `valid` and patience, the best epoch is kept.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network.to(device)
    learnable = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = _OPTIMISERS[schedule.optimiser](
        learnable, lr=schedule.learning_rate, weight_decay=schedule.weight_decay
    )
    epochs = min(schedule.epochs, run.max_epochs or schedule.epochs)
    state: dict[str, Any] = {"history": [], "best": None, "stale": 0}
    checkpoint = run.checkpoints and run.checkpoints / f"{hashlib.sha256(run.name.encode()).hexdigest()[:12]}.pt"
    if checkpoint and checkpoint.exists():
        state = _resumed(checkpoint, network, optimiser)
    history: History = state["history"]
    while len(history) < epochs and not 0 < schedule.patience <= state["stale"]:
        epoch = len(history)
        run.progress(run.name, epoch, epochs)
        torch.manual_seed(run.seed * 100_003 + epoch)  # By epoch, so that a resumed fit equals an unbroken one.
        if schedule.cosine_decay:
            optimiser.param_groups[0]["lr"] = schedule.learning_rate * (1 + math.cos(math.pi * epoch / epochs)) / 2
        record = _train_epoch(network, train(epoch) if callable(train) else train, optimiser, schedule.batch, device)
        if valid is not None:
            record |= {f"valid_{name}": value for name, value in _record(predict(network, valid.inputs), valid).items()}
            state["stale"] += 1
            if schedule.patience and all(record["valid_loss"] < earlier["valid_loss"] for earlier in history):
                state |= {"best": copy.deepcopy(network.state_dict()), "stale": 0}
        history.append(record)
        if checkpoint:
            # Through memory, since torch reports a full disk as a RuntimeError that names no cause.
            torch.save(
                state | {"network": network.state_dict(), "optimiser": optimiser.state_dict()}, saved := BytesIO()
            )
            with replacing(checkpoint) as scratch:
                scratch.write_bytes(saved.getbuffer())
    if state["best"]:
        network.load_state_dict(state["best"])
    network.cpu().eval()
    return history


def _resumed(checkpoint: Path, network: nn.Module, optimiser: torch.optim.Optimizer) -> dict[str, Any]:
    try:
        state = torch.load(checkpoint, map_location="cpu", weights_only=True)
        network.load_state_dict(state.pop("network"))
        optimiser.load_state_dict(state.pop("optimiser"))
    except Exception as error:  # What torch raises depends on where the damage lies.
        raise LeakwiseError(
            f"The checkpoint {checkpoint} is damaged. Delete it and run the command again: only its fit is repeated."
        ) from error
    return state


@torch.no_grad()
def predict(network: nn.Module, inputs: Inputs, batch: int = 128) -> torch.Tensor:
    """The log-odds of every row, on the CPU."""
    device = next(network.eval().parameters()).device
    rows = len(next(iter(inputs.values())))
    batches = (_tensors(inputs, slice(start, start + batch), device) for start in range(0, rows, batch))
    return torch.cat([network(**tensors).cpu() for tensors in batches])


def _train_epoch(
    network: nn.Module, examples: Examples, optimiser: torch.optim.Optimizer, batch: int, device: torch.device
) -> dict[str, float]:
    network.train()
    log_odds = torch.zeros(len(examples))
    # Batches of nearly equal size: batch norm cannot learn from a last batch of one.
    for rows in np.array_split(torch.randperm(len(examples)).numpy(), max(1, round(len(examples) / batch))):
        output = network(**_tensors(examples.inputs, rows, device))
        target, weights = (
            torch.from_numpy(a[rows]).to(device, torch.float32) for a in (examples.leak, examples.weights)
        )
        optimiser.zero_grad()
        binary_cross_entropy_with_logits(output, target, weights).backward()
        optimiser.step()
        log_odds[rows] = output.detach().cpu()
    return _record(log_odds, examples)


def _record(log_odds: torch.Tensor, examples: Examples) -> dict[str, float]:
    leak = torch.from_numpy(examples.leak)
    loss = binary_cross_entropy_with_logits(log_odds, leak.float(), torch.from_numpy(examples.weights).float())
    return {"loss": float(loss), "accuracy": float(((log_odds >= 0) == leak).float().mean())}


def _tensors(inputs: Inputs, rows: Any, device: torch.device) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(array[rows]).to(device) for name, array in inputs.items()}
