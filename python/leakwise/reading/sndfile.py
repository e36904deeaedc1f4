"""What libsndfile decodes: FLAC, AIFF, CAF, AU, W64, and compressed or big-endian WAV."""

import re
from collections.abc import Iterator
from contextlib import suppress

import soundfile

from leakwise.reading import audiomoth
from leakwise.reading.decoding import CUT_SHORT, DAMAGED, Block, Decoded, FileFault, Request, as_block, block_frames
from leakwise.reading.leftovers import holds_mark, metadata_chunks, note_leftovers
from leakwise.reading.source import CallbackFile

_UNKNOWN_LENGTH = 2**63 - 1
# libsndfile shortens a length that passes the end of the file, and admits to it only in its log.
_SHORT_IN_LOG = re.compile(r"(?:SSND|Data Size|data|riff) *: (\d+) \(should be (\d+)\)")
_FLAC_STARTS = (b"fLaC\x00\0\0\x22", b"fLaC\x80\0\0\x22")
_FLAC_READ_AHEAD_BYTES = 1 << 17
_HARMLESS_TAIL_BYTES = 128


class _Sound(soundfile.SoundFile):
    """Read from start to end, so that a failed seek after each read cannot lose a block."""

    def __init__(self, request: Request) -> None:
        self.source = CallbackFile(request.file)
        request.file.seek(0)
        with self.source.calling():
            super().__init__(self.source)
        request.cleanup.callback(self.close)

    def seekable(self) -> bool:
        return False

    def decoded(self) -> Iterator[Block]:
        done = 0
        while done < self.frames:
            with self.source.calling():
                block = self.read(min(block_frames(self.channels), self.frames - done), "float32", always_2d=True)
            if not len(block):
                break
            done += len(block)
            yield as_block(block.T)


def decode_wav(request: Request) -> Decoded:
    """The samples alone: the walk over the chunks finds what is missing."""
    try:
        sound = _Sound(request)
    except soundfile.LibsndfileError as error:
        raise FileFault(
            f"This is not audio in a form that leakwise reads ({error.error_string.rstrip('.') or 'unknown format'}). "
            "Convert it to plain WAV or FLAC."
        ) from error
    return Decoded(sound.samplerate, sound.channels, None, sound.decoded())


def decode(request: Request) -> Decoded:
    try:
        sound = _Sound(request)
    except soundfile.LibsndfileError:
        return _by_ffmpeg(request)  # Such as AAC in a CAF file.
    return _with_comment(sound, _checked_blocks(sound, request), request)


def decode_flac(request: Request) -> Decoded:
    """libsndfile reads one intact stream of stated length. FFmpeg, which is slow to load, reads all the others."""
    try:
        sound = _Sound(request)
    except soundfile.LibsndfileError:
        return _by_ffmpeg(request)
    if sound.frames == _UNKNOWN_LENGTH:
        return _by_ffmpeg(request)
    return _with_comment(sound, _flac_blocks(sound, request), request)


def _with_comment(sound: _Sound, blocks: Iterator[Block], request: Request) -> Decoded:
    decoded = Decoded(sound.samplerate, sound.channels, None, blocks)
    audiomoth.apply_comment(decoded, sound.comment, request)
    return decoded


def _checked_blocks(sound: _Sound, request: Request) -> Iterator[Block]:
    done = 0
    for block in sound.decoded():
        done += block.shape[1]
        yield block
    sizes = _SHORT_IN_LOG.search(sound.extra_info)
    if done < sound.frames or (sizes and int(sizes[1]) > int(sizes[2])):
        request.notes.add_missing(CUT_SHORT)
    end = request.file.tell()
    if sound.format == "AIFF":
        end = max((start + size for _, start, size in metadata_chunks(request.file, end, ">")), default=end)
    note_leftovers(request.file, end, request.notes, _HARMLESS_TAIL_BYTES)
    # libsndfile reads W64 to the end of the file, so what follows its stated end has passed for samples.
    if sound.format == "W64" and request.file.size > int.from_bytes(request.head[16:24], "little") + 8:
        raise FileFault("The W64 file is longer than its header says: it was never closed, or has another joined on.")


def _flac_blocks(sound: _Sound, request: Request) -> Iterator[Block]:
    file, done = request.file, 0
    with suppress(soundfile.LibsndfileError):
        for block in sound.decoded():
            done += block.shape[1]
            yield block
    if done < sound.frames:
        request.notes.add_missing(DAMAGED)
    elif not holds_mark(file, max(1, file.tell() - _FLAC_READ_AHEAD_BYTES), _FLAC_STARTS):
        note_leftovers(file, file.tell(), request.notes, _HARMLESS_TAIL_BYTES)
        return
    for block in _by_ffmpeg(request).blocks:  # It goes on where libsndfile stopped.
        yield block[:, done:]
        done = max(done - block.shape[1], 0)


def _by_ffmpeg(request: Request) -> Decoded:
    from leakwise.reading import media

    return media.decode(request)
