"""leakwise adapt"""

import json
from pathlib import Path

import click

from leakwise._support.text import printable_lines
from leakwise.cli import options


@click.command("adapt")
@options.data
@click.option("--model", default="water", show_default=True, metavar="BASE", help="A shipped model or a model file.")
@options.model_out
@click.option("--keep-suspects", is_flag=True, help="Keep no_leak recordings that sound like a leak.")
@options.epochs
@options.seed
@options.rate
@options.as_json
@options.force
def command(
    data: Path,
    model: str,
    out: Path,
    keep_suspects: bool,
    epochs: int | None,
    seed: int,
    sample_rate: float | None,
    as_json: bool,
    force: bool,
) -> None:
    """Write a model that holds your sensor's baseline.

    DATA is a table with the columns path and label, or folders named leak and no_leak; no_leak alone will do. A
    single recording is taken as normal running.
    """
    from leakwise._support.progress import progress_bar
    from leakwise.evaluation.report import adaptation_text
    from leakwise.training.adapt import adapt

    with progress_bar() as progress:
        adapted = adapt(
            data,
            model,
            out,
            keep_suspects=keep_suspects,
            epochs=epochs,
            seed=seed,
            sample_rate=sample_rate,
            force=force,
            progress=progress,
        )
    summary = f"{adaptation_text(adapted.report)}\nWrote {click.format_filename(out)} ({adapted.model.name})."
    click.echo(json.dumps(adapted.report, indent=1) if as_json else printable_lines(summary))
