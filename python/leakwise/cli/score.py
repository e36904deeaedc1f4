"""`leakwise score`: score files and folders."""

import io
import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from leakwise._support.cells import CSV_ENCODING
from leakwise._support.progress import progress_bar, silent
from leakwise._support.text import printable
from leakwise.cli import options

if TYPE_CHECKING:
    from leakwise.archive import Summary


@click.command("score", short_help="Score files and folders.")
@click.argument("paths", nargs=-1, metavar="PATH...")
@options.model
@options.baseline
@options.min_leak
@click.option("--out", type=click.Path(path_type=Path), metavar="FILE", help="Write .csv, .jsonl or .parquet. Resumes.")
@click.option(
    "--per",
    type=click.Choice(["recording", "channel", "event", "window"]),
    default="recording",
    show_default=True,
    help="What a row describes.",
)
@click.option("--format", "style", type=click.Choice(["table", "csv", "jsonl"]), help="How to print, without --out.")
@click.option("--reasons", is_flag=True, help="Print what each verdict rests on, as for a single file.")
@click.option("--from-list", type=click.File("rb"), metavar="FILE", help="More paths, one a line; - reads the input.")
@click.option("--exclude", multiple=True, metavar="PATH", help="Leave out this file or folder. May be repeated.")
@options.rate
@options.dtype
@options.channels
@options.columns
@options.time_pattern
@options.jobs
@options.scheduler
@click.option(
    "--timeout",
    "timeout_s",
    type=click.FloatRange(0, min_open=True),
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="Give up a file after this long without progress.",
)
@click.option("--prune", is_flag=True, help="Drop the rows of earlier recordings that are known to be gone.")
@click.option("--force", is_flag=True, help="Replace an output that leakwise did not write.")
def command(
    paths: tuple[str, ...],
    out: Path | None,
    per: Any,
    style: str | None,
    reasons: bool,
    from_list: IO[bytes] | None,
    prune: bool,
    force: bool,
    **settings: Any,
) -> None:
    """Score recordings: files, folders, glob patterns, zip files and URLs.

    Exits with 0 when every file was judged, whatever the verdict; 1 when one was not; 2 for a wrong call or no files.
    """
    names = list(paths)
    if from_list:
        lines = from_list.read().removeprefix(b"\xef\xbb\xbf").splitlines()
        names += [os.fsdecode(line) for line in lines if line.strip()]
    if not names:
        raise click.UsageError("Name at least one file or folder to score.")
    if out and style:
        raise click.UsageError("--format is for printing. With --out, the file's extension chooses the format.")
    if prune and not out:
        raise click.UsageError("--prune needs the table to prune: give --out.")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")

    from leakwise.archive import score_to_table
    from leakwise.archive.terminal import describe
    from leakwise.model.file import shipped_models

    # Rows arriving on the terminal are progress enough.
    show_bar = sys.stderr.isatty() and (out is not None or not sys.stdout.isatty())
    with progress_bar() if show_bar else nullcontext(silent) as bar:
        progress = partial(bar, "Scoring")
        if out:
            summary = score_to_table(names, out, per=per, force=force, prune=prune, progress=progress, **settings)
        else:
            reasons = reasons or (len(names) == 1 and os.path.isfile(names[0]) and not names[0].endswith(".zip"))
            summary = _print_results(names, per, style or "table", reasons, progress, settings)
    sys.stdout.flush()
    for line in describe(summary, pruned=prune):
        click.echo(line, err=True)
    is_shipped = settings["model"] is None or settings["model"] in shipped_models()
    if summary.counts["unsure"] and is_shipped and not settings["baseline"]:
        click.echo("Without --baseline, only what is clear at any gain is decided. See `leakwise baseline`.", err=True)
    if out:
        click.echo(f"Wrote {printable(str(out))}.", err=True)
    sys.exit(1 if summary.unjudged else 0)


def _print_results(
    names: list[str], per: str, style: str, reasons: bool, progress: Callable[..., None], settings: dict[str, Any]
) -> Summary:
    from leakwise.archive import Summary, score_archive
    from leakwise.archive.rows import ResultRow, recording_row, to_record, to_rows
    from leakwise.archive.tables import write_text
    from leakwise.archive.terminal import TextTable

    summary = Summary()
    results = score_archive(names, on_skip=summary.skip, **settings)

    def rows() -> Iterator[ResultRow]:
        for done, result in enumerate(results, start=1):
            summary.counts[result.verdict or result.status] += 1
            progress(done, None)
            record = to_record(result, per)
            summary.note_model(recording_row(record[0]))
            yield from to_rows(record, per)

    with closing(results):
        if style == "table":
            table = TextTable(per, shutil.get_terminal_size().columns if sys.stdout.isatty() else None, reasons=reasons)
            print(table.header())
            sys.stdout.writelines(line + "\n" for row in rows() for line in table.lines(row))
        else:
            if isinstance(sys.stdout, io.TextIOWrapper):
                is_csv_file = style == "csv" and _is_new_file(sys.stdout)
                sys.stdout.reconfigure(newline="", encoding=CSV_ENCODING if is_csv_file else "utf-8")
            write_text(sys.stdout, style, map(_printable_row, rows()) if sys.stdout.isatty() else rows(), per)
    return summary


def _is_new_file(stream: IO[str]) -> bool:
    """Whether the shell sends `stream` to the start of a file, and not to another program."""
    try:
        status = os.fstat(stream.fileno())
    except OSError:
        return False
    return stat.S_ISREG(status.st_mode) and status.st_size == 0


def _printable_row(row: dict[str, Any]) -> dict[str, Any]:
    return {name: printable(value) if isinstance(value, str) else value for name, value in row.items()}
