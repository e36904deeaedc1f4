"""Whether FFmpeg's packets were all the sound that a file holds, and all that its headers promise."""

import re
import struct
import zlib
from typing import Any

from leakwise.reading.decoding import CUT_SHORT, DAMAGED, Notes
from leakwise.reading.formats import ASF_MARK
from leakwise.reading.leftovers import holds_mark, note_leftovers
from leakwise.reading.source import SourceFile

NEGLIGIBLE_S = 0.1  # Encoders' delays and rounded times come to less.

# These containers keep an index after their last packet. Sound there would begin with one of these marks.
_SOUND_MARKS = {
    "asf": (ASF_MARK,),
    "caf": (b"caff",),
    "flv": (b"FLV\x01",),
    "matroska": (b"\x1f\x43\xb6\x75",),
    "mov": (b"mdat", b"moof"),
}
_BARE_STREAMS = {"aac", "ac3", "amr", "eac3", "flac", "mp3", "wav", "wv"}
_STATED_DURATIONS = {"ape", "avi", "flac", "flv", "matroska", "mov", "wv"}  # FFmpeg estimates the others.
_FRAMING_BYTES = 300  # What packets' sizes may leave out.
_OGG_HEADER = struct.Struct("<5xB8xIIIB")
_OGG_LAST_PAGE = 4
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_MAX_MP3_FRAME_BYTES = 1441
_MP3_FRAME_COUNT = re.compile(rb"(?:(?:Xing|Info)\0\0\0[\x01\x03\x05\x07\x09\x0b\x0d\x0f]|VBRI.{10})(.{4})", re.DOTALL)
_ASF_DATA = struct.Struct("<16xQ16xQ")
_ASF_FILE_SIZE = re.compile(rb"\xa1\xdc\xab\x8c\x47\xa9\xcf\x11.{32}(.{8})", re.DOTALL)


class Coverage:
    """How far into a file, in bytes and in time, its packets reach."""

    def __init__(self, container: Any, track: Any) -> None:
        self._container, self._track = container, track
        self._format = container.format.name.partition(",")[0]
        self._packets = self._first_byte = self._end_byte = 0
        self._position = self._run_end = -1
        self._ends: dict[Any, int] = {}  # Of each stream, in its own time base.

    def add(self, packet: Any) -> None:
        if not packet.size:
            return
        if packet.pts is not None:
            self._ends[packet.stream] = max(self._ends.get(packet.stream, 0), packet.pts + (packet.duration or 0))
        if packet.pos is not None and packet.pos != self._position:  # The packets of one page share its position.
            self._position = self._run_end = packet.pos
        self._run_end += packet.size
        self._end_byte = max(self._end_byte, self._run_end)
        if packet.stream.index == self._track.index:
            self._first_byte = self._first_byte if self._packets else self._position
            self._packets += 1

    def note_missing(self, file: SourceFile, notes: Notes) -> None:
        stated_bytes = self._stated_bytes(file)
        if self._format == "ogg":
            _check_ogg_pages(file, notes)
        elif file.size < stated_bytes or self._is_cut_short(file):
            notes.add_missing(CUT_SHORT)
        elif self._format in _BARE_STREAMS:
            note_leftovers(file, self._end_byte, notes, _FRAMING_BYTES)
        elif self._format in _SOUND_MARKS and holds_mark(file, self._end_byte, _SOUND_MARKS[self._format]):
            notes.add_missing("Sound at the end was not read: the file is damaged, or has another joined to it.")
        elif stated_bytes:
            note_leftovers(file, stated_bytes, notes, _FRAMING_BYTES)

    def _stated_bytes(self, file: SourceFile) -> int:
        """The file's size by its header, or 0 if it states none."""
        if self._format == "asf":
            stated = _ASF_FILE_SIZE.search(file.read_at(0, min(self._first_byte, 1 << 20)))
            return int.from_bytes(stated[1], "little") if stated else 0
        return _end_of_avi(file) if self._format == "avi" else 0

    def _is_cut_short(self, file: SourceFile) -> bool:
        if self._format == "mp3":
            start = max(self._first_byte - _MAX_MP3_FRAME_BYTES, 0)
            stated = _MP3_FRAME_COUNT.search(file.read_at(start, self._first_byte - start))
            return bool(stated and self._packets + 1 < int.from_bytes(stated[1], "big"))  # Some count the header too.
        if self._format == "asf":  # Its data follows its header, in packets of one size.
            start = int.from_bytes(file.read_at(16, 8), "little")
            size, packets = _ASF_DATA.unpack(file.read_at(start, _ASF_DATA.size))
            return bool(packets and self._end_byte + size / packets < start + size)
        return self._format in _STATED_DURATIONS and self._missing_s() > NEGLIGIBLE_S

    def _missing_s(self) -> float:
        ends_s = {stream.index: float(end * stream.time_base) for stream, end in self._ends.items()}
        track = self._track
        if track.duration and self._format == "mov":
            return float(track.duration * track.time_base) - ends_s.get(track.index, 0.0)
        return float((self._container.duration or 0) / 1e6 - max(ends_s.values(), default=0.0))


def _end_of_avi(file: SourceFile) -> int:
    end = 0
    while (head := file.read_at(end, 12))[8:] == (b"AVIX" if end else b"AVI "):  # Past 1 GiB it has several parts.
        end += 8 + int.from_bytes(head[4:8], "little")
    return end


def _check_ogg_pages(file: SourceFile, notes: Notes) -> None:
    """Every page must pass its checksum and follow the one before, and every stream must end (RFC 3533)."""
    next_pages: dict[int, int] = {}  # Of each stream that has not ended.
    position = 0
    while len(head := file.read_at(position, _OGG_HEADER.size + 255)) >= _OGG_HEADER.size and head[:4] == b"OggS":
        flags, stream, number, checksum, segments = _OGG_HEADER.unpack_from(head)
        page = file.read_at(position, _OGG_HEADER.size + segments + sum(head[_OGG_HEADER.size :][:segments]))
        if _ogg_checksum(page) != checksum or next_pages.pop(stream, number) != number:
            notes.add_missing(DAMAGED)
            return
        if not flags & _OGG_LAST_PAGE:
            next_pages[stream] = number + 1
        position += len(page)
    if next_pages:
        notes.add_missing(DAMAGED)
    else:
        note_leftovers(file, position, notes)


def _ogg_checksum(page: bytes) -> int:
    """Ogg's CRC is zlib's with the bits in the other order, and without its inversions."""
    mirrored = (page[:22] + bytes(4) + page[26:]).translate(_MIRRORED)
    remainder = zlib.crc32(mirrored, 0xFFFFFFFF) ^ 0xFFFFFFFF
    return int.from_bytes(remainder.to_bytes(4, "little").translate(_MIRRORED), "big")
