"""Worker processes on this machine. Unlike the standard pools, this one knows which task a dead worker held."""

import multiprocessing
import signal
import sys
from collections import deque
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from leakwise._support.errors import LeakwiseError
from leakwise.archive.job import Job, Task

Finished = list[tuple[Task, list[Any] | None]]  # None for a task whose worker died.

# A forked worker starts warm in milliseconds, so even a single file is shielded from a crash. Elsewhere fork is unsafe.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"


def _serve(connection: Connection, job: Job, inherited: list[Connection]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    for other in inherited:
        other.close()  # Otherwise we would never see the parent die.
    with suppress(EOFError, OSError):
        connection.send(None)
        while True:
            connection.send(job.run(connection.recv()))


class _Worker:
    def __init__(self, job: Job, siblings: list["_Worker"]) -> None:
        context: Any = multiprocessing.get_context(START_METHOD)
        self.connection, theirs = context.Pipe()
        inherited = [worker.connection for worker in (*siblings, self)] if START_METHOD == "fork" else []
        self.process = context.Process(target=_serve, args=(theirs, job, inherited), daemon=True)
        self.process.start()
        theirs.close()
        self.tasks: deque[Task] = deque()
        self.has_started = False

    def give(self, task: Task) -> None:
        self.tasks.append(task)
        with suppress(OSError):  # Its death shows when we next wait.
            self.connection.send(task.names)

    def stop(self) -> None:
        self.connection.close()
        self.process.kill()
        self.process.join()


class ProcessPool:
    """Starts up to `size` workers, each only when there is a task for it."""

    def __init__(self, job: Job, size: int) -> None:
        self._job, self.size = job, size
        self._workers: list[_Worker] = []
        if START_METHOD == "fork":
            job.detector.warm_up()

    def offer(self, task: Task) -> bool:
        worker = min(self._workers, key=lambda worker: len(worker.tasks), default=None)
        if worker is None or (worker.tasks and len(self._workers) < self.size):
            worker = _Worker(self._job, self._workers)
            self._workers.append(worker)
        # A second task in hand spares a worker the wait for its next; but none should queue behind a long file.
        elif len(worker.tasks) > 1 or (worker.tasks and not (worker.tasks[0].is_small and task.is_small)):
            return False
        worker.give(task)
        return True

    def wait(self) -> Finished:
        ready = wait([worker.connection for worker in self._workers])
        finished: Finished = []
        for worker in [worker for worker in self._workers if worker.connection in ready]:
            try:
                reply = worker.connection.recv()
            except (EOFError, OSError):
                finished += self._bury(worker)
                continue
            if worker.has_started:
                finished.append((worker.tasks.popleft(), reply))
            worker.has_started = True
        return finished

    def _bury(self, worker: _Worker) -> Finished:
        worker.stop()
        if not worker.has_started:
            raise LeakwiseError(
                "A worker process died as it started. In a script, score under `if __name__ == '__main__':`, "
                "or pass jobs=0 to score in this process."
            )
        self._workers.remove(worker)
        lost: Finished = [(worker.tasks.popleft(), None)] if worker.tasks else []
        if worker.tasks:  # It never began the next.
            self._workers.append(_Worker(self._job, self._workers))
            self._workers[-1].give(worker.tasks.popleft())
        return lost

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()


class InProcess:
    """No workers at all: for debuggers, and for processes that may not have children."""

    size = 1

    def __init__(self, job: Job) -> None:
        self._job = job
        self._tasks: list[Task] = []

    def offer(self, task: Task) -> bool:
        if self._tasks:
            return False
        self._tasks.append(task)
        return True

    def wait(self) -> Finished:
        task = self._tasks.pop()
        return [(task, self._job.run(task.names))]

    def close(self) -> None:
        self._tasks.clear()
