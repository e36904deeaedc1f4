"""Options that several commands share."""

from pathlib import Path

import click


def _only_one(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> str | None:
    if len(values) > 1:
        raise click.BadParameter(f"It was given {len(values)} times, and a run uses one. Run once for each.")
    return values[0] if values else None


def _none_if_empty(context: click.Context, option: click.Parameter, values: tuple[object, ...]) -> object:
    return values or None


PATH = click.Path(path_type=Path)
data = click.argument("data", type=click.Path(exists=True, path_type=Path))
force = click.option("--force", is_flag=True, help="Replace existing files.")
seed = click.option("--seed", type=click.IntRange(0, 2**32), default=0, show_default=True, help="Random seed.")
epochs = click.option("--epochs", "--max-epochs", type=click.IntRange(1), help="Cap every fit at this many epochs.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
model_out = click.option("--out", required=True, type=PATH, metavar="MODEL", help="The .onnx file to write.")

# How to judge.
model = click.option(
    "--model",
    multiple=True,
    callback=_only_one,
    metavar="M",
    help="water, ultrasonic, water-fast, ultrasonic-fast or a file.  [default: water, or a saved baseline's]",
)
baseline = click.option(
    "--baseline",
    multiple=True,
    callback=_none_if_empty,
    type=PATH,
    metavar="PATH",
    help="What the sensor usually hears: a baseline file, or recordings and folders. May be repeated.",
)
min_leak = click.option(
    "--min-leak",
    "min_leak_s",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="How long a leak must last.  [default: the model's]",
)

# How to read.
rate = click.option(
    "--rate",
    "sample_rate",
    type=click.FloatRange(0, min_open=True),
    metavar="HZ",
    help="The sample rate of files that hold none.",
)
dtype = click.option(
    "--dtype", metavar="TYPE", help="The sample type of raw files and tables of counts, such as int16."
)
channels = click.option(
    "--channels", type=int, metavar="N", help="The channel count of raw files and transposed arrays."
)
columns = click.option(
    "--columns",
    multiple=True,
    callback=_none_if_empty,
    metavar="NAME",
    help="A column or channel that holds sound. May be repeated.  [default: all that may be sound]",
)
time_pattern = click.option(
    "--time-pattern", metavar="PATTERN", help="How names spell the clock time, such as %d-%m-%Y_%H%M."
)

# Where to score.
jobs = click.option(
    "--jobs", type=click.IntRange(min=0), metavar="N", help="Worker processes.  [default: all allowed cores]"
)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Score on the Dask cluster with this scheduler.")
