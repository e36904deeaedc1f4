"""What the top of a table of samples says: where the numbers start, how they are written, and their headings."""

import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from leakwise.reading.cell_values import NUMBER, Kind, kind_of, parse_moment
from leakwise.reading.decoding import FileFault
from leakwise.reading.headings import is_other_quantity, is_time, seconds_in
from leakwise.reading.text import Line, cell_at

_WITH_UNIT = re.compile(r"[-+]?\d*[.,]\d+\s*[^\W\d][^\s]*|[-+]?\d+ [^\W\d][^\s]{0,3}|[-+]?\d+[mµun]?s")
_STATED_RATE = re.compile(
    r"\b(?:sampl(?:e|ing)[ _,]?(?:rate|freq\w*)|fs)\W*?(k?hz)?[^\w.]*(\d[\d.,]*?)[ ,;]*(k?hz|k?sa?/s)?[ ,;)]*$"
)


@dataclass(frozen=True, slots=True)
class Layout:
    first_line: int  # An index into the head.
    headings: list[str]
    kinds: list[Kind]  # Of each column. One that is "missing" at the top may begin later.
    decimal_comma: bool
    header: list[str]  # The row above the samples, which recurs where tables are pasted end to end.
    misspelt: dict[int, str] = field(default_factory=dict)  # A cell of each text column that looks like samples.
    stated_rate: float | None = None  # From a line above the header.
    start_time: datetime | None = None

    @property
    def parsed(self) -> list[int]:
        return [column for column, kind in enumerate(self.kinds) if kind != "text"]

    @property
    def key_column(self) -> int:
        """The column that tells a row of samples from a row of text."""
        return next(column for column, kind in enumerate(self.kinds) if kind in ("number", "clock"))


