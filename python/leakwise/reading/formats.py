"""Which decoder reads a file. Its first bytes decide; its extension decides only for formats that have no mark."""

from collections.abc import Callable
from functools import cache
from importlib import import_module

from leakwise.reading.decoding import Decoded, FileFault, Request

HEAD_BYTES = 512

AUDIO_SUFFIXES = frozenset(
    ".wav .wave .bwf .rf64 .w64 .flac .mp3 .mp2 .ogg .oga .opus .aif .aiff .aifc .au .snd .caf".split()  # noqa: SIM905
)
UNSUPPORTED_SUFFIXES = frozenset(".m4a .aac .wma .amr .3gp .webm .wv .ape .wac .w4v .npz".split())  # noqa: SIM905
RAW_SUFFIXES = frozenset({".raw", ".pcm", ".bin", ".dat"})
TEXT_SUFFIXES = frozenset({".csv", ".tsv", ".txt"})
WORKBOOK_SUFFIXES = frozenset({".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"})
SOUND_SUFFIXES = AUDIO_SUFFIXES | UNSUPPORTED_SUFFIXES | RAW_SUFFIXES | {".npy", ".mat", ".tdms"}
WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

_WAV, _SNDFILE, _TABLE, _RAW = "wav:decode", "sndfile:decode", "signals:decode", "arrays:decode_raw"
_MARKS = {
    b"fLaC": _SNDFILE,
    b"OggS": _SNDFILE,
    b"caff": _SNDFILE,
    b".snd": _SNDFILE,
    b"riff.\x91": _SNDFILE,
    b"ID3\x02": _SNDFILE,
    b"ID3\x03": _SNDFILE,
    b"ID3\x04": _SNDFILE,
    b"\x93NUMPY": "arrays:decode_npy",
    b"MATLAB 5.0": "arrays:decode_mat",
    b"MATLAB 7.3": "arrays:decode_mat",
    b"TDSm": "arrays:decode_tdms",
}


def suffix_of(name: str) -> str:
    _, dot, suffix = name.rpartition(".")
    return "" if not dot or "/" in suffix or "\\" in suffix else "." + suffix.lower()


def marked_decoder(head: bytes) -> str | None:
    """The decoder for a file that begins with `head`, if that is the mark of a format of recordings."""
    if head[8:12] == b"WAVE" and head[:4] in (b"RIFF", b"RF64", b"BW64", b"RIFX"):
        return _WAV
    if head[:4] == b"FORM" and head[8:11] == b"AIF":
        return _SNDFILE
    return next((decoder for mark, decoder in _MARKS.items() if head.startswith(mark)), None)


def decode(request: Request, name: str) -> Decoded:
    head = request.file.read(HEAD_BYTES)
    request.file.seek(0)
    if not head:
        raise FileFault("The file is empty (0 bytes).")
    return _load(marked_decoder(head) or _unmarked_decoder(head, suffix_of(name), request))(request)


def _unmarked_decoder(head: bytes, suffix: str, request: Request) -> str:
    is_text = head.isascii() and head.decode().translate(dict.fromkeys(b"\t\r\n")).isprintable()
    is_text = is_text and b"\n" in head  # Quiet 8-bit samples can be printable too.
    if suffix in UNSUPPORTED_SUFFIXES or head[4:8] == b"ftyp":
        raise FileFault(f"leakwise does not read {suffix or 'MP4'} files. Convert it to WAV or FLAC.")
    if suffix in AUDIO_SUFFIXES:
        if is_text:
            raise FileFault(f"The file is named {suffix} but holds text, not audio.")
        return _SNDFILE
    if suffix == ".mat":
        return "arrays:decode_mat"
    if suffix in TEXT_SUFFIXES | WORKBOOK_SUFFIXES or is_text or head.startswith((*WORKBOOK_MARKS, b"\xef\xbb\xbf")):
        return _TABLE
    return _RAW if suffix in RAW_SUFFIXES or request.hints.dtype is not None else _SNDFILE


@cache
def _load(decoder: str) -> Callable[[Request], Decoded]:
    module, _, function = decoder.partition(":")
    loaded: Callable[[Request], Decoded] = getattr(import_module(f"leakwise.reading.{module}"), function)
    return loaded
