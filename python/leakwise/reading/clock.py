"""Clock times in file names. Neither a file's modification time nor this computer's zone is ever used."""

import os
import re
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache

from leakwise._support.errors import LeakwiseError

STAMP = re.compile(
    r"""(?<!\d)(?P<year>199\d|20\d\d)(?P<sep>[-_./]?)(?P<month>0[1-9]|1[0-2])(?P=sep)(?P<day>[0-3]\d)
    (?:(?:[-_T\ $]{0,3}|\ at\ )(?P<hour>[01]\d|2[0-3]|(?<=\ )\d(?=[.:h]))(?P<tick>[-_.:h]?)(?P<minute>[0-5]\d)
       (?:(?:(?P=tick)|m)(?P<second>[0-5]\d)(?P<fraction>\.\d{1,9}|\d{3}|\d{6})?)?
       (?P<zone>Z(?![A-Za-z])|_?UTC|[+-][01]\d:[0-5]\d|(?:\+|(?<=T\d{6})-)[01]\d(?:[03]0|45))?
       (?:[-_\ ]?(?P<half>[AaPp])[Mm](?![A-Za-z]))?
    )?(?!\d)""",
    re.VERBOSE,
)
_DAY_AND_MONTH = re.compile(r"(?<![^\W_])\d\d?([-_./])\d\d?\1$")
_SHORT_STAMP = re.compile(r"\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])[0-5]\d[0-5]\d")
_LONGEST_RECORDING = timedelta(days=1)
_DIRECTIVES = {
    "Y": r"\d{4}",
    "j": r"\d{3}",
    "f": r"\d{1,6}",
    "b": r"[A-Za-z]{3}",
    "B": r"[A-Za-z]{3,9}",
    "p": r"[AaPp][Mm]",
    "z": r"(?:Z|[+-]\d\d:?\d\d)",
    "%": "%",
    "y": r"\d\d",
} | dict.fromkeys("mdHIMS", r"\d\d?")
_DIGITS = "YjfymdHIMS"


def find_stamp(text: str) -> datetime | None:
    """The year-first stamp in `text`, if it can mean nothing else. A bare date gives its midnight.

    >>> find_stamp("05574_20190408_1248")
    datetime.datetime(2019, 4, 8, 12, 48)
    >>> find_stamp("03-04-2024"), find_stamp("5678.201012130000")
    (None, None)
    """
    found = [(match, time) for match in STAMP.finditer(text) if (time := _stamped_time(match))]
    timed = [(match, time) for match, time in found if match["hour"]]  # Digits that are only a date may be a serial.
    stamps = timed or found
    if any(_has_another_reading(match) for match, _ in stamps):
        return None
    return _start_of([time for _, time in stamps])


def _start_of(times: list[datetime]) -> datetime | None:
    """The only time, or the first if they can be a recording's start and end. Otherwise one is something else."""
    local = [time.replace(tzinfo=None) for time in times]
    return times[0] if times and local[0] == min(local) and max(local) - min(local) <= _LONGEST_RECORDING else None


def _stamped_time(match: re.Match[str]) -> datetime | None:
    part = match.groupdict("")
    if part["sep"] and _DAY_AND_MONTH.search(match.string, 0, match.start()):
        return None  # In "03-04-2024-10-11" the year ends a date, and a time follows.
    hour = int(part["hour"] or 0)
    if part["half"]:
        hour = hour % 12 + 12 * (part["half"] in "Pp")
    time = f"{hour:02}:{part['minute'] or '00'}:{part['second'] or '00'}." + (part["fraction"].lstrip(".") or "0")
    zone = "Z" if "UTC" in part["zone"] else part["zone"]
    try:
        return datetime.fromisoformat(f"{part['year']}-{part['month']}-{part['day']}T{time}{zone}")
    except ValueError:
        return None  # Digits that only look like a date, such as a serial number.


def _has_another_reading(match: re.Match[str]) -> bool:
    """Whether the stamp reads as well with a year of two digits."""
    if match["sep"]:  # "2011_03_04_24" may be logger 2011 on 03_04_24.
        return re.match(rf"{re.escape(match['sep'])}\d\d(?!\d)", match.string[match.end() :]) is not None
    return _SHORT_STAMP.fullmatch(match[0]) is not None  # "201012130000" may be 20-10-12 13:00:00.


def time_from_name(name: str, pattern: str | None = None) -> datetime | None:
    """The clock time in a file's name: by the `strptime` pattern, which may span folders, else a year-first stamp.

    A pattern that gives two unrelated times, as when a serial number fits it too, gives none.
    """
    if pattern is None:
        return find_stamp(os.path.basename(name))
    text = name.replace(os.sep, "/") if "/" in pattern else os.path.basename(name)
    times = []
    for match in compile_pattern(pattern).finditer(text):
        with suppress(ValueError):
            times.append(datetime.strptime(match[1], pattern))
    return _start_of(times)


@lru_cache(maxsize=16)
def compile_pattern(pattern: str) -> re.Pattern[str]:
    """A regular expression that finds the candidates for `pattern` inside a longer name."""
    codes = re.findall("%(.?)", pattern)
    used = set(codes)
    has_date = used & set("Yy") and ("j" in used or ("d" in used and used & set("mbB")))
    if not has_date or not used <= _DIRECTIVES.keys() or len(used) < len(codes):
        raise LeakwiseError(
            f"time_pattern={pattern!r} must give a year, month and day, each once, as in '%d-%m-%Y_%H%M'. "
            f"The codes are {' '.join('%' + code for code in _DIRECTIVES)}."
        )
    pieces = [piece for piece in re.split("(%.)", pattern) if piece]
    is_digits = [False, *(piece[0] == "%" and piece[1] in _DIGITS for piece in pieces), False]
    body = ""
    for index, piece in enumerate(pieces):
        expression = _DIRECTIVES[piece[1]] if piece[0] == "%" else re.escape(piece)
        # With no separator beside it a field needs both its digits, or a serial number of any length would fit.
        has_neighbour = is_digits[index + 1] and (is_digits[index] or is_digits[index + 2])
        body += expression.removesuffix("?") if has_neighbour else expression
    before = r"(?<!\d)" if pattern.startswith("%") else ""
    return re.compile(rf"{before}(?=({body})(?!(?<=\d)\d))")
