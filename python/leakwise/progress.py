"""Progress of long jobs, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Report = Callable[[str, int, int], None]  # What is being done, steps done, steps in all.


def silent(task: str, done: int, total: int) -> None:
    """Report nothing."""


@contextmanager
def progress_bar() -> Iterator[Report]:
    """A bar on a terminal; elsewhere one line for each task."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True, markup=False, highlight=False)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("")

        def report(task: str, done: int, total: int) -> None:
            if not console.is_terminal and task != progress.tasks[0].description:
                console.print(task)
            progress.update(bar, description=task, completed=done, total=total)

        yield report
