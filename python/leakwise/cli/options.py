"""Options that several commands share."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path)
data = click.argument("data", type=click.Path(exists=True, path_type=Path))
force = click.option("--force", is_flag=True, help="Replace existing files.")
seed = click.option("--seed", type=click.IntRange(0, 2**32), default=0, show_default=True, help="Random seed.")
epochs = click.option("--epochs", "--max-epochs", type=click.IntRange(1), help="Cap every fit at this many epochs.")
rate = click.option(
    "--rate",
    "sample_rate",
    type=click.FloatRange(0, min_open=True),
    metavar="HZ",
    help="The sample rate of files that hold none.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
model_out = click.option("--out", required=True, type=PATH, metavar="MODEL", help="The .onnx file to write.")
