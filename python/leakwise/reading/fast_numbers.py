"""Many lines of plain numbers at once, through pyarrow's parser where it is installed, and otherwise NumPy's."""

from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakwise.reading.cell_values import Kind, parse_clock
from leakwise.reading.table_layout import Layout

_WORTH_LOADING_PYARROW = 1 << 17  # Characters.
_CELL_END = chr(ord(" ") - 1)  # So that one subtraction turns spaces into delimiters.


def parse_lines(lines: str, count: int, separator: str, layout: Layout) -> list[NDArray[np.float64]] | None:
    """The values of `layout.parsed`, in `count` lines. None unless every line is a plain row of samples."""
    if lines.endswith("\n\n"):
        filled = lines.rstrip("\n") + "\n"
        lines, count = filled, count - (len(lines) - len(filled))
    if layout.decimal_comma:
        if separator == "," or "." in lines:
            return None
        lines = lines.replace(",", ".")
    first_line = lines[: lines.find("\n")]
    cells = len(first_line.split(None if separator == " " else separator))
    if not first_line.strip() or cells <= layout.key_column:
        return None
    kinds = layout.kinds[:cells]
    kinds += ["missing"] * (cells - len(kinds))
    use_pyarrow = len(lines) >= _WORTH_LOADING_PYARROW and "clock" not in kinds and _has_pyarrow()
    try:
        found = (_by_pyarrow if use_pyarrow else _by_numpy)(lines, separator, kinds)
    except ValueError:
        return None
    rows = len(found[layout.key_column])
    # An empty row may be no sample, a row may hide in a quote, and a cell past the last heading is a fault.
    is_plain = rows == count and not np.isnan(found[layout.key_column]).any()
    if not is_plain or any(not np.isnan(found[column]).all() for column in range(len(layout.kinds), cells)):
        return None
    return [found[column] if column < cells else np.full(rows, np.nan) for column in layout.parsed]


@cache
def _has_pyarrow() -> bool:
    return find_spec("pyarrow") is not None


def _by_pyarrow(lines: str, separator: str, kinds: list[Kind]) -> dict[int, NDArray[np.float64]]:
    import pyarrow
    from pyarrow import csv

    data, delimiter = (_delimited(lines), _CELL_END) if separator == " " else (lines.encode(), separator)
    names = [str(column) for column in range(len(kinds))]
    numeric = [name for name, kind in zip(names, kinds, strict=True) if kind != "text"]
    table = csv.read_csv(
        pyarrow.BufferReader(data),
        csv.ReadOptions(use_threads=False, column_names=names, block_size=len(data) + 1),
        csv.ParseOptions(delimiter=delimiter),
        csv.ConvertOptions(
            column_types=dict.fromkeys(numeric, pyarrow.float64()), include_columns=numeric, null_values=[""]
        ),
    )
    return {int(name): table[name].to_numpy() for name in numeric}


def _delimited(lines: str) -> memoryview:
    """Aligned columns, with the first space after each cell made a delimiter. pyarrow trims the rest off a number."""
    codes = np.frombuffer(lines.encode(), np.uint8).copy()
    is_space = codes == ord(" ")
    if (is_space[:-1] & (codes[1:] == ord("\n"))).any():
        return _delimited("\n".join(line.rstrip(" ") for line in lines.split("\n")))
    codes[1:] -= is_space[1:] & (codes[:-1] > ord(" "))
    return codes.data


def _by_numpy(lines: str, separator: str, kinds: list[Kind]) -> dict[int, NDArray[np.float64]]:
    parsers: dict[Kind, Any] = {"text": len, "clock": parse_clock, "missing": lambda cell: float(cell or "nan")}
    values = np.loadtxt(
        lines.split("\n"),
        delimiter=None if separator == " " else separator,
        comments=None,
        quotechar='"',
        ndmin=2,
        converters={column: parsers[kind] for column, kind in enumerate(kinds) if kind in parsers},
    )
    return dict(enumerate(values.T))
