"""Arrays of samples: headerless raw, NumPy, MATLAB and TDMS files."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import IO, Any

import numpy as np

from leakwise._support.extras import require
from leakwise.reading import limits
from leakwise.reading.decoding import (
    Block,
    Decoded,
    FileFault,
    Request,
    as_block,
    block_frames,
    interleaved_blocks,
    read_exactly,
    sample_bytes,
    sample_type,
    whole_rate,
)

_RATE_VARIABLES = {"fs", "sr", "rate", "samplerate", "samplingrate", "samplefrequency", "samplingfrequency"}
_TIME_VARIABLES = {"t", "time", "times"}
_MATLAB_NUMBERS = {"double", "single", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))}


def decode_raw(request: Request) -> Decoded:
    hints = request.hints
    if hints.dtype is None:
        rate = "" if hints.sample_rate else " and the sample rate with --rate (sample_rate=)"
        raise FileFault(f"The file has no header. Give the type of its samples with --dtype (dtype=){rate}.")
    dtype, channels = sample_type(hints.dtype), hints.channels or 1
    frames, spare = divmod(request.size, channels * sample_bytes(dtype))
    notes = ["The file ends inside a frame: it is cut short, or its type or channel count is wrong."] if spare else []
    return Decoded(hints.rate(), channels, frames, interleaved_blocks(request.file, 0, frames, channels, dtype), notes)


def decode_npy(request: Request) -> Decoded:
    file, npy = request.file, np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, fortran_order, dtype = read_header(file)
    if dtype.kind not in "iuf":
        raise FileFault(f"The array holds {dtype}, not real numbers.")
    start = file.tell()
    if start + math.prod(shape) * dtype.itemsize > request.size:
        raise FileFault(f"The file is cut short: it is too small for its array of shape {shape}.")
    channels, frames, time_first = _layout(shape, request.hints.channels, time_first=False)
    reader = interleaved_blocks if time_first != fortran_order else _planar_blocks
    return Decoded(request.hints.rate(), channels, frames, reader(file, start, frames, channels, dtype))


def _planar_blocks(file: IO[bytes], start: int, frames: int, channels: int, dtype: Any) -> Iterator[Block]:
    step = block_frames(channels)
    for first in range(0, frames, step):
        block = np.empty((channels, min(step, frames - first)), dtype)
        for channel, row in enumerate(block):
            file.seek(start + (channel * frames + first) * dtype.itemsize)
            row[:] = np.frombuffer(read_exactly(file, row.nbytes), dtype)
        yield as_block(block)


def _layout(shape: tuple[int, ...], channels: int | None, *, time_first: bool) -> tuple[int, int, bool]:
    """Channels, frames and whether time is the first axis: by the format's custom, unless `channels` says otherwise."""
    if len(shape) not in (1, 2):
        raise FileFault(f"The array has shape {shape}. A recording has one or two axes.")
    if len(shape) == 1 or 1 in shape:
        return 1, math.prod(shape), time_first
    if channels in shape and shape[time_first] != channels:
        time_first = not time_first
    if shape[time_first] > limits.MAX_CHANNELS:
        raise FileFault(
            f"The array has shape {shape}, but {'(samples, channels)' if time_first else '(channels, samples)'} is "
            f"expected, with at most {limits.MAX_CHANNELS} channels. If it is transposed, say how many channels it "
            "has with --channels (channels=)."
        )
    return shape[time_first], shape[not time_first], time_first


