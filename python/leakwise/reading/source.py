"""The bytes of a recording. A failure to get them is never taken for the end of the file."""

import errno
import io
import os
import signal
import stat
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import IO, Any

from leakwise._support.paths import FilePath
from leakwise.reading import limits
from leakwise.reading.decoding import FileFault

Source = FilePath | bytes | bytearray | memoryview | IO[bytes]


class SourceFile(io.BufferedIOBase):
    """A seekable view of a file, which returns every byte asked for and remembers a failure to get one.

    Format libraries swallow errors, or report them as damage, so their callers ask `check` afterwards.
    """

    def __init__(self, file: IO[bytes], size: int) -> None:
        self.size = size
        self.failure: BaseException | None = None
        self._file = file
        self._position = 0

    def check(self) -> None:
        if self.failure is not None:
            raise self.failure

    def read(self, size: int | None = -1) -> bytes:
        self.check()
        left = self.size - self._position
        wanted = left if size is None or size < 0 else min(size, left)
        if wanted <= 0:
            return b""
        try:
            self._file.seek(self._position)
            parts = []
            while wanted:
                if not (part := self._file.read(wanted)):
                    raise OSError(errno.EIO, "It ends sooner than it did when it was opened")
                parts.append(part)
                wanted -= len(part)
        except BaseException as error:
            self.failure = error
            raise
        data = b"".join(parts)
        self._position += len(data)
        return data

    read1 = read

    def read_at(self, position: int, size: int) -> bytes:
        """Read elsewhere in the file, without moving."""
        before = self._position
        self.seek(position)
        data = self.read(size)
        self._position = before
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, "The file points to before its own start")
        self._position = int(position)
        return self._position

    def tell(self) -> int:
        return self._position

    def close(self) -> None:
        """Stay usable: a wrapper closes its file when it is collected, and the recording owns the real one."""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True


class CallbackFile:
    """A file for C libraries, whose callbacks cannot raise. Make every call into the library inside `calling()`."""

    def __init__(self, file: SourceFile) -> None:
        self._file = file

    def tell(self) -> int:
        # libsndfile would wait for ever for a read that fails to reach the end.
        return self._file.tell() if self._file.failure is None else self._file.size

    def read(self, size: int) -> bytes:
        try:
            return self._file.read(size)
        except BaseException as error:
            self._file.failure = error
            return b""

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        try:
            return self._file.seek(offset, whence)
        except OSError:  # A damaged header points anywhere.
            return -1

    @contextmanager
    def calling(self) -> Iterator[None]:
        """Raise, on leaving, whatever the library swallowed. Ctrl-C can strike in a callback outside `read` too."""
        handler: Any = signal.getsignal(signal.SIGINT)
        can_be_interrupted = callable(handler) and threading.current_thread() is threading.main_thread()

        def remember(number: int, frame: FrameType | None) -> None:
            try:
                handler(number, frame)
            except BaseException as interrupt:
                self._file.failure = interrupt
                raise

        try:
            if can_be_interrupted:
                signal.signal(signal.SIGINT, remember)
            yield
        finally:
            if can_be_interrupted:
                signal.signal(signal.SIGINT, handler)
            self._file.check()


def open_source(source: Source, cleanup: ExitStack) -> SourceFile:
    if isinstance(source, str | os.PathLike):
        return _open_path(source, cleanup)
    file = io.BytesIO(source) if isinstance(source, bytes | bytearray | memoryview) else source
    if not (hasattr(file, "seekable") and file.seekable()):
        file = _copied(file, cleanup)
    file.seek(0, os.SEEK_END)
    return SourceFile(file, file.tell())


def temporary_file(cleanup: ExitStack, memory_bytes: int = limits.SPOOL_BYTES) -> IO[bytes]:
    from tempfile import SpooledTemporaryFile

    return cleanup.enter_context(SpooledTemporaryFile(memory_bytes))


def _open_path(path: FilePath, cleanup: ExitStack) -> SourceFile:
    status = os.stat(path)
    if stat.S_ISDIR(status.st_mode):
        os.scandir(path).close()  # Raises the reason, if this folder could not be scanned.
        raise FileFault("This is a folder, not a file.")
    if not stat.S_ISREG(status.st_mode):  # Opening a named pipe would wait for ever.
        raise FileFault("This is a pipe or a device, not a file.")
    return SourceFile(cleanup.enter_context(open(path, "rb")), status.st_size)


def _copied(stream: IO[bytes], cleanup: ExitStack) -> IO[bytes]:
    copy = temporary_file(cleanup)
    while data := stream.read(1 << 20):
        copy.write(data)
        if copy.tell() > limits.MAX_PIPED_BYTES:
            raise FileFault(f"The stream is longer than {limits.MAX_PIPED_BYTES:,} bytes. Save it to a file.")
    return copy
