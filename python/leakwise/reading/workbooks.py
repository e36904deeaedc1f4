"""The rows of an Excel or OpenDocument workbook, as text."""

import os
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, time
from itertools import islice
from typing import IO, Any
from xml.etree import ElementTree

from leakwise._support.extras import require
from leakwise.reading import limits
from leakwise.reading.decoding import FileFault
from leakwise.reading.text import HEAD_ROWS, Fit, Line, numbered

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_CALC_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"


@dataclass(slots=True)
class _Markup:
    """What a sheet's values leave out. Positions are (row, column), from 0."""

    merged_down_to: dict[tuple[int, int], int] = field(default_factory=dict)
    errors: dict[tuple[int, int], str] = field(default_factory=dict)


def workbook_lines(file: Any, fit: Fit) -> Iterator[Line]:
    """The rows of the one visible sheet that `fit` accepts."""
    calamine = require("python_calamine", "formats", "Reading a workbook")
    try:
        open_document = _open_document_markup(file)
        file.seek(0)
        workbook = calamine.CalamineWorkbook.from_filelike(file)
        sheets = [
            workbook.get_sheet_by_name(sheet.name, load_merged_cells=open_document is None)
            for sheet in workbook.sheets_metadata
            if sheet.typ == calamine.SheetTypeEnum.WorkSheet and sheet.visible == calamine.SheetVisibleEnum.Visible
        ]
    except (calamine.CalamineError, zipfile.BadZipFile, ElementTree.ParseError) as error:
        raise FileFault(f"This is not a workbook that can be read ({error}). Save it as .xlsx or CSV.") from error

    def lines(sheet: Any) -> Iterator[Line]:
        if open_document is not None:
            return numbered(_rows(sheet, open_document.get(sheet.name, _Markup())))
        return numbered(_rows(sheet, _Markup({first: last[0] for first, last in sheet.merged_cell_ranges})))

    sheets = [sheet for sheet in sheets if sheet.height]
    fitting = [sheet for sheet in sheets if fit(list(islice(lines(sheet), HEAD_ROWS))) > 0]
    if len(fitting) > 1:
        names = ", ".join(repr(sheet.name) for sheet in fitting)
        raise FileFault(f"Several sheets hold such a table: {names}. Save the one you mean by itself.")
    return lines((fitting or sheets)[0]) if sheets else iter(())


def _open_document_markup(file: Any) -> dict[str, _Markup] | None:
    """Check the workbook's size. For OpenDocument, return each sheet's markup, which calamine does not read."""
    if not zipfile.is_zipfile(file):
        _check_size(file.seek(0, os.SEEK_END))
        return None
    with zipfile.ZipFile(file) as package:
        members = package.infolist()
        _check_size(sum(member.file_size for member in members))
        if min((member.header_offset for member in members), default=0):
            raise FileFault("The workbook has another file joined to it. Save each by itself.")
        if "content.xml" not in package.namelist():
            return None
        with package.open("content.xml") as content:
            return _read_markup(content)


def _check_size(size: int) -> None:
    if size > limits.MAX_WORKBOOK_BYTES:
        raise FileFault(f"The workbook unpacks to over {limits.MAX_WORKBOOK_BYTES:,} bytes. Save the sheet as CSV.")


def _read_markup(content: IO[bytes]) -> dict[str, _Markup]:
    sheets, markup, row = {}, _Markup(), 0
    for _, element in ElementTree.iterparse(content):
        if element.tag == _TABLE + "table":
            sheets[element.get(_TABLE + "name", "")], markup, row = markup, _Markup(), 0
        elif element.tag == _TABLE + "table-row":
            column = 0
            for cell in element:
                if (rows := int(cell.get(_TABLE + "number-rows-spanned", 1))) > 1:
                    markup.merged_down_to[row, column] = row + rows - 1
                if cell.get(_CALC_TYPE) == "error":
                    shown = "".join(cell.itertext()).strip()
                    markup.errors[row, column] = shown if shown.startswith("#") else "#VALUE!"
                column += int(cell.get(_TABLE + "number-columns-repeated", 1))
            row += int(element.get(_TABLE + "number-rows-repeated", 1))
            element.clear()
    return sheets


def _rows(sheet: Any, markup: _Markup) -> Iterator[list[str]]:
    """A cell merged down several rows, such as a site's name, is repeated in each of them."""
    # A moment of exactly midnight comes as a date, so a column's other cells must say which it is.
    has_times = {i for values in sheet.iter_rows() for i, value in enumerate(values) if isinstance(value, datetime)}
    left = sheet.start[1]  # Rows begin at the first used column.
    repeated: dict[int, tuple[int, str]] = {}
    for row, values in enumerate(sheet.iter_rows(preserve_errors=True)):
        cells = []
        for index, value in enumerate(values):
            last_row, text = repeated.get(index, (-1, ""))
            if row > last_row:
                position = row, left + index
                text = markup.errors.get(position) or _cell_text(value, index in has_times)
                if position in markup.merged_down_to:
                    repeated[index] = markup.merged_down_to[position], text
            cells.append(text)
        yield cells


def _cell_text(value: Any, column_has_times: bool) -> str:
    if isinstance(value, float):
        return str(int(value) if value.is_integer() else value)
    if type(value) is date and column_has_times:
        return datetime.combine(value, time()).isoformat()
    if isinstance(value, date | time):
        return value.isoformat()
    return str(getattr(value, "value", value))  # An error's value is its text, such as #REF!.
