"""What scoring returns. A recording that could not be judged never reads as "no leak"."""

import math
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakwise.model.verdicts import Status, Verdict


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    """A stretch judged to leak, in seconds from the first sample."""

    start: float
    end: float
    channel: int
    probability: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Segment:
    """The verdict on one stretch of one channel, in seconds from the first sample."""

    start: float
    end: float
    verdict: Verdict
    probability: float
    sounds_like_leak: bool  # What the evidence that needs no level says.
    evidence: dict[str, float]


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class ChannelResult:
    """One channel's own verdict and evidence. The score of an invalid window is NaN."""

    channel: int
    status: Status
    verdict: Verdict | None = None
    probability: float | None = None
    message: str = ""
    evidence: dict[str, float] = field(default_factory=dict)  # Of the segment that best represents the verdict.
    clipped: bool = False
    segments: tuple[Segment, ...] = ()
    window_times: NDArray[np.float64]  # Starts, in seconds from the first sample.
    window_scores: NDArray[np.float32]

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON: the score of an invalid window is null."""
        return asdict(self) | {
            "segments": [asdict(segment) for segment in self.segments],
            "window_times": self.window_times.tolist(),
            "window_scores": [None if math.isnan(score) else score for score in self.window_scores.tolist()],
        }


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Result:
    """The outcome for one recording, or for the stretch of a stream from `offset_s` on."""

    status: Status
    model: str  # Name and hash, as in "water@1a2b3c4d".
    verdict: Verdict | None = None
    probability: float | None = None
    message: str = ""  # Why there is no verdict; beside a verdict, damage, clipping, dead channels or simulation.
    reasons: tuple[str, ...] = ()
    events: tuple[Event, ...] = ()
    channels: tuple[ChannelResult, ...] = ()
    floor_db: float | None = None  # The level of the quiet stretches, in dB re full scale.
    spread_db: float | None = None  # Loud stretches over quiet ones.
    clipped: bool = False
    path: str | None = None
    device: str | None = None  # The recorder's id, where the file states one.
    start_time: datetime | None = None  # The clock time of the first sample.
    offset_s: float = 0.0
    duration_s: float | None = None
    sample_rate: float | None = None

    def __post_init__(self) -> None:
        judged = self.status == "ok"
        if judged != (self.verdict is not None) or judged != (self.probability is not None):
            raise ValueError(f"status={self.status!r}: give a verdict and a probability exactly when it is 'ok'.")

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON: no NaN, no arrays, the clock time in ISO 8601."""
        return {name: getattr(self, name) for name in self.__slots__} | {
            "start_time": self.start_time.isoformat() if self.start_time else None,
            "reasons": list(self.reasons),
            "events": [asdict(event) for event in self.events],
            "channels": [channel.to_dict() for channel in self.channels],
        }
