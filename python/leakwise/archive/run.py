"""Scoring an archive: lazily into results, or resumably into a table."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import Any, Unpack

from leakwise import __version__
from leakwise._support.errors import LeakwiseError
from leakwise._support.outputs import check_output, remove_scratch_files, replacing
from leakwise._support.paths import FilePath
from leakwise._support.text import as_text
from leakwise.archive import tables
from leakwise.archive.dispatch import dispatch
from leakwise.archive.job import Job, Unchanged
from leakwise.archive.journal import Journal, journal_path, open_journal
from leakwise.archive.presence import PresenceCheck, mount_points
from leakwise.archive.rows import Per, ResultRow, columns, recording_row, to_rows
from leakwise.archive.sources import Entry, Paths, Sources
from leakwise.archive.summary import Summary
from leakwise.detection.baseline import Baseline
from leakwise.detection.detector import BaselineSource, Detector
from leakwise.detection.result import Result
from leakwise.detection.stream import checked_min_leak
from leakwise.reading import ReadingOptions
from leakwise.reading.clock import compile_pattern
from leakwise.reading.decoding import Hints
from leakwise.reading.scan import OnSkip, as_names

Progress = Callable[[int, int], None]

TIMEOUT_S = 60.0


def score_archive(
    paths: Paths,
    model: FilePath | Detector | None = None,
    *,
    baseline: BaselineSource | None = None,
    min_leak_s: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    timeout_s: float = TIMEOUT_S,
    exclude: Paths = (),
    on_skip: OnSkip | None = None,
    **options: Unpack[ReadingOptions],
) -> Generator[Result]:
    """Score many recordings, in parallel. A bad file gets a status, not an exception.

    Parameters
    ----------
    paths : path or iterable of paths
        Files, folders, glob patterns, zip files and fsspec URLs.
    model : "water", "ultrasonic", path or Detector, optional
        By default the water model, except that recordings at 88.2 kHz or more are `unsupported`.
    baseline : Baseline, path or iterable of paths, optional
        What the sensors usually hear: a baseline, its file, or local recordings to learn it from.
    min_leak_s : float, optional
        How long a leak must last, as for `Detector.score`.
    jobs : int, optional
        The most worker processes; by default, the cores allowed. With 0 the files are scored in this process.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then do the scoring.
    timeout_s : float
        Give up a file when its worker has shown no progress for this long.
    exclude : path or iterable of paths
        Local files and folders to leave out.
    on_skip : callable, optional
        Called with each file that is passed over as not being a recording.
    **options
        `sample_rate`, `dtype`, `channels`, `columns`, `max_seconds` and `time_pattern`, as for `leakwise.read`.

    Returns
    -------
    generator of Result
        One for each recording, lazily, ordered by path. Closing it stops the workers.

    Examples
    --------
    >>> import pathlib, tempfile, numpy as np, soundfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     soundfile.write(f"{folder}/dead.wav", np.zeros(40_000), 8000)
    ...     pathlib.Path(folder, "empty.wav").touch()
    ...     [result.status for result in score_archive(folder, jobs=0)]
    ['no_signal', 'unreadable']
    """
    _check_jobs(jobs)
    entries = Sources(paths, exclude, on_skip).entries(stamped=False)
    job = _job(model, baseline, min_leak_s, options, None, timeout_s)
    return _results(job, entries, jobs, scheduler)


def _results(job: Job, entries: Iterator[Entry], jobs: int | None, scheduler: str | None) -> Generator[Result]:
    with closing(dispatch(job, entries, jobs, scheduler, ordered=True)) as batches:
        for batch in batches:
            yield from (result for _, result in batch)


def score_to_table(
    paths: Paths,
    out: FilePath,
    model: FilePath | Detector | None = None,
    *,
    per: Per = "recording",
    baseline: BaselineSource | None = None,
    min_leak_s: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    timeout_s: float = TIMEOUT_S,
    exclude: Paths = (),
    force: bool = False,
    prune: bool = False,
    progress: Progress | None = None,
    **options: Unpack[ReadingOptions],
) -> Summary:
    """Score into a table, doing only what an earlier run into that table has not.

    Parameters
    ----------
    paths, model, baseline, min_leak_s, jobs, scheduler, timeout_s, exclude, **options
        As for `score_archive`.
    out : path
        The .csv, .jsonl or .parquet file to write. A journal is kept beside it.
    per : "recording", "channel", "event" or "window"
        What a row describes.
    force : bool
        Replace `out` even if it is not a table of results.
    prune : bool
        Drop the rows of recordings that are known to be gone. Otherwise they stay, with `missing` true.
    progress : callable, optional
        Called with the number of recordings done and their total, first before any is scored.

    Returns
    -------
    Summary
        The counts of verdicts, and of results that were reused, kept or dropped.

    Examples
    --------
    >>> import tempfile, numpy as np, soundfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     soundfile.write(f"{folder}/dead.wav", np.zeros(40_000), 8000)
    ...     first = score_to_table(folder, f"{folder}/results.csv", jobs=0)
    ...     second = score_to_table(folder, f"{folder}/results.csv", jobs=0)
    >>> first.counts, first.reused, second.reused
    (Counter({'no_signal': 1}), 0, 1)
    """
    out = Path(out)
    kind = tables.format_of(out)
    columns(per)
    _check_jobs(jobs)
    check_output(out, force=force, is_ours=_is_replaceable)
    summary = Summary()
    sources = Sources(paths, [*as_names(exclude), out, os.path.realpath(out), journal_path(out)], summary.skip)
    entries = sources.entries(stamped=True)
    job = _job(model, baseline, min_leak_s, options, per, timeout_s)
    report = progress or (lambda done, total: None)
    with open_journal(out, _settings(job), per) as journal:

        def score(remaining: int) -> None:
            with closing(
                dispatch(job, journal.to_score(sources.secret_addresses), jobs, scheduler, ordered=False)
            ) as batches:
                for batch in batches:
                    journal.record(batch)
                    summary.reused += sum(isinstance(outcome, Unchanged) for _, outcome in batch)
                    remaining -= len(batch)
                    report(total - remaining, total)

        journal.note_found(entries)
        check = PresenceCheck(sources, journal.note_mounts(mount_points(sources)))
        total, to_score = journal.plan(check)
        summary.reused = total - to_score
        report(summary.reused, total)
        score(to_score)
        score(journal.plan_second_try())  # An outage may be over by now.
        summary.missing, summary.left_out, summary.unreachable = journal.settle_unseen(check, prune=prune)
        remove_scratch_files(out)  # Left by a run that was killed; the lock shows that none is alive.
        with replacing(out) as scratch:
            tables.write_table(scratch, kind, _rows(journal, per, summary), per)
            if scratch.is_file():  # Not a device or a pipe.
                journal.note_written(_digest(scratch))
            if not force and out.is_file() and out.stat().st_size and not journal.wrote(_digest(out)):
                summary.backup = _set_aside(out)
    return summary


def _check_jobs(jobs: int | None) -> None:
    if jobs is not None and jobs < 0:
        raise LeakwiseError(f"jobs={jobs} is negative. Give a number of workers, or None for all allowed cores.")


def _job(
    model: FilePath | Detector | None,
    baseline: BaselineSource | None,
    min_leak_s: float | None,
    options: ReadingOptions,
    per: str | None,
    timeout_s: float,
) -> Job:
    """Refuse a wrong call now, rather than once for every file."""
    if not timeout_s > 0:
        raise LeakwiseError(f"timeout_s={timeout_s} leaves no time. Give seconds, or math.inf to wait for ever.")
    known = list(ReadingOptions.__annotations__)
    if unknown := options.keys() - known:
        raise LeakwiseError(f"{min(unknown)}= is not an option. Those for reading are {', '.join(known)}.")
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    Hints(**{name: value for name, value in given.items() if name != "time_pattern"})
    if "time_pattern" in given:
        compile_pattern(given["time_pattern"])
    detector = Detector(model) if model is None or isinstance(model, str | os.PathLike) else model
    if baseline is not None:
        detector, given["baseline"] = detector.with_baseline(baseline, **options)
    if min_leak_s is not None:
        given["min_leak_s"] = checked_min_leak(min_leak_s)
    return Job(detector, given, per, timeout_s)


def _settings(job: Job) -> str:
    """A digest of all that a result depends on, besides the file."""
    options = sorted((name, _setting_text(value)) for name, value in job.options.items())
    facts = __version__, list(columns("recording")), job.detector.name, job.detector.is_default, options
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


def _setting_text(value: object) -> str:
    """The same whether the command or Python gave it."""
    if isinstance(value, Baseline):
        return value.digest
    if isinstance(value, int | float):
        return str(float(value))
    return str(list(value) if isinstance(value, tuple) else value)


def _rows(journal: Journal, per: str, summary: Summary) -> Iterator[ResultRow]:
    for kept in journal.kept():
        values, details = json.loads(kept.record)
        row = recording_row(values) | {"path": as_text(kept.path), "missing": kept.is_missing}
        if kept.is_of_this_run:
            summary.count(row)
        yield from to_rows((list(row.values()), details if kept.per == per else []), per)


def _is_replaceable(out: Path) -> bool:
    is_emptied = out.stat().st_size == 0 and journal_path(out).exists()
    return is_emptied or tables.has_our_columns(out)


def _digest(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _set_aside(out: Path) -> Path:
    backups = (out.with_name(f"{out.stem}.edited-{number}{out.suffix}") for number in count(1))
    return Path(shutil.copy2(out, next(backup for backup in backups if not os.path.lexists(backup))))
