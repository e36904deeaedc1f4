"""leakwise explain"""

from pathlib import Path
from typing import Any

import click

from leakwise._support.text import printable
from leakwise.cli import options


@click.command("explain")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--out", required=True, type=options.PATH, metavar="PICTURE", help="The .png, .svg or .pdf to draw.")
@options.model
@options.baseline
@options.min_leak
@click.option("--channel", type=click.IntRange(0), help="Counted from 0. Default: the one that decided the verdict.")
@click.option("--gradients/--no-gradients", default=True, help="Rank the network's inputs, if torch is installed.")
@options.rate
@options.dtype
@options.channels
@options.columns
@options.force
def command(file: Path, out: Path, **settings: Any) -> None:
    """Draw why a recording got its verdict.

    The exit status is 1 if the recording could not be judged.
    """
    from leakwise._support.errors import UnreadableError
    from leakwise.field.explanation import explain
    from leakwise.field.explanation.picture import headline, sentences

    try:
        explanation = explain(file, out, **settings)
    except UnreadableError as error:
        raise click.ClickException(printable(str(error))) from error
    click.echo("\n  ".join(map(printable, [headline(explanation), *sentences(explanation)])))
    if explanation.result.status != "ok":
        raise SystemExit(1)
