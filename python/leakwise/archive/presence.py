"""Whether a file that a run did not find is still there, is known to be gone, or cannot be told of."""

import os
from collections.abc import Iterable
from enum import Enum
from pathlib import Path

from leakwise.archive.addresses import is_url, origin, split_package
from leakwise.archive.retries import may_pass
from leakwise.archive.sources import Sources, key_of


class Presence(Enum):
    THERE = "there"
    GONE = "gone"
    UNKNOWN = "unknown"


def mount_points(sources: Sources) -> set[str]:
    """Where the drives and shares that hold this run's files are mounted."""
    real_paths = [Path(os.path.realpath(path)) for path in sources.folder_on_device.values()]
    return {str(next(filter(os.path.ismount, path.parents), path.anchor)) for path in real_paths}


class PresenceCheck:
    """`mounts` are the mount points of earlier runs."""

    def __init__(self, sources: Sources, mounts: Iterable[str]) -> None:
        self._sources = sources
        # A drive that is not mounted looks like a folder whose files were all deleted.
        offline = [mount for mount in mounts if not os.path.ismount(mount)]
        offline += [os.path.realpath(name) for name in sources.names if _is_empty_folder(name)]
        self._offline = tuple(os.path.join(folder, "") for folder in offline)
        self._silent_hosts: set[str] = set()

    def __call__(self, key: str, location: str) -> Presence:
        if not is_url(location):
            return self._local(location)
        address = self._sources.secret_addresses.get(key) or self._sources.remote.with_secrets(location)
        if key_of(address) != key:
            return Presence.UNKNOWN  # Without its login, a store may deny that the file exists.
        return self._remote(address)

    def _local(self, path: str) -> Presence:
        try:
            os.stat(path)
        except FileNotFoundError, NotADirectoryError:
            nearest = next((step for step in (Path(path), *Path(path).parents) if os.path.lexists(step)), None)
            leads_nowhere = nearest is None or not os.path.exists(nearest)  # A drive letter or a link.
            is_offline = leads_nowhere or os.path.realpath(path).startswith(self._offline)
            return Presence.UNKNOWN if is_offline else Presence.GONE
        except OSError:
            return Presence.UNKNOWN
        return Presence.THERE

    def _remote(self, url: str) -> Presence:
        if outer := split_package(url)[2]:
            package = self._remote(outer) if is_url(outer) else self._local(outer)
            if package is not Presence.THERE:
                return package
        if origin(url) in self._silent_hosts:
            return Presence.UNKNOWN
        try:
            return Presence.THERE if self._sources.remote.exists(url) else Presence.GONE
        except Exception as error:  # Each file system has its own.
            if may_pass(error):
                self._silent_hosts.add(origin(url))
            return Presence.UNKNOWN


def _is_empty_folder(name: str) -> bool:
    try:
        with os.scandir(name) as entries:
            return next(entries, None) is None
    except OSError:
        return False
