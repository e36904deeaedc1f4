"""From bytes to rows of text cells."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import IO, Any

from leakwise.reading import limits
from leakwise.reading.decoding import FileFault

Line = tuple[int, list[str]]  # A row's number, as a spreadsheet shows it, and its cells.
Fit = Callable[[list[Line]], float]  # How well a table's top rows, split one way, suit what is looked for.

HEAD_ROWS = 300  # The header must lie within this many rows of the top.

# Unicode, and what Excel saves as "CSV" in the West, Russia, China, Japan and Korea.
_ENCODINGS = [
    "utf_8",
    "utf_16",
    "utf_16_le",
    "utf_16_be",
    "utf_32",
    "cp1252",
    "cp1251",
    "gb18030",
    "cp932",
    "cp949",
    "cp950",
]
_ANY_MESS = 10.0  # A table is not prose, so no reading of it is too messy to consider.
_HEADINGS_BYTES = 1 << 14
_SAMPLE_BYTES = 1 << 24
_SEPARATORS = "\t;,| "
_END = "\uffff"  # A last line that is no character. An unclosed quote swallows it, as it did the rows before.
_NOT_ASCII = bytes(range(128, 256))
NOT_TEXT = "The file is not text in an encoding that leakwise knows. Save it as 'CSV UTF-8' or as .xlsx."


def open_text(file: Any, *, is_numbers: bool) -> io.TextIOWrapper:
    """The file as text. A table of numbers has words only at its top; in any other, every character matters."""
    import charset_normalizer

    sample_bytes = _HEADINGS_BYTES if is_numbers else _SAMPLE_BYTES
    sample = file.read(sample_bytes)
    if len(sample) == sample_bytes:
        sample = sample.rstrip(_NOT_ASCII)  # Do not end inside a character.
    matches = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=_ANY_MESS)
    match = min(matches, key=_rank, default=None)
    if match is None:
        raise FileFault(NOT_TEXT)
    file.seek(0)
    encoding = "utf_8_sig" if match.encoding == "utf_8" else match.encoding
    return io.TextIOWrapper(file, encoding, "replace") if is_numbers else io.TextIOWrapper(file, encoding, newline="")


def _rank(match: Any) -> tuple[bool, float, bool]:
    """A table has too few words to tell its language by. Valid UTF-8 is no accident, and a tie goes to the West."""
    is_utf_8 = match.encoding == "utf_8" and match.multi_byte_usage > 0
    return not is_utf_8, match.chaos, {"utf_8", "cp1252"}.isdisjoint(match.could_be_from_charset)


def bounded_lines(text: IO[str]) -> Iterator[str]:
    while line := text.readline(limits.MAX_LINE_CHARACTERS):
        if "\0" in line:
            raise FileFault(NOT_TEXT)
        if len(line) == limits.MAX_LINE_CHARACTERS:
            raise FileFault(f"A line is over {len(line):,} characters long. Write one sample or record on each line.")
        yield line


def read_head(text: IO[str], fit: Fit) -> tuple[list[str], str]:
    """The first lines, and the separator that suits them best."""
    head = list(islice(bounded_lines(text), HEAD_ROWS))
    joined = "".join(head)
    candidates = [separator for separator in _SEPARATORS if separator in joined or separator == "\t"]
    return head, max(candidates, key=lambda separator: fit(list(_split(head, separator, 1))))


def split_lines(lines: Iterable[str], separator: str, first_number: int = 1) -> Iterator[Line]:
    """The rows that are not empty, cells trimmed."""
    for number, cells in _split(chain(lines, [_END]), separator, first_number):
        if cells == [_END]:
            return
        if cells[-1].endswith(_END):
            raise FileFault(f"Row {number} opens a quote that is never closed. Close it or remove it.")
        yield number, cells


def lines_in_rows(lines: list[str], separator: str, rows: int) -> int:
    """How many lines the first `rows` rows take up. A quoted title may have several."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    list(islice(reader, rows))
    return reader.line_num


def numbered(rows: Iterable[Sequence[str]], first_number: int = 1) -> Iterator[Line]:
    for number, row in enumerate(rows, start=first_number):
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield number, cells


def cell_at(cells: Sequence[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def _split(lines: Iterable[str], separator: str, first_number: int) -> Iterator[Line]:
    try:
        yield from numbered(csv.reader(lines, delimiter=separator, skipinitialspace=True), first_number)
    except csv.Error as error:
        raise FileFault(f"The table cannot be split into cells ({error}). Look for an unclosed quote.") from error
