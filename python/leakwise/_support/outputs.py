"""Writing files without losing anyone's data."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from leakwise._support.errors import LeakwiseError


def check_output(path: Path, *, force: bool, is_ours: Callable[[Path], bool] | None = None) -> None:
    """Refuse to replace `path`, unless `is_ours` recognises it as leakwise's own output or `force` is set."""
    if path.is_dir():
        raise LeakwiseError(f"{path} is a folder. Name a file to write.")
    if path.exists() and not force and not (is_ours and is_ours(path)):
        raise LeakwiseError(f"{path} already exists. Choose another name, or replace it with --force (force=True).")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block finishes, so no reader sees half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
