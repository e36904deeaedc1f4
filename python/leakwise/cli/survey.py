"""`leakwise survey`: rank a fleet's sites over many nights."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from leakwise._support.progress import progress_bar, silent
from leakwise._support.text import printable
from leakwise.cli import options

if TYPE_CHECKING:
    from leakwise.field.survey import Survey

_SHOWN_SITES = 10


@click.command("survey", short_help="Rank sites over nights, and write a report.")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--out", type=options.PATH, required=True, metavar="DIR", help="The folder to write.")
@click.option("--sites", type=options.PATH, metavar="TABLE", help="A CSV or Excel table of loggers.")
@click.option(
    "--findings", type=options.PATH, metavar="TABLE", help="A table of what crews found: site, date, finding."
)
@click.option("--crs", metavar="GRID", help="The map grid of the sites table's eastings, such as EPSG:27700.")
@options.model
@click.option(
    "--persistence",
    type=(int, int),
    default=(3, 5),
    metavar="K N",
    help="Alarm on K raised nights among the last N.  [default: 3 5]",
)
@click.option("--missing-after", default=3, show_default=True, metavar="NIGHTS", help="When a silent logger is listed.")
@click.option(
    "--as-of", type=click.DateTime(["%Y-%m-%d"]), metavar="DATE", help="The last night.  [default: the latest]"
)
@click.option("--logger-pattern", metavar="PATTERN", help="How paths spell the logger's id, such as '{logger}_*'.")
@options.time_pattern
@click.option("--timezone", metavar="ZONE", help="Convert times that state a zone to this one, such as Europe/London.")
@click.option("--clips", default=20, show_default=True, metavar="N", help="How many of the top sites get a clip.")
@options.rate
@options.dtype
@options.channels
@options.columns
@options.jobs
@options.scheduler
@click.option("--prune", is_flag=True, help="Forget the nights of files that have vanished since an earlier survey.")
@click.option("--force", is_flag=True, help="Replace files in DIR that leakwise did not write.")
def command(
    paths: tuple[str, ...], out: Path, persistence: tuple[int, int], as_of: datetime | None, **settings: Any
) -> None:
    """Rank sites by how urgently they need a crew, from recordings or from a table of their results.

    Writes sites.csv (most urgent first), nights.csv, unmatched.csv, report.html and, given coordinates, sites.geojson.
    With --findings it also writes labels.csv, for `adapt` and `train`.
    Run it again into the same folder, and only new recordings are scored.

    Exits with 0 when every recording was used, whatever the alarms; 1 when one was not; 2 for a wrong call.
    """
    from leakwise.archive.terminal import describe
    from leakwise.field.survey import survey

    k, n = persistence
    with progress_bar() if sys.stderr.isatty() else nullcontext(silent) as bar:
        progress = partial(bar, "Scoring")
        found = survey(paths, out, k=k, n=n, as_of=as_of, progress=progress, **settings)

    def say(line: str, *, err: bool = False) -> None:
        click.echo((printable(line) + "\n").encode(errors="backslashreplace"), nl=False, err=err)

    for line in _summary(found):
        say(line)
    for line in [*(describe(found.scoring, pruned=settings["prune"]) if found.scoring else ()), *found.notes]:
        say(line, err=True)
    if found.unmatched:
        counts = Counter(each.what for each in found.unmatched)
        listed = ", ".join(f"{count:,} {what}(s)" for what, count in counts.items())
        say(f"Unmatched: {listed}. See unmatched.csv.", err=True)
    say(f"Wrote {out / 'report.html'} and {out / 'sites.csv'}.", err=True)
    sys.exit(1 if found.unused else 0)


def _summary(found: Survey) -> Iterator[str]:
    counts = ", ".join(f"{count:,} {status}" for status, count in found.counts.items())
    yield f"{found.period.name.capitalize()} of {found.as_of}: {counts}."
    changes = Counter(site.change for site in found.changed)
    listed = ", ".join(f"{count:,} {change}" for change, count in changes.items())
    yield f"Since the {found.period.name} before: {listed or 'no change'}."
    for site in found.sites[:_SHOWN_SITES]:
        if site.status not in ("quiet", "removed"):
            yield f"{site.rank:>3}  {site.status:<11} {site.change or '':<7}  {site.site}: {' '.join(site.reasons[:2])}"
    leaks, visited = found.visited_alarms
    if visited:
        yield f"Visited alarms that were leaks: {leaks} of {visited}."
