"""What the top of a table of samples says: where the numbers start, and which columns are time, index and signal."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from leakwise.reading.decoding import FileFault
from leakwise.reading.tables import Line, plain

_NUMBER = re.compile(r"[-+\u2212]?(?:\d[\d.,']*\d|\d\.?|[.,]\d+)(?:[eE][-+]?\d+)?|[-+]?(?:nan|inf)", re.IGNORECASE)
_CLOCK = re.compile(r"(?:(\d{1,4}[-/.]\d\d?[-/.]\d{1,4})[T ] *)?(?:(\d\d?):)?(\d\d):(\d\d(?:[.,]\d+)?)(Z|[-+][\d:]+)?")
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]*\s*[^\W\d]+")
_MISSING = {"", "na", "n/a", "#n/a", "null", "none", "-"}
_SECONDS_IN = {
    spelling: seconds
    for seconds, spellings in {
        1.0: "s sec secs second seconds",
        1e-3: "ms msec millis millisecond milliseconds",
        1e-6: "us μs usec μsec micros microsecond microseconds",
        1e-9: "ns nsec nanosecond nanoseconds",
        60.0: "min mins minute minutes",
        3600.0: "h hr hour hours",
    }.items()
    for spelling in spellings.split()
}
_TIME_WORDS = {"t", "time", "times", "timestamp", "elapsed", "zeit", "tiempo", "temps", "tempo", "tijd"}
_INDEX_WORDS = {"index", "idx", "i", "n", "no", "sample", "samplenumber", "count", "row"}
_NOT_SOUND = re.compile(
    r"temp(erature)?|batt(ery)?|rssi|humidity|lat(itude)?|lon(gitude)?|label|id|serial|date|gain|rate"
)
_STATED_RATE = re.compile(
    r"\b(?:sampl(?:e|ing)[ _,]?(?:rate|freq\w*)|fs)\W*?(k?hz)?[^\w.]*(\d[\d.,]*?)[ ,;]*(k?hz|k?sa?/s)?[ ,;)]*$"
)


@dataclass(frozen=True, slots=True)
class Layout:
    first_line: int  # An index into the head.
    width: int
    signals: list[int]
    decimal_comma: bool
    axis: int | None = None  # The column of times, or of sample numbers.
    axis_is_clock: bool = False
    seconds_per_unit: float | None = None
    stated_rate: float | None = None  # From a line above the header.
    start_time: datetime | None = None


def fit(lines: list[Line]) -> float:
    """How well one way of splitting a table's top yields numbers."""
    rows = [cells for _, cells in lines if any(map(_NUMBER.fullmatch, cells))]
    if len(rows) <= len(lines) / 2 and len(rows) < 10:
        return 0
    body = rows[len(rows) // 2 :]
    clean = sum(_kind(cell) != "text" for cells in body for cell in cells) / sum(map(len, body))
    is_split = len(body[0]) > 1 and not _are_split_decimals(lines, body)
    return len(rows) / len(lines) + clean + (0.1 if is_split else -0.1 * (len(body[0]) > 1))


def _are_split_decimals(lines: list[Line], body: list[list[str]]) -> bool:
    """Whether "-0,097" has been cut in two at its decimal comma."""
    if not all(re.fullmatch(r"[-+]?\d+(,\d+([eE][-+]?\d+)?)?", ",".join(cells)) for cells in body):
        return False
    if len({cells[0] for cells in body}) == len(body):
        return False  # The first column counts.
    titles = [cells for _, cells in lines if _kind(cells[0]) == "text"]
    if titles and len(titles[-1]) == 2:
        return False
    return bool(titles) or any(cells[0] == "-0" or re.match(r"0\d", cells[-1]) for cells in body)


def _kind(cell: str) -> str:
    if _NUMBER.fullmatch(cell):
        return "number"
    if cell.lower() in _MISSING:
        return "missing"
    return "clock" if _CLOCK.fullmatch(cell) else "text"


def parse_number(cell: str, decimal_comma: bool) -> float:
    if cell.lower() in _MISSING:
        return math.nan
    cell = cell.replace("\u2212", "-")
    point, group = ",." if decimal_comma else ".,"
    if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}([{group}' \u00a0\u202f]\d{{3}})+([{point}]\d*)?", cell):
        cell = re.sub(rf"[{group}' \u00a0\u202f]", "", cell)
    if group in cell:
        raise ValueError(cell)
    return float(cell.replace(point, "."))


def parse_clock(cell: str) -> float:
    """Seconds since midnight."""
    match = _CLOCK.fullmatch(cell)
    if not match:
        raise ValueError(cell)
    return int(match[2] or 0) * 3600 + int(match[3]) * 60 + float(match[4].replace(",", "."))


def find_layout(head: list[Line]) -> Layout:
    if not fit(head):
        raise FileFault("The table holds no column of samples.")
    numeric = [cells for _, cells in head if any(map(_NUMBER.fullmatch, cells))]
    body = numeric[len(numeric) // 2 :]
    kinds = [_column_kind(body, column) for column in range(max(map(len, body)))]
    used = [column for column, kind in enumerate(kinds) if kind in ("number", "clock")]
    is_full = [all(_kind(cell_at(cells, column)) == kinds[column] for column in used) for _, cells in head]
    if not any(is_full):
        raise FileFault("No row has a number in every column. Keep only the time and the signal.")
    first = _first_line(head, is_full.index(True), used)
    rows = [cells for (_, cells), full in zip(head, is_full, strict=True) if full]
    headings = _headings(head[:first], len(kinds))
    numbers = [column for column in used if kinds[column] == "number"]
    decimal_comma = _uses_decimal_comma([[cells[column] for cells in rows] for column in numbers])
    # A slow signal can rise for hundreds of rows too, so the last column counts only if its heading says so.
    may_count = {column: column != numbers[-1] or plain(headings[column]) in _INDEX_WORDS for column in numbers}
    axes = [
        column
        for column in numbers
        if _is_time_heading(headings[column]) or (may_count[column] and _is_ramp(rows, column, decimal_comma))
    ]
    if any(re.search(r"freq|\bk?hz\b", headings[column], re.IGNORECASE) for column in axes):
        raise FileFault("The table is a spectrum, not a recording. Export the samples over time.")
    signals = [
        column
        for column in numbers
        if column not in axes and not any(map(_NOT_SOUND.fullmatch, _words(headings[column])))
    ]
    for column, cell in enumerate(rows[-1]):
        if _WITH_UNIT.fullmatch(cell) and (not signals or _is_time_heading(cell_at(headings, column))):
            raise FileFault(f"Column {column + 1} has units in its cells ({cell!r}). Move the unit into the heading.")
    if not signals:
        raise FileFault("The table holds no column of samples.")
    # Best first: times in a stated unit, clock times, times in no stated unit, sample numbers.
    timed = [column for column in axes if _unit(headings[column])]
    clocks = [column for column in used if kinds[column] == "clock"]
    named = [column for column in axes if _is_time_heading(headings[column])]
    axis = next(iter(timed + clocks + named + axes[::-1]), None)
    return Layout(
        first_line=first,
        width=max(len(headings), len(kinds)),
        signals=signals,
        decimal_comma=decimal_comma,
        axis=axis,
        axis_is_clock=axis in clocks,
        seconds_per_unit=_unit(headings[timed[0]]) if timed else 1.0 if clocks else None,
        stated_rate=_stated_rate(head[:first]),
        start_time=_start_time(rows[0][clocks[0]]) if clocks else None,
    )


def _first_line(head: list[Line], first_full: int, used: list[int]) -> int:
    """Rows with a gap or a slip in them are samples too, if they lie between the header and the first full row."""
    for index in reversed(range(first_full)):
        cells = head[index][1]
        if not any(_kind(cell_at(cells, column)) in ("number", "clock") for column in used):
            return index + 1 if len(cells) > used[-1] else first_full
    return first_full


def cell_at(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def _column_kind(rows: list[list[str]], column: int) -> str:
    kinds = Counter(_kind(cell_at(cells, column)) for cells in rows)
    return kinds.most_common(1)[0][0]


def _headings(above: list[Line], width: int) -> list[str]:
    """The header's cells, joined with a row of units if there is one."""
    worded = [cells for _, cells in above if any(_kind(cell) == "text" for cell in cells)]
    worded = [cells for cells in worded if len(cells) > 1] if width > 1 else worded
    if not worded:
        return [""] * width
    header = [cell.lstrip("#% ") for cell in worded[-1] if cell not in ("#", "%") or len(worded[-1]) <= width]
    while len(header) > width and (unit := next((i for i, cell in enumerate(header) if i and cell[:1] in "(["), 0)):
        header[unit - 1 : unit + 1] = [" ".join(header[unit - 1 : unit + 1])]  # "Time (s)", split at its space.
    if len(worded) > 1 and len(worded[-2]) >= len(header) and any(plain(cell) in _SECONDS_IN for cell in header):
        header = [f"{name} {cell_at(header, column)}" for column, name in enumerate(worded[-2])]
    return header + [""] * (width - len(header))


def _words(heading: str) -> list[str]:
    return [plain(word) for word in re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", heading))]


def _unit(heading: str) -> float | None:
    return next((_SECONDS_IN[word] for word in reversed(_words(heading)) if word in _SECONDS_IN), None)


def _is_time_heading(heading: str) -> bool:
    words = _words(heading)  # "Velocity (mm/s)" and "Time signal" are not times.
    others = set(words) - _TIME_WORDS - _SECONDS_IN.keys() - {"in", "relative", "rel", "stamp", "sample"}
    return not others and bool(set(words) & _TIME_WORDS or (len(words) == 1 and _unit(heading)))


def _is_ramp(rows: list[list[str]], column: int, decimal_comma: bool) -> bool:
    try:
        values = np.array([parse_number(cells[column], decimal_comma) for cells in rows])
    except ValueError:
        return False  # Reported, with its row, when the samples are read.
    steps = np.diff(values)
    # Most steps, not all: a counter with a fault in it must be reported, not taken for sound.
    rising, falling = int((steps > 0).sum()), int((steps < 0).sum())
    return len(steps) > 3 and max(rising, falling) > 20 * min(rising, falling) and max(rising, falling) > 3


def _uses_decimal_comma(columns: list[list[str]]) -> bool:
    for cells in columns:
        marked = [cell for cell in cells if "," in cell or "." in cell]
        grouped = [cell for cell in marked if re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", cell)]
        if len(grouped) == len(marked) and 0 < len(marked) < len(cells):
            raise FileFault(
                f"{grouped[0]!r} may be a decimal or a number in thousands. Save it without thousands separators."
            )
    last_marks = Counter(
        mark[0][0] for cells in columns for cell in cells if (mark := re.search(r"[.,][^.,]*$", cell)) is not None
    )
    return last_marks[","] > last_marks["."]


def _stated_rate(above: list[Line]) -> float | None:
    for _, cells in above:
        match = _STATED_RATE.search(",".join(cells).lower())
        # "4,096" and "4.096" could each be either of two rates, unless the unit is kHz.
        if match and re.fullmatch(r"\d+([.,]\d+)?", match[2]):
            is_kilo = (match[1] or match[3] or "").startswith("k")
            if is_kilo or not re.fullmatch(r"\d{1,3}[.,]\d{3}", match[2]):
                return float(match[2].replace(",", ".")) * (1000 if is_kilo else 1)
    return None


def _start_time(cell: str) -> datetime | None:
    try:
        return datetime.fromisoformat(cell.replace("/", "-"))
    except ValueError:
        return None  # No date, or one that does not begin with its year.
