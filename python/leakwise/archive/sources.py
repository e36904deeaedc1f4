"""The recordings of an archive: local files, and whatever fsspec opens."""

import heapq
import os
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, groupby
from typing import Any, BinaryIO, NamedTuple

from leakwise._support.errors import LeakwiseError
from leakwise._support.extras import require
from leakwise._support.paths import FilePath
from leakwise.reading.scan import OnSkip, as_names, is_hidden, may_be_recording, scan, sort_key

_PACKAGES = ("zip", "tar")
_VERSION_FIELDS = ("CRC", "ETag", "etag", "md5Hash", "mtime", "LastModified", "last_modified", "updated", "created")


class Entry(NamedTuple):
    key: str  # Identifies and orders recordings, however their paths were spelled.
    location: str  # An absolute path, or a URL.
    path: str  # As the user gave it.
    size: int
    stamp: str  # Changes when the file does. Empty if the file could not be looked at.


def is_url(name: str) -> bool:
    return "://" in name


def find_entries(
    paths: FilePath | Iterable[FilePath], exclude: Iterable[FilePath] = (), on_skip: OnSkip | None = None
) -> Iterator[Entry]:
    """The recordings under `paths` in key order. Raises at once if there is none."""
    names = as_names(paths)
    urls = [name if is_url(name) else f"zip://::{name}" for name in names if is_url(name) or _is_zip(name)]
    local = [name for name in names if not is_url(name) and not _is_zip(name)]
    excluded = tuple(os.path.join(os.path.abspath(path), "") for path in exclude)

    def is_excluded(path: str) -> bool:
        return (path + os.sep).startswith(excluded)

    def skip(path: str) -> None:
        if on_skip and not is_excluded(os.path.abspath(path)):
            on_skip(path)

    entries: Iterator[Entry] = (
        _local_entry(*found) for found in scan(local, skip, must_exist=not urls) if not is_excluded(found[0])
    )
    if urls:
        merged = heapq.merge(entries, *(_remote_entries(url, on_skip, alone=len(names) == 1) for url in urls))
        entries = (next(same) for _, same in groupby(merged, key=lambda entry: entry.key))
    first = next(entries, None)
    if first is None:
        raise LeakwiseError(
            f"There are no recordings in {', '.join(names[:3]) or 'an empty list'}. "
            "Name sound files, or folders or zip files that hold them."
        )
    return chain([first], entries)


def _is_zip(name: str) -> bool:
    return name.lower().endswith(".zip") and os.path.isfile(name)


def _local_entry(absolute: str, given: str) -> Entry:
    try:
        status = os.stat(absolute)
    except OSError:
        return Entry(sort_key(absolute), absolute, given, 0, "")
    return Entry(sort_key(absolute), absolute, given, status.st_size, f"{status.st_size} {status.st_mtime_ns}")


class Remote:
    """Opens URLs, keeping the last zip or tar file open so that its index is not read again for each member."""

    def __init__(self) -> None:
        self._package: tuple[tuple[str, str], Any] | None = None

    def resolve(self, url: str) -> tuple[Any, str]:
        """The file system of `url`, and the path within it."""
        fsspec = require("fsspec", "cluster", "Reading a URL or a zip file")
        protocol, member, outer = _split(url)
        if not outer:
            return fsspec.core.url_to_fs(url)
        if self._package is None or self._package[0] != (protocol, outer):
            self._package = (protocol, outer), fsspec.core.url_to_fs(f"{protocol}://::{outer}")[0]
        return self._package[1], member

    def open(self, url: str) -> BinaryIO:
        system, path = self.resolve(url)
        file: BinaryIO = system.open(path, "rb")
        return file

    def exists(self, location: str) -> bool:
        if not is_url(location):
            return os.path.exists(location)
        try:
            system, path = self.resolve(location)
            return bool(system.exists(path))
        except Exception:  # Each file system has its own.
            return False


def _split(url: str) -> tuple[str, str, str]:
    """Protocol, member and outer file of a URL such as "zip://a.wav::b.zip". Other URLs have no outer file."""
    protocol, _, rest = url.partition("://")
    member, _, outer = rest.partition("::") if protocol in _PACKAGES else (rest, "", "")
    return protocol, member, outer


def inner_name(url: str) -> str:
    """The part of a URL that bears the recording's extension and clock time."""
    return _split(url)[1]


def _remote_entry(url: str, size: int, stamp: str) -> Entry:
    protocol, member, outer = _split(url)
    if not outer:
        return Entry(url.replace("/", "\0"), url, url, size, stamp)
    outer = outer if is_url(outer) else os.path.abspath(outer)
    return Entry(sort_key(f"{outer}/{member}").replace("/", "\0"), f"{protocol}://{member}::{outer}", url, size, stamp)


def _remote_entries(url: str, on_skip: OnSkip | None, *, alone: bool) -> list[Entry]:
    protocol, _, outer = _split(url)
    try:
        system, root = Remote().resolve(url)
        is_named = bool(root) and system.isfile(root)
        if is_named and not outer and root.lower().endswith(".zip"):
            return _remote_entries(f"zip://::{url}", on_skip, alone=alone)
        listing = {root: system.info(root)} if is_named else _list(system, root)
    except LeakwiseError:
        raise
    except Exception as error:  # Each file system has its own.
        if alone:
            raise LeakwiseError(f"{url} could not be listed ({type(error).__name__}: {error}).") from error
        return [_remote_entry(url, 0, "")]  # Opening it gives a row with the cause.
    wrappers = protocol[: protocol.rfind("::") + 2] if "::" in protocol else ""  # Such as "simplecache::".
    entries = []
    for path, info in listing.items():
        if info["type"] == "directory" or (is_hidden(path) and not is_named):
            continue
        if is_named:
            found = url
        else:
            found = f"{protocol}://{path}::{outer}" if outer else wrappers + _with_protocol(url, root, path, system)
        if is_named or may_be_recording(path, partial(system.open, path, "rb")):
            versions = [str(info[field]) for field in _VERSION_FIELDS if info.get(field) is not None]
            # With nothing to show that a file is unchanged, it is scored on every run.
            stamp = " ".join([str(info["size"]), *(versions or [os.urandom(8).hex()])])
            entries.append(_remote_entry(found, info["size"] or 0, stamp))
        elif on_skip:
            on_skip(found)
    return sorted(entries)


def _list(system: Any, root: str) -> dict[str, Any]:
    if not any(mark in root for mark in "*?[") or system.exists(root):
        listing = dict(system.find(root, detail=True))
    else:
        listing = dict(system.glob(root, detail=True))
        for folder in [path for path, info in listing.items() if info["type"] == "directory"]:
            listing |= system.find(folder, detail=True)
    if not listing:
        raise FileNotFoundError("there are no files there")
    return listing


def _with_protocol(url: str, root: str, path: str, system: Any) -> str:
    """The URL of `path`, found under `root`. It keeps the host and login that fsspec strips from paths."""
    if is_url(path):
        return path
    bare, top = url.rpartition("::")[2].rstrip("/"), root.strip("/")
    return bare.removesuffix(top) + path.lstrip("/") if top and bare.endswith(top) else system.unstrip_protocol(path)
