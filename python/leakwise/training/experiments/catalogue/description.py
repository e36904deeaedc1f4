"""What an experiment is made of, and how much work a run spends on it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Variant:
    """One way to tell leaks: a study's learner, its settings, and what the paper says of it."""

    label: str
    learner: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    paper_accuracy: float | None = None  # In percent, on the paper's own recordings.
    paper_parameters: int | None = None


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """A table that compares each of `variants` with `reference`; or, without variants, only a picture."""

    name: str  # The method, a hyphen, and the topic.
    title: str
    variants: tuple[Variant, ...] = ()
    reference: Variant | None = None
    picture: str = "accuracies"

    @property
    def method(self) -> str:
        return self.name.partition("-")[0]


@dataclass(frozen=True, kw_only=True)
class Effort:
    """`schedules` holds, by method, what differs from the paper's training."""

    repeats: int  # Each is one random split of windows, and one division of the sites into folds.
    folds: int
    schedules: Mapping[str, Mapping[str, Any]]
    least_steps: int  # A fit on a small share of the data gets epochs enough for this many steps.
    eemd_trials: int
    simulated_sites: int  # Where no data is given. The ultrasonic source plant gets three times as many.
    simulated_seconds: Mapping[str, float]
    # Water networks without a raw stream learn slowly and cheaply, so they get this many times the epochs.
    feature_epoch_factor: int = 1


EFFORTS = {
    "quick": Effort(
        repeats=1,
        folds=2,
        schedules={"water": {"epochs": 1, "patience": 0, "learning_rate": 1e-3}, "ultrasonic": {"epochs": 1}},
        least_steps=1,
        eemd_trials=1,
        simulated_sites=4,
        simulated_seconds={"water": 1.5, "ultrasonic": 0.5},
    ),
    "short": Effort(
        repeats=1,
        folds=3,
        schedules={
            "water": {"epochs": 14, "patience": 0, "learning_rate": 5e-4, "cosine_decay": True},
            "ultrasonic": {"epochs": 12, "batch": 32, "learning_rate": 2e-3, "cosine_decay": True},
        },
        least_steps=60,
        eemd_trials=4,
        simulated_sites=50,
        simulated_seconds={"water": 5.0, "ultrasonic": 1.0},
        feature_epoch_factor=3,
    ),
    "paper": Effort(
        repeats=10,
        folds=5,
        schedules={"water": {}, "ultrasonic": {}},
        least_steps=1,
        eemd_trials=100,
        simulated_sites=150,
        simulated_seconds={"water": 5.0, "ultrasonic": 5.0},
    ),
}
