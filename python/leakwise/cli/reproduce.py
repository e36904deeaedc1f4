"""leakwise reproduce"""

from pathlib import Path

import click

from leakwise.cli import options
from leakwise.training.experiments.catalogue import EFFORTS, EXPERIMENTS


@click.command("reproduce")
@click.argument("names", nargs=-1, metavar="[EXPERIMENT]...")
@click.option("--data", type=options.PATH, metavar="DATA", help="Labelled recordings. Default: simulated ones.")
@click.option("--out", type=options.PATH, default="reproduced", show_default=True, metavar="DIR", help="For results.")
@click.option("--effort", type=click.Choice(list(EFFORTS)), default="short", show_default=True, help="How much work.")
@click.option("--quick", is_flag=True, help="The same as --effort quick: one epoch, to test a set-up.")
@click.option("--folds", type=click.IntRange(2), help="Folds of sites, in place of the effort's.")
@click.option("--repeats", type=click.IntRange(1), help="Times to split afresh, in place of the effort's.")
@click.option("--epochs", type=click.IntRange(1), help="Epochs of a fit, in place of the effort's.")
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
    """List the papers' experiments, or run some.

    EXPERIMENT is a name from the list, or water, ultrasonic or all. DATA is a table with the columns path, label and
    group, or folders named leak and no_leak. After a kill, the same command resumes.
    """
    if not names:
        if data:
            raise click.UsageError("Name the experiments to run on --data: all, or any that `reproduce` alone lists.")
        for name, experiment in EXPERIMENTS.items():
            click.echo(
                f"{name:22}{f'{len(experiment.rows)} rows' if experiment.rows else 'picture':9}{experiment.title}"
            )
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
    click.echo(f"Wrote {', '.join(reports)} to {click.format_filename(out)}.", err=True)
