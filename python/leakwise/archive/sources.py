"""The recordings of an archive: local files, and whatever fsspec opens."""

import hashlib
import heapq
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, groupby
from typing import NamedTuple

from leakwise._support.errors import LeakwiseError
from leakwise._support.paths import FilePath
from leakwise.archive.addresses import hidden_mark, inner_name, is_url, public, split_package
from leakwise.archive.contents import HEAD_BYTES, Earlier
from leakwise.archive.listing import Listed, list_url
from leakwise.archive.remote import Remote
from leakwise.archive.retries import Retries, cause_of, may_pass
from leakwise.reading.scan import OnSkip, as_names, may_be_recording, scan, sort_key

Paths = FilePath | Iterable[FilePath]

_CHECKSUM_FIELDS = ("CRC", "ETag", "etag", "md5Hash", "Content-MD5")
_TIME_FIELDS = ("mtime", "LastModified", "last_modified", "Last-Modified", "modify", "updated", "created")
_BEFORE_MARK = "\0\0\0\0"  # More than the slashes of any URL become.


class Entry(NamedTuple):
    """A recording that is to have a row. Only `address` may hold a secret."""

    key: str  # Identifies and orders recordings, however their paths were spelled.
    address: str  # An absolute path, or a URL.
    path: str  # As the user gave it.
    size: int = 0
    stamp: str = ""  # Changes when the file does. Empty if the file could not be looked at.
    is_stamp_weak: bool = False  # It rests on size and time alone.
    problem: str = ""  # Why a URL could not be looked at.
    earlier: Earlier | None = None


class Sources:
    """The files, folders, patterns, zip files and URLs that a run was given."""

    def __init__(self, paths: Paths, exclude: Paths = (), on_skip: OnSkip | None = None) -> None:
        self.names = as_names(paths)
        self.remote = Remote(self.names)
        self.secret_addresses: dict[str, str] = {}  # By key. They stay in memory.
        self.folder_on_device: dict[int, str] = {}  # One for each local file system that was met.
        self._excluded = tuple(os.path.join(os.path.abspath(path), "") for path in as_names(exclude))
        self._on_skip = on_skip
        self._retries = Retries()

    def entries(self, *, stamped: bool) -> Iterator[Entry]:
        """The recordings in key order. Raises at once if there is none."""
        urls = [name if is_url(name) else f"zip://::{name}" for name in self.names if is_url(name) or _is_zip(name)]
        local = [name for name in self.names if not is_url(name) and not _is_zip(name)]
        files = (found for found in scan(local, self._skip, must_exist=not urls) if not self._is_excluded(found[0]))
        entries: Iterator[Entry] = (self._local_entry(absolute, given, stamped) for absolute, given in files)
        if urls:
            merged = heapq.merge(entries, *map(self._remote_entries, urls), key=_key)
            entries = (next(same) for _, same in groupby(merged, key=_key))
        first = next(entries, None)
        if first is None:
            raise LeakwiseError(
                f"There are no recordings in {', '.join(map(public, self.names[:3])) or 'an empty list'}. "
                "Name sound files, or folders or zip files that hold them."
            )
        return chain([first], entries)

    def _is_excluded(self, path: str) -> bool:
        return (path + os.sep).startswith(self._excluded)

    def _skip(self, path: str) -> None:
        if self._on_skip and not self._is_excluded(os.path.abspath(path)):
            self._on_skip(path)

    def _local_entry(self, absolute: str, given: str, stamped: bool) -> Entry:
        try:
            status = os.stat(absolute)
            stamp = _local_stamp(absolute, status) if stamped and stat.S_ISREG(status.st_mode) else ""
        except OSError:
            return Entry(sort_key(absolute), absolute, given)  # Reading it gives a row with the cause.
        self.folder_on_device.setdefault(status.st_dev, absolute)
        return Entry(sort_key(absolute), absolute, given, status.st_size, stamp)

    def _remote_entries(self, url: str) -> list[Entry]:
        try:
            listing = list(list_url(url, self.remote, self._retries))
            if not listing:
                raise FileNotFoundError(0, "there are no files there")
        except LeakwiseError:
            raise
        except Exception as error:  # Each file system has its own.
            is_file_for_now = may_pass(error) and "." in inner_name(url).partition("/")[2].rpartition("/")[2]
            if len(self.names) == 1 and not is_file_for_now:
                # Not chained, since a traceback would show the address whole.
                raise LeakwiseError(f"{public(url)} could not be listed ({cause_of(error, url)}).") from None
            listing = [Listed(url, error)]
        return sorted((self._remote_entry(found) for found in listing if self._is_recording(found)), key=_key)

    def _is_recording(self, found: Listed) -> bool:
        if found.is_named or isinstance(found.info, Exception):
            return True
        is_recording = may_be_recording(inner_name(found.url), partial(self.remote.open, found.url))
        if not is_recording and self._on_skip:
            self._on_skip(public(found.url))
        return is_recording

    def _remote_entry(self, found: Listed) -> Entry:
        address, path, info = _absolute(found.url), public(found.url), found.info
        key = key_of(address)
        if path != found.url:
            self.secret_addresses[key] = address
        if isinstance(info, Exception):
            return Entry(key, address, path, problem=f"It could not be listed ({cause_of(info, address)}).")
        checksums = [str(info[field]) for field in _CHECKSUM_FIELDS if info.get(field) is not None]
        times = [str(info[field]) for field in _TIME_FIELDS if info.get(field) is not None]
        # With nothing to show that a file is unchanged, it is read on every run.
        stamp = " ".join([str(info["size"]), *(checksums + times or [os.urandom(8).hex()])])
        size = info["size"] or 0
        # Apache and nginx make an ETag of the size and the time, in hexadecimal.
        is_weak = all(f"{size:x}" in checksum.strip('W/"').split("-") for checksum in checksums)
        return Entry(key, address, path, size, stamp, is_stamp_weak=is_weak)


def key_of(address: str) -> str:
    if not is_url(address):
        return sort_key(address)
    _, member, outer = split_package(public(address))
    place = sort_key(f"{outer}/{member}") if outer else public(address)
    mark = hidden_mark(address)
    return place.replace("/", "\0").rstrip("\0") + (_BEFORE_MARK + mark if mark else "")


def lies_under(folder_keys: Iterable[str]) -> Callable[[str], bool]:
    """A test of whether a key lies in one of these folders or packages."""
    places = {key.partition(_BEFORE_MARK)[0] for key in folder_keys}

    def test(key: str) -> bool:
        parts = key.partition(_BEFORE_MARK)[0].split("\0")
        return any("\0".join(parts[:depth]) in places for depth in range(1, len(parts)))

    return test


def _key(entry: Entry) -> str:
    return entry.key


def _absolute(url: str) -> str:
    protocol, member, outer = split_package(url)
    return f"{protocol}://{member}::{os.path.abspath(outer)}" if outer and not is_url(outer) else url


def _is_zip(name: str) -> bool:
    return name.lower().endswith(".zip") and os.path.isfile(name)


def _local_stamp(path: str, status: os.stat_result) -> str:
    """A copy can keep a file's size and time, but not its time of change. Cards and Windows have none, so look too."""
    samples = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        for start in (0, status.st_size // 2, max(status.st_size - HEAD_BYTES, 0)):
            file.seek(start)
            samples.update(file.read(HEAD_BYTES))
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {samples.hexdigest()[:16]}"
