"""leakwise simulate"""

from pathlib import Path

import click

from leakwise.cli import options, simulate_ultrasonic


@click.group("simulate")
def command() -> None:
    """Write labelled, simulated recordings."""


@command.command()
@click.option("--out", required=True, type=options.PATH, metavar="DIR", help="The folder to write.")
@click.option("--count", default=60, show_default=True, help="How many recordings.")
@click.option("--seconds", default=10.0, show_default=True, help="The length of each.")
@options.seed
@options.force
def water(out: Path, count: int, seconds: float, seed: int, force: bool) -> None:
    """Logger recordings of mains, with and without a leak."""
    from leakwise.simulation.water import simulate_water
    from leakwise.simulation.writing import write_clips

    written = write_clips(simulate_water(count, seconds, seed), out, force=force)
    click.echo(f"Wrote {written} simulated recordings and labels.csv to {click.format_filename(out)}.")


command.add_command(simulate_ultrasonic.command, "ultrasonic")
