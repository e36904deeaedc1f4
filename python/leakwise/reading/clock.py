"""Clock times in file names. Neither a file's modification time nor this computer's zone is ever used."""

import os
import re
from datetime import datetime
from functools import lru_cache

from leakwise._support.errors import LeakwiseError

STAMP = re.compile(
    r"""(?<!\d)(?P<year>199\d|20\d\d)(?P<sep>[-_./]?)(?P<month>0[1-9]|1[0-2])(?P=sep)(?P<day>[0-3]\d)
    (?:(?:[-_T\ $]{0,3}|\ at\ )(?P<hour>[01]\d|2[0-3]|(?<=\ )\d(?=[.:h]))(?P<tick>[-_.:h]?)(?P<minute>[0-5]\d)
       (?:(?:(?P=tick)|m)(?P<second>[0-5]\d)(?P<fraction>\.\d{1,9}|\d{3}|\d{6})?)?
       (?P<zone>Z(?![A-Za-z])|_?UTC|[+-][01]\d:[0-5]\d|\+[01]\d[03]0)?
       (?:[-_\ ]?(?P<half>[AaPp])[Mm](?![A-Za-z]))?
    )?(?!\d)""",
    re.VERBOSE,
)
_DAY_AND_MONTH = re.compile(r"(?<![^\W_])\d\d?([-_./])\d\d?\1$")
_DIRECTIVES = {
    "Y": r"\d{4}",
    "j": r"\d{3}",
    "f": r"\d{1,6}",
    "b": r"[A-Za-z]{3}",
    "B": r"[A-Za-z]{3,9}",
    "p": r"[AaPp][Mm]",
    "z": r"(?:Z|[+-]\d\d:?\d\d)",
    "%": "%",
} | dict.fromkeys("ymdHIMS", r"\d\d?")


def find_stamp(text: str) -> datetime | None:
    """The first year-first stamp in `text`, preferring one with a time of day. A bare date gives its midnight.

    >>> find_stamp("05574_20190408_1248")
    datetime.datetime(2019, 4, 8, 12, 48)
    >>> find_stamp("03-04-2024") is None
    True
    """
    for match in sorted(STAMP.finditer(text), key=lambda match: match["hour"] is None):
        part = match.groupdict("")
        if part["sep"] and _DAY_AND_MONTH.search(text, 0, match.start()):
            continue  # In "03-04-2024-10-11" the year ends a date, and a time follows.
        hour = int(part["hour"] or 0)
        if part["half"]:
            hour = hour % 12 + 12 * (part["half"] in "Pp")
        time = f"{hour:02}:{part['minute'] or '00'}:{part['second'] or '00'}." + (part["fraction"].lstrip(".") or "0")
        zone = "Z" if "UTC" in part["zone"] else part["zone"]
        try:
            return datetime.fromisoformat(f"{part['year']}-{part['month']}-{part['day']}T{time}{zone}")
        except ValueError:
            continue  # Digits that only look like a date, such as a serial number.
    return None


def time_from_name(name: str, pattern: str | None = None) -> datetime | None:
    """The clock time in a file's name: by the `strptime` pattern, which may span folders, else a year-first stamp."""
    if pattern is None:
        return find_stamp(os.path.basename(name))
    text = name.replace(os.sep, "/") if "/" in pattern else os.path.basename(name)
    for match in compile_pattern(pattern).finditer(text):
        try:
            return datetime.strptime(match[1], pattern)
        except ValueError:
            continue
    return None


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
    pieces = re.split("(%.)", pattern)
    body = "".join(_DIRECTIVES[piece[1]] if piece.startswith("%") else re.escape(piece) for piece in pieces)
    before = r"(?<!\d)" if pattern.startswith("%") else ""
    return re.compile(rf"{before}(?=({body})(?!(?<=\d)\d))")