def fit(lines: list[Line]) -> float:
    """How well one way of splitting a table's top yields numbers."""
    rows = [cells for _, cells in lines if any(map(NUMBER.fullmatch, cells))]
    if len(rows) <= len(lines) / 2 and len(rows) < 10:
        return 0
    body = rows[len(rows) // 2 :]
    clean = sum(kind_of(cell) != "text" for cells in body for cell in cells) / sum(map(len, body))
    is_split = len(body[0]) > 1 and not _are_split_decimals(lines, body)
    return len(rows) / len(lines) + clean + (0.1 if is_split else -0.1 * (len(body[0]) > 1))


def _are_split_decimals(lines: list[Line], body: list[list[str]]) -> bool:
    """Whether "-0,097" has been cut in two at its decimal comma."""
    if not all(re.fullmatch(r"[-+]?\d+(,\d+([eE][-+]?\d+)?)?", ",".join(cells)) for cells in body):
        return False
    if len({cells[0] for cells in body}) == len(body):
        return False  # The first column counts.
    titles = [cells for _, cells in lines if kind_of(cells[0]) == "text"]
    if titles and len(titles[-1]) == 2:
        return False
    return bool(titles) or any(cells[0] == "-0" or re.match(r"0\d", cells[-1]) for cells in body)


def find_layout(head: list[Line]) -> Layout:
    if not fit(head):
        raise FileFault("The table holds no column of samples.")
    numeric = [cells for _, cells in head if any(map(NUMBER.fullmatch, cells))]
    body = numeric[len(numeric) // 2 :]
    kinds = [_column_kind(body, column) for column in range(max(map(len, body)))]
    used = [column for column, kind in enumerate(kinds) if kind in ("number", "clock")]
    if not used:
        raise FileFault("The table holds no column of samples.")
    first = _first_line(head, {column: kinds[column] for column in used})
    headings = _headings(head[:first], len(kinds))
    kinds += ["missing"] * (len(headings) - len(kinds))
    misspelt = {
        column: cell
        for column, kind in enumerate(kinds)
        if kind == "text" and (cell := _misspelt_number([cell_at(cells, column) for cells in body]))
    }
    for column, cell in misspelt.items():
        if is_time(headings[column]) and _WITH_UNIT.fullmatch(cell):
            raise FileFault(f"Column {column + 1} has units in its cells ({cell!r}). Move the unit into the heading.")
    numbers = [[cell_at(cells, column) for _, cells in head[first:]] for column in used if kinds[column] == "number"]
    clock = next((cell_at(head[first][1], column) for column in used if kinds[column] == "clock"), "")
    return Layout(
        first_line=first,
        headings=headings,
        kinds=kinds,
        decimal_comma=_uses_decimal_comma(numbers),
        header=head[first - 1][1] if first else [],
        misspelt=misspelt,
        stated_rate=_stated_rate(head[:first]),
        start_time=parse_moment(clock),
    )


def _column_kind(rows: list[list[str]], column: int) -> Kind:
    return Counter(kind_of(cell_at(cells, column)) for cells in rows).most_common(1)[0][0]


def _misspelt_number(cells: list[str]) -> str | None:
    """One of the cells that are not numbers, if enough are, or would be without their unit."""
    numbers = sum(bool(NUMBER.fullmatch(cell) or _WITH_UNIT.fullmatch(cell)) for cell in cells)
    return next(cell for cell in cells if kind_of(cell) == "text") if numbers * 10 > len(cells) else None


def _first_line(head: list[Line], kinds: dict[int, Kind]) -> int:
    """Rows with a gap or a slip in them are samples too, if they lie between the header and the first full row."""

    def kinds_in(index: int) -> list[Kind]:
        return [kind_of(cell_at(head[index][1], column)) for column in kinds]

    first = next((index for index in range(len(head)) if kinds_in(index) == list(kinds.values())), None)
    if first is None:
        raise FileFault("No row has a number in every column. Keep only the time and the signal.")
    header = next((index for index in reversed(range(first)) if {"number", "clock"}.isdisjoint(kinds_in(index))), None)
    if header is not None and len(head[header][1]) > max(kinds):
        return header + 1
    while first and not _is_header(head[first - 1][1]):
        first -= 1
    return first


def _is_header(cells: list[str]) -> bool:
    is_numbered = cells == ["", *map(str, range(len(cells) - 1))]  # As pandas heads columns that have no names.
    return is_numbered or any(kind_of(cell) == "text" for cell in cells)


def _headings(above: list[Line], width: int) -> list[str]:
    """The header's cells, joined with a row of units if there is one."""
    worded = [cells for number, cells in above if _is_header(cells) and not _stated_rate([(number, cells)])]
    worded = [cells for cells in worded if len(cells) > 1] if width > 1 else worded
    if not worded:
        return [""] * width
    header = [cell.lstrip("#% ") for cell in worded[-1] if cell not in ("#", "%") or len(worded[-1]) <= width]
    while len(header) > width and (unit := next((i for i, cell in enumerate(header) if i and cell[:1] in "(["), 0)):
        header[unit - 1 : unit + 1] = [" ".join(header[unit - 1 : unit + 1])]  # "Time (s)", split at its space.
    if len(worded) > 1 and len(worded[-2]) >= len(header) and _are_units(header):
        units = [cell.strip("()[]") for cell in header]
        header = [f"{name} ({cell_at(units, i)})" if cell_at(units, i) else name for i, name in enumerate(worded[-2])]
    return header + [""] * (width - len(header))


def _are_units(cells: list[str]) -> bool:
    has_unit = any(seconds_in(cell) or is_other_quantity("", cell) for cell in cells)
    return has_unit or all(cell[:1] in "([" for cell in cells)


def _uses_decimal_comma(columns: list[list[str]]) -> bool:
    for cells in columns:
        marked = [cell for cell in cells if "," in cell or "." in cell]
        all_grouped = all(re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", cell) for cell in marked)
        if all_grouped and 0 < len(marked) < sum(cell[-1:].isdigit() for cell in cells):
            raise FileFault(
                f"{marked[0]!r} may be a decimal or a number in thousands. Save it without thousands separators."
            )
    commas_last = [cell.rfind(",") - cell.rfind(".") for cells in columns for cell in cells]
    return sum(later > 0 for later in commas_last) > sum(later < 0 for later in commas_last)


def _stated_rate(above: list[Line]) -> float | None:
    for _, cells in above:
        match = _STATED_RATE.search(",".join(cells).lower())
        # "4,096" and "4.096" could each be either of two rates, unless the unit is kHz.
        if match and re.fullmatch(r"\d+([.,]\d+)?", match[2]):
            is_kilo = (match[1] or match[3] or "").startswith("k")
            if is_kilo or not re.fullmatch(r"\d{1,3}[.,]\d{3}", match[2]):
                return float(match[2].replace(",", ".")) * (1000 if is_kilo else 1)
    return None
