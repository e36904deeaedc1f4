"""Writing files without losing anyone's data."""

import glob
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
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
    """Yield a scratch path that becomes `path` only if the block finishes, so no reader sees half a file.

    A link stays a link, and an existing file keeps its permissions and owner.
    """
    target = Path(os.path.realpath(path))
    old = target.stat() if target.exists() else None
    if old and not stat.S_ISREG(old.st_mode):
        yield target  # A device or a pipe can only be written to.
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        if old:
            scratch.touch(mode=0o600)  # The old file may be private.
        yield scratch
        if old and old.st_nlink > 1:
            shutil.copyfile(scratch, target)  # A rename would leave its other names with the old contents.
            return
        if old:
            copy_access(old, scratch)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def copy_access(source: os.stat_result, path: Path, *, also: int = 0) -> None:
    """Give `path` the permissions, group and owner in `source`, as far as this user and file system allow."""
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(path, -1, source.st_gid)
            os.chown(path, source.st_uid, -1)
    with suppress(OSError):
        path.chmod(stat.S_IMODE(source.st_mode) | also)


def remove_scratch_files(path: Path) -> None:
    """Delete what killed processes left of their attempts at `path`. No living one may be writing it."""
    target = Path(os.path.realpath(path))
    for scratch in target.parent.glob(f".{glob.escape(target.name)}.*.partial"):
        scratch.unlink()
