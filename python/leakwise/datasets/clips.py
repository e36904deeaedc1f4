"""Labelled recordings in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from leakwise._support.errors import LeakwiseError, UnreadableError
from leakwise._support.paths import FilePath
from leakwise.reading import LabelledRecording, read, read_labels
from leakwise.reading.formats import TEXT_SUFFIXES, WORKBOOK_SUFFIXES
from leakwise.reading.sniffing import may_be_recording
from leakwise.reading.tables import NoHeaderError

MAX_SAMPLES_IN_MEMORY = 1 << 31  # 8 GB of float32: three days of one logger at 8 kHz.


@dataclass(frozen=True, kw_only=True, eq=False)
class Clip:
    """A labelled recording in memory, as the simulators give it and `train` and `adapt` take it.

    Attributes
    ----------
    name : str
    samples : ndarray of float32, shape (channels, n)
    sample_rate : float
    leak, simulated : bool
    group : str, optional
        Its site. Clips of one group stay on one side of every split.
    category, domain : str, optional
        Such as the pipe's material; and "source" or "target", for transfer learning.

    Examples
    --------
    >>> Clip(name="valve 7", samples=np.zeros((1, 16_000), np.float32), sample_rate=8000, leak=False).duration_s
    2.0
    """

    name: str
    samples: NDArray[np.float32]  # (channels, n)
    sample_rate: float
    leak: bool
    group: str | None = None
    category: str | None = None
    domain: str | None = None
    simulated: bool = False

    @property
    def duration_s(self) -> float:
        return self.samples.shape[1] / self.sample_rate


def read_clip(row: LabelledRecording, *, sample_rate: float | None = None) -> Clip:
    """`sample_rate` is for files that hold none. A name that starts with "simulated" marks a simulation."""
    recording = read(row.path, sample_rate=sample_rate)
    return Clip(
        name=str(row.path),
        samples=recording.samples,
        sample_rate=recording.sample_rate,
        leak=row.leak,
        group=row.group,
        category=row.category,
        domain=row.domain,
        simulated=row.path.name.startswith("simulated"),
    )


def load_clips(data: FilePath, *, sample_rate: float | None = None) -> list[Clip]:
    """All recordings of a label table or labelled folders. A bad file is an error, since it would bias a model."""
    clips, faults, size = [], [], 0
    for row in read_labels(data):
        try:
            clip = read_clip(row, sample_rate=sample_rate)
        except UnreadableError as error:
            faults.append(str(error))
            continue
        clips.append(clip)
        size += clip.samples.size
        if size > MAX_SAMPLES_IN_MEMORY:
            raise LeakwiseError(f"{data} holds over {MAX_SAMPLES_IN_MEMORY:,} samples, the limit for training.")
    if faults:
        raise LeakwiseError(f"Mend or remove the {len(faults)} unreadable file(s):\n" + "\n".join(faults[:10]))
    return clips


def load_labelled_or_normal(data: FilePath, *, sample_rate: float | None = None) -> list[Clip]:
    """Labelled recordings, or one bare recording of normal running."""
    path = Path(data)
    if path.is_dir():
        return load_clips(path, sample_rate=sample_rate)
    if path.suffix.lower() in TEXT_SUFFIXES | WORKBOOK_SUFFIXES:
        try:
            return load_clips(path, sample_rate=sample_rate)
        except NoHeaderError:
            if not may_be_recording(path.name, lambda: path.open("rb")):
                raise
    return [read_clip(LabelledRecording(path=path, leak=False), sample_rate=sample_rate)]


def describe_clips(clips: Sequence[Clip]) -> str:
    leaks, groups = sum(clip.leak for clip in clips), len({clip.group for clip in clips})
    kind = "simulated recordings" if all(clip.simulated for clip in clips) else "recordings"
    minutes = sum(clip.duration_s for clip in clips) / 60
    return f"{len(clips)} {kind} ({leaks} leak, {len(clips) - leaks} no leak; {minutes:.1f} minutes) in {groups} groups"
