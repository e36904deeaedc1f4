"""`leakwise simulate ultrasonic`."""

from pathlib import Path

import click

from leakwise._support.text import printable
from leakwise.cli import options


@click.command()
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder to write.")
@click.option("--source-scenes", default=60, show_default=True, help="Large halls; 1-5 bar through 0.5-2.5 mm.")
@click.option("--target-scenes", default=100, show_default=True, help="Small rooms; 1-2 bar through 0.5 mm.")
@click.option("--field-scenes", default=0, show_default=True, help="Any place and recorder; faint jets, insects, bats.")
@click.option("--seconds", default=1.0, show_default=True, help="The length of each recording.")
@options.seed
@options.force
def command(
    out: Path, source_scenes: int, target_scenes: int, field_scenes: int, seconds: float, seed: int, force: bool
) -> None:
    """Simulate plants, heard by four microphones at 100 kHz.

    Each scene is recorded twice, without its leak and with it, and listed in labels.csv.
    """
    from leakwise._support.progress import progress_bar
    from leakwise.simulation.ultrasonic import simulate_ultrasonic

    with progress_bar() as progress:
        count = simulate_ultrasonic(
            out,
            source_scenes=source_scenes,
            target_scenes=target_scenes,
            field_scenes=field_scenes,
            seconds=seconds,
            seed=seed,
            force=force,
            progress=progress,
        )
    click.echo(f"Wrote {count} simulated recordings and {printable(str(out / 'labels.csv'))}.")
