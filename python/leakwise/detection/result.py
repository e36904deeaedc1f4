"""What scoring returns. A recording that could not be judged never reads as "no leak"."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from leakwise._support.errors import LeakwiseError
from leakwise._support.records import AsNumbers, from_record, json_schema, to_record
from leakwise.detection.spectrum import QuietSpectrum
from leakwise.model.verdicts import Status, Verdict
from leakwise.recipes.reasons import ReasonCode


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    """A stretch judged to leak.

    Attributes
    ----------
    start, end : float
        In seconds from the first sample.
    channel : int
        The channel, from 0. Where several microphones of one node hear it, the first of those that hear it loudest.
    probability : float
        The mean over its segments.

    Examples
    --------
    >>> event = Event(start=30.0, end=90.0, channel=0, probability=0.9)
    >>> event.end - event.start
    60.0
    """

    start: float
    end: float
    channel: int
    probability: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Segment:
    """The verdict on one stretch of one channel: 10 s of water sound, or 1 s of ultrasound.

    Attributes
    ----------
    start, end, heard_s : float
        Seconds from the first sample, and the seconds of sound between them, without any gaps.
    verdict, probability, quiet_spectrum
        As in `Result`.
    may_be_leak : bool
        Whether it is a leak, or could be one at another gain or but for its `doubt`.
    doubt, doubt_code : str
        Why it is `unsure` and what would settle it; and the stable word for that, or None.
    evidence : dict
        The measures that the verdict rests on, by name.

    Examples
    --------
    >>> import leakwise
    >>> clip = next(leakwise.simulate_water(1, seconds=20))
    >>> result = leakwise.Detector("water").score(clip.samples, clip.sample_rate)
    >>> [(segment.start, segment.end) for segment in result.channels[0].segments]
    [(0.0, 10.0), (10.0, 20.0)]
    """

    start: float
    end: float
    heard_s: float
    verdict: Verdict
    probability: float
    may_be_leak: bool
    doubt: str
    doubt_code: ReasonCode | None = None
    evidence: dict[str, float]
    quiet_spectrum: QuietSpectrum


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class ChannelResult:
    """One channel's own verdict and evidence.

    Attributes
    ----------
    channel : int
        Counted from 0.
    name, unit : str
        As a table or an instrument's file gives them; otherwise empty.
    status, verdict, probability, message, clipped, quiet_spectrum, excess_db
        As in `Result`, for this channel alone.
    evidence : dict
        That of the segment which best represents the verdict.
    segments : tuple of Segment
    window_times, window_scores : ndarray
        Each window's start in seconds, and the network's score for it; NaN for an invalid window.

    Examples
    --------
    >>> import leakwise
    >>> clip = next(leakwise.simulate_water(1, seconds=2))
    >>> leakwise.Detector("water").score(clip.samples, clip.sample_rate).channels[0].window_times
    array([0. , 0.5, 1. , 1.5])
    """

    channel: int
    name: str = ""
    unit: str = ""
    status: Status
    verdict: Verdict | None = None
    probability: float | None = None
    message: str = ""
    evidence: dict[str, float] = field(default_factory=dict)
    clipped: bool = False
    quiet_spectrum: QuietSpectrum | None = None
    excess_db: float | None = None
    segments: tuple[Segment, ...] = ()
    window_times: Annotated[NDArray[np.float64], AsNumbers()]
    window_scores: Annotated[NDArray[np.float32], AsNumbers()]

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON: the score of an invalid window is null."""
        return to_record(self)


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Result:
    """The outcome for one recording, or for the stretch of a stream from `offset_s` on.

    Attributes
    ----------
    status : str
        "ok", or why there is no verdict: "too_short", "no_signal", "unsupported" or "unreadable".
    verdict, probability
        "leak", "no_leak" or "unsure", and the probability of a leak if half of all recordings leaked. Both are None
        unless the status is "ok".
    reasons, reason_codes : tuple of str
        What the verdict rests on, as sentences and as a stable word for each. The first supports the verdict; for
        "unsure" it says what stands in the way, and what would settle it.
    message : str
        Why there is no verdict; beside a verdict, any damage, clipping, dead channel or simulated training.
    events : tuple of Event
    channels : tuple of ChannelResult
    quiet_spectrum : QuietSpectrum
        Of the channel and segment that decided, as are the next three.
    floor_db, spread_db, excess_db : float
        The level of the quiet stretches in dB re full scale; the loud stretches over them; and the floor over the
        baseline's, which is None without a baseline.
    clipped : bool
    model, path, device, start_time, offset_s, duration_s, sample_rate
        The model's name and hash; where the sound came from; and the time covered, from the first sample.

    Examples
    --------
    >>> import leakwise
    >>> result = leakwise.Detector("water").score(np.zeros(80_000), 8000)
    >>> result.status, result.verdict
    ('no_signal', None)
    >>> Result.from_dict(result.to_dict()).status
    'no_signal'
    """

    status: Status
    model: str
    verdict: Verdict | None = None
    probability: float | None = None
    message: str = ""
    reasons: tuple[str, ...] = ()
    reason_codes: tuple[ReasonCode, ...] = ()
    events: tuple[Event, ...] = ()
    channels: tuple[ChannelResult, ...] = ()
    floor_db: float | None = None
    spread_db: float | None = None
    excess_db: float | None = None
    quiet_spectrum: QuietSpectrum | None = None
    clipped: bool = False
    path: str | None = None
    device: str | None = None
    start_time: datetime | None = None
    offset_s: float = 0.0
    duration_s: float | None = None
    sample_rate: float | None = None

    def __post_init__(self) -> None:
        judged = self.status == "ok"
        if judged != (self.verdict is not None) or judged != (self.probability is not None):
            raise ValueError(f"status={self.status!r}: give a verdict and a probability exactly when it is 'ok'.")

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON, as `json_schema` describes it: no NaN, no arrays, the clock time in ISO 8601."""
        # Text stays out of the encoder, since a file's name need not be valid Unicode.
        values = {name: getattr(self, name) for name in self.__slots__}
        nested = to_record({name: values[name] for name in ("events", "channels", "quiet_spectrum")})
        start_time = self.start_time.isoformat() if self.start_time else None
        lists = {"reasons": list(self.reasons), "reason_codes": list(self.reason_codes)}
        return values | nested | lists | {"start_time": start_time}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """The result that `to_dict` was called on."""
        try:
            result = from_record(stored, cls)
        except ValueError as error:
            raise LeakwiseError(f"This is not a result as `Result.to_dict` gives it: {error}") from error
        unrecorded: ReasonCode = "unrecorded"  # Version 0.2.0 stored no codes.
        return replace(result, reason_codes=result.reason_codes or (unrecorded,) * len(result.reasons))

    @classmethod
    def json_schema(cls) -> dict[str, Any]:
        """The JSON Schema (draft 2020-12) of what `to_dict` gives."""
        return json_schema(cls)
