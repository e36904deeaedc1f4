"""The work that a worker does, in this process, another or another machine."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from leakwise.archive.rows import to_record
from leakwise.archive.sources import Entry, Remote, inner_name, is_url
from leakwise.detection.result import Result

if TYPE_CHECKING:
    from leakwise.detection.detector import Detector

# A batch is long enough to hide the cost of sending it, and short enough to keep every worker busy to the end.
BATCH_BYTES = 2 << 20
_BATCH_FILES = 32
_BATCH_CHARACTERS = 1500  # Of paths: a batch must fit in a pipe's buffer while its worker is busy.

Names = list[tuple[str, str]]  # Each file's location, and its path as given.


class Outcome(NamedTuple):
    status: str
    verdict: str | None
    record: str  # JSON. Workers encode it, so that the one process that writes has little to do.


@dataclass(eq=False)
class Task:
    entries: list[Entry]
    position: int  # Of its first entry, among all those to be scored.
    is_retry: bool = False

    @property
    def names(self) -> Names:
        return [(entry.location, entry.path) for entry in self.entries]

    @property
    def is_small(self) -> bool:
        return sum(entry.size for entry in self.entries) <= BATCH_BYTES


def batched(entries: Iterable[Entry]) -> Iterator[Task]:
    task, size, characters = Task([], 0), 0, 0
    for position, entry in enumerate(entries):
        size, characters = size + entry.size, characters + len(entry.location)
        if task.entries and (size > BATCH_BYTES or characters > _BATCH_CHARACTERS or len(task.entries) == _BATCH_FILES):
            yield task
            task, size, characters = Task([], position), entry.size, len(entry.location)
        task.entries.append(entry)
    if task.entries:
        yield task


@dataclass(eq=False)
class Job:
    """Scores files into Results or, given `per`, into Outcomes."""

    detector: "Detector"
    options: dict[str, Any]
    per: str | None = None
    _remote: Remote = field(default_factory=Remote, init=False)

    def run(self, names: Names) -> list[Any]:
        return [self._finished(self._score(location, path)) for location, path in names]

    def crashed(self, path: str) -> Any:
        return self._finished(self._failure(path, "The worker crashed or ran out of memory on this file."))

    def _score(self, location: str, path: str) -> Result:
        try:
            if not is_url(location):
                return self.detector.score_file(location, name=path, **self.options)
            with self._remote.open(location) as file:
                return replace(self.detector.score_file(file, name=inner_name(location), **self.options), path=path)
        except Exception as error:  # Whatever one file sets off, the rest are still scored.
            return self._failure(path, f"It could not be scored ({type(error).__name__}: {error}).")

    def _failure(self, path: str, cause: str) -> Result:
        return Result(status="unreadable", model=self.detector.name, message=f"{path}: {cause}", path=path)

    def _finished(self, result: Result) -> Result | Outcome:
        if self.per is None:
            return result
        return Outcome(result.status, result.verdict, json.dumps(to_record(result, self.per), separators=(",", ":")))
