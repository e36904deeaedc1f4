"""From recordings or results to a ranked survey."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import date, datetime, tzinfo
from itertools import chain
from pathlib import Path
from typing import Any, Unpack
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from leakwise._support.errors import LeakwiseError
from leakwise._support.paths import FilePath
from leakwise.archive import is_results_table, read_results, score_archive, score_to_table
from leakwise.archive.journal_format import cleaned_row
from leakwise.archive.rows import to_record, to_rows
from leakwise.detection.detector import Detector
from leakwise.detection.result import Result
from leakwise.field.survey import files
from leakwise.field.survey.clips import Sounds
from leakwise.field.survey.findings import read_findings
from leakwise.field.survey.fleet import rank_fleet
from leakwise.field.survey.loggers import compile_logger_pattern
from leakwise.field.survey.outcome import Survey
from leakwise.field.survey.policy import Policy
from leakwise.field.survey.readings import Naming, Reading, as_reading
from leakwise.field.survey.report import MAX_CLIPS
from leakwise.field.survey.site_table import read_sites
from leakwise.reading import ReadingOptions
from leakwise.reading.clock import compile_pattern

MAX_RECORDINGS = 2_000_000

Progress = Callable[[int, int], None]
Row = Mapping[str, Any]
Source = FilePath | Iterable[FilePath | Result | Row]


def survey(
    source: Source,
    out: FilePath | None = None,
    *,
    sites: FilePath | None = None,
    findings: FilePath | None = None,
    crs: str | None = None,
    k: int = 3,
    n: int = 5,
    missing_after: int = 3,
    as_of: date | None = None,
    logger_pattern: str | None = None,
    timezone: str | None = None,
    clips: int = 20,
    force: bool = False,
    prune: bool = False,
    model: FilePath | Detector | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **options: Unpack[ReadingOptions],
) -> Survey:
    """Rank a fleet's sites by how urgently they need a crew.

    Parameters
    ----------
    source : path, or iterable of paths, Results or rows
        Recordings, as for `score_archive`; tables written by `leakwise score --out`; or results in memory.
    out : path, optional
        The folder for `sites.csv`, `report.html` and the rest. A later survey into it scores only new recordings.
    sites : path, optional
        A CSV or Excel table of loggers: `logger`, and any of `site`, `from`, `to`, `latitude`, `longitude` and `kind`.
        Its other columns pass through to the outputs.
    findings : path, optional
        A table of what crews found: `site`, `date`, `finding` and `note`.
    crs : str, optional
        The map grid of the sites table's `easting` and `northing`, such as "EPSG:27700".
    k, n : int
        An alarm needs `k` raised nights among the last `n`, and clears after `k` usual ones.
    missing_after : int
        A logger is dead or missing after this many nights without a usable recording.
    as_of : date, optional
        The last night to use; by default, the latest one recorded.
    logger_pattern : str, optional
        How paths spell the logger's id, such as "{logger}_*".
    timezone : str, optional
        Where the loggers stand, such as "Asia/Hong_Kong". Only times that state a zone are converted.
    clips : int
        How many of the top sites get a clip in the report.
    force : bool
        Replace files in `out` that leakwise did not write.
    prune, model, jobs, scheduler, progress
        As for `score_to_table`.
    **options
        How to read recordings, as for `read`: `time_pattern`, `sample_rate` and the rest.

    Returns
    -------
    Survey

    Examples
    --------
    >>> levels = [-60, -61, -60, -60, -48, -48, -47]
    >>> rows = [
    ...     {"path": f"Quay/2024030{day}_0200.wav", "status": "ok", "verdict": "unsure", "floor_db": level}
    ...     for day, level in enumerate(levels, start=2)
    ... ]
    >>> site = survey(rows).sites[0]
    >>> site.site, site.status, site.reasons[0]
    ('Quay', 'alarm', '12 dB over its usual sound since the night of 2024-03-05.')
    """
    policy = Policy(k=k, n=n, missing_after=missing_after)
    naming = _naming(logger_pattern, options.get("time_pattern"), timezone)
    if unknown := options.keys() - ReadingOptions.__annotations__.keys():
        raise LeakwiseError(f"{min(unknown)}= is not an option of survey. Check its spelling.")
    if not 0 <= clips <= MAX_CLIPS:
        raise LeakwiseError(f"clips={clips} is out of range. The page has room for 0 to {MAX_CLIPS}.")
    if crs is not None and sites is None:
        raise LeakwiseError("--crs (crs=) names the map grid of a sites table. Give that table with --sites (sites=).")
    table = None if sites is None else read_sites(sites, crs)
    visits = [] if findings is None else read_findings(findings)
    own_tables = [path for path in (sites, findings) if path is not None]
    folder = None if out is None else files.Folder(Path(out), with_labels=findings is not None)
    if folder:
        folder.check(own_tables, force=force)

    recordings, results_tables, rows = _sort_sources(source, own_tables)
    scoring = None
    if recordings and folder:
        folder.path.mkdir(parents=True, exist_ok=True)
        scoring = score_to_table(
            recordings,
            folder.results,
            model,
            jobs=jobs,
            scheduler=scheduler,
            exclude=[*own_tables, *folder.outputs],
            force=force,
            prune=prune,
            progress=_limited(progress),
            **options,
        )
        results_tables.append(folder.results)
    elif recordings:
        results = score_archive(recordings, model, jobs=jobs, scheduler=scheduler, exclude=own_tables, **options)
        rows = chain(rows, map(_as_row, results))

    readings = _distinct_readings(chain(*map(read_results, results_tables), rows), naming)
    last_night = as_of.date() if isinstance(as_of, datetime) else as_of
    found = replace(rank_fleet(readings, table, visits, policy, last_night), scoring=scoring)
    if folder:
        sounds = Sounds([each.parent for each in results_tables], map(str, recordings), options)
        folder.write(found, sounds, clips)
    return found


def _naming(logger_pattern: str | None, time_pattern: str | None, timezone: str | None) -> Naming:
    """Refuses a wrong pattern now, before anything is scored."""
    if logger_pattern is not None:
        compile_logger_pattern(logger_pattern)
    if time_pattern is not None:
        compile_pattern(time_pattern)
    return Naming(logger_pattern=logger_pattern, time_pattern=time_pattern, zone=_zone(timezone))


def _distinct_readings(rows: Iterable[Row], naming: Naming) -> list[Reading]:
    readings = {}
    for row in rows:
        reading = as_reading(row, naming)
        readings[reading.path, reading.time] = reading  # Tables that overlap list a recording twice.
        _check_size(len(readings))
    return list(readings.values())


def _check_size(recordings: int) -> None:
    if recordings > MAX_RECORDINGS:
        raise LeakwiseError(f"A survey takes at most {MAX_RECORDINGS:,} recordings. Survey each district by itself.")


def _limited(progress: Progress | None) -> Progress:
    """The total is reported before anything is scored, which is the time to refuse it."""

    def report(done: int, total: int) -> None:
        _check_size(total)
        if progress:
            progress(done, total)

    return report


def _zone(name: str | None) -> tzinfo | None:
    try:
        return None if name is None else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise LeakwiseError(f"Unknown time zone {name!r}. Give an IANA name, such as Asia/Hong_Kong.") from error


def _as_row(result: Result | Row) -> Row:
    if not isinstance(result, Result | Mapping):
        raise LeakwiseError(f"{result!r} follows results in memory. Give either paths, or Results and rows.")
    row = next(to_rows(to_record(result, "recording"), "recording")) if isinstance(result, Result) else result
    return cleaned_row({"message": None, "start_time": None, **row, "path": str(row.get("path") or "")})


def _sort_sources(source: Source, own_tables: list[FilePath]) -> tuple[list[FilePath], list[Path], Iterator[Row]]:
    """Recordings to score, tables of results, and rows. Results in memory are not held, for they are large."""
    items: Iterator[Any] = iter([source] if isinstance(source, str | os.PathLike) else source)
    recordings: list[FilePath] = []
    tables: list[Path] = []
    for item in items:
        if isinstance(item, Result | Mapping):
            return recordings, tables, chain([_as_row(item)], map(_as_row, items))
        if not isinstance(item, str | os.PathLike):
            raise LeakwiseError(f"Cannot survey a {type(item).__name__}. Give paths, Results or rows of results.")
        if is_results_table(item):
            tables.append(Path(item))
        elif os.path.abspath(item) not in map(os.path.abspath, own_tables):
            recordings.append(item)
    return recordings, tables, iter(())
