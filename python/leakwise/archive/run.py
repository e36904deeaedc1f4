"""Scoring an archive: lazily into results, or resumably into a table."""

import glob
import hashlib
import json
import os
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leakwise import __version__
from leakwise._support.errors import LeakwiseError
from leakwise._support.outputs import check_output, replacing
from leakwise._support.paths import FilePath
from leakwise._support.text import as_text
from leakwise.archive import tables
from leakwise.archive.dispatch import dispatch
from leakwise.archive.job import Job
from leakwise.archive.journal import Journal, journal_path, open_journal
from leakwise.archive.rows import Per, Row, columns, to_rows
from leakwise.archive.sources import Entry, Remote, find_entries
from leakwise.detection.result import Result
from leakwise.reading.clock import compile_pattern
from leakwise.reading.decoding import Hints
from leakwise.reading.scan import OnSkip

if TYPE_CHECKING:
    from leakwise.detection.detector import Detector

Paths = FilePath | Iterable[FilePath]
Progress = Callable[[int, int], None]

_READING_OPTIONS = ("sample_rate", "dtype", "channels", "max_seconds", "time_pattern")
_EXAMPLES = 3


@dataclass
class Summary:
    """What a run did. `counts` has this run's recordings by verdict or, where there is none, by status."""

    counts: Counter[str] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)  # Why the first few were not judged.
    reused: int = 0  # Taken from the journal.
    missing: int = 0  # Files that have vanished: their rows are marked, or were pruned.
    left_out: int = 0  # Scored into this table before, and still there, but not among this run's paths.
    skipped: int = 0  # Files that are not recordings.
    skipped_examples: list[str] = field(default_factory=list)
    backup: Path | None = None  # Where the table went, if it had been edited since it was written.

    @property
    def total(self) -> int:
        return self.counts.total()

    @property
    def unjudged(self) -> int:
        return self.total - sum(self.counts[verdict] for verdict in ("leak", "no_leak", "unsure"))

    def skip(self, path: str) -> None:
        self.skipped += 1
        if self.skipped <= _EXAMPLES:
            self.skipped_examples.append(as_text(path))


def score_archive(
    paths: Paths,
    model: "FilePath | Detector | None" = "water",
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    exclude: Iterable[FilePath] = (),
    on_skip: OnSkip | None = None,
    **options: Any,
) -> Generator[Result, None, None]:
    """Yield a Result for each recording, lazily, ordered by path. A bad file gets a status, not an exception.

    Parameters
    ----------
    paths : path or iterable of paths
        Files, folders, glob patterns, zip files and fsspec URLs.
    model : name, path, Detector or None
        As for `Detector`.
    jobs : int, optional
        The most worker processes; by default, the cores allowed. With 0 the files are scored in this process.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then do the scoring.
    exclude : iterable of paths
        Local files and folders to leave out.
    on_skip : callable, optional
        Called with each file that is passed over as not being a recording.
    **options
        `sample_rate`, `dtype`, `channels`, `max_seconds` and `time_pattern`, as for `leakwise.read`.
    """
    entries = find_entries(paths, exclude, on_skip)
    return _results(_job(model, options, None, jobs), entries, jobs, scheduler)


def _results(
    job: Job, entries: Iterator[Entry], jobs: int | None, scheduler: str | None
) -> Generator[Result, None, None]:
    with closing(dispatch(job, entries, jobs, scheduler, ordered=True)) as batches:
        for batch in batches:
            yield from (result for _, result in batch)


def score_to_table(
    paths: Paths,
    out: FilePath,
    model: "FilePath | Detector | None" = "water",
    *,
    per: Per = "recording",
    jobs: int | None = None,
    scheduler: str | None = None,
    exclude: Iterable[FilePath] = (),
    force: bool = False,
    prune: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Summary:
    """Score into a .csv, .jsonl or .parquet table, doing only what an earlier run into that table has not.

    Parameters
    ----------
    per : "recording", "channel", "event" or "window"
        What a row describes.
    force : bool
        Replace `out` even if it is not a table of results.
    prune : bool
        Drop the rows of files that have vanished. Otherwise they stay, with `missing` true.
    progress : callable, optional
        Called with the number of recordings done and their total.

    The rest are as for `score_archive`.
    """
    out = Path(out)
    kind = tables.format_of(out)
    columns(per)
    check_output(out, force=force, is_ours=_is_replaceable)
    summary = Summary()
    entries = find_entries(paths, [*exclude, out, journal_path(out)], summary.skip)
    job = _job(model, options, per, jobs)
    given = sorted((name, str(value)) for name, value in job.options.items())
    settings = hashlib.sha256(repr((__version__, job.detector.name, model is None, given)).encode()).hexdigest()[:16]
    report = progress or (lambda done, total: None)
    with open_journal(out) as journal:
        total, to_score = journal.plan(entries, settings, per)
        done = summary.reused = total - to_score
        report(done, total)
        with closing(dispatch(job, journal.to_score(), jobs, scheduler, ordered=False)) as batches:
            for batch in batches:
                journal.record(batch, settings, per)
                done += len(batch)
                report(done, total)
        summary.missing, summary.left_out = journal.mark_vanished(Remote().exists, prune=prune)
        for stale in out.parent.glob(f".{glob.escape(out.name)}.*.partial"):
            stale.unlink()  # Left by a run that was killed; the lock shows that none is alive.
        with replacing(out) as scratch:
            tables.write_table(scratch, kind, _rows(journal, per, summary), per)
            journal.note_written(_digest(scratch))
            if not force and out.exists() and out.stat().st_size and not journal.wrote(_digest(out)):
                summary.backup = _set_aside(out)
    return summary


def _job(model: "FilePath | Detector | None", options: dict[str, Any], per: str | None, jobs: int | None) -> Job:
    """Refuse a wrong call now, rather than once for every file."""
    if jobs is not None and jobs < 0:
        raise LeakwiseError(f"jobs={jobs} is negative. Give a number of workers, or None for all allowed cores.")
    if unknown := options.keys() - _READING_OPTIONS:
        raise LeakwiseError(f"{min(unknown)}= is not an option. Those for reading are {', '.join(_READING_OPTIONS)}.")
    options = {name: value for name, value in options.items() if value is not None}
    Hints(**{name: value for name, value in options.items() if name != "time_pattern"})
    if "time_pattern" in options:
        compile_pattern(options["time_pattern"])
    if model is None or isinstance(model, str | os.PathLike):
        from leakwise.detection.detector import Detector

        model = Detector(model)
    return Job(model, options, per)


def _rows(journal: Journal, per: str, summary: Summary) -> Iterator[Row]:
    for path, outcome, stored_per, is_missing in journal.kept():
        values, details = json.loads(outcome.record)
        values[0], values[-1] = as_text(path), is_missing
        if not is_missing:
            summary.counts[outcome.verdict or outcome.status] += 1
            if not outcome.verdict and len(summary.failures) < _EXAMPLES:
                cause = next(to_rows((values, []), per))["message"] or outcome.status
                summary.failures.append(f"{values[0]}: {cause.removeprefix(values[0] + ': ')}")
        yield from to_rows((values, details if stored_per == per else []), per)


def _is_replaceable(out: Path) -> bool:
    is_emptied = out.stat().st_size == 0 and journal_path(out).exists()
    return is_emptied or tables.has_our_columns(out)


def _digest(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _set_aside(out: Path) -> Path:
    backups = (out.with_name(f"{out.stem}.edited-{number}{out.suffix}") for number in count(1))
    return out.rename(next(backup for backup in backups if not backup.exists()))
