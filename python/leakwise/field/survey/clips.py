"""The clips in a report, from the start of a recording."""

import io
import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from leakwise.archive.addresses import inner_name, is_url
from leakwise.archive.remote import Remote
from leakwise.dsp import resample
from leakwise.reading import ReadingOptions, open_recording

_SECONDS = 10
_CLIP_RATE = 8000  # The lowest that every browser plays.
_ULTRASONIC_RATE = 88_200
_SLOWING = 16  # Brings 20-40 kHz down to where a clip can hold it.


@dataclass(frozen=True, slots=True, eq=False)
class Sound:
    samples: NDArray[np.float32]
    sample_rate: float

    @property
    def slowing(self) -> int:
        return _SLOWING if self.sample_rate >= _ULTRASONIC_RATE else 1

    def clip(self) -> bytes:
        """A WAV file, brought to one loudness."""
        rate = self.sample_rate / self.slowing
        samples = resample(self.samples[: int(_SECONDS * rate)], rate, _CLIP_RATE)
        loudest = np.percentile(np.abs(samples), 99.5) or 1.0
        file = io.BytesIO()
        soundfile.write(file, np.clip(0.5 * samples / loudest, -1, 1), _CLIP_RATE, subtype="PCM_16", format="WAV")
        return file.getvalue()


class Sounds:
    """Finds recordings again. A relative path in a table may be relative to here or to one of `folders`.

    A table holds no passwords, so an address is opened with the one that it has among this run's `sources`.
    """

    def __init__(self, folders: Sequence[Path], sources: Iterable[str], reading_options: ReadingOptions) -> None:
        self._folders, self._options, self._remote = folders, reading_options, Remote(sources)

    def local_file(self, path: str) -> Path | None:
        return next((folder / path for folder in (Path(), *self._folders) if os.path.isfile(folder / path)), None)

    def load(self, path: str) -> Sound | None:
        """The start of the channel with the most steady noise; None if the file is no longer to be had."""
        try:
            samples, rate = self._read_start(path)
        except Exception:  # Each remote file system has its own, and a missing clip must not cost the report.
            return None
        if samples.shape[1] < rate / 4:
            return None
        samples = np.nan_to_num(samples, nan=0.0, posinf=0.0, neginf=0.0)
        samples = samples - samples.mean(axis=1, keepdims=True)
        return Sound(samples[np.median(np.abs(samples), axis=1).argmax() if len(samples) > 1 else 0], rate)

    def _read_start(self, path: str) -> tuple[NDArray[np.float32], float]:
        with ExitStack() as stack:
            source: Any
            if is_url(path):
                source, path = stack.enter_context(self._remote.open(path)), inner_name(path)
            else:
                source = self.local_file(path) or path
            recording = stack.enter_context(open_recording(source, name=path, **self._options))
            rate = recording.sample_rate
            wanted = int(rate * (1 if rate >= _ULTRASONIC_RATE else _SECONDS))
            blocks, held = [], 0
            for block in recording.blocks():
                blocks.append(block)
                if (held := held + block.shape[1]) >= wanted:
                    break
            return np.concatenate(blocks, axis=1)[:, :wanted], rate
