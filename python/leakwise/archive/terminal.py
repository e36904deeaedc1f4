"""Results as plain text for people. Nothing in a file's name can act as markup or as an escape code."""

import textwrap
from collections.abc import Iterator

from rich.cells import cell_len

from leakwise._support.text import printable
from leakwise.archive.rows import ResultRow
from leakwise.archive.summary import Summary
from leakwise.detection.summary import SIMULATED

# Heading, column, width and number format.
_PROBABILITY = ("P(leak)", "probability", 7, ".2f")
_CHANNEL, _FLOOR, _START = (
    ("ch", "channel", 2, "d"),
    ("floor dB", "floor_db", 8, ".1f"),
    ("start s", "start_s", 8, ".2f"),
)
_COLUMNS = {
    "recording": (_PROBABILITY, _FLOOR, ("seconds", "duration_s", 7, ".1f")),
    "channel": (_PROBABILITY, _FLOOR, _CHANNEL),
    "event": (_PROBABILITY, _CHANNEL, _START, ("end s", "end_s", 8, ".2f")),
    "window": (_CHANNEL, _START, ("score", "score", 6, ".3f")),
}
_VERDICT_WIDTH = len("unsupported")
_ORDER = ("leak", "unsure", "no_leak", "too_short", "no_signal", "unsupported", "unreadable")


class TextTable:
    """Rows as they come. Given a `width`, long paths lose their start and messages wrap; without, a row is one line."""

    def __init__(self, per: str, width: int | None, *, reasons: bool = False) -> None:
        self._columns, self._width, self._reasons = _COLUMNS[per], width, reasons
        self._last_note: tuple[str, list[str]] | None = None

    def header(self) -> str:
        return " ".join(["verdict".ljust(_VERDICT_WIDTH), *(name.rjust(n) for name, _, n, _ in self._columns), " path"])

    def lines(self, row: ResultRow) -> Iterator[str]:
        numbers = (("-" if row[key] is None else format(row[key], spec)).rjust(n) for _, key, n, spec in self._columns)
        start = " ".join([(row["verdict"] or row["status"]).ljust(_VERDICT_WIDTH), *numbers, " "])
        path = printable(row["path"])
        message = (row["message"] or "").removeprefix(row["path"] + ": ")
        message = message.removesuffix(SIMULATED).rstrip()  # The summary says it once for all.
        notes = [row["reasons"] if self._reasons else "", message]
        notes = [printable(note) for note in notes if note]
        is_repeat, self._last_note = self._last_note == (path, notes), (path, notes)
        notes = [] if is_repeat else notes
        if self._width is None:
            yield "  ".join([start + path, *notes])
            return
        yield start + _end_of(path, max(self._width - len(start), 20))
        for note in notes:
            yield from textwrap.wrap(note, max(self._width, 40), initial_indent="    ", subsequent_indent="    ")


def _end_of(path: str, width: int) -> str:
    if cell_len(path) <= width:
        return path
    path = path[-width:]
    while cell_len(path) > width - 3:
        path = path[1:]
    return "..." + path


def describe(summary: Summary, *, pruned: bool = False) -> Iterator[str]:
    """The closing summary, a sentence at a time."""
    counts = ", ".join(f"{summary.counts[name]:,} {name}" for name in _ORDER if summary.counts[name])
    yield f"{_count(summary.total, 'recording')}: {counts}."
    if summary.model:
        yield f"Model: {printable(summary.model)}.{f' {SIMULATED}' if summary.is_simulated else ''}"
    if summary.reused:
        yield f"Scored {summary.total - summary.reused:,}; {summary.reused:,} unchanged since an earlier run."
    if summary.failures:
        more = " The table has them all; the first are:" if summary.unjudged > len(summary.failures) else ""
        yield f"Not judged: {summary.unjudged:,}.{more}"
        yield from (f"  {printable(failure)}" for failure in summary.failures)
    if summary.skipped:
        names = ", ".join(map(printable, summary.skipped_examples))
        more = ", ..." if summary.skipped > len(summary.skipped_examples) else ""
        yield f"Passed over {_count(summary.skipped, 'other file')}: {names}{more}"
    if summary.missing:
        fate = "Their rows were dropped." if pruned else "Their rows stay, marked missing, until --prune."
        yield f"Vanished or overwritten since an earlier run: {_count(summary.missing, 'recording')}. {fate}"
    if summary.unreachable:
        yield f"{_count(summary.unreachable, 'earlier recording')} could not be looked for. Their rows stay."
    if summary.left_out:
        yield f"Left out {_count(summary.left_out, 'earlier recording')} not named this time; the journal keeps them."
    if summary.backup:
        yield f"The old table was not as leakwise last wrote it, so it was kept as {printable(str(summary.backup))}."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
