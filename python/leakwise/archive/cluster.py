"""Workers on a Dask cluster. They need leakwise installed, and must see the files at the same paths or URLs."""

import pickle
import threading
import uuid
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from typing import Any

from leakwise import __version__
from leakwise._support.errors import LeakwiseError
from leakwise._support.extras import require
from leakwise.archive.job import Job, Names, Task
from leakwise.archive.pool import Finished

_PATIENCE_S = 60  # For a cluster to have any worker at all.
_POLL_S = 2
_thread = threading.local()


def _run(run_id: str, version: str, pickled_job: bytes, names: Names) -> list[Any]:
    if version != __version__:
        raise LeakwiseError(f"A Dask worker has leakwise {__version__}, not {version}. Install the same version.")
    if getattr(_thread, "run_id", None) != run_id:
        _thread.job, _thread.run_id = pickle.loads(pickled_job), run_id
    results: list[Any] = _thread.job.run(names)
    return results


class Cluster:
    def __init__(self, job: Job, address: str) -> None:
        self._distributed = require("distributed", "cluster", "Scoring on a cluster")
        self._address, self._run_id = address, uuid.uuid4().hex
        try:
            self._client = self._distributed.Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise LeakwiseError(f"No Dask scheduler answers at {address} ({error}). Check the address.") from error
        # As a task's result, not scattered, the model outlives the workers that hold it.
        self._job = self._client.submit(bytes, pickle.dumps(job), key=f"leakwise-model-{self._run_id}")
        self._executor = self._client.get_executor(pure=False)
        self._running: dict[Future[list[Any]], Task] = {}
        self._submitted = 0
        self.size = 1

    def offer(self, task: Task) -> bool:
        # Dask blames every task that a dead worker held, so a suspect runs alone.
        is_alone = task.is_retry or any(running.is_retry for running in self._running.values())
        if len(self._running) >= (1 if is_alone else 3 * self.size):
            return False
        if self._submitted % 100 == 0:
            self._count_threads()
        self._submitted += 1
        self._running[self._executor.submit(_run, self._run_id, __version__, self._job, task.names)] = task
        return True

    def _count_threads(self) -> int:
        threads: int = sum(self._client.nthreads().values())
        self.size = max(threads, 1)
        return threads

    def wait(self) -> Finished:
        idle_s = 0
        while not (done := wait(self._running, _POLL_S, FIRST_COMPLETED).done):
            idle_s = 0 if self._client.status == "running" and self._count_threads() else idle_s + _POLL_S
            if idle_s >= _PATIENCE_S:
                raise LeakwiseError(f"The cluster at {self._address} has no workers. Start some and run this again.")
        return [(self._running.pop(future), self._outcome(future)) for future in done]

    def _outcome(self, future: Future[list[Any]]) -> list[Any] | None:
        try:
            return future.result()
        except self._distributed.KilledWorker:
            return None
        except (CancelledError, OSError, ImportError) as error:
            raise LeakwiseError(f"The cluster at {self._address} failed ({error!r}). Mend it and run again.") from error

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        self._client.close()
