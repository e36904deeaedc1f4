"""The one folder scan."""

import glob
import heapq
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

from leakwise._support.errors import LeakwiseError
from leakwise._support.paths import FilePath
from leakwise.reading import formats
from leakwise.reading.tables import HEAD_ROWS, plain, read_lines

OnSkip = Callable[[str], None]

_SYSTEM_FOLDERS = {"__MACOSX", ".git", ".Trashes", ".Spotlight-V100", "$RECYCLE.BIN", "System Volume Information"}
_SYSTEM_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}
_PATH_HEADINGS = {"path", "file", "filename", "filepath"}
_LISTING_HEADINGS = _PATH_HEADINGS | {"label", "site", "siteid", "verdict", "latitude", "lat"}
_SIGNAL_HEADING = re.compile(r"time(s|ms|us|sec|seconds)?|(amplitude|signal|value|pressure|accel|voltage).*|samples?")
_NAMES_A_RECORDING = re.compile(rf"\w({'|'.join(map(re.escape, formats.SOUND_SUFFIXES))})\b", re.IGNORECASE)
_HEAD_BYTES = 1 << 15
_PEEKED_WORKBOOK_BYTES = 1 << 19  # To look at a workbook is to load it; a larger one is left to the reader.


def find_recordings(paths: FilePath | Iterable[FilePath], *, on_skip: OnSkip | None = None) -> Iterator[Path]:
    """Yield the recordings in files, folders and glob patterns: lazily, sorted, each once.

    A file that is named outright is always yielded, and so is whatever may be a recording but cannot be opened, so that
    reading it reports the cause. `on_skip` is told of each file that is passed over as not being a recording.

    Raises
    ------
    LeakwiseError
        At once, if none of the paths exists.
    """
    return (Path(path) for _, path in scan(as_names(paths), on_skip))


def as_names(paths: FilePath | Iterable[FilePath]) -> list[str]:
    return [os.fspath(paths)] if isinstance(paths, str | os.PathLike) else [os.fspath(path) for path in paths]


def sort_key(path: str) -> str:
    """Orders paths folder by folder, as a walk meets them."""
    return path.replace(os.sep, "\0")


def scan(names: list[str], on_skip: OnSkip | None = None, *, must_exist: bool = True) -> Iterator[tuple[str, str]]:
    """As `find_recordings`, but yields each path's absolute form and its form as given."""
    files: list[str] = []
    folders: list[str] = []
    absent = []
    for name in names:
        if os.path.lexists(name):
            (folders if os.path.isdir(name) else files).append(name)
        elif matches := glob.glob(os.path.expanduser(name), recursive=True):
            for match in matches:
                if is_hidden(match):
                    continue
                if os.path.isdir(match):
                    folders.append(match)
                elif _keep(match, on_skip):
                    files.append(match)
        else:
            absent.append(name)
    if must_exist and absent and len(absent) == len(names):
        raise LeakwiseError(f"No file or folder matches {', '.join(map(repr, absent[:3]))}. Check the path.")
    named = sorted(((os.path.abspath(name), str(Path(name))) for name in files + absent), key=_order)
    walks = [_walk(os.path.abspath(folder), str(Path(folder)), (), on_skip) for folder in folders]
    return _without_repeats(heapq.merge(named, *walks, key=_order))


def _order(found: tuple[str, str]) -> str:
    return sort_key(found[0])


def _without_repeats(ordered: Iterator[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    previous = None
    for found in ordered:
        if found[0] != previous:
            yield found
        previous = found[0]


def _walk(absolute: str, given: str, above: tuple[str, ...], on_skip: OnSkip | None) -> Iterator[tuple[str, str]]:
    real = os.path.realpath(absolute)
    if real in above:
        return  # A link back to a folder that is being walked.
    try:
        with os.scandir(absolute) as entries:
            # A closing NUL marks a folder and leaves the order as it is; a million names stay small this way.
            names = sorted(entry.name + "\0" * _is_folder(entry) for entry in entries)
    except OSError:
        yield absolute, given
        return
    absolute_prefix, given_prefix = os.path.join(absolute, ""), "" if given == "." else os.path.join(given, "")
    for marked in names:
        name = marked.rstrip("\0")
        if _is_hidden_name(name):
            continue
        if name != marked:
            yield from _walk(absolute_prefix + name, given_prefix + name, (*above, real), on_skip)
        elif _keep(given_prefix + name, on_skip):
            yield absolute_prefix + name, given_prefix + name


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link that leads round in a circle.
        return False


def is_hidden(path: str) -> bool:
    """Whether `path` is, or lies in, something that an operating system or leakwise keeps for itself."""
    return any(map(_is_hidden_name, path.replace(os.sep, "/").split("/")))


def _is_hidden_name(name: str) -> bool:
    if name.startswith(("._", "~$")) or name in _SYSTEM_FOLDERS or name in _SYSTEM_FILES:
        return True
    return name.startswith(".") and (name.endswith(".partial") or ".leakwise-journal" in name)


def _keep(path: str, on_skip: OnSkip | None) -> bool:
    keep = may_be_recording(path, partial(_open_regular, path))
    if not keep and on_skip:
        on_skip(path)
    return keep


def _open_regular(path: str) -> IO[bytes]:
    if os.path.exists(path) and not os.path.isfile(path):
        return io.BytesIO()  # Opening a named pipe would wait for ever.
    return open(path, "rb")


def may_be_recording(name: str, open_file: Callable[[], IO[bytes]]) -> bool:
    """Judge by the extension where it settles the matter, and otherwise by the top of the file."""
    suffix = formats.suffix_of(name)
    if suffix in formats.SOUND_SUFFIXES:
        return True
    try:
        with open_file() as file:
            if suffix in formats.WORKBOOK_SUFFIXES:
                if file.seek(0, os.SEEK_END) > _PEEKED_WORKBOOK_BYTES and "label" not in os.path.basename(name).lower():
                    return True
                file.seek(0)
                lines = read_lines(file, lambda top: _may_be_samples([",".join(cells) for _, cells in top]))
                return _may_be_samples([",".join(cells) for _, cells in islice(lines, HEAD_ROWS)])
            if suffix in formats.TEXT_SUFFIXES:
                # Only digits and ASCII headings matter here, whatever the encoding.
                text = file.read(_HEAD_BYTES).replace(b"\0", b"").decode("ascii", errors="ignore")
                return _may_be_samples([line for line in text.splitlines() if line.strip()])
            return formats.marked_decoder(file.read(formats.HEAD_BYTES)) is not None
    except Exception:  # Whatever it was, reading the file will report it.
        return True


def _may_be_samples(lines: list[str]) -> bool:
    """False for prose, and for tables that list files or sites. An empty table may be an export that failed."""
    if not lines:
        return True
    body = lines[len(lines) // 2 :]
    if sum(bool(_NAMES_A_RECORDING.search(line)) for line in body) > len(body) / 2:
        return False
    header = next((line for line in reversed(lines) if not re.search(r"\d", line)), lines[0])
    headings = {plain(cell) for cell in re.split("[,;\t|]", header)}
    if headings & _LISTING_HEADINGS:
        names_a_signal = not headings & _PATH_HEADINGS and any(map(_SIGNAL_HEADING.fullmatch, headings))
        # Under a title such as "Site,Mill Lane" come many rows of nothing but numbers.
        is_title = len(headings) <= 2 and len(body) > HEAD_ROWS / 3 and not re.search("[a-df-zA-DF-Z]", "".join(body))
        return names_a_signal or is_title
    text = "".join(body)
    return len(re.findall(r"\d", text)) * 2 > len(re.findall("[A-Za-z]", text))
