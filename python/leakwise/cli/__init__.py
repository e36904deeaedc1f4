"""The `leakwise` command. Each subcommand is the `command` of the module that bears its name."""

from importlib import import_module
from typing import Any

import click

from leakwise import __version__
from leakwise._support.errors import LeakwiseError

COMMANDS = ["score", "explain", "survey", "locate", "evaluate", "adapt", "train", "simulate", "reproduce", "info"]


class _WrongCall(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"leakwise.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader has left.
        except (LeakwiseError, OSError) as error:
            raise _WrongCall(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="leakwise")
def main() -> None:
    """Tell from sound whether a pipe leaks."""
