"""Lossy audio, and the sound track of a video, through PyAV (FFmpeg). Imported only for such a file."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import av
import numpy as np

from leakwise.reading import limits
from leakwise.reading.containers import NEGLIGIBLE_S, Coverage
from leakwise.reading.decoding import DAMAGED, Block, Decoded, FileFault, Request, as_block, block_frames, gap_blocks
from leakwise.reading.leftovers import PADDING, TAG_MARKS
from leakwise.reading.source import CallbackFile

# Only formats that hold their own sound, and no protocol: a playlist or a reference cannot make FFmpeg open anything.
_OPTIONS = {
    "format_whitelist": "aac,ac3,amr,ape,asf,avi,caf,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,ogg,wav,wv",
    "protocol_whitelist": "none",
}


def decode(request: Request) -> Decoded:
    source = CallbackFile(request.file)
    request.file.seek(0)
    try:
        with source.calling():
            container = av.open(source, "r", container_options=_OPTIONS)
            request.cleanup.callback(container.close)
    except av.FFmpegError as error:
        raise FileFault(
            "This is not audio in a form that leakwise reads, or it is damaged or cut short. "
            "If it plays, convert it to WAV or FLAC."
        ) from error
    tracks = container.streams.audio
    track = next((track for track in tracks if track.codec_context is not None), None)
    if track is None:
        raise FileFault("The file has no sound track that can be decoded.")
    if len(tracks) > 1:
        request.notes.add_missing(f"The file has {len(tracks)} sound tracks, and only one was read.")
    track.codec_context.thread_count = 1
    track.codec_context.options = {"err_detect": "crccheck+explode"} if track.name == "flac" else {}
    frames = _frames(container, track, request)
    with source.calling():
        first = next(frames, None)  # Headers can be wrong about the rate, as in HE-AAC.
    if first is None:
        raise FileFault("None of the sound could be decoded: the file is damaged or cut short.")
    channels = len(first.layout.channels)
    end_s = _track_end_s(container, track)
    pieces = _pieces(chain([first], frames), first.sample_rate, channels, end_s, request)
    return Decoded(first.sample_rate, channels, None, _joined(pieces, channels, source))


def _frames(container: Any, track: Any, request: Request) -> Iterator[Any]:
    """The frames that decode. FFmpeg skips in silence what it cannot use, so the packets are accounted for."""
    coverage = Coverage(container, track)
    try:
        for packet in container.demux():
            coverage.add(packet)
            if packet.stream.index != track.index:
                continue
            try:
                yield from packet.decode()
                is_damaged = packet.is_corrupt
            except av.FFmpegError:
                content = bytes(packet).lstrip(
                    PADDING
                )  # Tags and padding lie between joined files, and after the last.
                is_damaged = bool(content) and not content.startswith(TAG_MARKS)
            if is_damaged:
                request.notes.add_missing(DAMAGED)
    except av.FFmpegError:
        request.notes.add_missing("The rest of the file could not be decoded: it is damaged, or changes its format.")
    else:
        coverage.note_missing(request.file, request.notes)


def _track_end_s(container: Any, track: Any) -> float:
    """Where the sound ends inside its last frame, which the encoder filled up. Only MP4 leaves that to us."""
    if not container.format.name.startswith("mov") or not track.duration:
        return 0.0
    return float(((track.start_time or 0) + track.duration) * track.time_base)


def _pieces(frames: Iterator[Any], rate: int, channels: int, end_s: float, request: Request) -> Iterator[Block]:
    """Each frame's samples, with a gap wherever the frames' times skip."""
    expected_s = None
    for frame in frames:
        if (frame.sample_rate, len(frame.layout.channels)) != (rate, channels):
            raise FileFault(
                f"The sound changes part-way from {channels} channel(s) at {rate} Hz to {len(frame.layout.channels)} "
                f"at {frame.sample_rate} Hz. Split the file there."
            )
        samples = frame.to_ndarray()
        samples = samples if frame.format.is_planar else samples.reshape(-1, channels).T
        if (start_s := frame.time) is not None:
            if expected_s is not None and start_s - expected_s > NEGLIGIBLE_S:
                request.notes.add_missing(DAMAGED)
                yield from gap_blocks(channels, round(min(start_s - expected_s, limits.MAX_SKIPPED_S) * rate))
            expected_s = start_s + frame.samples / rate
            if start_s < end_s < expected_s:
                samples = samples[:, : round((end_s - start_s) * rate)]
        yield as_block(samples)


def _joined(pieces: Iterator[Block], channels: int, source: CallbackFile) -> Iterator[Block]:
    while True:
        held, frames = [], 0
        with source.calling():
            while frames < block_frames(channels) and (piece := next(pieces, None)) is not None:
                held.append(piece)
                frames += piece.shape[1]
        if not held:
            return
        yield np.concatenate(held, axis=1)
