"""Workers on a Dask cluster. They and the scheduler need leakwise; they must see the files at the same addresses."""

import pickle
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from typing import Any

from leakwise import __version__
from leakwise._support.errors import LeakwiseError
from leakwise._support.extras import require
from leakwise.archive.addresses import public, without_secrets
from leakwise.archive.job import Job, Order, Stalled, Task, Watch
from leakwise.archive.pool import Finished

_PATIENCE_S = 60  # For a cluster to have any worker at all.
_POLL_S = 2
_thread = threading.local()


def _version() -> str:
    return __version__


def _run(run_id: str, version: str, pickled_job: bytes, orders: list[Order]) -> list[Any] | Stalled:
    if version != __version__:
        raise LeakwiseError(f"A Dask worker has leakwise {__version__}, not {version}. Install the same version.")
    if getattr(_thread, "run_id", None) != run_id:
        _thread.job, _thread.run_id = pickle.loads(pickled_job), run_id
        _thread.job.detector.warm_up()  # Compiling must not count against the first file.
    results = _watched(_thread.job, orders)
    if isinstance(results, Stalled):
        _thread.run_id = None  # The thread that hung keeps that job and its connections.
    return results


def _watched(job: Job, orders: list[Order]) -> list[Any] | Stalled:
    """Dask cannot stop a task, so the work goes to a thread that can be left behind."""
    results: Future[list[Any]] = Future()
    pulses = in_hand = 0

    def pulse(at: int) -> None:
        nonlocal pulses, in_hand
        pulses, in_hand = pulses + 1, at

    def work() -> None:
        try:
            results.set_result(job.run(orders, pulse))
        except BaseException as error:
            results.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    watch = Watch(job.timeout_s)
    while not wait([results], watch.poll_s).done:
        if watch.has_stalled(pulses, watch.poll_s):
            return Stalled(in_hand)
    return results.result()


class Cluster:
    def __init__(self, job: Job, address: str) -> None:
        self._distributed = require("distributed", "cluster", "Scoring on a cluster")
        self._address, self._run_id = public(address), uuid.uuid4().hex
        try:
            self._client = self._distributed.Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            cause = without_secrets(str(error), address)
            raise LeakwiseError(f"No Dask scheduler answers at {self._address} ({cause}). Check the address.") from None
        self._check_installed("scheduler", self._client.run_on_scheduler)
        self._check_installed("workers", self._client.run)
        # As a task's result, not scattered, the model outlives the workers that hold it.
        self._job = self._client.submit(bytes, pickle.dumps(job), key=f"leakwise-model-{self._run_id}")
        self._executor = self._client.get_executor(pure=False)
        self._running: dict[Future[Any], Task] = {}
        self._submitted = 0
        self.size = 1

    def _check_installed(self, where: str, run_there: Callable[..., Any]) -> None:
        try:
            run_there(_version)
        except Exception as error:  # Whatever unpickling one of our functions raised over there.
            self._client.close()
            raise LeakwiseError(
                f"The Dask {where} at {self._address} cannot load leakwise ({type(error).__name__}: {error}). "
                f"Install leakwise {__version__} on the scheduler and on every worker."
            ) from error

    def offer(self, task: Task) -> bool:
        # Dask blames every task that a dead worker held, so a suspect runs alone.
        is_alone = task.is_retry or any(running.is_retry for running in self._running.values())
        if len(self._running) >= (1 if is_alone else 3 * self.size):
            return False
        if self._submitted % 100 == 0:
            self._count_threads()
        self._submitted += 1
        self._running[self._executor.submit(_run, self._run_id, __version__, self._job, task.orders)] = task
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

    def _outcome(self, future: Future[list[Any] | Stalled]) -> list[Any] | Stalled | None:
        try:
            return future.result()
        except self._distributed.KilledWorker:
            return None
        except (CancelledError, OSError, ImportError) as error:
            raise LeakwiseError(f"The cluster at {self._address} failed ({error!r}). Mend it and run again.") from error

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        self._client.close()
