"""Names that users chose, made safe to store and to show."""

import unicodedata

# Spaces of other widths and the joiners of Persian and emoji are harmless, though Python calls them unprintable.
_JOINERS = "\u200c\u200d"


def as_text(name: str) -> str:
    r"""`name` as valid Unicode: bytes that are not UTF-8 are written as \xff."""
    return name if name.isascii() else name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def printable(text: str) -> str:
    r"""One line of `text` for a terminal, a page or a picture, with control characters spelled out.

    >>> print(printable("Straße\x1b[2J\n.wav"))
    Straße\x1b[2J\n.wav
    """
    return text if text.isprintable() else "".join(map(_shown, as_text(text)))


def printable_lines(text: str) -> str:
    """As `printable`, for a text whose line breaks are meant."""
    return "\n".join(map(printable, text.split("\n")))


def _shown(character: str) -> str:
    is_harmless = character.isprintable() or character in _JOINERS or unicodedata.category(character) == "Zs"
    return character if is_harmless else ascii(character)[1:-1]
