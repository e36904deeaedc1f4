"""Bytes that lie past what a decoder read: padding, a tag, or what may be more sound."""

import re
from collections.abc import Iterator

from leakwise.reading.decoding import Notes
from leakwise.reading.source import SourceFile

TAG_MARKS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICSBEGIN")
PADDING = b"\0\xff"

_CHUNK_NAME = re.compile(rb"[A-Za-z_][A-Za-z0-9_ ]{3}")
_SOUND_CHUNKS = (b"RIFF", b"RIFX", b"RF64", b"BW64", b"FORM", b"data", b"SSND")
_MAX_CHUNKS = 1000
_PIECE_BYTES = 1 << 20


def note_leftovers(file: SourceFile, start: int, notes: Notes, harmless_bytes: int = 0) -> None:
    """Report the bytes from `start` on as missing sound, unless they are few, padding or a tag."""
    count = file.size - start
    if count <= harmless_bytes or file.read_at(start, 16).startswith(TAG_MARKS):
        return
    if any(piece.strip(PADDING) for piece in _pieces(file, start, 0)):
        notes.add_missing(
            f"The last {count:,} bytes were not read, and may be sound: the file was never closed, is damaged, or has "
            "another joined to it."
        )


def holds_mark(file: SourceFile, start: int, marks: tuple[bytes, ...]) -> bool:
    """Whether any of `marks` occurs from byte `start` on."""
    return any(mark in piece for piece in _pieces(file, start, max(map(len, marks))) for mark in marks)


def metadata_chunks(file: SourceFile, start: int, order: str) -> Iterator[tuple[bytes, int, int]]:
    """The name, first byte and size of each whole RIFF or IFF chunk from `start` on, up to one that holds sound."""
    for _ in range(_MAX_CHUNKS):
        start += file.read_at(start, 1) == b"\0"  # A chunk of odd size is padded, though not by every writer.
        head = file.read_at(start, 8)
        name, size = head[:4], int.from_bytes(head[4:], "big" if order == ">" else "little")
        if not _CHUNK_NAME.fullmatch(name) or name in _SOUND_CHUNKS or start + 8 + size > file.size + 1:
            return
        yield name, start + 8, size
        start += 8 + size


def _pieces(file: SourceFile, start: int, overlap: int) -> Iterator[bytes]:
    for position in range(start, file.size, _PIECE_BYTES):
        yield file.read_at(position, _PIECE_BYTES + overlap)
