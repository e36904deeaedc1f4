"""Handing a file to the decoder of its format. Each is imported when first needed, so that a WAV file loads none."""

from leakwise.reading import formats, wav
from leakwise.reading.decoding import Decoded, FileFault, Request


def decode(request: Request) -> Decoded:
    match _format_of(request):
        case "wav":
            return wav.decode(request)
        case "flac":
            from leakwise.reading.sndfile import decode_flac as decoder
        case "sndfile":
            from leakwise.reading.sndfile import decode as decoder
        case "media":
            from leakwise.reading.media import decode as decoder
        case "raw":
            from leakwise.reading.arrays import decode_raw as decoder
        case "npy":
            from leakwise.reading.arrays import decode_npy as decoder
        case "matlab":
            from leakwise.reading.matlab import decode as decoder
        case "hdf5":
            from leakwise.reading.hdf5 import decode as decoder
        case "tdms":
            from leakwise.reading.tdms import decode as decoder
        case "parquet":
            from leakwise.reading.parquet import decode as decoder
        case "lvm":
            from leakwise.reading.lvm import decode as decoder
        case "table":
            from leakwise.reading.sample_tables import decode as decoder
    return decoder(request)


def _format_of(request: Request) -> formats.Format:
    head, suffix = request.head, formats.suffix_of(request.name)
    if not head:
        raise FileFault("The file is empty (0 bytes).")
    if marked := formats.marked_format(head):
        return marked
    if suffix in formats.UNSUPPORTED_SUFFIXES:
        raise FileFault(f"leakwise does not read {suffix} files. Export the recording as WAV, FLAC or CSV.")
    unmarked = formats.unmarked_format(head, suffix, request.hints.dtype is not None)
    if unmarked == "media" and formats.is_text(head):
        raise FileFault(f"The file is named {suffix} but holds text, not audio.")
    return unmarked
