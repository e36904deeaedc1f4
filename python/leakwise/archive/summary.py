"""What a run did."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from leakwise._support.text import as_text
from leakwise.archive.rows import ResultRow
from leakwise.detection.summary import SIMULATED

_EXAMPLES = 3


@dataclass
class Summary:
    """What `score_to_table` did.

    Attributes
    ----------
    counts : Counter
        This run's recordings by verdict or, where there is none, by status.
    failures : list of str
        Why the first few were not judged.
    reused : int
        Results taken from the journal.
    missing : int
        Earlier recordings that have vanished or were overwritten. Their rows are marked, or were pruned.
    left_out : int
        Earlier recordings that are still there, but not among this run's paths.
    skipped, skipped_examples : int, list of str
        Files that are not recordings, and the first few of them.
    backup : Path or None
        Where the old table went, if it had been edited since it was written.
    unreachable : int
        Earlier recordings that could not be looked for, as in an outage. Their rows stay.
    model : str
        The name and hash of the model that judged them.
    is_simulated : bool
        Whether that model has heard no real leak.

    Examples
    --------
    >>> summary = Summary(Counter(leak=1, no_leak=7, unreadable=2))
    >>> summary.total, summary.unjudged
    (10, 2)
    """

    counts: Counter[str] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)
    reused: int = 0
    missing: int = 0
    left_out: int = 0
    skipped: int = 0
    skipped_examples: list[str] = field(default_factory=list)
    backup: Path | None = None
    unreachable: int = 0
    model: str = ""
    is_simulated: bool = False

    @property
    def total(self) -> int:
        """This run's recordings."""
        return self.counts.total()

    @property
    def unjudged(self) -> int:
        """Those without a verdict."""
        return self.total - sum(self.counts[verdict] for verdict in ("leak", "no_leak", "unsure"))

    def count(self, row: ResultRow) -> None:
        """Add a recording's row."""
        self.counts[row["verdict"] or row["status"]] += 1
        self.note_model(row)
        if not row["verdict"] and len(self.failures) < _EXAMPLES:
            cause = row["message"] or row["status"]
            self.failures.append(f"{row['path']}: {cause.removeprefix(row['path'] + ': ')}")

    def note_model(self, row: ResultRow) -> None:
        self.model = row["model"]
        self.is_simulated |= SIMULATED in (row["message"] or "")

    def skip(self, path: str) -> None:
        """Add a file that is not a recording."""
        self.skipped += 1
        if self.skipped <= _EXAMPLES:
            self.skipped_examples.append(as_text(path))
