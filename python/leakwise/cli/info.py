"""leakwise info"""

import json

import click

from leakwise.cli import options


@click.command("info")
@click.argument("model", required=False)
@options.as_json
def command(model: str | None, as_json: bool) -> None:
    """Show versions, the instruction set, or a model's card."""
    from leakwise.information import info, info_text

    facts = info(model)
    click.echo(json.dumps(facts, indent=1) if as_json else info_text(facts))
