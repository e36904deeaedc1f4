"""`leakwise survey`: rank a fleet's sites over many nights."""

import sys
from contextlib import nullcontext
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import click

from leakwise._support.progress import progress_bar, silent
from leakwise.cli import options

_SHOWN_SITES = 10


@click.command("survey", short_help="Rank sites over nights, and write a report.")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--out", type=click.Path(path_type=Path), required=True, metavar="DIR", help="The folder to write.")
@click.option("--sites", type=click.Path(path_type=Path), metavar="TABLE", help="A CSV or Excel table of loggers.")
@click.option("--model", metavar="M", help="water, ultrasonic or a model file.  [default: water, below 88.2 kHz]")
@click.option(
    "--persistence",
    type=(int, int),
    default=(3, 5),
    metavar="K N",
    help="Alarm on K of the last N nights.  [default: 3 5]",
)
@click.option("--missing-after", default=3, show_default=True, metavar="NIGHTS", help="When a silent logger is listed.")
@click.option(
    "--as-of", type=click.DateTime(["%Y-%m-%d"]), metavar="DATE", help="The last night.  [default: the latest]"
)
@click.option("--logger-pattern", metavar="PATTERN", help="How paths spell the logger's id, such as '{logger}_*'.")
@click.option("--time-pattern", metavar="PATTERN", help="How names spell the clock time, such as %d-%m-%Y_%H%M.")
@click.option("--timezone", metavar="ZONE", help="Convert times that state a zone to this one, such as Europe/London.")
@click.option("--clips", default=20, show_default=True, metavar="N", help="How many of the top sites get a clip.")
@options.rate
@click.option("--dtype", metavar="TYPE", help="The sample type of raw files and tables of counts, such as int16.")
@click.option("--channels", type=int, metavar="N", help="The channel count of raw files and transposed arrays.")
@click.option("--jobs", type=click.IntRange(min=0), metavar="N", help="Worker processes.  [default: all allowed cores]")
@click.option("--scheduler", metavar="ADDRESS", help="Score on the Dask cluster with this scheduler.")
@click.option("--prune", is_flag=True, help="Forget the nights of files that have vanished since an earlier survey.")
@click.option("--force", is_flag=True, help="Replace files in DIR that leakwise did not write.")
def command(
    paths: tuple[str, ...], out: Path, persistence: tuple[int, int], as_of: datetime | None, **settings: Any
) -> None:
    """Rank sites by how urgently they need a crew, from recordings or from a table of their results.

    Writes sites.csv (most urgent first), nights.csv, unmatched.csv, report.html and, given coordinates, sites.geojson.
    Run it again into the same folder, and only new recordings are scored.

    Exits with 0 when every recording was used, whatever the alarms; 1 when one was not; 2 for a wrong call.
    """
    from leakwise.archive.terminal import describe, printable
    from leakwise.field.survey import survey

    k, n = persistence
    with progress_bar() if sys.stderr.isatty() else nullcontext(silent) as bar:
        progress = partial(bar, "Scoring")
        found = survey(paths, out, k=k, n=n, as_of=as_of, progress=progress, **settings)

    def say(line: str, *, err: bool = False) -> None:
        click.echo((printable(line) + "\n").encode(errors="backslashreplace"), nl=False, err=err)

    counts = ", ".join(f"{count:,} {status}" for status, count in found.counts.items())
    say(f"Night of {found.as_of}: {counts}.")
    for site in found.sites[:_SHOWN_SITES]:
        if site.status not in ("quiet", "removed"):
            say(f"{site.rank:>3}  {site.status:<11}  {site.site}: {' '.join(site.reasons[:2])}")
    for line in [*(describe(found.scoring, pruned=settings["prune"]) if found.scoring else ()), *found.notes]:
        say(line, err=True)
    if found.unmatched:
        files = sum(each.what == "file" for each in found.unmatched)
        say(f"Unmatched: {files:,} file(s), {len(found.unmatched) - files:,} site(s). See unmatched.csv.", err=True)
    say(f"Wrote {out / 'report.html'} and {out / 'sites.csv'}.", err=True)
    sys.exit(1 if found.unused else 0)
