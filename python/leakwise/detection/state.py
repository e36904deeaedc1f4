"""What a stream needs to carry on in another process, as a few kilobytes."""

import json
import zlib
from dataclasses import dataclass
from typing import Any

from leakwise._support.errors import LeakwiseError
from leakwise._support.records import from_record, to_record
from leakwise.detection.events import Alarm
from leakwise.detection.result import Segment

FORMAT_VERSION = 1
_MARK = b"leakwise stream "
_MOST_BYTES = 16 << 20  # Unpacked.


@dataclass(frozen=True, kw_only=True)
class ChannelState:
    alarm: Alarm
    segments: list[Segment]  # The latest few.


@dataclass(frozen=True, kw_only=True)
class StreamState:
    method: str
    sample_rate: float
    elapsed_s: float
    gaps: list[tuple[float, float]]  # The start and end of those among the segments.
    recent_s: float | None
    keep_s: float | None  # None for ever.
    min_leak_s: float | None
    baseline: dict[str, Any] | None
    channels: list[ChannelState]

    def to_bytes(self) -> bytes:
        record = to_record(self)
        for segment in (segment for channel in record["channels"] for segment in channel["segments"]):
            spectrum = segment["quiet_spectrum"]  # Digits that mean nothing would be most of the size.
            spectrum["levels_db"] = [level and round(level, 2) for level in spectrum["levels_db"]]
            segment["evidence"] = {name: round(value, 3) for name, value in segment["evidence"].items()}
        return b"%s%d\n%s" % (_MARK, FORMAT_VERSION, zlib.compress(json.dumps(record).encode()))

    @classmethod
    def from_bytes(cls, saved: bytes) -> StreamState:
        try:
            heading, _, packed = bytes(saved).partition(b"\n")
            if not heading.startswith(_MARK):
                raise ValueError("it lacks the heading")
            if (version := int(heading.removeprefix(_MARK))) > FORMAT_VERSION:
                raise LeakwiseError(f"The stream's state has format {version}, newer than this leakwise. Upgrade it.")
            unpacker = zlib.decompressobj()
            text = unpacker.decompress(packed, _MOST_BYTES)
            if not unpacker.eof:
                raise ValueError("it is cut short or too large")
            return from_record(json.loads(text), cls)
        except (RecursionError, TypeError, ValueError, zlib.error) as error:
            raise LeakwiseError(f"This is not what `Stream.state` gave ({error}). Start without it.") from error
