"""Labelled recordings in memory."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from leakwise._support.errors import LeakwiseError, UnreadableError
from leakwise._support.paths import FilePath
from leakwise.reading import LabelledRecording, read, read_labels

MAX_SAMPLES_IN_MEMORY = 1 << 31  # 8 GB of float32: three days of one logger at 8 kHz.


@dataclass(frozen=True, kw_only=True, eq=False)
class Clip:
    """A labelled recording. Clips of one `group` come from one site; None means that nobody said."""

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
