"""National Instruments' TDMS files, with the properties of LabVIEW's waveforms."""

from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakwise._support.extras import require
from leakwise.reading.column_decoding import decode_columns
from leakwise.reading.columns import Column
from leakwise.reading.decoding import CUT_SHORT, Decoded, Request, whole_rate
from leakwise.reading.headings import is_frequency, seconds_in
from leakwise.reading.source import SourceFile

_LEAD_IN_BYTES = 28
_BIG_ENDIAN = 1 << 6
_EPOCH = np.datetime64("1904-01-01")
_SECOND = np.timedelta64(1, "s")


def decode(request: Request) -> Decoded:
    nptdms = require("nptdms", "formats", "Reading a TDMS file")
    tdms = request.cleanup.enter_context(nptdms.TdmsFile.open(request.file))
    groups = [group for group in tdms.groups() if group.channels()]
    columns = [
        _column(channel, group.name if len(groups) > 1 else "") for group in groups for channel in group.channels()
    ]
    if not _ends_with_segment(request.file):
        request.notes.add_missing(CUT_SHORT)
        for column in columns:  # The last segment holds more of some channels than of others.
            alike = [other for other in columns if (other.group, other.rate) == (column.group, column.rate)]
            column.length = min((other.length for other in alike if other.length), default=0)
    return decode_columns(columns, request)


def _ends_with_segment(file: SourceFile) -> bool:
    """npTDMS passes over a last segment that is cut inside its header."""
    position = 0
    while position + _LEAD_IN_BYTES <= file.size:
        lead_in = file.read_at(position, _LEAD_IN_BYTES)
        position += _LEAD_IN_BYTES + int.from_bytes(lead_in[12:20], "big" if lead_in[4] & _BIG_ENDIAN else "little")
    return position == file.size


def _column(channel: Any, group: str) -> Column:
    properties = channel.properties
    column = Column(channel.name, len(channel), channel.read_data, channel.dtype, group)
    column.unit = str(properties.get("unit_string", "")).strip()
    x_unit = str(properties.get("wf_xunit_string", "")).strip()
    unit_s = seconds_in(x_unit or "s")
    if not column.length:
        column.unusable = "empty"
    elif channel.dtype.kind == "M":
        _read_as_clock(column, channel)
    elif channel.dtype.kind not in "iuf":
        column.unusable = "not real numbers"
    elif is_frequency(x_unit):
        column.unusable = "a spectrum"
    elif unit_s:
        step_s = properties.get("wf_increment", 0) * unit_s
        if step_s > 0 and step_s != 1:  # LabVIEW writes an increment of 1 when it was given none.
            column.rate = whole_rate(1 / step_s, 1e-7)
        column.start_s = properties.get("wf_start_offset", 0.0) * unit_s
        if isinstance(start := properties.get("wf_start_time"), np.datetime64):
            column.start_time = _clock_time(start)
            column.start_s += 0.0 if column.start_time else float((start - _EPOCH) / _SECOND)
    return column


def _read_as_clock(column: Column, channel: Any) -> None:
    start = channel.read_data(0, 1)[0]

    def read(first: int, count: int) -> NDArray[np.float64]:
        return np.asarray((channel.read_data(first, count) - start) / _SECOND)

    column.read, column.is_clock, column.start_time = read, True, _clock_time(start)


def _clock_time(stamp: np.datetime64) -> datetime | None:
    if stamp < np.datetime64("1971"):  # Times near the epoch are relative, or not set.
        return None
    time: datetime = stamp.astype("datetime64[us]").item()
    return time.replace(tzinfo=UTC)
