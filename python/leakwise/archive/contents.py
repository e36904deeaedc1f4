"""Reading a file's bytes for scoring: whole or not at all, and with a digest that tells recordings apart."""

import hashlib
import io
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO, NamedTuple

from leakwise.archive.addresses import is_url
from leakwise.archive.remote import Remote

HEAD_BYTES = 2048  # Holds a header, which a recorder rewrites when it has finished.
_HELD_BYTES = 1 << 20  # A file up to this size is scored from memory.
_CHUNK_BYTES = 1 << 22

Pulse = Callable[[], None]  # Called at each sign of progress.


class Content(NamedTuple):
    """A file's size, and the digests of its head and of the rest."""

    size: int
    head: str
    body: str

    def to_text(self) -> str:
        return f"{self.size} {self.head} {self.body}"

    @classmethod
    def from_text(cls, text: str) -> Content:
        size, head, body = text.split()
        return cls(int(size), head, body)


class Earlier(NamedTuple):
    """What the journal knows of the file that had this name."""

    content: Content
    has_same_stamp: bool
    is_reusable: bool  # Its result stands if the content is the same.


class Fetched(NamedTuple):
    source: bytes | BinaryIO | None  # None if the earlier result stands.
    content: Content | None = None
    has_grown: bool = False  # It is the earlier file with more at its end.


@contextmanager
def fetch(address: str, earlier: Earlier | None, remote: Remote, pulse: Pulse, *, digest: bool) -> Iterator[Fetched]:
    """Raises for every error of the disk or the network, even one that the block swallowed."""
    is_remote, known = is_url(address), None
    if (
        earlier
        and earlier.has_same_stamp
        and earlier.content.size
        and _head_digest(address, remote) == earlier.content.head
    ):
        known = earlier.content
        if earlier.is_reusable:
            yield Fetched(None, known)
            return

    with ExitStack() as stack:
        if is_remote:
            file, size = stack.enter_context(remote.download(address))
        else:
            file = stack.enter_context(open(address, "rb", buffering=0))
            size = os.fstat(file.fileno()).st_size
        start = _read(file, _HELD_BYTES)
        is_held = len(start) < _HELD_BYTES
        copy = stack.enter_context(tempfile.TemporaryFile()) if is_remote and not is_held else None
        tally = _Tally(earlier.content if earlier else None) if digest and not known else None
        if is_held or copy or tally:
            _read_through(start, file, size, [sink for sink in (copy, tally) if sink], pulse)
        content = tally.content() if tally else known
        if earlier and earlier.is_reusable and content == earlier.content:
            yield Fetched(None, content)
            return

        has_grown = tally is not None and tally.has_grown
        if is_held:
            yield Fetched(start, content, has_grown)
            return
        watched = _WatchedFile(copy or file, pulse)
        yield Fetched(io.BufferedReader(watched, 1 << 16), content, has_grown)
        if watched.error:
            raise watched.error


def _head_digest(address: str, remote: Remote) -> str:
    with remote.download_start(address, HEAD_BYTES) if is_url(address) else open(address, "rb") as file:
        return _hex(hashlib.sha256(_read(file, HEAD_BYTES)))


def _read(file: BinaryIO, count: int) -> bytes:
    """`count` bytes, or fewer only at the end."""
    parts = []
    while count and (part := file.read(count)):
        parts.append(part)
        count -= len(part)
    return b"".join(parts)


def _read_through(start: bytes, file: BinaryIO, size: int | None, sinks: list[Any], pulse: Pulse) -> None:
    chunk, arrived = start, 0
    while chunk:
        pulse()
        for sink in sinks:
            sink.write(chunk)
        arrived += len(chunk)
        chunk = file.read(_CHUNK_BYTES) if arrived >= _HELD_BYTES else b""
    if size is not None and arrived < size:
        raise OSError(0, f"only {arrived:,} of its {size:,} bytes arrived")


def _hex(digest: Any) -> str:
    return str(digest.hexdigest()[:32])


class _Tally:
    """Digests a file chunk by chunk, and notices whether it passes through `earlier` on the way."""

    def __init__(self, earlier: Content | None) -> None:
        self._earlier = earlier
        self._size, self._head, self._body = 0, hashlib.sha256(), hashlib.sha256()
        self.has_grown = False

    def write(self, chunk: bytes) -> None:
        rest = memoryview(chunk)
        if self._earlier and 0 <= (left := self._earlier.size - self._size) < len(rest):
            self._add(rest[:left])
            self.has_grown = self._size > HEAD_BYTES and _hex(self._body) == self._earlier.body
            rest = rest[left:]
        self._add(rest)

    def _add(self, data: memoryview) -> None:
        in_head = max(HEAD_BYTES - self._size, 0)
        self._head.update(data[:in_head])
        self._body.update(data[in_head:])
        self._size += len(data)

    def content(self) -> Content:
        return Content(self._size, _hex(self._head), _hex(self._body))


class _WatchedFile(io.RawIOBase):
    """Reports each read as progress, and remembers an error, whatever a decoder makes of it."""

    def __init__(self, file: Any, pulse: Pulse) -> None:
        self._file, self._pulse = file, pulse
        self.error: OSError | None = None
        file.seek(0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return int(self._file.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        self._pulse()
        try:
            return int(self._file.readinto(buffer))
        except OSError as error:
            self.error = error
            raise
