"""The files that a URL names: one file, a folder, a package or a pattern. A folder that fails is reported."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

from leakwise.archive.addresses import PACKAGES, inner_name, is_url, split_package
from leakwise.archive.remote import OBJECT_STORES, FileInfo, Remote, describe_file, list_folder
from leakwise.archive.retries import Retries
from leakwise.reading.scan import is_hidden

# These list a whole tree at once, and raise if they cannot.
_FLAT_STORES = {*OBJECT_STORES, *PACKAGES}


class Listed(NamedTuple):
    url: str
    info: FileInfo | Exception
    is_named: bool = False  # Outright, rather than found in a folder.


def list_url(url: str, remote: Remote, retries: Retries) -> Iterator[Listed]:
    """Raises if `url` itself cannot be looked at."""
    protocol, _, outer = split_package(url)
    if info := retries.call(partial(_named_file, url, remote)):
        if not outer and inner_name(url).lower().endswith(".zip"):
            yield from list_url(f"zip://::{url}", remote, retries)
        else:
            yield Listed(url, info, is_named=True)
        return
    system, root = remote.resolve(url)
    parts = root.rstrip("/").split("/")
    is_pattern = any(map(_has_wildcard, parts)) and not system.exists(root)
    top = "/".join(takewhile(lambda part: not (is_pattern and _has_wildcard(part)), parts)) or system.root_marker
    tree = _Tree(url, remote, retries, parts[len(top.rstrip("/").split("/")) if top else 0 :] if is_pattern else [])
    is_deep = bool(outer) or not is_pattern or "**" in parts
    for path, found in tree.at_once(top) if protocol in _FLAT_STORES and is_deep else tree.walk(top, ()):
        yield Listed(f"{protocol}://{path}::{outer}" if outer else _full_url(url, root, path, system), found)


def _named_file(url: str, remote: Remote) -> FileInfo | None:
    with remote.using(url) as (system, path):
        system.invalidate_cache()  # An earlier run in this process may have listed it.
        if not is_url(path):
            return describe_file(system, path) if path and system.isfile(path) else None
        # On the web all is a file, and a folder is a page of links.
        if "?" not in path and (path.endswith("/") or "*" in path):
            return None
        try:
            info = describe_file(system, path)
        except FileNotFoundError:
            if "[" in path:
                return None
            raise
        return None if info.get("mimetype") == "text/html" and info.get("url", "").endswith("/") else info


class _Tree:
    """The files below a folder that match `pattern`, a glob's parts, or lie in a folder that does."""

    def __init__(self, url: str, remote: Remote, retries: Retries, pattern: list[str]) -> None:
        self._url, self._remote, self._retries, self._pattern = url, remote, retries, tuple(pattern)

    def at_once(self, top: str) -> Iterator[tuple[str, FileInfo]]:
        for path, info in self._ask(lambda system, folder: system.find(folder, detail=True), top).items():
            below = tuple(path.removeprefix(top).strip("/").split("/"))
            is_file = info["type"] != "directory" and not path.endswith("/")
            if is_file and not is_hidden(path) and _matches(below, self._pattern):
                yield path, info

    def walk(self, folder: str, below: tuple[str, ...]) -> Iterator[tuple[str, FileInfo | Exception]]:
        for info in self._ask(list_folder, folder):
            path = info["name"]
            name = path.rstrip("/").rpartition("/")[2]
            is_folder = info["type"] == "directory"
            is_itself = is_folder and path.rstrip("/") == folder.rstrip("/")
            if is_itself or is_hidden(name) or (is_url(path) and _is_other_link(path.removeprefix(folder))):
                continue
            if not _matches((*below, name), self._pattern, or_below=is_folder):
                continue
            try:
                if is_folder:
                    yield from self.walk(path, (*below, name))
                else:  # A page of links gives no sizes or times.
                    yield path, self._ask(describe_file, path) if info["size"] is None else info
            except Exception as error:  # Each file system has its own.
                yield path.rstrip("/"), error

    def _ask(self, question: Any, path: str) -> Any:
        def attempt() -> Any:
            with self._remote.using(self._url) as (system, _):
                return question(system, path)

        return self._retries.call(attempt)


def _has_wildcard(text: str) -> bool:
    return any(mark in text for mark in "*?[")


def _is_other_link(link: str) -> bool:
    """Whether a link on a folder's page sorts it or leads away, rather than to something in it."""
    return any(mark in link for mark in "?#") or "mailto:" in link or ".." in link.split("/") or link.strip("/") == "."


def _matches(parts: tuple[str, ...], pattern: tuple[str, ...], *, or_below: bool = False) -> bool:
    """Whether the path or a folder above it matches; with `or_below`, also whether something in it might."""
    if not pattern or not parts:
        return not pattern or or_below
    if pattern[0] == "**":
        return _matches(parts, pattern[1:], or_below=or_below) or _matches(parts[1:], pattern, or_below=or_below)
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:], or_below=or_below)


def _full_url(url: str, root: str, path: str, system: Any) -> str:
    """The URL of `path`, found under `root`. It keeps the wrappers, host and login that fsspec strips from paths."""
    wrappers, link, bare = url.rpartition("::")
    if is_url(path):
        return wrappers + link + path
    bare, top = bare.rstrip("/"), root.strip("/")
    if not top and not bare.endswith(":"):
        return f"{wrappers}{link}{bare}/{path.lstrip('/')}"
    if top and bare.endswith(top):
        return wrappers + link + bare.removesuffix(top) + path.lstrip("/")
    return wrappers + link + system.unstrip_protocol(path)
