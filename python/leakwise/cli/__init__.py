"""The `leakwise` command. Each subcommand's module imports what it needs only when it runs, so `--help` is quick."""

import atexit
import gc
from typing import Any

import click

from leakwise import __version__
from leakwise._support.errors import LeakwiseError
from leakwise._support.text import printable_lines
from leakwise.cli import adapt, baseline, evaluate, explain, info, locate, reproduce, score, simulate, survey, train

# In the order that `--help` lists them.
COMMANDS = [
    score.command,
    baseline.command,
    explain.command,
    survey.command,
    locate.command,
    evaluate.command,
    adapt.command,
    train.command,
    simulate.command,
    reproduce.command,
    info.command,
]


class _WrongCall(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader has left.
        except (LeakwiseError, OSError) as error:
            raise _WrongCall(printable_lines(str(error))) from error


@click.group(cls=_Commands, commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="leakwise")
def main() -> None:
    """Tell from sound whether a pipe leaks."""
    atexit.register(gc.freeze)  # Searching the libraries' objects for garbage at exit takes a fifth of a short run.
