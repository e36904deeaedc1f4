"""leakwise baseline"""

import math
from pathlib import Path
from typing import Any

import click

from leakwise.cli import options


@click.command("baseline", short_help="Learn what a sensor usually hears.")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--out", required=True, type=options.PATH, metavar="FILE", help="The .json file to write.")
@options.model
@options.rate
@options.dtype
@options.channels
@options.columns
@options.jobs
@click.option("--force", is_flag=True, help="Learn even from what sounds like a leak, and replace any file.")
def command(paths: tuple[str, ...], out: Path, model: str | None, force: bool, **settings: Any) -> None:
    """Learn what a sensor usually hears, for --baseline.

    Give recordings of one place, or of many places on one make of sensor. Most must be free of leaks. Exits with 1 if
    a recording could not be used.
    """
    from collections.abc import Iterator

    from leakwise._support.outputs import check_output
    from leakwise._support.text import printable
    from leakwise.archive import score_archive
    from leakwise.detection.baseline import LEAST_SPREAD_DB, is_baseline_file
    from leakwise.detection.detector import Detector
    from leakwise.detection.learning import baseline_of
    from leakwise.detection.result import Result

    check_output(out, force=force, is_ours=is_baseline_file)
    detector, left_out = Detector(model), []

    def results() -> Iterator[Result]:
        for result in score_archive(paths, detector, exclude=[out], **settings):
            if result.status != "ok":
                left_out.append(result)
            yield result

    baseline = baseline_of(results(), force=force)
    baseline.save(out, force=force)
    for result in left_out:
        click.echo(printable(f"Left out, {result.status}: {result.path}: {result.message}"), err=True)
    for index, channel in enumerate(baseline.expected.channels):
        spread_db = math.hypot(channel.floor_spread_db, LEAST_SPREAD_DB)
        usual = f"the usual noise floor is {channel.floor_db:.0f} dBFS, give or take {spread_db:.0f} dB."
        click.echo(f"Channel {index}: {usual}" if len(baseline.channels) > 1 else usual[0].upper() + usual[1:])
    click.echo(printable(f"Wrote {out}, from {baseline.recordings} recording(s)."))
    raise SystemExit(1 if left_out else 0)
