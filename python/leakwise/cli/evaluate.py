"""leakwise evaluate"""

import json
from pathlib import Path

import click

from leakwise.cli import options


@click.command("evaluate")
@options.data
@click.option("--model", metavar="M", help="water (the default), ultrasonic or a model file.")
@click.option("--out", type=options.PATH, metavar="DIR", help="Write report.json, recordings.csv and report.png here.")
@options.rate
@options.as_json
@options.force
def command(
    data: Path, model: str | None, out: Path | None, sample_rate: float | None, as_json: bool, force: bool
) -> None:
    """Measure a model on labelled recordings.

    DATA is a table with the columns path, label and group, or folders named leak and no_leak. Exits with 1 if a
    recording could not be judged.
    """
    from leakwise._support.progress import progress_bar
    from leakwise.evaluation.evaluate import evaluate
    from leakwise.evaluation.report import report_text

    with progress_bar() as progress:
        report = evaluate(data, model, out=out, sample_rate=sample_rate, force=force, progress=progress)
    click.echo(json.dumps(report, indent=1) if as_json else report_text(report))
    if report["not_judged"]:
        raise SystemExit(1)