def decode_mat(request: Request) -> Decoded:
    matlab = require("scipy.io", "formats", "Reading a MATLAB file")
    try:
        variables = [variable for variable in matlab.whosmat(request.file) if variable[2] in _MATLAB_NUMBERS]
    except NotImplementedError as error:
        raise FileFault("MATLAB 7.3 files are not read. Save it again with save(..., '-v7').") from error
    shapes, classes = ({variable[0]: variable[part] for variable in variables} for part in (1, 2))
    signals = [name for name, shape in shapes.items() if math.prod(shape) > 1 and name.lower() not in _TIME_VARIABLES]
    if len(signals) != 1:
        raise FileFault(
            f"Expected one numeric array, but found {', '.join(signals) or 'none'}. "
            "Save the signal by itself, with its rate as fs."
        )
    if math.prod(shapes[signals[0]]) > limits.MAX_MATLAB_SAMPLES:
        raise FileFault(f"{signals[0]} has more than {limits.MAX_MATLAB_SAMPLES:,} samples. Save it as WAV.")

    def load(name: str) -> Any:
        request.file.seek(0)
        array = matlab.loadmat(request.file, variable_names=[name])[name]
        # MATLAB stores whole-numbered doubles as integers, which must not be taken for PCM.
        is_pcm = "int" in classes[name]
        return array.astype(classes[name] if is_pcm else np.float32) if array.dtype.kind in "iu" else array

    rates = {
        float(load(name).item())
        for name, shape in shapes.items()
        if math.prod(shape) == 1 and name.lower().replace("_", "") in _RATE_VARIABLES
    }
    if len(rates) > 1:
        raise FileFault(f"The file states several sample rates: {sorted(rates)}. Keep one, as fs.")
    rate = rates.pop() if rates else request.hints.rate("The file holds no sample rate (a variable named fs).")
    channels, frames, time_first = _layout(shapes[signals[0]], request.hints.channels, time_first=True)

    def blocks() -> Iterator[Block]:
        samples = load(signals[0])
        samples = (samples.T if time_first else samples).reshape(channels, frames)
        for first in range(0, frames, block_frames(channels)):
            yield as_block(samples[:, first : first + block_frames(channels)])

    return Decoded(rate, channels, frames, blocks())


def decode_tdms(request: Request) -> Decoded:
    tdms = request.cleanup.enter_context(
        require("nptdms", "formats", "Reading a TDMS file").TdmsFile.open(request.file)
    )
    signals = [
        channel
        for group in tdms.groups()
        for channel in group.channels()
        if len(channel) and channel.dtype.kind in "iuf" and channel.name.lower() not in _TIME_VARIABLES
    ]
    signals = [channel for channel in signals if "wf_increment" in channel.properties] or signals
    if not signals:
        raise FileFault("The TDMS file has no numeric channel.")
    steps = {channel.properties.get("wf_increment") for channel in signals}
    lengths = {len(channel) for channel in signals}
    cut_short = tdms.file_status.incomplete_final_segment
    if len(steps) > 1 or (len(lengths) > 1 and not cut_short):
        names = ", ".join(channel.name for channel in signals)
        raise FileFault(f"The channels ({names}) differ in rate or length. Save each recording in its own file.")
    step, frames = steps.pop(), min(lengths)
    # LabVIEW writes an increment of 1 when it was given none.
    rate = whole_rate(1 / step, 1e-7) if step and step != 1 else request.hints.rate()

    def blocks() -> Iterator[Block]:
        for first in range(0, frames, block_frames(len(signals))):
            count = min(block_frames(len(signals)), frames - first)
            yield np.stack([as_block(channel.read_data(first, count)) for channel in signals])

    notes = ["The file is cut short; the sound that it holds was read."] if cut_short else []
    starts = [_tdms_start(channel) for channel in signals]
    earliest = min(filter(None, starts), default=None)
    offsets = tuple((start - earliest).total_seconds() if start and earliest else 0.0 for start in starts)
    return Decoded(rate, len(signals), frames, blocks(), notes, earliest, channel_offsets_s=offsets)


def _tdms_start(channel: Any) -> datetime | None:
    start = channel.properties.get("wf_start_time")
    if not isinstance(start, np.datetime64) or start < np.datetime64("1971"):  # Its epoch stands for "not set".
        return None
    time: datetime = start.astype("datetime64[us]").item()
    return time.replace(tzinfo=UTC)
