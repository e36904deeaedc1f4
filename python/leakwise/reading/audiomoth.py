"""AudioMoth recordings: the comment that gives time and device, and the gaps in triggered recordings."""

import re
from collections.abc import Iterator

import numpy as np

from leakwise.reading import limits
from leakwise.reading.decoding import Block, Decoded, FileFault, Notes, Request, gap_blocks
from leakwise.reading.metadata import iso_time

_TIME = re.compile(
    r"Recorded at (\d\d:\d\d:\d\d(?:\.\d+)?) (\d\d)/(\d\d)/(\d{4}) \(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)"
)
_DEVICE = re.compile(r"AudioMoth ([0-9A-F]{16})")
_TRIGGERED_COMMENT = re.compile(r"Recorded at .*(?:threshold|trigger)")
_TRIGGERED_NAME = re.compile(r"\d{6}T\.\w+$")

# A marker stands for a quiet stretch. Its first 32 samples, each 1 or -1, are the bits of the stretch's length in
# markers, lowest first; the rest are 0.
_MARKER_FRAMES, _MARKER_BITS = 256, 32
_ONE = 2.0**-15


def apply_comment(decoded: Decoded, comment: str, request: Request) -> None:
    """Use an AudioMoth's comment, if this is one. It survives conversion to FLAC."""
    if match := _TIME.search(comment):
        time, day, month, year, sign, hours, minutes = match.groups()
        zone = f"{sign or '+'}{int(hours or 0):02}:{minutes or '00'}"
        has_zone = decoded.start_time is not None and decoded.start_time.tzinfo is not None
        if not has_zone:
            decoded.start_time = iso_time(f"{year}-{month}-{day}T{time}{zone}") or decoded.start_time
    if device := _DEVICE.search(comment):
        decoded.device = decoded.device or device[1]
    if decoded.channels == 1 and (_TRIGGERED_COMMENT.search(comment) or _TRIGGERED_NAME.search(request.name)):
        decoded.blocks = _with_gaps(decoded.blocks, decoded.sample_rate, request.notes)
        decoded.frames = None


def _with_gaps(blocks: Iterator[Block], sample_rate: float, notes: Notes) -> Iterator[Block]:
    held = np.empty(0, np.float32)  # A marker may straddle two blocks.
    skipped = 0
    for block in blocks:
        samples = np.concatenate([held, block[0]])
        done = 0
        for start, frames in _markers(samples):
            skipped += frames
            if skipped > limits.MAX_GAP_FRAMES:
                raise FileFault(f"The quiet stretches come to more than {limits.MAX_GAP_FRAMES:,} samples.")
            yield samples[None, done:start]
            yield from gap_blocks(1, frames)
            done = start + _MARKER_FRAMES
        end = max(done, len(samples) - _MARKER_FRAMES + 1)
        held = samples[end:]
        yield samples[None, done:end]
    yield held[None]
    if skipped:
        notes.add_missing(
            f"This is a triggered AudioMoth recording: {skipped / sample_rate:,.1f} s of quiet stretches were not "
            "stored. A steady leak shows in just those, so record without a trigger."
        )


def _markers(samples: Block) -> Iterator[tuple[int, int]]:
    """Where each marker starts, and how many samples it stands for."""
    if len(samples) < _MARKER_FRAMES:
        return
    windows = np.lib.stride_tricks.sliding_window_view(samples, _MARKER_FRAMES)
    may_be_marker = (np.abs(windows[:, _MARKER_BITS - 1]) == _ONE) & (windows[:, _MARKER_BITS] == 0)
    for start in np.flatnonzero(may_be_marker & (windows[:, -1] == 0)):
        bits, rest = windows[start, :_MARKER_BITS], windows[start, _MARKER_BITS:]
        if (np.abs(bits) == _ONE).all() and not rest.any() and (bits > 0).any():
            yield int(start), _MARKER_FRAMES * sum(1 << int(bit) for bit in np.flatnonzero(bits > 0))
