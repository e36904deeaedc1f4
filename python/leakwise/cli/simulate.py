"""leakwise simulate"""

import shlex
import sys
from contextlib import nullcontext
from pathlib import Path

import click

from leakwise._support.progress import progress_bar, silent
from leakwise._support.text import printable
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
    click.echo(f"Wrote {written} simulated recordings and labels.csv to {printable(str(out))}.")


@command.command()
@click.option("--out", required=True, type=options.PATH, metavar="DIR", help="The folder to write.")
@click.option("--sites", default=20, show_default=True, help="How many loggers.")
@click.option("--nights", default=24, show_default=True, help="How many nights of each.")
@options.seed
@options.force
def fleet(out: Path, sites: int, nights: int, seed: int, force: bool) -> None:
    """Nights of a district's loggers, to try `survey` on."""
    from leakwise.simulation.fleet import simulate_fleet

    with progress_bar() if sys.stderr.isatty() else nullcontext(silent) as progress:
        written = simulate_fleet(out, sites=sites, nights=nights, seed=seed, force=force, progress=progress)
    inputs = [out / "recordings", "--sites", out / "sites.csv", "--findings", out / "findings.csv"]
    survey = shlex.join(map(str, ["leakwise", "survey", *inputs, "--out", out / "survey"]))
    click.echo(f"Wrote {written} simulated recordings, their tables and truth.csv to {printable(str(out))}. Now run:")
    click.echo(printable(survey))


command.add_command(simulate_ultrasonic.command, "ultrasonic")
