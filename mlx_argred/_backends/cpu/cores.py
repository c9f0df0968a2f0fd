"""How many cores this process may keep busy."""

import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path


def usable_cores() -> int:
    if sys.platform != "linux":
        return os.cpu_count() or 1
    quotas = cgroup_quotas(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"))
    return min([len(os.sched_getaffinity(0)), *quotas])


def cgroup_quotas(membership: Path, mount: Path) -> Iterator[int]:
    """The CPU quota, in cores rounded up, of each cgroup around this process that has one."""
    for line in _read(membership).splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers:
            root, names = mount, ["cpu.max"]
        elif "cpu" in controllers.split(","):
            root, names = mount / "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        # A container may see its own group at the root, so the root counts too.
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            match " ".join(_read(root / folder / name) for name in names).split():
                case [quota, period] if quota.isdecimal():
                    yield math.ceil(int(quota) / int(period))


def _read(path: Path) -> str:
    """A file's text. It is empty where a sandbox or the cgroup version hides the file."""
    return path.read_text() if os.access(path, os.R_OK) else ""
