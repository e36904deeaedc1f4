"""The spectra and clips in a report, from the start of a recording."""

import io
import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from leakwise.archive.sources import Remote, inner_name, is_url
from leakwise.dsp import resample, spectrogram
from leakwise.reading import open_recording

_SECONDS = 10
_CLIP_RATE = 8000  # The lowest that every browser plays.
_ULTRASONIC_RATE = 88_200
_SLOWING = 16  # Brings 20-40 kHz down to where a clip can hold it.
_SPECTRUM_BINS = 128


@dataclass(frozen=True, slots=True, eq=False)
class Sound:
    samples: NDArray[np.float32]
    sample_rate: float

    @property
    def slowing(self) -> int:
        return _SLOWING if self.sample_rate >= _ULTRASONIC_RATE else 1

    def spectrum(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Frequencies, and the median power density over time in dB re full scale: what is there all the time."""
        top = self.sample_rate / 2 if self.slowing > 1 else min(self.sample_rate, _CLIP_RATE) / 2
        frame = 2 ** round(math.log2(_SPECTRUM_BINS * self.sample_rate / top))
        bin_hz = self.sample_rate / frame
        power = np.median(spectrogram(self.samples, frame, frame, bins=(1, int(top / bin_hz))), axis=0)
        return np.arange(1.0, len(power) + 1) * bin_hz, 10 * np.log10(power.astype(np.float64) / bin_hz + 1e-20)

    def clip(self) -> bytes:
        """A WAV file, brought to one loudness."""
        rate = self.sample_rate / self.slowing
        samples = resample(self.samples[: int(_SECONDS * rate)], rate, _CLIP_RATE)
        loudest = np.percentile(np.abs(samples), 99.5) or 1.0
        file = io.BytesIO()
        soundfile.write(file, np.clip(0.5 * samples / loudest, -1, 1), _CLIP_RATE, subtype="PCM_16", format="WAV")
        return file.getvalue()


class Sounds:
    """Finds recordings again. A relative path in a table may be relative to here or to one of `folders`."""

    def __init__(self, folders: Sequence[Path], reading_options: dict[str, Any]) -> None:
        self._folders, self._options, self._remote = folders, reading_options, Remote()

    def load(self, path: str) -> Sound | None:
        """The start of the channel with the most steady noise; None if the file is no longer to be had."""
        try:
            samples, rate = self._read_start(path)
        except Exception:  # Each remote file system has its own, and a missing picture must not cost the report.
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
                source = next((folder / path for folder in (Path(), *self._folders) if (folder / path).exists()), path)
            recording = stack.enter_context(open_recording(source, name=path, **self._options))
            rate = recording.sample_rate
            wanted = int(rate * (1 if rate >= _ULTRASONIC_RATE else _SECONDS))
            blocks, held = [], 0
            for block in recording.blocks():
                blocks.append(block)
                if (held := held + block.shape[1]) >= wanted:
                    break
            return np.concatenate(blocks, axis=1)[:, :wanted], rate
