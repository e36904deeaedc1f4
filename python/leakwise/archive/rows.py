"""From a result to the rows of a table."""

import math
from collections.abc import Iterator
from datetime import timedelta
from itertools import zip_longest
from typing import Any, Literal

from leakwise._support.errors import LeakwiseError
from leakwise._support.text import as_text
from leakwise.detection.result import ChannelResult, Result

Per = Literal["recording", "channel", "event", "window"]
ResultRow = dict[str, Any]
# A recording's values in column order, and for each of its finer rows the values named in DETAILS.
Record = tuple[list[Any], list[list[Any]]]

_FIRST_COLUMNS: dict[str, type] = {
    "path": str,
    "status": str,
    "verdict": str,
    "probability": float,
    "start_time": str,
    "duration_s": float,
    "sample_rate": float,
    "floor_db": float,
    "spread_db": float,
    "model": str,
    "message": str,
    "reasons": str,
    "device": str,
    "clipped": bool,
    "missing": bool,
}
# These stand last, so that programs which count columns still find those of version 0.1.0.
LATER_COLUMNS: dict[str, type] = {"quiet_spectrum": str, "excess_db": float, "reason_codes": str}
RECORDING_COLUMNS = _FIRST_COLUMNS | LATER_COLUMNS
_ADDED_COLUMNS: dict[str, dict[str, type]] = {
    "recording": {},
    "channel": {"channel": int},
    "event": {"channel": int, "start_s": float, "end_s": float, "event_time": str},
    "window": {"channel": int, "start_s": float, "score": float},
}
DETAILS = {
    "recording": (),
    "channel": (
        "channel",
        "status",
        "verdict",
        "probability",
        "floor_db",
        "spread_db",
        "message",
        "clipped",
        "quiet_spectrum",
        "excess_db",
    ),
    "event": ("channel", "start_s", "end_s", "event_time", "probability"),
    "window": ("channel", "start_s", "score"),
}
PERS = tuple(DETAILS)


def columns(per: str) -> dict[str, type]:
    if per not in PERS:
        raise LeakwiseError(f"per={per!r} is not a kind of row. Give {', '.join(PERS)}.")
    return _FIRST_COLUMNS | _ADDED_COLUMNS[per] | LATER_COLUMNS


def to_record(result: Result, per: str) -> Record:
    values = [
        as_text(result.path or ""),
        result.status,
        result.verdict,
        _rounded(result.probability, 4),
        result.start_time.isoformat() if result.start_time else None,
        _rounded(result.duration_s, 6),
        _rate(result.sample_rate),
        _rounded(result.floor_db, 2),
        _rounded(result.spread_db, 2),
        as_text(result.model),
        as_text(result.message) or None,
        " ".join(result.reasons) or None,
        result.device,
        bool(result.clipped),
        False,
        *_spectrum_values(result),
        " ".join(result.reason_codes) or None,
    ]
    return values, [] if per == "recording" else list(_details(result, per))


def _spectrum_values(result: Result | ChannelResult) -> tuple[str | None, float | None]:
    return result.quiet_spectrum.to_text() if result.quiet_spectrum else None, _rounded(result.excess_db, 2)


def _details(result: Result, per: str) -> Iterator[list[Any]]:
    if per == "event":
        for event in sorted(result.events, key=lambda event: (event.channel, event.start)):
            clock = (result.start_time + timedelta(seconds=event.start)).isoformat() if result.start_time else None
            times = _rounded(event.start, 6), _rounded(event.end, 6)
            yield [event.channel, *times, clock, _rounded(event.probability, 4)]
        return
    for channel in result.channels:
        if per == "channel":
            levels = (_rounded(channel.evidence.get(name), 2) for name in ("floor_db", "spread_db"))
            message = as_text(channel.message if channel.status != "ok" and channel.message else result.message) or None
            judgement = channel.status, channel.verdict, _rounded(channel.probability, 4)
            yield [channel.channel, *judgement, *levels, message, bool(channel.clipped), *_spectrum_values(channel)]
        else:
            for time, score in zip(channel.window_times.tolist(), channel.window_scores.tolist(), strict=True):
                yield [channel.channel, round(time, 6), _rounded(score, 6)]


def recording_row(values: list[Any]) -> ResultRow:
    """A record's values by column. One that an earlier version stored lacks the later columns."""
    return dict(zip_longest(RECORDING_COLUMNS, values))


def to_rows(record: Record, per: str) -> Iterator[ResultRow]:
    """Every recording gives at least one row, so that one without events, or unjudged, is never lost from view."""
    values, details = record
    row = dict.fromkeys(columns(per)) | recording_row(values)
    if not details:
        yield row
        return
    if per == "window" or (per == "channel" and len(details) > 1):
        row["reasons"] = row["reason_codes"] = None  # They explain the recording's verdict, not this row's.
    if per == "window":
        row["quiet_spectrum"] = None
    for detail in details:
        yield row | dict(zip(DETAILS[per], detail, strict=False))


def _rounded(value: float | None, places: int) -> float | None:
    return round(float(value), places) if value is not None and math.isfinite(value) else None


def _rate(rate: float | None) -> float | None:
    return int(rate) if rate is not None and rate == int(rate) else _rounded(rate, 6)
