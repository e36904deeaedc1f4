"""`leakwise locate`: place a leak between two sensors."""

import json
from pathlib import Path
from typing import Any

import click

from leakwise.cli import options

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("locate", short_help="Place a leak between two sensors.")
@click.argument("a", type=_FILE)
@click.argument("b", type=_FILE, required=False)
@click.option("--distance", type=float, required=True, metavar="M", help="Metres of pipe between the sensors.")
@click.option("--speed", type=float, metavar="M/S", help="The speed of sound along the pipe.")
@click.option("--material", metavar="NAME", help="steel, cast iron, ductile iron, iron, asbestos cement, pvc or pe.")
@click.option("--diameter", "diameter_mm", type=float, metavar="MM", help="The inner diameter, to narrow the speed.")
@click.option("--wall", "wall_mm", type=float, metavar="MM", help="The wall's thickness; goes with --diameter.")
@click.option(
    "--speed-uncertainty", type=float, metavar="M/S", help="[default: 2% of --speed, or the material's range]"
)
@click.option("--synchronised", "--synchronized", is_flag=True, help="The two files started at the same instant.")
@click.option("--offset", type=float, metavar="SECONDS", help="How long after A the file B started.")
@click.option("--channels", type=(int, int), metavar="A B", help="The channels to use, counted from 0.")
@click.option("--band", type=(float, float), metavar="LOW HIGH", help="Search only these frequencies, in Hz.")
@options.rate
@click.option("--dtype", metavar="TYPE", help="The sample type of headerless files, such as int16.")
@click.option("--file-channels", type=int, metavar="N", help="The channel count of raw files and transposed arrays.")
@click.option(
    "--out", type=click.Path(path_type=Path), metavar="PICTURE", help="Draw the correlation (.png, .svg, .pdf)."
)
@click.option("--force", is_flag=True, help="Replace a picture that leakwise did not draw.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def command(
    a: Path,
    b: Path | None,
    synchronised: bool,
    offset: float | None,
    out: Path | None,
    force: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Place a leak between two sensors, from one two-channel file A or from two files A and B.

    "Not found" and "outside the span" are answers too, and exit with 0.
    """
    from leakwise._support.pictures import check_picture
    from leakwise.field.location import locate_files

    if synchronised and offset:
        raise click.UsageError(f"--synchronised means an offset of 0, not {offset:g}. Give one of the two.")
    if out:
        check_picture(out, force=force)
    location = locate_files(a, b, offset_s=0.0 if synchronised else offset, **settings)
    if as_json:
        click.echo(json.dumps(location.to_dict(), allow_nan=False))
    else:
        click.echo(location.message)
        if location.delay_s is not None and location.band_hz:
            click.echo(
                f"Delay {1000 * location.delay_s:.2f} ms; speed {location.speed:.0f} +/- "
                f"{location.speed_uncertainty:.0f} m/s; band {location.band_hz[0]:.0f}-{location.band_hz[1]:.0f} Hz; "
                f"clarity {location.clarity:.1f} (1 is just clear)."
            )
    if out:
        location.draw(out, force=force)
