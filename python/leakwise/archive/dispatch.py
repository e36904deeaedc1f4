"""Keeping workers fed, in bounded memory, and narrowing a crash or a hang down to its file."""

import multiprocessing
from collections import deque
from collections.abc import Generator, Iterable
from contextlib import closing
from typing import Any, Protocol

from leakwise.archive.cpus import allowed_cpus
from leakwise.archive.job import Job, Stalled, Task, batched
from leakwise.archive.pool import Finished, InProcess, ProcessPool
from leakwise.archive.sources import Entry

_HELD_PER_WORKER = 16  # Finished batches that may wait for a slow one before them.


class Workers(Protocol):
    size: int

    def offer(self, task: Task) -> bool:
        """Take the task if there is room."""

    def wait(self) -> Finished: ...

    def close(self) -> None: ...


def _start(job: Job, jobs: int | None, scheduler: str | None) -> Workers:
    if scheduler:
        from leakwise.archive.cluster import Cluster

        return Cluster(job, scheduler)
    if jobs == 0 or multiprocessing.current_process().daemon:
        return InProcess(job)
    return ProcessPool(job, jobs or allowed_cpus())


def _split(task: Task, at: int) -> tuple[Task, Task, Task]:
    return (
        Task(task.entries[:at], task.position),
        Task([task.entries[at]], task.position + at),
        Task(task.entries[at + 1 :], task.position + at + 1),
    )


def dispatch(
    job: Job, entries: Iterable[Entry], jobs: int | None, scheduler: str | None, *, ordered: bool
) -> Generator[list[tuple[Entry, Any]]]:
    """Yield batches of entries with what `job` made of each: in the order given, or as they finish."""
    fresh = batched(entries)
    first = next(fresh, None)
    if first is None:
        return
    waiting = deque([first])
    held: dict[int, list[tuple[Entry, Any]]] = {}
    running = next_position = 0
    with closing(_start(job, jobs, scheduler)) as workers:
        while True:
            while True:
                if not waiting and len(held) < _HELD_PER_WORKER * workers.size and (task := next(fresh, None)):
                    waiting.append(task)
                if not waiting or not workers.offer(waiting[0]):
                    break
                waiting.popleft()
                running += 1
            if not running:
                return
            for task, results in workers.wait():
                running -= 1
                if isinstance(results, Stalled):
                    before, task, after = _split(task, results.at)
                    waiting.extendleft(part for part in (after, before) if part.entries)
                    results = [job.stalled(task.entries[0].path)]
                elif results is None and not task.is_retry:
                    alone = [Task([entry], task.position + index, True) for index, entry in enumerate(task.entries)]
                    waiting.extendleft(reversed(alone))
                    continue
                results = results or [job.crashed(task.entries[0].path)]
                held[task.position] = list(zip(task.entries, results, strict=True))
            if not ordered:
                yield from (held.pop(position) for position in list(held))
            while batch := held.pop(next_position, None):
                next_position += len(batch)
                yield batch
