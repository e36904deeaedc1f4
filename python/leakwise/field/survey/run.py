"""From recordings or results to a ranked survey."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, datetime, time, tzinfo
from itertools import chain
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from leakwise._support.errors import LeakwiseError
from leakwise._support.paths import FilePath
from leakwise.archive import Summary, is_results_table, read_results, score_archive, score_to_table
from leakwise.archive.rows import to_record, to_rows
from leakwise.detection.result import Result
from leakwise.detection.summary import SIMULATED
from leakwise.field.survey import files
from leakwise.field.survey.alarms import Policy
from leakwise.field.survey.nights import last_night, summarise_nights
from leakwise.field.survey.outcome import Survey
from leakwise.field.survey.placing import place_readings
from leakwise.field.survey.ranking import assess, rank
from leakwise.field.survey.readings import Reading, as_reading, compile_logger_pattern, identify
from leakwise.field.survey.reasons import explain
from leakwise.field.survey.report import MAX_CLIPS
from leakwise.field.survey.site_table import Deployment, read_sites
from leakwise.field.survey.sounds import Sounds
from leakwise.field.survey.weather import fleet_loud_nights
from leakwise.reading.clock import compile_pattern

MAX_RECORDINGS = 2_000_000

Progress = Callable[[int, int], None]
Row = Mapping[str, Any]


def survey(
    source: FilePath | Iterable[FilePath | Result | Row],
    out: FilePath | None = None,
    *,
    sites: FilePath | None = None,
    k: int = 3,
    n: int = 5,
    missing_after: int = 3,
    as_of: date | None = None,
    logger_pattern: str | None = None,
    time_pattern: str | None = None,
    timezone: str | None = None,
    clips: int = 20,
    force: bool = False,
    prune: bool = False,
    model: Any = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **reading_options: Any,
) -> Survey:
    """Rank a fleet's sites by how urgently they need a crew.

    Parameters
    ----------
    source : path, or iterable of paths, Results or rows
        Recordings, as for `score_archive`; tables written by `leakwise score --out`; or results in memory.
    out : path, optional
        The folder for `sites.csv`, `report.html` and the rest. A later survey into it scores only new recordings.
    sites : path, optional
        A CSV or Excel table of loggers: `logger`, and any of `site`, `from`, `to`, `latitude`, `longitude`, `kind`.
    k, n : int
        An alarm needs `k` leak nights among the last `n`, and clears after `k` leak-free ones.
    missing_after : int
        A logger is dead or missing after this many nights without a usable recording.
    as_of : date, optional
        The last night to use; by default, the latest one recorded.
    logger_pattern, time_pattern : str, optional
        How paths spell the logger's id ("{logger}_*") and the time ("%d-%m-%Y_%H%M").
    timezone : str, optional
        Where the loggers stand, such as "Asia/Hong_Kong". Only times that state a zone are converted.
    clips : int
        How many of the top sites get a clip in the report.
    force : bool
        Replace files in `out` that leakwise did not write.

    The rest are as for `score_to_table`.
    """
    policy, zone = Policy(k=k, n=n, missing_after=missing_after), _zone(timezone)
    if logger_pattern is not None:
        compile_logger_pattern(logger_pattern)
    if time_pattern is not None:
        compile_pattern(time_pattern)
    if not 0 <= clips <= MAX_CLIPS:
        raise LeakwiseError(f"clips={clips} is out of range. The page has room for 0 to {MAX_CLIPS}.")
    table = None if sites is None else read_sites(sites)
    folder = None if out is None else Path(out)
    if folder:
        files.check_folder(folder, sites_table=sites, force=force)

    recordings, tables, in_memory = _sort_sources(source, sites)
    scoring = None
    if recordings:
        exclude = [*([sites] if sites else []), *(files.outputs(folder) if folder else [])]
        options: dict[str, Any] = {"jobs": jobs, "scheduler": scheduler, "exclude": exclude}
        options.update(reading_options, time_pattern=time_pattern)
        if folder:
            results = folder / files.RESULTS
            folder.mkdir(parents=True, exist_ok=True)
            options.update(force=force, prune=prune, progress=_limited(progress))
            scoring = score_to_table(recordings, results, model, **options)
            tables.append(results)
        else:
            in_memory = chain(in_memory, map(_as_row, score_archive(recordings, model, **options)))
    readings = {}
    for row in chain(*map(read_results, tables), in_memory):
        reading = as_reading(row, time_pattern, zone)
        readings[reading.path, reading.time] = reading  # Tables that overlap list a recording twice.
        _check_size(len(readings))
    found = list(readings.values())
    identify(found, logger_pattern, time_pattern)
    outcome = _rank_fleet(found, table, policy, as_of.date() if isinstance(as_of, datetime) else as_of, scoring)
    if folder:
        files.write_survey(outcome, folder, Sounds([each.parent for each in tables], reading_options), clips)
    return outcome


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
    return next(to_rows(to_record(result, "recording"), "recording")) if isinstance(result, Result) else result


def _sort_sources(source: Any, sites: FilePath | None) -> tuple[list[FilePath], list[Path], Iterator[Row]]:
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
        elif sites is None or os.path.abspath(item) != os.path.abspath(sites):
            recordings.append(item)
    return recordings, tables, iter(())


def _rank_fleet(
    readings: list[Reading], table: list[Deployment] | None, policy: Policy, as_of: date | None, scoring: Summary | None
) -> Survey:
    _check_placeable(readings)
    readings = [each for each in readings if not (as_of and each.time and each.night > as_of)]
    places, unmatched = place_readings(readings, table)
    histories = [summarise_nights(place.readings) for place in places]
    if not any(histories):
        raise LeakwiseError(f"No recording is from the night of {as_of} or before. Give a later date.")
    as_of = as_of or last_night(histories)
    loud = fleet_loud_nights(histories)
    # A site whose logger is yet to be installed is not missing.
    due = [
        (place, nights)
        for place, nights in zip(places, histories, strict=True)
        if nights or min(stay.start for stay in place.stays).date() <= as_of
    ]
    sites = [assess(place, nights, loud, as_of, policy) for place, nights in due]
    ranked = rank(sites, policy)
    for site, (place, _) in zip(sites, due, strict=True):
        site.reasons = explain(site, place, loud, as_of, policy)
    models = tuple(sorted({each.model for each in readings} - {""}))
    notes = list(_notes(readings, max(map(len, histories)), models, policy))
    if table and not any(place.stays and place.readings for place in places):
        notes.append("No recording matches the sites table. Head its column of ids 'logger', or give --logger-pattern.")
    return Survey(
        sites=ranked,
        as_of=as_of,
        policy=policy,
        loud_nights=frozenset(loud),
        unmatched=unmatched,
        recordings=len(readings),
        unused=sum(not (each.verdict and each.time and each.logger) for each in readings),
        models=models,
        notes=tuple(notes),
        scoring=scoring,
    )


def _check_placeable(readings: list[Reading]) -> None:
    if not readings:
        raise LeakwiseError("There is nothing to survey. Name recordings, or a table of their results.")
    if not any(each.time for each in readings):
        raise LeakwiseError(
            f"No recording has a time in its metadata, its name or its folder ({readings[0].path}, for one). "
            "Say how the names spell it, as in --time-pattern '%d-%m-%Y_%H%M' (time_pattern=)."
        )
    if not any(each.time and each.logger for each in readings):
        raise LeakwiseError(f"No path fits the logger pattern ({readings[0].path}, for one). Check the pattern.")


def _notes(readings: list[Reading], most_nights: int, models: tuple[str, ...], policy: Policy) -> Iterator[str]:
    if most_nights < policy.k:
        yield f"No site has the {policy.k} nights that an alarm needs, so none could be raised."
    if len(models) > 1:
        yield "The results come from more than one model, whose verdicts may not be comparable."
    if left_out := [each for each in readings if not (each.time and each.logger)]:
        leaks = sum(each.verdict == "leak" for each in left_out)
        yield f"Recordings with no time or no logger were left out: {len(left_out):,}, with {leaks:,} judged to leak."
    timed = Counter((each.logger, each.time) for each in readings if each.time and each.time.time() != time.min)
    if doubled := sorted({logger for (logger, _), count in timed.items() if logger and count > 1}):
        yield (
            f"{len(doubled):,} logger(s), such as {doubled[0]}, made two recordings at one instant. If those are "
            "different loggers, the quieter hides the other: tell them apart with --logger-pattern."
        )
    if any(each.verdict and SIMULATED in each.message for each in readings):
        yield SIMULATED
