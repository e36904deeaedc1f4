"""`leakwise locate`: place a leak between two sensors."""

import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from leakwise._support.text import printable_lines
from leakwise.cli import options

if TYPE_CHECKING:
    from leakwise.field.location import Location

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_MATERIALS = (
    "steel, iron, cast iron, ductile iron, spun iron, copper, lead, concrete, asbestos cement, pvc or polyethylene (pe)"
)
_READING_AND_BAND = ("channels", "sample_rate", "dtype", "columns", "file_channels", "band")
_Section = tuple[Any, ...]


class _OptionsOnce(click.Command):
    """Click keeps the last of a repeated option, and `--material iron --material pe` must not mean `pe`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and isinstance(option, click.Option) and not option.multiple and not ctx.resilient_parsing:
                describes_pipe = option.name in ("distance", "speed", "material", "diameter_mm", "wall_mm")
                hint = " For a pipe that changes, repeat --section LENGTH:MATERIAL." * describes_pipe
                raise click.UsageError(f"{option.opts[0]} was given {times} times. Give it once.{hint}", ctx)
        return super().parse_args(ctx, args)


def _parse_sections(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[_Section] | None:
    return [_parse_section(text) for text in texts] or None


def _parse_section(text: str) -> _Section:
    try:
        length, material, *sizes = text.split(":")
        is_speed = material.strip()[:1].isdigit()
        if len(sizes) <= 2:
            return float(length), float(material) if is_speed else material, *map(float, sizes)
    except ValueError:
        pass
    raise click.BadParameter(
        f"{text!r} is no section. Write plain numbers, with a point for decimals: 30:steel, 8.5:325 (m/s), "
        "or with the inner diameter and the wall in mm, 30:steel:150 and 30:steel:150:5."
    )


@click.command("locate", cls=_OptionsOnce, short_help="Place a leak between two sensors.")
@click.argument("files", type=_FILE, nargs=-1, required=True)
@click.option("--distance", type=float, metavar="M", help="Metres of pipe between the sensors.")
@click.option("--speed", type=float, metavar="M/S", help="The speed of sound along the pipe.")
@click.option("--material", metavar="NAME", help=f"In place of --speed: {_MATERIALS}.")
@click.option("--diameter", "diameter_mm", type=float, metavar="MM", help="The inner diameter, to narrow the speed.")
@click.option("--wall", "wall_mm", type=float, metavar="MM", help="The wall's thickness.  [default: the usual one]")
@click.option(
    "--section",
    "sections",
    multiple=True,
    callback=_parse_sections,
    metavar="LENGTH:MATERIAL",
    help="For a pipe that changes, repeated from sensor a to b: metres, and a material or a speed. "
    "A material may be followed by :DIAMETER and :WALL, in mm.",
)
@click.option(
    "--speed-uncertainty",
    type=float,
    metavar="M/S",
    help="How far the speed may be off.  [default: 2% of a given speed, or the material's range]",
)
@click.option("--speed-from", type=_FILE, metavar="FILE", help="Take the speed from a noise made past one sensor.")
@click.option("--measure-speed", is_flag=True, help="FILES hold a noise made past one sensor: give only the speed.")
@click.option("--combine", is_flag=True, help="FILES are several recordings by one pair of sensors.")
@click.option("--synchronised", "--synchronized", is_flag=True, help="Files A and B started at the same instant.")
@click.option("--offset", type=float, metavar="SECONDS", help="How long after A the file B started.")
@click.option("--channels", type=(int, int), metavar="A B", help="The channels to use, counted from 0.")
@click.option("--band", type=(float, float), metavar="LOW HIGH", help="Search only these frequencies, in Hz.")
@options.rate
@options.dtype
@options.columns
@click.option("--file-channels", type=int, metavar="N", help="The channel count of raw files and transposed arrays.")
@click.option("--out", type=options.PATH, metavar="PICTURE", help="Draw the answer (.png, .svg or .pdf).")
@click.option("--force", is_flag=True, help="Replace a picture that leakwise did not draw.")
@options.as_json
def command(
    files: tuple[Path, ...],
    speed_from: Path | None,
    measure_speed: bool,
    combine: bool,
    synchronised: bool,
    offset: float | None,
    out: Path | None,
    force: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Place a leak between two sensors, from one two-channel file or from two files A and B.

    With --combine, FILES are two-channel files; with --synchronised or --offset too, they are A B A B and so on.

    An answer with no position, such as "not found", is an answer too, and exits with 0.
    """
    from leakwise._support.pictures import check_picture
    from leakwise.field.location import locate_files, measure_speed_files

    if synchronised and offset:
        raise click.UsageError(f"--synchronised means an offset of 0, not {offset:g}. Give one of the two.")
    offset_s = 0.0 if synchronised else offset
    a, b = _files_of_each_sensor(files, combine, has_offset=offset_s is not None)
    shared = {name: settings.pop(name) for name in _READING_AND_BAND}

    if measure_speed:
        distance = _distance(settings.pop("distance"), settings.pop("sections"))
        if out or speed_from or any(value is not None for value in settings.values()):
            raise click.UsageError("--measure-speed needs only the distance, and draws nothing. See --speed-from.")
        measured = measure_speed_files(a, b, distance=distance, offset_s=offset_s, **shared)
        click.echo(json.dumps(measured.to_dict()) if as_json else printable_lines(measured.message))
        return

    distance = _distance(settings["distance"], settings["sections"])
    if out:
        check_picture(out, force=force)
    if speed_from:
        settings["measured_speed"] = measure_speed_files(speed_from, distance=distance, **shared)
    location = locate_files(a, b, offset_s=offset_s, **shared, **settings)
    click.echo(json.dumps(location.to_dict(), allow_nan=False) if as_json else _in_words(location))
    if out:
        location.draw(out, force=force)


def _files_of_each_sensor(
    files: tuple[Path, ...], combine: bool, has_offset: bool
) -> tuple[tuple[Path, ...], tuple[Path, ...] | None]:
    if len(files) > 2 and not combine:
        raise click.UsageError(f"There are {len(files)} files. If they are recordings by one pair, say --combine.")
    if len(files) == 1 or (combine and not has_offset):
        return files, None
    return files[::2], files[1::2]


def _distance(distance: float | None, sections: list[_Section] | None) -> float:
    if distance is not None:
        return distance
    if sections is None:
        raise click.UsageError("Give --distance, or a --section for each length of pipe between the sensors.")
    return sum(section[0] for section in sections)


def _in_words(location: Location) -> str:
    message = printable_lines(location.message)
    if location.delay_s is None or location.band_hz is None:
        return message
    speed = "speed" if len(location.sections) == 1 else "mean speed"
    return (
        f"{message}\nDelay {1000 * location.delay_s:.2f} ms; {speed} {location.speed:.0f} +/- "
        f"{location.speed_uncertainty:.0f} m/s; band {location.band_hz[0]:.0f}-{location.band_hz[1]:.0f} Hz; "
        f"clarity {location.clarity:.1f} (1 is just clear)."
    )
