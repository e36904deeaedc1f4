"""WAV files. We walk the chunks ourselves, because libsndfile passes over files cut short or never closed."""

import struct
from typing import NamedTuple

import numpy as np

from leakwise.reading import audiomoth
from leakwise.reading.decoding import INT24, Decoded, FileFault, Notes, Request, interleaved_blocks
from leakwise.reading.leftovers import metadata_chunks, note_leftovers
from leakwise.reading.metadata import METADATA_CHUNKS, apply_metadata
from leakwise.reading.source import SourceFile

_PCM, _FLOAT, _MPEG, _MP3, _EXTENSIBLE = 1, 3, 0x50, 0x55, 0xFFFE
_SAMPLE_TYPES = {
    (_PCM, 1): np.dtype("u1"),
    (_PCM, 2): np.dtype("<i2"),
    (_PCM, 3): INT24,
    (_PCM, 4): np.dtype("<i4"),
    (_FLOAT, 4): np.dtype("<f4"),
    (_FLOAT, 8): np.dtype("<f8"),
}
_UNSET_SIZES = (0xFFFFFFFF, 0x7FFFFFFF, 2**64 - 1)
_MAX_CHUNKS = 1000
_MAX_KEPT_BYTES = 1 << 16
_HARMLESS_TAIL_S = 0.05  # Recorders leave a few stray bytes, too few to be a sound.


class _Layout(NamedTuple):
    chunks: dict[bytes, bytes]
    start: int  # Of the samples, in bytes.
    length: int
    end: int  # Of the last chunk.


def decode(request: Request) -> Decoded:
    file = request.file
    order = ">" if request.head.startswith(b"RIFX") else "<"
    chunks, start, length, end = _walk(file, order, request.notes)
    header = chunks.get(b"fmt ", b"")
    if len(header) < 16:
        raise FileFault("The WAV header does not describe its samples (no whole fmt chunk).")
    encoding, channels, rate, bytes_per_s, frame_bytes, bits = struct.unpack_from(order + "HHIIHH", header)
    if encoding == _EXTENSIBLE and len(header) >= 28:
        encoding = struct.unpack_from(order + "I", header, 24)[0]
    width = (bits + 7) // 8
    if encoding in (_PCM, _FLOAT) and frame_bytes != channels * width:
        raise FileFault(
            f"The WAV header contradicts itself: {channels} channel(s) of {bits} bits in frames of {frame_bytes} "
            "bytes. Export it again as plain 16-, 24- or 32-bit WAV."
        )
    # Leftovers are not read: the old contents of a memory card would sound like steady noise, and so like a leak.
    note_leftovers(file, end, request.notes, harmless_bytes=int(_HARMLESS_TAIL_S * bytes_per_s))
    dtype = _SAMPLE_TYPES.get((encoding, width))
    if dtype is not None and order == "<":
        frames = length // max(frame_bytes, 1)
        decoded = Decoded(rate, channels, frames, interleaved_blocks(file, start, frames, channels, dtype))
    elif encoding in (_MPEG, _MP3):
        from leakwise.reading import media

        decoded = media.decode(request)
    else:
        from leakwise.reading import sndfile

        decoded = sndfile.decode_wav(request)
    if len(chunks) > 1:
        apply_metadata(decoded, chunks)
    audiomoth.apply_comment(decoded, chunks.get(b"LIST", b"").decode("latin-1"), request)
    return decoded


def _walk(file: SourceFile, order: str, notes: Notes) -> _Layout:
    chunks: dict[bytes, bytes] = {}

    def keep(name: bytes, position: int, size: int) -> None:
        if name in (b"fmt ", b"ds64", *METADATA_CHUNKS):
            body = file.read_at(position, min(size, _MAX_KEPT_BYTES))
            if name != b"LIST" or body.startswith(b"INFO"):
                chunks.setdefault(name, body)

    position = 12
    for _ in range(_MAX_CHUNKS):
        if position + 8 > file.size:
            break
        name, size = struct.unpack(order + "4sI", file.read_at(position, 8))
        position += 8
        if name == b"data":
            if size == 0xFFFFFFFF and len(chunks.get(b"ds64", b"")) >= 16:
                size = struct.unpack_from("<Q", chunks[b"ds64"], 8)[0]
            length = _samples_length(file, position, size, order, notes)
            end = position + length
            for name, body_start, size in metadata_chunks(file, end, order):
                keep(name, body_start, size)
                end = body_start + size
            return _Layout(chunks, position, length, end)
        keep(name, position, size)
        position += size + size % 2
    raise FileFault("The WAV file ends before its samples begin (no data chunk).")


def _samples_length(file: SourceFile, start: int, declared: int, order: str, notes: Notes) -> int:
    """How many bytes of samples are really there."""
    present = file.size - start
    if declared == present:
        return present
    if declared in _UNSET_SIZES or (declared == 0 and not any(metadata_chunks(file, start, order))):
        notes.add("The file was never closed (its header gives no length); all the sound on disk was read.")
        return present
    if declared > present:
        notes.add_missing(f"The file is cut short: it holds {present:,} of the {declared:,} bytes its header promises.")
        return present
    has_wrapped_round = (present - declared) % 2**32 == 0  # Past 4 GiB.
    return present if has_wrapped_round else declared
