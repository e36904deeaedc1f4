"""Which format a file is in. Its first bytes decide; its extension decides only for formats that have no mark."""

import re
from typing import Literal

Format = Literal["wav", "flac", "sndfile", "media", "raw", "npy", "matlab", "hdf5", "tdms", "parquet", "lvm", "table"]

HEAD_BYTES = 512
ASF_MARK = b"\x30\x26\xb2\x75\x8e\x66\xcf\x11"
HDF5_MARK = b"\x89HDF\r\n\x1a\n"
WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def suffixes(names: str) -> frozenset[str]:
    return frozenset("." + name for name in names.split())


TEXT_SUFFIXES = suffixes("csv tsv txt")
WORKBOOK_SUFFIXES = suffixes("xlsx xlsm xlsb xls ods")
UNSUPPORTED_SUFFIXES = suffixes("wac w4v npz sud tdm uff unv wdq dxd d7d")  # Recordings, which get a row that says so.
# For a file with no mark. One named as audio may still be MP3 or AAC, which need have none.
_BY_SUFFIX: dict[str, Format] = {
    **dict.fromkeys(suffixes("wav wave bwf rf64 w64 aif aiff aifc au snd caf"), "media"),
    **dict.fromkeys(suffixes("flac mp3 mp2 ogg oga opus m4a m4b aac ac3 wma amr awb 3ga mka weba wv ape"), "media"),
    **dict.fromkeys(suffixes("mp4 m4v mov 3gp 3g2 webm mkv ogv avi wmv asf flv mpg mpeg mts m2ts"), "media"),
    **dict.fromkeys(suffixes("raw pcm bin dat"), "raw"),
    **dict.fromkeys(suffixes("h5 hdf5 hdf"), "hdf5"),
    ".npy": "npy",
    ".mat": "matlab",
    ".tdms": "tdms",
    ".lvm": "lvm",
}
SOUND_SUFFIXES = frozenset(_BY_SUFFIX) | UNSUPPORTED_SUFFIXES

_MARKS: dict[Format, bytes] = {
    "wav": rb"(RIFF|RF64|BW64|RIFX)....WAVE",
    "flac": rb"fLaC",
    "sndfile": rb"FORM....AIF|caff|\.snd|dns\.|riff\.\x91",
    "media": rb"ID3[\x02-\x04]|OggS|....ftyp(?!hei|mif|avif|crx)|\x1a\x45\xdf\xa3|#!AMR|RIFF....AVI |wvpk|"
    + re.escape(ASF_MARK),
    "npy": rb"\x93NUMPY",
    "matlab": rb"MATLAB 5\.0",
    "hdf5": rb"MATLAB 7\.\d|" + re.escape(HDF5_MARK),
    "tdms": rb"TDSm",
    "parquet": rb"PAR1",
    "lvm": rb"(\xef\xbb\xbf)?LabVIEW Measurement",
}
_MARK = re.compile(b"|".join(b"(?P<%b>%b)" % (name.encode(), mark) for name, mark in _MARKS.items()), re.DOTALL)
_BYTE_ORDER_MARK = re.compile(rb"\xef\xbb\xbf|(\xff\xfe|\xfe\xff\0)([\t-~]\0){4}")  # An MP3 frame can begin FF FE too.
_CONTROL_CODE = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def suffix_of(name: str) -> str:
    _, dot, suffix = name.rpartition(".")
    return "" if not dot or "/" in suffix or "\\" in suffix else "." + suffix.lower()


def marked_format(head: bytes) -> Format | None:
    """The format whose mark `head` begins with."""
    match = _MARK.match(head)
    return next(name for name in _MARKS if name == match.lastgroup) if match else None


def is_text(head: bytes) -> bool:
    has_lines = b"\n" in head or b"\r" in head  # Quiet 8-bit samples are printable too.
    return bool(_BYTE_ORDER_MARK.match(head)) or (has_lines and not _CONTROL_CODE.search(head))


def unmarked_format(head: bytes, suffix: str, has_dtype: bool) -> Format:
    named = _BY_SUFFIX.get(suffix)
    if named not in (None, "raw"):
        return named
    if suffix in TEXT_SUFFIXES | WORKBOOK_SUFFIXES or is_text(head) or head.startswith(WORKBOOK_MARKS):
        return "table"
    return "raw" if named or has_dtype else "media"
