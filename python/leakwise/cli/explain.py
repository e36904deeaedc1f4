"""leakwise explain"""

from pathlib import Path

import click

from leakwise.cli import options


@click.command("explain")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--out", required=True, type=options.PATH, metavar="PICTURE", help="The .png, .svg or .pdf to draw.")
@click.option("--model", metavar="M", help="water (the default), ultrasonic, or a model file.")
@click.option("--channel", type=click.IntRange(0), help="Counted from 0. Default: the one that decided the verdict.")
@click.option("--gradients/--no-gradients", default=True, help="Rank the network's inputs, if torch is installed.")
@options.rate
@click.option("--dtype", metavar="TYPE", help="The sample type of a headerless file, such as int16.")
@options.force
def command(
    file: Path,
    out: Path,
    model: str | None,
    channel: int | None,
    gradients: bool,
    sample_rate: float | None,
    dtype: str | None,
    force: bool,
) -> None:
    """Draw why a recording got its verdict.

    The exit status is 1 if the recording could not be judged.
    """
    from leakwise._support.errors import UnreadableError
    from leakwise.field.explanation import explain
    from leakwise.field.explanation.picture import headline, sentences

    try:
        explanation = explain(
            file,
            out,
            model=model,
            channel=channel,
            gradients=gradients,
            force=force,
            sample_rate=sample_rate,
            dtype=dtype,
        )
    except UnreadableError as error:
        raise click.ClickException(str(error)) from error
    click.echo("\n  ".join([headline(explanation), *sentences(explanation)]))
    if explanation.result.status != "ok":
        raise SystemExit(1)
