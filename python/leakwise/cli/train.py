"""leakwise train"""

from pathlib import Path

import click

from leakwise._support.text import printable
from leakwise.cli import options


@click.command("train")
@options.data
@options.model_out
@click.option("--method", metavar="water|ultrasonic", help="Default: the settings file's, else water.")
@click.option("--config", type=options.PATH, metavar="FILE", help="A TOML settings file.")
@click.option("--other-sounds", type=options.PATH, metavar="DATA", help="Everyday sounds, as further negatives.")
@click.option("--report", type=options.PATH, metavar="DIR", help="Write the figures and their plots here.")
@options.epochs
@options.seed
@options.rate
@options.force
def command(
    data: Path,
    out: Path,
    method: str | None,
    config: Path | None,
    other_sounds: Path | None,
    report: Path | None,
    epochs: int | None,
    seed: int,
    sample_rate: float | None,
    force: bool,
) -> None:
    """Train a model, and measure it at sites left out.

    DATA is a table with the columns path, label and group, or folders named leak and no_leak. After a kill, the same
    command resumes.
    """
    from leakwise._support.progress import progress_bar
    from leakwise.evaluation.report import report_text
    from leakwise.training.train import train

    with progress_bar() as progress:
        trained = train(
            data,
            out,
            method=method,
            config=config,
            other_sounds=other_sounds,
            epochs=epochs,
            seed=seed,
            sample_rate=sample_rate,
            report_folder=report,
            force=force,
            progress=progress,
        )
    click.echo(report_text(trained.report))
    click.echo("\n" + printable(f"Wrote {out} ({trained.model.name}, {trained.model.card['precision']})."))
