"""Trying again after an error of a disk or a network, and saying what it was."""

import time
from collections.abc import Callable

from leakwise._support.errors import LeakwiseError
from leakwise.archive.addresses import has_unreadable_login, without_secrets

PAUSES_S = (0.2, 1.0)
_LASTING_ERRORS = (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError, ImportError, ValueError)
_BUSY_STATUSES = (408, 425, 429)


class Retries:
    """Repeats what fails. Once that has not helped, each call gets one try until one succeeds: the store is down."""

    def __init__(self) -> None:
        self._is_outage = False

    def call[T](self, attempt: Callable[[], T]) -> T:
        pauses = [] if self._is_outage else list(PAUSES_S)
        while True:
            try:
                value = attempt()
            except Exception as error:  # Each file system has its own.
                if not may_pass(error):
                    raise
                if not pauses:
                    self._is_outage = True
                    raise
                time.sleep(pauses.pop(0))
            else:
                self._is_outage = False
                return value


def may_pass(error: BaseException) -> bool:
    """Whether the same request might succeed later."""
    if status := http_status(error):
        return status >= 500 or status in _BUSY_STATUSES
    return not isinstance(error, (*_LASTING_ERRORS, LeakwiseError))


def http_status(error: BaseException) -> int | None:
    status = getattr(error, "status", None)
    return status if isinstance(status, int) else None


def cause_of(error: BaseException, address: str) -> str:
    """`error` in a few words, without the secrets of `address`."""
    if has_unreadable_login(address):
        return "the login holds one of / ? # [ ] or ::, which a URL cannot hold there"
    if status := http_status(error):
        return f"HTTP status {status}"
    cause = error.strerror if isinstance(error, OSError) and error.strerror else f"{type(error).__name__}: {error}"
    return without_secrets(str(cause), address)
