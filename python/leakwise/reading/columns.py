"""A file's named series of numbers: a table's columns, a TDMS file's channels, a MATLAB or HDF5 file's variables."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakwise.reading import limits
from leakwise.reading.source import temporary_file

Reader = Callable[[int, int], NDArray[Any]]  # From the first index and a count to values.

_SCAN_VALUES = 1 << 16


@dataclass(slots=True, eq=False)
class Column:
    name: str  # As the file has it. Empty if it has none.
    length: int = 0
    read: Reader = lambda first, count: np.empty(0)
    dtype: Any = None  # None for text, in which whole numbers have no type.
    group: str = ""  # What it lies in: a TDMS group, a struct, an HDF5 group.
    index: int | None = None  # Within a matrix.
    unit: str = ""  # Where the file states it apart from the name.
    is_clock: bool = False  # It holds clock times, as seconds.
    rate: float | None = None  # As stated.
    rate_error: float = 0.0  # Relative, from rounding.
    start_time: datetime | None = None
    start_s: float = 0.0  # After `start_time`, or after the file's own zero.
    unusable: str = ""  # Why it cannot be read as samples, such as "text".
    may_be_sound: bool = False  # Although it is unusable.

    @property
    def path(self) -> str:
        name = self.name if self.index is None else f"{self.name}[{self.index}]"
        return f"{self.group}/{name}" if self.group else name

    def scan(self) -> Iterator[NDArray[np.float64]]:
        for first in range(0, self.length, _SCAN_VALUES):
            yield np.asarray(self.read(first, min(_SCAN_VALUES, self.length - first)), np.float64)


class Spool:
    """One column's values, kept in a temporary file because the rate depends on the last row."""

    def __init__(self, cleanup: ExitStack, sharing: int) -> None:
        self._file = temporary_file(cleanup, limits.SPOOL_BYTES // sharing)
        self.length = 0

    def append(self, values: NDArray[Any]) -> None:
        self._file.write(np.ascontiguousarray(values, np.float64).data)
        self.length += len(values)

    def read(self, first: int, count: int) -> NDArray[np.float64]:
        self._file.seek(8 * first)
        return np.frombuffer(self._file.read(8 * count))


def matrix_readers(read_rows: Reader, channels: int) -> list[Reader]:
    """A reader for each row of what `read_rows` returns. They share its last result."""
    shared = lru_cache(maxsize=1)(read_rows)

    def read(channel: int, first: int, count: int) -> NDArray[Any]:
        row: NDArray[Any] = shared(first, count)[channel]
        return row

    return [partial(read, channel) for channel in range(channels)]
