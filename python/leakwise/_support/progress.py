"""Progress of long jobs, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from leakwise._support.text import printable

# Called with the task in hand, the steps done, and the steps in all if that is known.
Progress = Callable[[str, int, int | None], None]
_REDRAW_S = 0.2


def silent(task: str, done: int, total: int | None) -> None:
    """Report nothing."""


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal; elsewhere one line for each task."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True, markup=False, highlight=False)
    title = bars.TextColumn("{task.description}", markup=False)
    columns = title, bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn()
    # No refreshing thread, since workers are forked from this process.
    with bars.Progress(
        *columns,
        console=console,
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as display:
        bar = display.add_task("", total=None)
        drawn_at = 0.0

        def report(task: str, done: int, total: int | None) -> None:
            nonlocal drawn_at
            task = printable(task)
            if task != display.tasks[0].description:
                # Steps that were done before the task began say nothing of its speed.
                display.reset(bar, description=task, completed=done, total=total)
                if not console.is_terminal:
                    console.print(task)
            if time.monotonic() - drawn_at > _REDRAW_S or done == total:
                display.update(bar, completed=done, total=total, refresh=True)
                drawn_at = time.monotonic()

        yield report
