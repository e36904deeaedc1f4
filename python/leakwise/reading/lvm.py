"""LabVIEW measurement files (.lvm): a file header, then segments, each a header and a table of samples."""

import re
from collections.abc import Iterator
from decimal import Decimal

from leakwise.reading.cell_values import Kind
from leakwise.reading.column_decoding import decode_columns
from leakwise.reading.columns import Column
from leakwise.reading.decoding import CUT_SHORT, Decoded, FileFault, Request, whole_rate
from leakwise.reading.headings import seconds_in
from leakwise.reading.metadata import iso_time
from leakwise.reading.sample_rows import SampleRows, text_chunks
from leakwise.reading.table_layout import Layout
from leakwise.reading.text import HEAD_ROWS, bounded_lines, cell_at, open_text

_TIMES = "X_Value"
_HEADER_LINE = re.compile(r"\n(?!NaN|Inf)[A-Za-z*].*")


def decode(request: Request) -> Decoded:
    text = open_text(request.file, is_numbers=True)
    fields: dict[str, list[str]] = {}  # The segment's header overrides the file's.
    separator = "," if b"Separator,Comma" in request.head else "\t"
    number = 0
    for number, line in enumerate(bounded_lines(text), start=1):
        cells = [cell.strip() for cell in line.split(separator)]
        fields[cells[0]] = cells
        if cells[0] == _TIMES or number == HEAD_ROWS:
            break
    if _TIMES not in fields:
        raise FileFault(f"The LabVIEW file has no row of column names, which begins with {_TIMES}.")
    headings = fields[_TIMES]
    headings = headings[: headings.index("Comment")] if "Comment" in headings else headings
    has_times = cell_at(fields.get("X_Columns", []), 1) != "No"
    kinds: list[Kind] = ["number" if has_times or heading != _TIMES else "text" for heading in headings]
    # Older files do not name their decimal mark.
    marks = cell_at(fields.get("Decimal_Separator", []), 1) + "".join(fields.get("Delta_X", []))
    layout = Layout(0, [*headings, "Comment"], [*kinds, "text"], decimal_comma="," in marks, header=[])
    rows = SampleRows(layout, request)
    promised = [_samples(fields.get("Samples", []))]
    rows.add_text(_without_headers(text_chunks(text), fields, separator, promised), separator, number + 1)
    columns = rows.columns()[:-1]
    for position, column in enumerate(columns):
        _describe(column, {name: cell_at(cells, _field_of(position, headings)) for name, cells in fields.items()})
    if sum(promised) > columns[-1].length:
        request.notes.add_missing(CUT_SHORT)
    return decode_columns(columns, request, rows.row_of)


def _samples(cells: list[str]) -> int:
    return max((int(cell) for cell in cells if cell.isdecimal()), default=0)


def _field_of(position: int, headings: list[str]) -> int:
    """A header's values stand above their channels. A column of times shares those of the channel after it."""
    return position + (headings[position] == _TIMES)


def _without_headers(
    chunks: Iterator[str], first: dict[str, list[str]], separator: str, promised: list[int]
) -> Iterator[str]:
    """Blank the headers of later segments, which must go on with the same channels, and add to `promised`."""

    def blanked(line: re.Match[str]) -> str:
        cells = [cell.strip() for cell in line[0].split(separator)]
        if cells[0] in (_TIMES, "Delta_X") and cells != first.get(cells[0]):
            raise FileFault("The LabVIEW file's segments differ in their channels or rate. Save each by itself.")
        if cells[0] == "Samples":
            promised.append(_samples(cells))
        return "\n"

    return (_HEADER_LINE.sub(blanked, "\n" + chunk)[1:] for chunk in chunks)


def _describe(column: Column, fields: dict[str, str]) -> None:
    if fields.get("X_Dimension", "") not in ("", "Time"):
        column.unusable = f"not over time, but over {fields['X_Dimension']}"
        return
    unit_s = seconds_in(fields.get("X_Unit_Label", "")) or 1.0
    step = Decimal(fields.get("Delta_X", "").replace(",", ".") or 1)
    if column.name == _TIMES:
        column.name = "" if column.unusable else "Time"
        column.unit = "" if step == 1 else fields.get("X_Unit_Label") or "s"
        return
    column.unit = fields.get("Y_Unit_Label", "")
    if step > 0 and step != 1:  # LabVIEW writes a step of 1 when it was given none.
        column.rate_error = float(Decimal("0.5").scaleb(int(step.as_tuple().exponent)) / step)
        column.rate = whole_rate(1 / (float(step) * unit_s), column.rate_error)
    column.start_s = float(fields.get("X0", "").replace(",", ".") or 0) * unit_s
    column.start_time = iso_time(f"{fields.get('Date', '').replace('/', '-')}T{fields.get('Time', '')}")
    if column.start_time and column.start_time.year <= 1970:  # LabVIEW's epoch stands for "not set".
        column.start_time = None
    if fields.get("Samples") == "0":
        column.unusable = "empty"
