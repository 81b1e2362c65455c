"""Measures the memory that a process holds, and the most that this one can have."""

import os
import resource
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

_PROC = Path("/proc")
_PS = "/bin/ps"
_CGROUPS = Path("/sys/fs/cgroup")


def resident_bytes(pid: int) -> int:
    """The physical memory that the process holds, or 0 if it has ended or the system does not tell."""
    try:
        if (_PROC / "self" / "statm").exists():
            return int((_PROC / str(pid) / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        # macOS has no /proc. Its ps, like others, counts in KiB.
        return 1024 * int(subprocess.run([_PS, "-o", "rss=", "-p", str(pid)], capture_output=True, check=False).stdout)
    except (OSError, ValueError):
        return 0


def memory_limit() -> int:
    """The least of the machine's memory, this process's own limits, and those of its container or service."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_DATA, resource.RLIMIT_AS)]
    return min(limit for limit in (*limits, *_cgroup_limits()) if limit > 0)  # no limit is -1 on Linux


@cache
def _cgroup_limits() -> list[int]:
    """Of this process's control group and of each one above it, in either version of cgroups."""
    limits = []
    with suppress(OSError):
        for line in (_PROC / "self" / "cgroup").read_text().splitlines():
            group = Path(line.split(":", 2)[2].lstrip("/"))
            for folder in (group, *group.parents):
                for file in (_CGROUPS / folder / "memory.max", _CGROUPS / "memory" / folder / "memory.limit_in_bytes"):
                    with suppress(OSError, ValueError):  # the file is absent, or says "max"
                        limits.append(int(file.read_text()))
    return limits


def forbid_core_dumps() -> None:
    """A core dump would write patients' rows, and keys, to the disk unencrypted."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
