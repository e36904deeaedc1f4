"""The arrays of a MATLAB or HDF5 file as columns, with the rate that is stated nearest to each."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakwise.reading import limits
from leakwise.reading.column_decoding import decode_columns
from leakwise.reading.columns import Column, matrix_readers
from leakwise.reading.decoding import Decoded, FileFault, Request
from leakwise.reading.headings import is_rate

Place = tuple[str, ...]  # The names that lead to a variable, outermost first.

_WORDS_NOT_DATA = {"string", "datetime", "duration", "categorical", "function_handle"}


@dataclass(slots=True)
class Variables:
    """What a walk through the file has found."""

    request: Request
    _columns: list[tuple[Place, Column]] = field(default_factory=list)
    _rates: dict[Place, set[float]] = field(default_factory=dict)
    _seen: int = 0

    def count(self, more: int = 1) -> None:
        self._seen += more
        if self._seen > limits.MAX_VARIABLES:
            raise FileFault(f"The file has over {limits.MAX_VARIABLES:,} variables. Save the recording by itself.")

    def add_array(self, place: Place, array: Any, unit: str = "", *, is_transposed: bool = False) -> None:
        """Add a NumPy array or an HDF5 dataset, of which only slices are read."""
        shape, dtype = array.shape, array.dtype
        size = math.prod(shape)
        if dtype.kind not in "iufc" or size == 0:
            return
        if size == 1:
            if dtype.kind != "c" and is_rate(place[-1]):
                self._rates.setdefault(place[:-1], set()).add(float(np.asarray(array[()]).item()))
            return
        axes = [axis for axis, length in enumerate(shape) if length > 1]
        # The longer axis is time. Where either could be, MATLAB's custom of a column for each channel decides.
        time_axis = max(reversed(axes) if is_transposed else axes, key=lambda axis: shape[axis])
        channels = size // shape[time_axis]
        if dtype.kind == "c":
            self.add_unusable(place, "not real numbers")
        elif len(axes) > 2 or channels > limits.MAX_CHANNELS:
            self.add_unusable(place, f"shape {shape}, not samples of up to {limits.MAX_CHANNELS} channels")
        else:

            def read_rows(first: int, count: int) -> NDArray[Any]:
                part = array[(slice(None),) * time_axis + (slice(first, first + count),)]
                return np.moveaxis(part, time_axis, -1).reshape(channels, count)

            self.count(channels - 1)
            column = Column(place[-1], shape[time_axis], dtype=dtype, group="/".join(place[:-1]), unit=unit)
            for index, read in enumerate(matrix_readers(read_rows, channels)):
                self._columns.append((place, replace(column, read=read, index=index if channels > 1 else None)))

    def add_unusable(self, place: Place, why: str) -> None:
        self._columns.append((place, Column(place[-1], group="/".join(place[:-1]), unusable=why, may_be_sound=True)))

    def add_object(self, place: Place, matlab_class: str) -> None:
        if matlab_class not in _WORDS_NOT_DATA:
            self.add_unusable(place, f"a MATLAB {matlab_class}; save its samples as an array")

    def decode(self) -> Decoded:
        for place, column in self._columns:
            outward = (place[:depth] for depth in range(len(place), -1, -1))
            rates = next((self._rates[outer] for outer in outward if outer in self._rates), set())
            if len(rates) > 1:
                raise FileFault(f"The file states several sample rates: {sorted(rates)}. Keep one, as fs.")
            column.rate = min(rates, default=None)
        return decode_columns([column for _, column in self._columns], self.request)
