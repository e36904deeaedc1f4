"""What a method must say about itself: how windows become network inputs and physical evidence."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from leakwise._support.errors import LeakwiseError

Floats = NDArray[np.float32]
Inputs = dict[str, Floats]
Evidence = dict[str, float]


@dataclass(frozen=True, slots=True)
class Cue:
    """One named number of a segment's evidence."""

    name: str
    label: str  # In a field engineer's words.
    unit: str
    towards_leak: int  # +1 if more means a leak, -1 if less does, 0 if the verdict rule does not weigh it.
    uses_level: bool = False  # Whether it moves, decibel for decibel, with the device's gain.
    only_for_likeness: bool = False  # It tells pipes from other sounds, but not a leaking pipe from a sound one.


# The detector adds this cue itself: the log-odds of the median window score.
NETWORK = Cue("network", "network's opinion", "log-odds", +1)
# The share of a segment that says nothing. A recipe may give what loud sound masks; the detector adds invalid windows.
UNHEARD = "unheard_share"


@dataclass(frozen=True, kw_only=True)
class Recipe(ABC):
    """A method's preprocessing. It is stored in the model file, and training and scoring both run it."""

    method: ClassVar[str]
    cues: ClassVar[tuple[Cue, ...]]  # Includes NETWORK, and cues named floor_db and spread_db.

    sample_rate: int
    window: int  # Samples.
    microphones: int  # Channels that the network hears together.
    segment_s: float
    min_valid_s: float  # The least valid sound that a segment is judged on.
    persistence: int = 3  # Leaking segments that make an event.

    def __post_init__(self) -> None:
        for name in ("sample_rate", "window", "microphones", "segment_s", "min_valid_s", "persistence"):
            if not getattr(self, name) > 0:
                raise LeakwiseError(f"The recipe's {name} is {getattr(self, name)!r}. It must be above 0.")
        if self.min_valid_windows > self.segment_windows:
            raise LeakwiseError(f"min_valid_s={self.min_valid_s} exceeds segment_s={self.segment_s}. Lower it.")

    @cached_property
    def window_s(self) -> float:
        return self.window / self.sample_rate

    @cached_property
    def segment_windows(self) -> int:
        return max(1, round(self.segment_s / self.window_s))

    @cached_property
    def min_valid_windows(self) -> int:
        return max(1, round(self.min_valid_s / self.window_s))

    @cached_property
    def batch(self) -> int:
        """How many windows to work on at once: enough to share the overheads, few enough to stay in the cache."""
        return max(1, min(32, 640_000 // (self.microphones * self.window)))

    @property
    def window_shape(self) -> tuple[int, ...]:
        """The shape of one window as the network's user passes it."""
        return (self.window,) if self.microphones == 1 else (self.microphones, self.window)

    @property
    @abstractmethod
    def lowest_rate(self) -> float:
        """The slowest sampling, in Hz, that holds the band."""

    @property
    @abstractmethod
    def keep_hz(self) -> float | None:
        """The highest frequency that resampling must leave intact; None for all that the rates allow."""

    @abstractmethod
    def inputs(self, windows: Floats) -> Inputs:
        """The network's inputs for windows of shape (n, *window_shape). This is the hot path.

        A window with a non-finite sample has a NaN in its row of the smallest input.
        """

    @abstractmethod
    def analyse(self, windows: Floats, members: NDArray[np.intp]) -> tuple[Inputs, Floats]:
        """Network inputs and physical measures of single-channel windows, (m, window).

        Each row of `members`, (n, microphones), lists the windows that the network hears together. With one microphone
        it is every window, in order. The inputs have n rows; the measures have m, and any further axes.
        """

    @abstractmethod
    def evidence(self, measures: Floats) -> Evidence:
        """A finite value for every cue but NETWORK, from the measures of one channel's valid windows in a segment."""

    @abstractmethod
    def describe(self, evidence: Evidence) -> list[str]:
        """The evidence in plain sentences."""

    def input_names(self) -> dict[str, tuple[str, ...]]:
        """By input, a name for each place along its first axis after the batch. Raw samples have none."""
        return {}

    def objections(self, evidence: Evidence) -> list[str]:
        """Physical reasons why this cannot be called a leak, however the rule weighs it. They make it `unsure`."""
        return []

    def reservations(self, evidence: Evidence) -> list[str]:
        """Physical reasons why a leak could be there unheard. They turn `no_leak` into `unsure`."""
        return []

    def missing_band(self, evidence: Evidence) -> str | None:
        """Why the segment lacks the band although its rate would hold it, if it does."""
        return None

    def to_dict(self) -> dict[str, Any]:
        return {"method": self.method, **asdict(self)}
