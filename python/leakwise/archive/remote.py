"""Files behind fsspec. Its file systems often report an outage as an empty folder or a missing file; these do not."""

import posixpath
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from leakwise._support.extras import require
from leakwise.archive.addresses import is_url, is_web, origin, public, split_package
from leakwise.archive.retries import http_status

FileInfo = dict[str, Any]  # As fsspec describes a file or a folder.

OBJECT_STORES = {"s3", "s3a", "gs", "gcs"}
_SILENCE_S = 30  # From a web server.


class Remote:
    """Opens URLs, keeping the last connection or package open so that it serves the next file too.

    A URL that was made public is opened with the login or signature that it has among `given`.
    """

    def __init__(self, given: Iterable[str] = ()) -> None:
        secret = [url for url in (split_package(name)[2] or name for name in given) if public(url) != url]
        self._secret_urls = {public(url): url for url in secret}
        self._secret_origins = {origin(public(url)): origin(url) for url in secret}
        self._held: tuple[str, Any] | None = None
        self._folders: dict[str, set[str]] = {}

    def with_secrets(self, url: str) -> str:
        protocol, member, outer = split_package(url)
        if outer:
            return f"{protocol}://{member}::{self.with_secrets(outer)}"
        host = origin(url)
        return self._secret_urls.get(url) or self._secret_origins.get(host, host) + url.removeprefix(host)

    def resolve(self, url: str) -> tuple[Any, str]:
        """The file system of `url`, and the path within it."""
        core = require("fsspec.core", "cluster", "Reading a URL or a zip file")
        protocol, member, outer = split_package(url)
        if is_web(url):
            # The default limits a whole download to five minutes, however well it goes.
            limits = require("aiohttp", "cluster", "Reading from the web").ClientTimeout
            return core.url_to_fs(url, timeout=limits(sock_connect=_SILENCE_S, sock_read=_SILENCE_S))
        if not outer and "::" in url:
            return core.url_to_fs(url)
        store = f"{protocol}://::{outer}" if outer else origin(url)
        if self._held is None or self._held[0] != store:
            self._held = store, core.url_to_fs(store if outer else url)[0]
            self._folders.clear()
        return self._held[1], member if outer else core.strip_protocol(url)

    @contextmanager
    def using(self, url: str) -> Iterator[tuple[Any, str]]:
        """As `resolve`. After an error the connection is not used again."""
        try:
            yield self.resolve(url)
        except Exception:
            if self._held:
                self._held[1].invalidate_cache()
            self._held = None
            raise

    def open(self, url: str) -> BinaryIO:
        system, path = self.resolve(self.with_secrets(url))
        file: BinaryIO = system.open(path, "rb")
        return file

    @contextmanager
    def download(self, url: str) -> Iterator[tuple[BinaryIO, int | None]]:
        """A file to be read once through, with no reading ahead, and its size if the store states one."""
        with self.using(url) as (system, path):
            if is_web(url):  # As a stream, since many servers cannot send a part of a file.
                size = describe_file(system, path)["size"]
                file = system.open(path, "rb", block_size=0, size=size)
            else:
                file = system.open(path, "rb", cache_type="none")
                size = getattr(file, "size", None)
            with file:
                yield file, size

    @contextmanager
    def download_start(self, url: str, count: int) -> Iterator[BinaryIO]:
        """A file of which only the first `count` bytes will be read."""
        with self.using(url) as (system, path):
            if is_web(url):
                headers = system.kwargs.get("headers", {}) | {"Range": f"bytes=0-{count - 1}"}
                file = system.open(path, "rb", block_size=0, size=count, headers=headers)
            else:
                file = system.open(path, "rb", cache_type="none")
            with file:
                yield file

    def exists(self, url: str) -> bool:
        """Whether the store has `url`. Raises if it does not say."""
        with self.using(url) as (system, path):
            if split_package(url)[2]:
                return bool(system.exists(path))
            if not is_url(path):
                return self._is_listed(system, path)
            try:
                describe_file(system, path)
            except FileNotFoundError:
                return False
            return True

    def _is_listed(self, system: Any, path: str) -> bool:
        folder = posixpath.dirname(path)
        if folder not in self._folders:
            system.invalidate_cache(folder)
            try:
                names = {info["name"].rstrip("/") for info in list_folder(system, folder)}
            except FileNotFoundError:
                is_top = posixpath.dirname(folder) in ("", folder)
                if is_top:
                    raise
                # An object store may list an empty folder and yet deny that it exists. Elsewhere that is a fault.
                if self._is_listed(system, folder) and not OBJECT_STORES.intersection(system.protocol):
                    raise
                names = set()
            self._folders[folder] = names
        return path in self._folders[folder]


def describe_file(system: Any, path: str) -> FileInfo:
    """Raises FileNotFoundError only if the store says that there is no such file."""
    try:
        info: FileInfo = system.info(path)
    except FileNotFoundError as error:
        # On the web, fsspec gives every failure this name.
        if is_url(path) and error.__cause__ and http_status(error.__cause__) not in (404, 410):
            raise error.__cause__ from None
        raise
    return info


def list_folder(system: Any, folder: str) -> list[FileInfo]:
    listing: list[FileInfo] = system.ls(folder, detail=True)
    # Over FTP a refusal comes back as an empty list, and shows only in not being cached.
    if not listing and system.protocol == "ftp" and folder not in system.dircache:
        raise OSError("the server refused to list it")
    return listing
