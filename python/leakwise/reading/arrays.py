"""Bare arrays of samples: headerless raw files, and NumPy's .npy."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakwise.reading import limits
from leakwise.reading.column_decoding import decode_columns
from leakwise.reading.columns import Column, matrix_readers
from leakwise.reading.decoding import Decoded, FileFault, Request, interleaved_blocks, sample_bytes, sample_type
from leakwise.reading.leftovers import note_leftovers


def decode_raw(request: Request) -> Decoded:
    hints = request.hints
    if hints.dtype is None:
        rate = "" if hints.sample_rate else " and the sample rate with --rate (sample_rate=)"
        raise FileFault(f"The file has no header. Give the type of its samples with --dtype (dtype=){rate}.")
    dtype, channels = sample_type(hints.dtype), hints.channels or 1
    frames, spare = divmod(request.file.size, channels * sample_bytes(dtype))
    if spare:
        request.notes.add_missing("The file ends inside a frame: it is cut short, or its type or channels are wrong.")
    return Decoded(hints.rate(), channels, frames, interleaved_blocks(request.file, 0, frames, channels, dtype))


def decode_npy(request: Request) -> Decoded:
    file: Any = request.file
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, fortran_order, dtype = read_header(file)
    if dtype.kind not in "iuf":
        raise FileFault(f"The array holds {dtype}, not real numbers.")
    start = file.tell()
    end = start + math.prod(shape) * dtype.itemsize
    if end > file.size:
        raise FileFault(f"The file is cut short: it is too small for its array of shape {shape}.")
    note_leftovers(file, end, request.notes)
    channels, frames, time_first = _layout(shape, request.hints.channels)

    def read_values(first: int, count: int) -> NDArray[Any]:
        return np.frombuffer(file.read_at(start + first * dtype.itemsize, count * dtype.itemsize), dtype)

    def read_rows(first: int, count: int) -> NDArray[Any]:
        if time_first != fortran_order:
            return read_values(first * channels, count * channels).reshape(count, channels).T
        return np.stack([read_values(channel * frames + first, count) for channel in range(channels)])

    return decode_columns([Column("", frames, read, dtype) for read in matrix_readers(read_rows, channels)], request)


def _layout(shape: tuple[int, ...], channels: int | None) -> tuple[int, int, bool]:
    """Channels, frames and whether time is the first axis. It is the last, unless `channels` says otherwise."""
    if len(shape) not in (1, 2):
        raise FileFault(f"The array has shape {shape}. A recording has one or two axes.")
    if len(shape) == 1 or 1 in shape:
        return 1, math.prod(shape), False
    time_first = channels == shape[1] != shape[0]
    if shape[time_first] > limits.MAX_CHANNELS:
        raise FileFault(
            f"The array has shape {shape}, but (channels, samples) is expected, with at most {limits.MAX_CHANNELS} "
            "channels. If it is transposed, say how many channels it has with --channels (channels=)."
        )
    return shape[time_first], shape[not time_first], time_first
