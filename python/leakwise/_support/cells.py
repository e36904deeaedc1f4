"""Keeping users' text in a CSV file from running as a formula."""

from typing import Any

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def guard_cell(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula. Numbers pass unchanged.

    >>> guard_cell("=1+1.wav"), guard_cell(-42.5)
    ("'=1+1.wav", -42.5)
    """
    # Text that already looks guarded is guarded again, so that reading it back is exact.
    return "'" + value if isinstance(value, str) and value.lstrip("'").startswith(_FORMULA_STARTS) else value


def unguard_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and text.lstrip("'").startswith(_FORMULA_STARTS) else text
