"""Labelled recordings, from a table or from folders named for their label."""

import os
import re
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path

from leakwise._support.errors import LeakwiseError
from leakwise._support.paths import FilePath
from leakwise.reading.formats import TEXT_SUFFIXES, WORKBOOK_SUFFIXES
from leakwise.reading.headings import plain
from leakwise.reading.scan import find_recordings
from leakwise.reading.tables import Row, read_table

_COLUMNS = {
    "path": ("file path", "file", "file name", "recording", "audio", "wav"),
    "label": ("labels", "class", "leak", "is leak"),
    "group": ("site", "site id", "group id"),
    "category": (),
    "domain": (),
}
_LEAK_WORDS = {"leak", "leaks", "leaking", "leakage", "leaky"}
_NEGATIONS = {"no", "non", "not", "without"}
_LABELS = (
    dict.fromkeys([*_LEAK_WORDS, "yes", "y", "true", "positive"], True)
    | dict.fromkeys([negation + word for negation in _NEGATIONS for word in _LEAK_WORDS], False)
    | dict.fromkeys(["normal", "leakfree", "background", "no", "n", "false", "negative"], False)
)
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_DOUBTS = {"maybe", "possible", "suspected", "unsure", "unknown", "repaired", "fixed", "after"}


@dataclass(frozen=True, slots=True)
class LabelledRecording:
    """A recording and its truth.

    Parameters
    ----------
    path : Path
    leak : bool
    group : str or None
        Recordings of one group share a site, and stay on one side of any split.
    category : str or None
        Such as the pipe's material.
    domain : {"source", "target", None}

    Examples
    --------
    >>> LabelledRecording(Path("valve7.wav"), leak=True, group="Mill Lane").leak
    True
    """

    path: Path
    leak: bool
    group: str | None = None
    category: str | None = None
    domain: str | None = None


def read_labels(data: FilePath) -> list[LabelledRecording]:
    """Read a label table, a folder that holds one named `labels`, or folders named for their label.

    Parameters
    ----------
    data : path
        A table's paths are relative to the table, and every listed file must exist.

    Returns
    -------
    list of LabelledRecording

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for label in ("leak", "no leak"):
    ...         Path(folder, label).mkdir()
    ...         Path(folder, label, "a.wav").touch()
    ...     [recording.leak for recording in read_labels(folder)]
    [True, False]
    """
    data = Path(data)
    if not data.is_dir():
        return _from_table(data)
    tables = sorted(
        path
        for path in data.iterdir()
        if path.stem.lower() == "labels" and path.suffix.lower() in TEXT_SUFFIXES | WORKBOOK_SUFFIXES
    )
    if len(tables) > 1:
        raise LeakwiseError(f"{data} holds {' and '.join(path.name for path in tables)}. Name the table that you mean.")
    return _from_table(tables[0]) if tables else _from_folders(data)


def parse_label(text: str) -> bool | None:
    """Whether `text` says leak or no leak; None if it says neither."""
    if number := re.fullmatch(r"([01])(?:[.,]0+)?", text.strip()):
        return number[1] == "1"
    return None if "?" in text else _LABELS.get(plain(text))


def _from_table(table: Path) -> list[LabelledRecording]:
    first_rows: dict[str, tuple[int, LabelledRecording]] = {}
    for row in read_table(table, _COLUMNS, required=("path", "label")):
        if row["path"].startswith("#") and not (table.parent / row["path"]).exists():
            continue
        recording = _from_row(row, table)
        number, first = first_rows.setdefault(os.path.abspath(recording.path), (row.number, recording))
        if (first.leak, first.group, first.domain) != (recording.leak, recording.group, recording.domain):
            raise LeakwiseError(
                f"{table}, rows {number} and {row.number}: both list {row['path']}, and they disagree. Keep one."
            )
    if not first_rows:
        raise LeakwiseError(f"{table} lists no recordings under its header.")
    recordings = [recording for _, recording in first_rows.values()]
    return _with_one_spelling_per_group(recordings)


