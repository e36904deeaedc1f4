"""What the name and unit of a column say about it."""

import re
import unicodedata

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
_FILLERS = {"in", "relative", "rel", "stamp", "sample"}
_BRACKETED_UNIT = re.compile(r"(.*?)\s*[(\[]([^()\[\]]*)[)\]]")
_SUFFIXED_UNIT = re.compile(r"(.*?)[_/ ]+(°[CF]|deg ?[CF]|%|rpm|dBm|m?V)", re.IGNORECASE)
# Volts, pascals, g, speeds and counts may all be sound, and so may any unit that is not listed here.
_OTHER_UNITS = re.compile(
    r"[°o][cfk]|°|deg(rees?)?[cfk]?|celsius|fahrenheit|kelvin|%(rh)?|rpm|k?hz|db(m|a|fs|spl)?|[lm]3?/(min|h)|l/s|m3/s"
)
_OTHER_QUANTITIES = re.compile(r"temperature|battery(voltage)?|humidity|rssi|lat(itude)?|lon(gitude)?|label")
_DEGREES = re.compile(r"temp\w*[\W_]+[cfk]\W*", re.IGNORECASE)  # A letter alone is no unit: "Mic (C)".
_RATE_NAMES = re.compile(r"fs|sr|rate|sampl(e|ing)(rate|freq(uency)?)")


def plain(text: str) -> str:
    """`text` without case, spaces or punctuation, for comparing headings and words."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def split_unit(heading: str) -> tuple[str, str]:
    """The name in a heading, and its unit: one in brackets, or an unmistakable one at its end.

    >>> split_unit("Ch1 (m/s²)"), split_unit("probe_degC"), split_unit("Mic C")
    (('Ch1', 'm/s²'), ('probe', 'degC'), ('Mic C', ''))
    """
    match = _BRACKETED_UNIT.fullmatch(heading) or _SUFFIXED_UNIT.fullmatch(heading)
    return (match[1], match[2].strip()) if match else (heading, "")


def seconds_in(unit: str) -> float | None:
    return None if "/" in unit else _SECONDS_IN.get(plain(unit))


def time_unit(heading: str) -> float | None:
    """How many seconds the unit of a column of times is."""
    if not is_time(heading):  # Its name may be in any language.
        return seconds_in(split_unit(heading)[1])
    return next((_SECONDS_IN[word] for word in reversed(_words(heading)) if word in _SECONDS_IN), None)


def is_time(heading: str) -> bool:
    """True for "Time (s)", "t/µs" and "ms", but not for "Velocity (mm/s)" or "Time signal"."""
    words = _words(heading)
    others = set(words) - _TIME_WORDS - _SECONDS_IN.keys() - _FILLERS
    return not others and bool(set(words) & _TIME_WORDS or (len(words) == 1 and words[0] in _SECONDS_IN))


def is_frequency(heading: str) -> bool:
    return re.search(r"freq|\bk?hz\b", heading, re.IGNORECASE) is not None


def is_rate(name: str) -> bool:
    return _RATE_NAMES.fullmatch(plain(name).removesuffix("hz")) is not None


def is_other_quantity(heading: str, stated_unit: str = "") -> bool:
    """Whether the unit, or else the whole name, is that of something other than sound."""
    name, unit = split_unit(heading)
    unit = re.sub(r"[\s_.^]", "", unicodedata.normalize("NFKC", stated_unit or unit).casefold())
    return bool(_OTHER_UNITS.fullmatch(unit) or _OTHER_QUANTITIES.fullmatch(plain(name)) or _DEGREES.fullmatch(heading))


def _words(heading: str) -> list[str]:
    return [plain(word) for word in re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", heading))]
