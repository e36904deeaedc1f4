"""The one folder scan."""

import glob
import heapq
import io
import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

from leakwise._support.errors import LeakwiseError
from leakwise._support.paths import FilePath
from leakwise.reading.sniffing import may_be_recording

OnSkip = Callable[[str], None]

_SYSTEM_FOLDERS = {
    *("__MACOSX", ".Trashes", ".Spotlight-V100", ".fseventsd", ".TemporaryItems", "@eaDir", ".git", "__pycache__"),
    *("$RECYCLE.BIN", "System Volume Information"),
}
_SYSTEM_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}


def find_recordings(paths: FilePath | Iterable[FilePath], *, on_skip: OnSkip | None = None) -> Iterator[Path]:
    """Yield the recordings in files, folders and glob patterns: lazily, sorted, each once.

    A file that is named outright is always yielded, and so is whatever may be a recording but cannot be opened, so that
    reading it reports the cause.

    Parameters
    ----------
    paths : path, or iterable of paths
    on_skip : callable, optional
        Called with each file that is passed over as not being a recording.

    Returns
    -------
    iterator of Path

    Raises
    ------
    LeakwiseError
        At once, if none of the paths exists.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in ("b.mp4", "a.WAV", "map.pdf"):
    ...         Path(folder, name).touch()
    ...     [path.name for path in find_recordings(folder)]
    ['a.WAV', 'b.mp4']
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
