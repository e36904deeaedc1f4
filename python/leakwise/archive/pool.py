"""Worker processes on this machine. Unlike the standard pools, this one knows which task a dead worker held."""

import multiprocessing
import signal
import sys
import time
from collections import deque
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from leakwise._support.errors import LeakwiseError
from leakwise.archive.job import Job, Stalled, Task, Watch

Finished = list[tuple[Task, list[Any] | Stalled | None]]  # None for a task whose worker died.

# A forked worker starts warm in milliseconds, so even a single file is shielded from a crash. Elsewhere fork is unsafe.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"
_DYING_S = 5


def _serve(connection: Connection, job: Job, progress: Any, inherited: list[Connection]) -> None:
    def pulse(at: int) -> None:
        progress[:] = progress[0] + 1, at

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    for other in inherited:
        other.close()  # Otherwise we would never see the parent die.
    if START_METHOD != "fork":
        job.detector.warm_up()  # Compiling must not count against the first file.
    with suppress(EOFError, OSError):
        connection.send(None)
        while True:
            connection.send(job.run(connection.recv(), pulse))


class _Worker:
    def __init__(self, job: Job, siblings: list[_Worker]) -> None:
        context: Any = multiprocessing.get_context(START_METHOD)
        self.connection, theirs = context.Pipe()
        inherited = [worker.connection for worker in (*siblings, self)] if START_METHOD == "fork" else []
        self.progress = context.RawArray("q", 2)  # Signs of progress so far, and the file in hand.
        self.watch = Watch(job.timeout_s)
        self.process = context.Process(target=_serve, args=(theirs, job, self.progress, inherited), daemon=True)
        self.process.start()
        theirs.close()
        self.tasks: deque[Task] = deque()
        self.has_started = False

    def give(self, task: Task) -> None:
        self.tasks.append(task)
        with suppress(OSError):  # Its death shows when we next wait.
            self.connection.send(task.orders)

    def stop(self) -> None:
        self.connection.close()
        self.process.kill()
        self.process.join(_DYING_S)  # A process that waits on a dead disk cannot even be killed.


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
        began = time.monotonic()
        ready = wait([worker.connection for worker in self._workers], self._workers[0].watch.poll_s)
        waited_s = time.monotonic() - began
        finished: Finished = []
        for worker in list(self._workers):
            if worker.connection in ready:
                finished += self._receive(worker)
            elif worker.has_started and worker.tasks and worker.watch.has_stalled(worker.progress[0], waited_s):
                finished += self._bury(worker, Stalled(min(worker.progress[1], len(worker.tasks[0].entries) - 1)))
        return finished

    def _receive(self, worker: _Worker) -> Finished:
        try:
            reply = worker.connection.recv()
        except EOFError, OSError:
            return self._bury(worker, None)
        is_greeting, worker.has_started = not worker.has_started, True
        return [] if is_greeting else [(worker.tasks.popleft(), reply)]

    def _bury(self, worker: _Worker, fate: Stalled | None) -> Finished:
        worker.stop()
        if not worker.has_started:
            raise LeakwiseError(
                "A worker process died as it started. In a script, score under `if __name__ == '__main__':`, "
                "or pass jobs=0 to score in this process."
            )
        self._workers.remove(worker)
        lost: Finished = [(worker.tasks.popleft(), fate)] if worker.tasks else []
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
        return [(task, self._job.run(task.orders))]

    def close(self) -> None:
        self._tasks.clear()
