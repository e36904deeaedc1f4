"""Simulated recordings on disk, with their label table."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from leakwise._support.cells import write_csv
from leakwise._support.outputs import check_output, replacing
from leakwise.datasets.clips import Clip

_COLUMNS = ["path", "label", "group", "category", "domain"]
_MARK = "simulated by leakwise"


def write_clips(clips: Iterable[Clip], out: Path, *, force: bool = False) -> int:
    """Write each clip to `out` as 24-bit `simulated_NAME.wav`, then `labels.csv`. Returns how many."""
    table = out / "labels.csv"
    check_output(table, force=force, is_ours=_lists_simulations)
    rows = []
    for clip in clips:
        label = "leak" if clip.leak else "no_leak"
        name = f"{label}/simulated_{clip.name}.wav"
        check_output(out / name, force=force, is_ours=is_simulation)
        write_simulation(out / name, clip.samples, round(clip.sample_rate))
        rows.append([name, label, clip.group, clip.category, clip.domain])
    write_csv(table, _COLUMNS, rows)
    return len(rows)


def write_simulation(path: Path, samples: NDArray[np.floating], sample_rate: int) -> None:
    """Write samples, (channels, n), as a 24-bit WAV file that says that it is simulated."""
    with (
        replacing(path) as scratch,
        soundfile.SoundFile(scratch, "w", sample_rate, len(samples), "PCM_24", format="WAV") as file,
    ):
        file.comment = _MARK
        file.write(samples.T.clip(-1, 1))


def _lists_simulations(table: Path) -> bool:
    header, *rows = table.read_bytes().splitlines() or [b""]
    return header.endswith(",".join(_COLUMNS).encode()) and all(b"/simulated_" in row for row in rows)


def is_simulation(path: Path) -> bool:
    with path.open("rb") as file:
        return _MARK.encode() in file.read(256)
