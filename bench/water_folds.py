"""Water models that have not heard the sites which they are tested on, made by the `train` call of the model's card."""

import argparse
import pickle
from pathlib import Path
from typing import NamedTuple

import numpy as np

from leakwise import Baseline, Clip, Model, train
from leakwise._support.progress import progress_bar
from leakwise.training.trials import baseline_for_model

MODELS = Path(__file__).parents[1] / "models"
SEED = 3000
GAINS_DB = np.linspace(-12, 12, 7)  # At which a recording is judged without a baseline.


class Fold(NamedTuple):
    model: Model
    clips: list[Clip]
    other_sounds: list[Clip]
    rest: list[Clip]  # The loggers of all the other sites.
    make: Baseline  # Of those without a leak.


class Folds(NamedTuple):
    final: Model  # It has heard every logger.
    splits: list[list[Fold]]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="the folder that holds loggers, everyday, ambient and ultrasound")
    parser.add_argument("--fast", action="store_true", help="the small models in place of the papers' networks")
    parser.add_argument(
        "--work",
        type=Path,
        default=Path("build/folds"),
        help="keeps the trained water models for the next run; empty it after changing the code",
    )


def trained_folds(options: argparse.Namespace) -> Folds:
    name = "water-fast" if options.fast else "water"
    kept = options.work / f"{name}.pickle"
    if not kept.exists():
        options.work.mkdir(parents=True, exist_ok=True)
        kept.write_bytes(pickle.dumps(train_folds(options.data, options.work / f"{name}.onnx", SEED)))
    return pickle.loads(kept.read_bytes())


def train_folds(data: Path, out: Path, seed: int) -> Folds:
    settings = {"config": MODELS / f"{out.stem}.toml", "other_sounds": data / "everyday", "seed": seed}
    with progress_bar() as progress:
        trained = train(data / "loggers", out, force=True, progress=progress, **settings)
    splits = []
    for split in trained.splits:
        splits.append([])
        for fold in split:
            rest = [clip for other in split if other is not fold for clip in other.clips]
            splits[-1].append(
                Fold(fold.model, fold.clips, fold.other_sounds, rest, baseline_for_model(fold.model, rest))
            )
    return Folds(trained.model, splits)
