"""leakwise reproduce"""

from pathlib import Path

import click

from leakwise._support.text import printable
from leakwise.cli import options
from leakwise.training.experiments.catalogue import EFFORTS, EXPERIMENTS


@click.command("reproduce")
@click.argument("names", nargs=-1, metavar="[EXPERIMENT]...")
@click.option("--data", type=options.PATH, metavar="DATA", help="Labelled recordings. By default they are simulated.")
@click.option(
    "--out",
    type=options.PATH,
    default="reproduced",
    show_default=True,
    metavar="DIR",
    help="The folder to write tables and pictures to.",
)
@click.option(
    "--effort",
    type=click.Choice(list(EFFORTS)),
    default="short",
    show_default=True,
    help="How long to train: quick is one epoch, to test a set-up; paper is as long as the papers trained.",
)
@click.option("--quick", is_flag=True, help="The same as --effort quick.")
@click.option("--folds", type=click.IntRange(2), help="How many folds to split the sites into. Overrides --effort.")
@click.option("--repeats", type=click.IntRange(1), help="How many times to repeat with new splits. Overrides --effort.")
@click.option("--epochs", type=click.IntRange(1), help="How many epochs to train each network. Overrides --effort.")
@options.seed
@options.rate
@options.force
def command(
    names: tuple[str, ...],
    data: Path | None,
    out: Path,
    effort: str,
    quick: bool,
    folds: int | None,
    repeats: int | None,
    epochs: int | None,
    seed: int,
    sample_rate: float | None,
    force: bool,
) -> None:
    """Rerun the experiments of the two papers, or list them.

    With no EXPERIMENT, it lists their names. Give some of those, or water, ultrasonic or all. DATA is a table with the
    columns path, label and group, or folders named leak and no_leak. If a run is stopped, the same command resumes it.
    """
    if not names:
        if data:
            raise click.UsageError(
                "Name the experiments to run on --data: all, or any that `leakwise reproduce` lists."
            )
        for name, experiment in EXPERIMENTS.items():
            output = f"{len(experiment.variants)} rows" if experiment.variants else "picture"
            click.echo(f"{name:22}{output:9}{experiment.title}")
        return

    from leakwise._support.progress import progress_bar
    from leakwise.training.experiments import reproduce
    from leakwise.training.experiments.tables import markdown

    with progress_bar() as progress:
        reports = reproduce(
            names,
            out,
            data=data,
            effort="quick" if quick else effort,
            folds=folds,
            repeats=repeats,
            epochs=epochs,
            seed=seed,
            sample_rate=sample_rate,
            force=force,
            progress=progress,
        )
    for report in reports.values():
        if report["rows"]:
            click.echo(markdown(report))
    click.echo(f"Wrote {', '.join(reports)} to {printable(str(out))}.", err=True)
