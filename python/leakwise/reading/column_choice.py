"""Which columns are sound: all that are numbers, unless they are plainly times or in a unit that is not sound's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leakwise.reading import headings, limits
from leakwise.reading.columns import Column
from leakwise.reading.decoding import FileFault, Notes

_FEWEST_SAMPLES = 256  # A shorter array beside a recording is a setting, such as a calibration.
_STEPS_PER_FAULT = 50  # A counter with a fault in it must be reported, not taken for sound.
_NAMES_SHOWN = 12


class Choice(NamedTuple):
    sound: list[Column]  # Of one rate and length.
    axis: Column | None  # Their times or sample numbers.


def choose_columns(columns: list[Column], wanted: Sequence[str | int] | None, notes: Notes) -> Choice:
    """Sort the columns into sound, times and the rest, and name the rest in `notes`."""
    chosen = list(dict.fromkeys(column for name in wanted or () for column in _matching(columns, name)))
    usable = [column for column in columns if not column.unusable]
    ramps = {column for column in usable if column.is_clock or _is_ramp(column)}
    reasons = {column: reason for column in columns if (reason := _why_not_sound(column, column in ramps, chosen))}
    if refused := [column for column in chosen if column in reasons]:
        raise FileFault(f"These columns are not sound: {_listed(refused, reasons, columns)}. Correct --columns.")
    times = {column for column in usable if _is_time(column, column in ramps)} - set(chosen)
    reasons = {column: reason for column, reason in reasons.items() if column not in times}
    candidates = [column for column in chosen or usable if column not in reasons and column not in times]
    if not candidates:
        listed = f" Left out: {_listed(list(reasons), reasons, columns)}." if reasons else ""
        raise FileFault(f"The file holds no samples of sound.{listed}")

    main = max(candidates, key=lambda column: (column.length >= _FEWEST_SAMPLES, column.rate or 0, column.length))
    unlike = {column for column in candidates if (column.rate, column.length) != (main.rate, main.length)}
    reasons |= dict.fromkeys((column for column in candidates if column in unlike), "another rate or length")
    as_long = [column for column in usable if column.length == main.length]
    counters = [column for column in as_long if column in ramps and column not in times]
    axis = _best_axis([column for column in as_long if column in times], counters)
    has_frequencies = any(headings.is_frequency(f"{column.name} {column.unit}") for column in counters)
    if has_frequencies and axis not in times and not chosen:
        raise FileFault("The file holds a spectrum, not a recording. Export the samples over time.")

    lost = {column for column in unlike if _may_be_sound(column)}
    lost |= {column for column in columns if column.may_be_sound and not chosen}
    # An index or a blank that has no heading is not worth a word.
    worth_naming = [column for column in reasons if column.name or column in lost or (chosen and column not in ramps)]
    if left_out := [column for column in worth_naming if column is not axis]:
        add = notes.add_missing if lost else notes.add
        advice = "" if chosen else " Choose the columns with --columns."
        add(f"Left out: {_listed(left_out, reasons, columns)}.{advice}")
    return Choice([column for column in candidates if column not in unlike], axis)


def _why_not_sound(column: Column, is_ramp: bool, chosen: list[Column]) -> str:
    if column.unusable:
        return column.unusable
    if is_ramp:
        return "it runs one way, as times do"
    if chosen:
        return "" if column in chosen else "not chosen"
    if headings.is_other_quantity(column.name, column.unit):
        return f"in {column.unit}" if column.unit else "not sound"
    return ""


def _is_time(column: Column, is_ramp: bool) -> bool:
    if column.is_clock or (is_ramp and seconds_per_unit(column)):
        return True
    is_initial = len(column.name) == 1 and column.name != "t"  # "T", "S" and "H" name sensors too.
    return headings.is_time(column.name) and (is_ramp or not is_initial)


def _is_ramp(column: Column) -> bool:
    """Whether it runs one way from its first value to its last, as no sound does."""
    rises = falls = 0
    for values in column.scan():
        rises += int(np.count_nonzero(values[1:] > values[:-1]))
        falls += int(np.count_nonzero(values[1:] < values[:-1]))
        if min(rises, falls) * _STEPS_PER_FAULT > column.length:
            return False
    return max(rises, falls) > max(3, _STEPS_PER_FAULT * min(rises, falls))


def _best_axis(times: list[Column], counters: list[Column]) -> Column | None:
    """Best first: times in a stated unit, clock times, times in no stated unit, sample numbers."""
    with_unit = [column for column in times if seconds_per_unit(column) and not column.is_clock]
    clocks = [column for column in times if column.is_clock]
    rising = [column for column in counters if not headings.is_other_quantity(column.name, column.unit)]
    return next(iter(with_unit + clocks + times + rising[::-1]), None)


def seconds_per_unit(axis: Column) -> float | None:
    if axis.is_clock:
        return 1.0
    return headings.seconds_in(axis.unit) or headings.time_unit(axis.name)


def _may_be_sound(column: Column) -> bool:
    return column.length >= _FEWEST_SAMPLES and (column.rate is None or column.rate >= limits.LOWEST_SOUND_RATE)


def _matching(columns: list[Column], wanted: str | int) -> list[Column]:
    if isinstance(wanted, str):
        if exact := [column for column in columns if wanted in (column.path, column.name)]:
            return exact
        if alike := [column for column in columns if headings.plain(wanted) in _spellings(column)]:
            return alike
    if str(wanted).isdecimal() and int(wanted) < len(columns):
        return [columns[int(wanted)]]
    present = ", ".join(f"{position} {column.path}".strip() for position, column in enumerate(columns[:_NAMES_SHOWN]))
    raise FileFault(f"There is no column {wanted!r} (--columns). By position and name, the first are: {present}.")


def _spellings(column: Column) -> set[str]:
    names = column.path, column.name, headings.split_unit(column.name)[0]
    return {headings.plain(name) for name in names} - {""}


def _listed(some: list[Column], reasons: dict[Column, str], columns: list[Column]) -> str:
    def name(column: Column) -> str:
        return repr(column.path[:60]) if column.name else f"the column at position {columns.index(column)}"

    shown = [f"{name(column)} ({reasons[column]})" for column in some[:_NAMES_SHOWN]]
    return ", ".join(shown) + (f" and {len(some) - len(shown)} more" if len(some) > len(shown) else "")