def _from_row(row: Row, table: Path) -> LabelledRecording:
    where = f"{table}, row {row.number}"
    leak = parse_label(row["label"])
    if leak is None:
        raise LeakwiseError(f"{where}: the label {row['label']!r} is not known. Write leak or no_leak (or 1 or 0).")
    domain = plain(row["domain"]) or None
    if domain not in (None, "source", "target"):
        raise LeakwiseError(f"{where}: the domain {row['domain']!r} is not known. Write source or target.")
    path = _locate(row["path"], table.parent)
    if path is None:
        raise LeakwiseError(
            f"{where}: there is no file {row['path']!r}. Paths are relative to the table's folder, {table.parent}."
        )
    return LabelledRecording(path, leak, row["group"] or None, row["category"] or None, domain)


def _locate(text: str, folder: Path) -> Path | None:
    """The file that `text` names, also where Windows or macOS would spell its name another way."""
    if text and os.path.isfile(folder / text):
        return folder / text
    path = folder
    for part in Path(text.replace("\\", "/")).parts:
        if not os.path.exists(path / part) and os.path.isdir(path):
            alike = [name for name in os.listdir(path) if _folded(name) == _folded(part)]
            part = alike[0] if len(alike) == 1 else part
        path /= part
    return path if os.path.isfile(path) else None


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def _with_one_spelling_per_group(recordings: list[LabelledRecording]) -> list[LabelledRecording]:
    # "Mill Lane" and "mill lane" as two groups would put one site on both sides of a split.
    spellings: dict[str, str] = {}
    return [
        replace(recording, group=spellings.setdefault(_folded(recording.group), recording.group))
        if recording.group
        else recording
        for recording in recordings
    ]


def _from_folders(root: Path) -> list[LabelledRecording]:
    recordings = []
    for path, folders in _folders_of_each(root).items():
        labelled = [(index, *found) for index, name in enumerate(folders) if (found := _folder_label(name))]
        if not labelled:
            raise LeakwiseError(
                f"{path} is not in a folder named for a label. Put each recording under a folder such as leak or "
                f"no_leak inside {root}, or list them in labels.csv with the columns path and label."
            )
        if any(not name.isdecimal() and parse_label(name) is not None for name in folders):
            labelled = [found for found in labelled if not folders[found[0]].isdecimal()]  # "no_leak/1" is site 1.
        if len({leak for _, leak, _ in labelled}) > 1:
            names = " and ".join(repr(folders[index]) for index, _, _ in labelled)
            raise LeakwiseError(
                f"{path} lies in folders that disagree about its label: {names}. Rename one, give the folder that "
                "holds the labelled ones, or list the recordings in labels.csv."
            )
        index, leak, category = labelled[-1]
        others = folders[:index] + folders[index + 1 :]
        recordings.append(LabelledRecording(path, leak, "/".join(others) or None, category))
    if not recordings:
        raise LeakwiseError(f"{root} holds no recordings and no labels.csv.")
    if len({recording.group for recording in recordings}) == 1:
        return [replace(recording, group=None) for recording in recordings]  # A folder round them all is no site.
    return recordings


def _folders_of_each(root: Path) -> dict[Path, tuple[str, ...]]:
    """The root's own name counts if it says no leak and nothing inside has a label. "leak survey" may hold both."""
    folders = {path: path.relative_to(root).parts[:-1] for path in find_recordings(root)}
    name = os.path.basename(os.path.abspath(root))
    leak, _ = _folder_label(name) or (None, None)
    if leak is not False or any(_folder_label(inner) for names in folders.values() for inner in names):
        return folders
    return {path: (name, *names) for path, names in folders.items()}


def _folder_label(name: str) -> tuple[bool, str | None] | None:
    """The label in a folder's name, and the rest of the name as a category."""
    if (leak := parse_label(name)) is not None:
        return leak, None
    words = [word.lower() for word in _WORDS.findall(name)]
    found, rest = set(), []
    while words:
        length = 2 if len(words) > 1 and "".join(words[:2]) in _LABELS else 1
        word, words = "".join(words[:length]), words[length:]
        if ("leak" in word and word in _LABELS) or word == "normal":
            found.add(_LABELS[word])
        else:
            rest.append(word)
    negated = found == {True} and {"no", "not", "without", "none"} & set(rest)
    if len(found) != 1 or negated or _DOUBTS & set(rest):
        return None
    return found.pop(), "_".join(rest) or None
