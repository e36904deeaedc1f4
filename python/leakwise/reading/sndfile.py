"""Everything that libsndfile decodes: FLAC, MP3, Ogg, AIFF, and compressed or big-endian WAV."""

import os
import re
from collections.abc import Iterator

import soundfile

from leakwise.reading.decoding import Block, Decoded, FileFault, Request, as_block, block_frames
from leakwise.reading.metadata import read_comment

_UNKNOWN_LENGTH = 2**63 - 1
_CUT_SHORT = "The file is cut short; the sound that it holds was read."
# libsndfile mends these faults on opening, and admits to them only in its log.
_SHORT_IN_LOG = re.compile(r"(?:SSND|Data Size|data|riff) *: (\d+) \(should be (\d+)\)")
_NO_END_IN_LOG = re.compile(r"lacks an end-of-stream|Junk after the last page|ended unexpectedly", re.IGNORECASE)


class _Sequential(soundfile.SoundFile):
    def seekable(self) -> bool:
        # Otherwise soundfile seeks after every read, which makes the MP3 decoder lose its state between blocks.
        return False


class _Nameless:
    """Hides a file's name, from which soundfile would otherwise take its format."""

    def __init__(self, request: Request) -> None:
        self._file = request.file
        self.read, self.tell = request.file.read, request.file.tell

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, ValueError):  # A damaged header points anywhere, and C callbacks cannot raise.
            return -1


def decode(request: Request) -> Decoded:
    try:
        sound = request.cleanup.enter_context(_Sequential(_Nameless(request)))
    except soundfile.LibsndfileError as error:
        raise FileFault(
            f"This is not audio in a form that leakwise reads ({error.error_string.rstrip('.') or 'unknown format'}). "
            "If it is a recording, convert it to WAV or FLAC."
        ) from error
    if sound.format == "FLAC" and sound.frames == _UNKNOWN_LENGTH:
        # Such a stream may change its rate part-way, and libsndfile would not say.
        raise FileFault("The FLAC header states no length, as in a captured stream. Encode it again, or as WAV.")
    notes = [_CUT_SHORT] if _log_says_cut_short(sound) else []
    start_time, device = read_comment(sound.comment)
    return Decoded(sound.samplerate, sound.channels, None, _blocks(sound, notes), notes, start_time, device)


def _log_says_cut_short(sound: soundfile.SoundFile) -> bool:
    if sound.format in ("WAV", "WAVEX", "RF64"):
        return False  # The chunk walk reports these.
    sizes = _SHORT_IN_LOG.search(sound.extra_info)
    return bool(_NO_END_IN_LOG.search(sound.extra_info) or (sizes and int(sizes[1]) > int(sizes[2])))


def _blocks(sound: soundfile.SoundFile, notes: list[str]) -> Iterator[Block]:
    done = 0
    while done < sound.frames:
        try:
            block = sound.read(min(block_frames(sound.channels), sound.frames - done), "float32", always_2d=True)
        except soundfile.LibsndfileError as error:
            raise FileFault(
                f"The {sound.format} data is damaged or cut short ({error.error_string.rstrip('.') or error.code})."
            ) from error
        if not len(block):
            break
        done += len(block)
        yield as_block(block.T)
    # The length of an MP3 is often an estimate from its first frame.
    promised = sound.frames * (0.9 if sound.format == "MP3" else 1)
    if done < promised and _CUT_SHORT not in notes:
        notes.append(_CUT_SHORT)
