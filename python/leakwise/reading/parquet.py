"""Samples in a Parquet table."""

from typing import Any

import numpy as np

from leakwise._support.extras import require
from leakwise.reading import limits
from leakwise.reading.column_decoding import decode_columns
from leakwise.reading.columns import Column, Spool
from leakwise.reading.decoding import Decoded, FileFault, Request, check_length
from leakwise.reading.headings import is_rate
from leakwise.reading.leftovers import holds_mark

_BATCH_ROWS = 1 << 16
_TICKS_PER_S = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def open_table(file: Any) -> Any:
    return require("pyarrow.parquet", "formats", "Reading a Parquet file").ParquetFile(file, pre_buffer=False)


def decode(request: Request) -> Decoded:
    table = open_table(request.file)
    _check_whole(table.metadata, request)
    schema = table.schema_arrow
    rate = next((float(value) for key, value in (schema.metadata or {}).items() if is_rate(key.decode())), None)
    columns = [_column(field, rate) for field in schema]
    spools = {i: Spool(request.cleanup, len(columns)) for i, column in enumerate(columns) if not column.unusable}
    zeros: dict[int, int] = {}
    for batch in table.iter_batches(_BATCH_ROWS, use_threads=False):
        for position, spool in spools.items():
            values, column = batch.column(position), columns[position]
            if column.is_clock:
                ticks = values.cast("int64")
                if position not in zeros:
                    zeros[position] = ticks[0].as_py() or 0
                    column.start_time = _start_time(values)
                spool.append((ticks.to_numpy(zero_copy_only=False) - zeros[position]) / _TICKS_PER_S[values.type.unit])
            else:
                spool.append(values.cast("float64", safe=False).to_numpy(zero_copy_only=False))
    for position, spool in spools.items():
        columns[position].length, columns[position].read = spool.length, spool.read
    return decode_columns(columns, request)


def _check_whole(metadata: Any, request: Request) -> None:
    if metadata.num_columns > limits.MAX_COLUMNS:
        raise FileFault(f"The table has over {limits.MAX_COLUMNS} columns. Write one sample on each row.")
    if not metadata.num_rows:
        raise FileFault("The file holds no samples.")
    check_length(metadata.num_rows / limits.MAX_SAMPLE_RATE, request.hints.max_seconds)
    # A footer describes the last of several joined files, and would be applied to the first.
    last_group = metadata.row_group(metadata.num_row_groups - 1)
    if holds_mark(request.file, last_group.column(metadata.num_columns - 1).data_page_offset, (b"PAR1PAR1",)):
        raise FileFault("The Parquet file has another joined to it. Save each by itself.")


def _column(field: Any, rate: float | None) -> Column:
    from pyarrow import types

    column = Column(field.name, rate=rate, dtype=np.dtype(float))
    column.unit = (field.metadata or {}).get(b"unit", b"").decode(errors="replace")
    if types.is_timestamp(field.type) or types.is_duration(field.type) or types.is_time64(field.type):
        column.is_clock = True
    elif types.is_integer(field.type):
        column.dtype = np.dtype(str(field.type))
    elif types.is_float32(field.type):
        column.dtype = np.dtype(np.float32)
    elif not (types.is_floating(field.type) or types.is_decimal(field.type)):
        column.may_be_sound = types.is_nested(field.type) or types.is_binary(field.type)
        column.unusable = "not one number a row" if column.may_be_sound else "not numbers"
    return column


def _start_time(values: Any) -> Any:
    import pyarrow

    if not pyarrow.types.is_timestamp(values.type):
        return None
    return values[:1].cast(pyarrow.timestamp("us", values.type.tz), safe=False)[0].as_py()
