"""The work that a worker does, in this process, another or another machine."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from leakwise.archive.addresses import inner_name, is_url, without_secrets
from leakwise.archive.contents import Content, Earlier, Pulse, fetch
from leakwise.archive.remote import Remote
from leakwise.archive.retries import Retries, cause_of, may_pass
from leakwise.archive.rows import to_record
from leakwise.archive.sources import Entry
from leakwise.detection.result import Result

if TYPE_CHECKING:
    from leakwise.detection.detector import Detector

# A batch is long enough to hide the cost of sending it, and short enough to keep every worker busy to the end.
BATCH_BYTES = 2 << 20
_BATCH_FILES = 32
_BATCH_CHARACTERS = 1500  # Of paths: a batch must fit in a pipe's buffer while its worker is busy.


class Order(NamedTuple):
    """What a worker needs to know of an Entry."""

    address: str
    path: str
    problem: str
    earlier: Earlier | None


class Outcome(NamedTuple):
    status: str
    verdict: str | None
    record: str  # JSON. Workers encode it, so that the one process that writes has little to do.
    content: Content | None = None  # None if the failure says nothing of the recording, and so must not be kept.
    has_grown: bool = False
    may_pass: bool = False  # The failure was one of a disk or a network.


class Unchanged(NamedTuple):
    """In place of an Outcome: the journal's result stands."""


class Stalled(NamedTuple):
    """In place of a task's results: its worker hung."""

    at: int  # Which of the task's files it hung on.


@dataclass(eq=False)
class Task:
    entries: list[Entry]
    position: int  # Of its first entry, among all those to be scored.
    is_retry: bool = False

    @property
    def orders(self) -> list[Order]:
        return [Order(entry.address, entry.path, entry.problem, entry.earlier) for entry in self.entries]

    @property
    def is_small(self) -> bool:
        return sum(entry.size for entry in self.entries) <= BATCH_BYTES


def batched(entries: Iterable[Entry]) -> Iterator[Task]:
    task, size, characters = Task([], 0), 0, 0
    for position, entry in enumerate(entries):
        size, characters = size + entry.size, characters + len(entry.address)
        if task.entries and (size > BATCH_BYTES or characters > _BATCH_CHARACTERS or len(task.entries) == _BATCH_FILES):
            yield task
            task, size, characters = Task([], position), entry.size, len(entry.address)
        task.entries.append(entry)
    if task.entries:
        yield task


@dataclass(eq=False)
class Job:
    """Scores files into Results or, given `per`, into Outcomes."""

    detector: Detector
    options: dict[str, Any]  # For `score_file`.
    per: str | None
    timeout_s: float
    _remote: Remote = field(default_factory=Remote, init=False)
    _retries: Retries = field(default_factory=Retries, init=False)

    def run(self, orders: list[Order], pulse: Callable[[int], None] = lambda at: None) -> list[Any]:
        """`pulse` is told which file is in hand, at each sign of progress."""
        return [self._carry_out(order, partial(pulse, at)) for at, order in enumerate(orders)]

    def crashed(self, path: str) -> Any:
        return self._finished(self._failure(path, "The worker crashed or ran out of memory on this file."))

    def stalled(self, path: str) -> Any:
        cause = f"It was given up after {self.timeout_s:g} s without progress. --timeout (timeout_s=) allows longer."
        return self._finished(self._failure(path, cause))

    def _carry_out(self, order: Order, pulse: Pulse) -> Result | Outcome | Unchanged:
        if order.problem:
            return self._finished(self._failure(order.path, order.problem))
        try:
            return self._retries.call(partial(self._attempt, order, pulse))
        except Exception as error:  # Each file system has its own.
            failure = self._failure(order.path, f"It could not be read ({cause_of(error, order.address)}).")
            return self._finished(failure, may_pass=may_pass(error))

    def _attempt(self, order: Order, pulse: Pulse) -> Result | Outcome | Unchanged:
        pulse()
        if not is_url(order.address) and not os.path.isfile(order.address):
            return self._finished(self._score(order.address, order)[0])  # The reader says what it is instead.
        with fetch(order.address, order.earlier, self._remote, pulse, digest=self.per is not None) as fetched:
            if fetched.source is None:
                return Unchanged()
            result, is_about_file = self._score(fetched.source, order)
        return self._finished(result, content=fetched.content if is_about_file else None, has_grown=fetched.has_grown)

    def _score(self, source: Any, order: Order) -> tuple[Result, bool]:
        """The result, and whether it tells of the file rather than of a fault of ours."""
        name = inner_name(order.address) if is_url(order.address) else order.path
        try:
            result = self.detector.score_file(source, name=name, **self.options)
        except Exception as error:  # Whatever one file sets off, the rest are still scored.
            cause = without_secrets(f"It could not be scored ({type(error).__name__}: {error}).", order.address)
            return self._failure(order.path, cause), False
        if name != order.path:
            message = result.message.replace(f"{name}: ", f"{order.path}: ", 1)
            result = replace(result, path=order.path, message=message)
        return result, True

    def _failure(self, path: str, cause: str) -> Result:
        return Result(status="unreadable", model=self.detector.name, message=f"{path}: {cause}", path=path)

    def _finished(self, result: Result, **facts: Any) -> Result | Outcome:
        if self.per is None:
            return result
        record = json.dumps(to_record(result, self.per), separators=(",", ":"))
        return Outcome(result.status, result.verdict, record, **facts)


class Watch:
    """Counts how long a worker has shown no progress."""

    def __init__(self, timeout_s: float) -> None:
        self.poll_s = min(timeout_s / 4, 1.0)
        self._timeout_s, self._idle_s, self._pulses = timeout_s, 0.0, -1

    def has_stalled(self, pulses: int, waited_s: float) -> bool:
        # A longer wait than was asked for means that the whole machine slept.
        self._idle_s = self._idle_s + min(waited_s, self.poll_s) if pulses == self._pulses else 0.0
        self._pulses = pulses
        return self._idle_s >= self._timeout_s
