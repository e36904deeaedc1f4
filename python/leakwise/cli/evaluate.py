"""leakwise evaluate"""

import json
from pathlib import Path
from typing import Any

import click

from leakwise._support.text import printable_lines
from leakwise.cli import options


@click.command("evaluate")
@options.data
@options.model
@options.baseline
@options.min_leak
@click.option("--out", type=options.PATH, metavar="DIR", help="Write report.json, recordings.csv and report.png here.")
@options.rate
@options.as_json
@options.force
def command(data: Path, as_json: bool, **settings: Any) -> None:
    """Measure a model on labelled recordings.

    DATA is a table with the columns path, label and group, or folders named leak and no_leak. Exits with 1 if a
    recording could not be judged.
    """
    from leakwise._support.progress import progress_bar
    from leakwise.evaluation.evaluate import evaluate
    from leakwise.evaluation.report import report_text

    with progress_bar() as progress:
        report = evaluate(data, progress=progress, **settings)
    click.echo(json.dumps(report, indent=1) if as_json else printable_lines(report_text(report)))
    if report["not_judged"]:
        raise SystemExit(1)
