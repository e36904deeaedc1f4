"""WAV files. We walk the chunks ourselves, because libsndfile passes over files cut short or never closed."""

import re
import struct
from typing import IO, NamedTuple

import numpy as np

from leakwise.reading.decoding import INT24, Decoded, FileFault, Request, interleaved_blocks
from leakwise.reading.metadata import METADATA_CHUNKS, read_metadata

_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_SAMPLE_TYPES = {
    (_PCM, 1): np.dtype("u1"),
    (_PCM, 2): np.dtype("<i2"),
    (_PCM, 3): INT24,
    (_PCM, 4): np.dtype("<i4"),
    (_FLOAT, 4): np.dtype("<f4"),
    (_FLOAT, 8): np.dtype("<f8"),
}
_UNSET_SIZES = (0xFFFFFFFF, 0x7FFFFFFF, 2**64 - 1)
_CHUNK_NAME = re.compile(rb"[A-Za-z_][A-Za-z0-9_ ]{3}")
_MAX_CHUNKS = 1000
_MAX_KEPT_BYTES = 1 << 16
_HARMLESS_TAIL_BYTES = 4096  # Padding to a disk block, or a tag.


class _Layout(NamedTuple):
    chunks: dict[bytes, bytes]
    start: int  # Of the samples, in bytes.
    length: int
    notes: list[str]


def decode(request: Request) -> Decoded:
    order = ">" if request.file.read(12).startswith(b"RIFX") else "<"
    chunks, start, length, notes = _walk(request.file, request.size, order)
    header = chunks.get(b"fmt ", b"")
    if len(header) < 16:
        raise FileFault("The WAV header does not describe its samples (no whole fmt chunk).")
    encoding, channels, rate, _, frame_bytes, bits = struct.unpack_from(order + "HHIIHH", header)
    if encoding == _EXTENSIBLE and len(header) >= 28:
        encoding = struct.unpack_from(order + "I", header, 24)[0]
    width = (bits + 7) // 8
    if encoding in (_PCM, _FLOAT) and frame_bytes != channels * width:
        raise FileFault(
            f"The WAV header contradicts itself: {channels} channel(s) of {bits} bits in frames of {frame_bytes} "
            "bytes. Export it again as plain 16-, 24- or 32-bit WAV."
        )
    dtype = _SAMPLE_TYPES.get((encoding, width))
    if dtype is not None and order == "<":
        frames = length // max(frame_bytes, 1)
        decoded = Decoded(rate, channels, frames, interleaved_blocks(request.file, start, frames, channels, dtype))
    else:
        from leakwise.reading import sndfile

        request.file.seek(0)
        decoded = sndfile.decode(request)
    decoded.notes += notes
    if len(chunks) > 1:
        decoded.start_time, decoded.device = read_metadata(chunks)
    return decoded


def _walk(file: IO[bytes], size: int, order: str) -> _Layout:
    chunks: dict[bytes, bytes] = {}
    notes: list[str] = []
    start = length = 0
    position = 12
    for _ in range(_MAX_CHUNKS):
        if position + 8 > size:
            break
        file.seek(position)
        name, declared = struct.unpack(order + "4sI", file.read(8))
        position += 8
        if name == b"data" and not start:
            if declared == 0xFFFFFFFF and len(chunks.get(b"ds64", b"")) >= 16:
                declared = struct.unpack_from("<Q", chunks[b"ds64"], 8)[0]
            start = position
            length = declared = _samples_length(file, start, declared, size, order, notes)
        elif start and not _CHUNK_NAME.fullmatch(name):
            break
        elif name in (b"fmt ", b"ds64") or name in METADATA_CHUNKS:
            body = file.read(min(declared, _MAX_KEPT_BYTES))
            if name != b"LIST" or body.startswith(b"INFO"):
                chunks.setdefault(name, body)
        position += declared + declared % 2
    if not start:
        raise FileFault("The WAV file ends before its samples begin (no data chunk).")
    return _Layout(chunks, start, length, notes)


def _samples_length(file: IO[bytes], start: int, declared: int, size: int, order: str, notes: list[str]) -> int:
    """How many bytes of samples are really there. Any disagreement with the header goes into `notes`."""
    present = size - start
    if declared == present:
        return present
    if declared in _UNSET_SIZES or (declared == 0 and not _chunk_starts_at(file, start, size, order)):
        notes.append("The file was never closed (its header gives no length); all the sound on disk was read.")
        return present
    if declared > present:
        notes.append(f"The file is cut short: it holds {present:,} of the {declared:,} bytes its header promises.")
        return present
    tail = present - declared
    if tail > _HARMLESS_TAIL_BYTES and not _chunk_starts_at(file, start + declared + declared % 2, size, order):
        if tail % 2**32 == 0:
            return present  # Past 4 GiB the size has wrapped round.
        # Not read: old contents of a memory card would sound like steady noise, which is to say like a leak.
        notes.append(f"The file may never have been closed: {tail:,} bytes past its header's length were not read.")
    return declared


def _chunk_starts_at(file: IO[bytes], position: int, size: int, order: str) -> bool:
    file.seek(position)
    head = file.read(8)
    if len(head) < 8 or not _CHUNK_NAME.fullmatch(head[:4]):
        return False
    return bool(position + 8 + struct.unpack(order + "I", head[4:])[0] <= size + 1)
