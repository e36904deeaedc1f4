"""How many cores this process may use."""

import math
import os
from collections.abc import Iterator
from pathlib import Path


def allowed_cpus(root: Path = Path("/")) -> int:
    """The lesser of the CPU affinity and any container quota, and at least 1. `root` holds `proc` and `sys`."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, math.floor(min(cores, *_quotas(root), math.inf)))


def _quotas(root: Path) -> Iterator[float]:
    """The quota of this process's control group and of each group above it, under cgroups 1 and 2."""
    groups = {"/"}
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            groups |= {group, *map(str, Path(group).parents)}
    mount = root / "sys/fs/cgroup"
    # Version 1 mounts the controller by its name, or together with others, as in "cpu,cpuacct".
    old_mounts = [folder for folder in mount.glob("*cpu*") if "cpu" in folder.name.split(",")]
    for group in (group.lstrip("/") for group in groups):
        old = (folder / group for folder in old_mounts)
        for text in (
            _text(mount / group / "cpu.max"),
            *(f"{_text(folder / 'cpu.cfs_quota_us')} {_text(folder / 'cpu.cfs_period_us')}" for folder in old),
        ):
            quota, _, period = text.partition(" ")
            if quota.isdigit() and period.isdigit():  # "max" and -1 mean no quota.
                yield int(quota) / int(period)


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes()).strip()
    except OSError:
        return ""
