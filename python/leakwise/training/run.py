"""What a fit is told of its surroundings."""

from dataclasses import dataclass, replace
from pathlib import Path

from leakwise._support.progress import Progress, silent


@dataclass(frozen=True, kw_only=True)
class Run:
    """One fit's name, seed and surroundings."""

    name: str = "Training"
    seed: int = 0
    max_epochs: int | None = None
    checkpoints: Path | None = None  # A folder for one job's data and settings; a fit resumes from what it finds.
    progress: Progress = silent

    def part(self, name: str) -> Run:
        return replace(self, name=f"{self.name}, {name}")
