"""What a WAV file says of itself in GUANO (version 1.0) and Broadcast WAV (EBU Tech 3285) chunks."""

import math
import re
from datetime import datetime

from leakwise.reading.decoding import Decoded, FileFault

METADATA_CHUNKS = (b"guan", b"LIST", b"bext")

_BEXT_DATE_AND_TIME = slice(320, 338)
_BEXT_STAMP = re.compile(rb"(\d{4})\D(\d\d)\D(\d\d)([ \d]\d)\D(\d\d)\D(\d\d)")  # Any separator is allowed.


def apply_metadata(decoded: Decoded, chunks: dict[bytes, bytes]) -> None:
    """Set the start time, the device and, for a time-expanded recording, the true rate."""
    lines = chunks.get(b"guan", b"").decode(errors="replace").split("\n")
    guano = {key.strip(): value.strip(" \t\r\0") for key, _, value in (line.partition(":") for line in lines)}
    decoded.start_time = iso_time(guano.get("Timestamp", "")) or _broadcast_time(chunks.get(b"bext", b""))
    decoded.device = guano.get("Serial") or None
    decoded.sample_rate = _recorded_rate(decoded.sample_rate, guano)


def iso_time(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None


def _broadcast_time(bext: bytes) -> datetime | None:
    match = _BEXT_STAMP.fullmatch(bext[_BEXT_DATE_AND_TIME])
    if not match:
        return None
    year, month, day, hour, minute, second = map(int, match.groups())
    is_set = year > 1970  # Writers with no clock put in their epoch.
    return iso_time(f"{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}") if is_set else None


def _recorded_rate(header_rate: float, guano: dict[str, str]) -> float:
    """A time-expanded file's header gives the rate for listening, which is `TE` times too slow."""
    if not guano.get("TE") or _number(guano.get("Samplerate", "")) == header_rate:
        return header_rate
    factor = _number(guano["TE"])
    if not factor >= 0:
        raise FileFault(f"The GUANO time expansion, TE: {guano['TE'][:20]!r}, is no factor, so the rate is not known.")
    return header_rate * (factor or 1)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
