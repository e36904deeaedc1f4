"""Whether a file that was found in a folder may be a recording. In doubt it may, and so gets a row."""

import os
import re
from collections.abc import Callable
from itertools import islice
from typing import IO

from leakwise.reading import formats
from leakwise.reading.cell_values import NUMBER
from leakwise.reading.headings import is_time, plain
from leakwise.reading.tables import read_lines
from leakwise.reading.text import HEAD_ROWS, open_text

_OTHER_SUFFIXES = formats.suffixes(
    "jpg jpeg png gif bmp tif tiff webp heic svg ico pdf doc docx ppt pptx odt odp rtf md rst html htm eml msg "
    "json jsonl geojson xml yaml yml toml ini cfg kml kmz gpx shp shx dbf prj gpkg qgz dwg dxf "
    "py pyc ipynb m r js css sh exe dll so lnk onnx pt pth ckpt pkl db sqlite sqlite3 zip gz bz2 xz zst 7z rar tar tgz "
    "tdms_index pk pkf sfk asd reapeaks m3u m3u8 pls cue srt"
)
_RESULT_HEADINGS = {"verdict", "finding"}
_LISTING_HEADINGS = {"path", "file", "filename", "filepath", "site", "siteid", "latitude", "lat", "easting"}
_SIGNAL_HEADING = re.compile(r"(amplitude|signal|value|pressure|accel|voltage|ch(annel)?\d).*|samples?")
_NAMES_A_RECORDING = re.compile(rf"\w(?:{'|'.join(map(re.escape, formats.SOUND_SUFFIXES))})\b", re.IGNORECASE)
_DECIMAL_CELL = re.compile(r"(?:^|[,;\t|]) *\"?[-+]?\d*[.,]\d+(?:[eE][-+]?\d+)?\"? *(?:$|[,;\t|])")
_PEEKED_CHARACTERS = 1 << 15
_PEEKED_WORKBOOK_BYTES = 1 << 19  # To look at a workbook is to load it; a larger one is left to the reader.
_FEWEST_BYTES = 4096  # Of a file of unknown kind: less could not hold a second of sound.
_MANY_LINES = 100


def may_be_recording(name: str, open_file: Callable[[], IO[bytes]]) -> bool:
    """Judge by the extension where it settles the matter, and otherwise by the top of the file."""
    suffix = formats.suffix_of(name)
    if suffix in formats.SOUND_SUFFIXES:
        return True
    try:
        with open_file() as file:
            return _may_hold_sound(file, os.path.basename(name), suffix)
    except Exception:  # Whatever it was, reading the file will report it.
        return True


def _may_hold_sound(file: IO[bytes], name: str, suffix: str) -> bool:
    head = file.read(formats.HEAD_BYTES)
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    marked = formats.marked_format(head)
    if marked == "parquet" or suffix == ".parquet":
        from leakwise.reading.parquet import open_table

        return not _is_listing(open_table(file).schema_arrow.names)
    if marked:
        return True
    if suffix in formats.WORKBOOK_SUFFIXES:
        if size > _PEEKED_WORKBOOK_BYTES and "label" not in name.lower():
            return True
        lines = read_lines(file, lambda top: _may_be_samples([",".join(cells) for _, cells in top]))
        return _may_be_samples([",".join(cells) for _, cells in islice(lines, HEAD_ROWS)])
    if suffix not in formats.TEXT_SUFFIXES:
        if suffix in _OTHER_SUFFIXES or size < _FEWEST_BYTES or name.startswith("."):
            return False
        if not formats.is_text(head):
            return True
    with open_text(file, is_numbers=True) as text:
        return _may_be_samples([line for line in text.read(_PEEKED_CHARACTERS).splitlines() if line.strip()])


def _may_be_samples(lines: list[str]) -> bool:
    """False for prose, and for tables that list files or sites. An empty table may be an export that failed."""
    if not lines:
        return True
    body = lines[len(lines) // 2 :]
    cells = (cell for line in body for cell in re.split("[,;\t|]", line))
    named = set(filter(_NAMES_A_RECORDING.search, cells))  # Samples may name their one source on every row.
    if len(named) > len(body) / 2:
        return False
    text = "".join(body)
    top = [[cell.strip('" ') for cell in re.split("[,;\t|]", line)] for line in lines[:HEAD_ROWS]]
    worded = [row for row in top if not any(map(NUMBER.fullmatch, row))]
    # Under a title such as "Site,Mill Lane" come many rows of nothing but numbers.
    has_titles = len(body) > _MANY_LINES and not re.search("[a-df-zA-DF-Z]", text)
    if _is_listing([cell for row in worded if len(row) > 2 or not has_titles for cell in row]):
        return False
    is_mostly_digits = len(re.findall(r"\d", text)) * 2 > len(re.findall("[A-Za-z]", text))
    with_decimals = sum(bool(_DECIMAL_CELL.search(line)) for line in body)
    return is_mostly_digits or with_decimals > max(0.9 * len(body), _MANY_LINES / 4)


def _is_listing(headings: list[str]) -> bool:
    """Whether these are the columns of a table of results, files or sites, and not of samples."""
    names = {plain(heading) for heading in headings}
    has_samples = any(map(is_time, headings)) or any(map(_SIGNAL_HEADING.fullmatch, names))
    return bool(names & _RESULT_HEADINGS or (names & _LISTING_HEADINGS and not has_samples))
