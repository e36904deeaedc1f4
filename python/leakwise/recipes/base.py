"""What a method must say about itself: how windows become network inputs and physical evidence."""

import math
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from leakwise._support.errors import LeakwiseError
from leakwise.recipes.evidence import BELOW_BAND, COHERENCE, EIGHT_BITS, NETWORK, Cue, Evidence
from leakwise.recipes.guards import Guard
from leakwise.recipes.reasons import Reason

Floats = NDArray[np.float32]
Levels = NDArray[np.float64]  # Decibels, with the bands on the last axis. NaN marks a band that was not recorded.
Inputs = dict[str, Floats]
HELD_SHARE = 0.46  # Of a sample rate: a recorder's filter leaves the band intact up to here.


@dataclass(frozen=True)
class Bands:
    """The bands of a quiet spectrum, equally wide in octaves. Those from `floor_from` up make the noise floor."""

    range_hz: tuple[float, float]
    count: int
    floor_from: int

    @property
    def edges_hz(self) -> NDArray[np.float64]:
        return np.geomspace(*self.range_hz, self.count + 1)


@dataclass(frozen=True, kw_only=True)
class Recipe(ABC):
    """A method's preprocessing. It is stored in the model file, and training and scoring both run it.

    Examples
    --------
    >>> import leakwise
    >>> recipe = leakwise.Detector("water").recipe
    >>> recipe.sample_rate, recipe.window_shape, recipe.min_leak_s
    (8000, (4000,), 30.0)
    """

    method: ClassVar[str]
    # The method's own cues. Any that has `towards_leak` must not move with the sensor's gain.
    cues: ClassVar[tuple[Cue, ...]] = ()
    guards: ClassVar[tuple[Guard, ...]] = ()
    leeway: ClassVar[float] = 1.0  # How far a place's usual sound may change its shape, with a water main's as 1.
    adapts_network: ClassVar[bool] = False  # Whether `adapt` trains the network further, which takes torch.
    # From this rate up, a recording may be meant for this method, so the default model does not judge it unasked.
    claims_rates_from: ClassVar[float] = math.inf

    sample_rate: int
    window: int  # Samples.
    microphones: int  # Channels that the network hears together.
    segment_s: float
    min_valid_s: float  # The least valid sound that a segment is judged on.
    persistence: int = 3  # How many segments a leak must last, unless the caller says otherwise.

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

    @property
    def min_leak_s(self) -> float:
        return self.persistence * self.segment_windows * self.window_s

    @cached_property
    def batch(self) -> int:
        """How many windows to work on at once: enough to share the overheads, few enough to stay in the cache."""
        return max(1, min(32, 640_000 // (self.microphones * self.window)))

    @cached_property
    def window_shape(self) -> tuple[int, ...]:
        """The shape of one window as the network's user passes it."""
        return (self.window,) if self.microphones == 1 else (self.microphones, self.window)

    @property
    def hears_level(self) -> bool:
        """Whether the network's score depends on the gain. It is then given the level relative to the baseline."""
        return False

    @property
    def keep_hz(self) -> float | None:
        """The highest frequency that resampling must leave intact; None for all that the rates allow."""
        return None

    @property
    @abstractmethod
    def lowest_rate(self) -> float:
        """The slowest sampling, in Hz, that holds enough of the band."""

    @property
    @abstractmethod
    def bands(self) -> Bands:
        """Those of its quiet spectrum."""

    @abstractmethod
    def inputs(self, windows: Floats) -> Inputs:
        """The network's inputs for windows of shape (n, *window_shape). This is the hot path.

        A window with a non-finite sample puts a NaN in the smallest input.
        """

    @abstractmethod
    def analyse(self, windows: Floats, members: NDArray[np.intp], gains: Floats | None) -> tuple[Inputs, Floats]:
        """Network inputs and physical measures of single-channel windows, (m, window).

        Each row of `members`, (n, microphones), lists the windows that the network hears together. With one microphone
        it is every window, in order. The inputs have n rows; the measures have m, and any further axes. `gains`,
        (m, 1) or (1, 1), multiply what the network hears, not the measures; they are None unless it `hears_level`.
        """

    @abstractmethod
    def evidence(self, measures: Floats, rate: float, clipped: float, usual_db: Levels) -> tuple[Evidence, Levels]:
        """From the measures of one channel's valid windows in a segment: its cues, and its quiet spectrum.

        Every cue is finite, and `spread_db` is among them. The spectrum is in dB re full scale, with NaN for a band
        that a recording at `rate` does not hold. `clipped` is the share of the windows that are, and `usual_db` is the
        baseline's spectrum, for cues of the added sound.
        """

    @classmethod
    def remembered_cues(cls) -> list[str]:
        """Those whose usual values a baseline keeps."""
        compared = {BELOW_BAND.name, COHERENCE.name, *(g.cue for g in cls.guards if g.no_leak[1] < math.inf)}
        return [EIGHT_BITS, *(cue.name for cue in (NETWORK, *cls.cues) if cue.towards_leak or cue.name in compared)]

    def describe(self, evidence: Evidence) -> list[Reason]:
        """The evidence in plain sentences."""
        return []

    def input_names(self) -> dict[str, tuple[str, ...]]:
        """By input, a name for each place along its first axis after the batch. Raw samples have none."""
        return {}

    def missing_band(self, evidence: Evidence) -> str | None:
        """Why the band cannot be heard in the segment although its rate would hold it, if so."""
        return None

    def to_dict(self) -> dict[str, Any]:
        return {"method": self.method, **asdict(self)}
