"""The clock time and recorder that a file states: GUANO, AudioMoth comments and Broadcast WAV."""

import re
from datetime import datetime

from leakwise.reading.clock import find_stamp

METADATA_CHUNKS = (b"guan", b"LIST", b"bext")

_AUDIOMOTH_TIME = re.compile(
    r"Recorded at (\d\d:\d\d:\d\d(?:\.\d+)?) (\d\d)/(\d\d)/(\d{4}) \(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)"
)
_AUDIOMOTH_ID = re.compile(r"AudioMoth ([0-9A-F]{16})")
_BEXT_DATE, _BEXT_TIME = slice(320, 330), slice(330, 338)  # EBU Tech 3285.


def read_metadata(chunks: dict[bytes, bytes]) -> tuple[datetime | None, str | None]:
    """The start time and device id in a WAV file's chunks."""
    guano, info, bext = (chunks.get(name, b"") for name in METADATA_CHUNKS)
    lines = guano.decode(errors="replace").splitlines()
    fields = {key.strip(): value.strip(" \0") for key, _, value in (line.partition(":") for line in lines)}
    comment_time, comment_device = read_comment(info.decode("latin-1"))
    start = find_stamp(fields.get("Timestamp", "")) or comment_time
    return start or find_stamp((bext[_BEXT_DATE] + b" " + bext[_BEXT_TIME]).decode("latin-1")), (
        fields.get("Serial") or comment_device
    )


def read_comment(text: str) -> tuple[datetime | None, str | None]:
    """The start time and device id in an AudioMoth's comment, which survives conversion to FLAC."""
    start = None
    if match := _AUDIOMOTH_TIME.search(text):
        time, day, month, year, sign, hours, minutes = match.groups()
        start = find_stamp(f"{year}-{month}-{day}T{time}{sign or '+'}{int(hours or 0):02}:{minutes or '00'}")
    device = _AUDIOMOTH_ID.search(text)
    return start, device[1] if device else None
