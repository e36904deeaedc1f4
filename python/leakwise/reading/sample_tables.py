"""Samples in CSV, text or a workbook."""

from itertools import chain, islice

from leakwise.reading.column_decoding import decode_columns
from leakwise.reading.decoding import Decoded, Request
from leakwise.reading.formats import WORKBOOK_MARKS
from leakwise.reading.sample_rows import SampleRows, text_chunks
from leakwise.reading.table_layout import find_layout, fit
from leakwise.reading.text import HEAD_ROWS, lines_in_rows, open_text, read_head, split_lines


def decode(request: Request) -> Decoded:
    rows = _from_workbook(request) if request.head.startswith(WORKBOOK_MARKS) else _from_text(request)
    return decode_columns(rows.columns(), request, rows.row_of)


def _from_workbook(request: Request) -> SampleRows:
    from leakwise.reading.workbooks import workbook_lines

    lines = workbook_lines(request.file, fit)
    head = list(islice(lines, HEAD_ROWS))
    layout = find_layout(head)
    rows = SampleRows(layout, request)
    rows.add_lines(chain(head[layout.first_line :], lines))
    return rows


def _from_text(request: Request) -> SampleRows:
    text = open_text(request.file, is_numbers=True)
    top, separator = read_head(text, fit)
    head = list(split_lines(top, separator))
    layout = find_layout(head)
    rows = SampleRows(layout, request)
    first_number = head[layout.first_line][0]
    titles = lines_in_rows(top, separator, first_number - 1)
    rows.add_text(text_chunks(text, "".join(top[titles:])), separator, first_number)
    return rows
