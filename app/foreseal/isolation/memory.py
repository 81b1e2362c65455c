"""Measures the memory of another process."""

import os
import subprocess
from pathlib import Path

_PROC = Path("/proc")
_PS = "/bin/ps"


def resident_bytes(pid: int) -> int:
    """The physical memory that the process holds, or 0 if it has ended or the system does not tell."""
    try:
        if (_PROC / "self" / "statm").exists():
            return int((_PROC / str(pid) / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        # macOS has no /proc. Its ps, like others, counts in KiB.
        return 1024 * int(subprocess.run([_PS, "-o", "rss=", "-p", str(pid)], capture_output=True, check=False).stdout)
    except (OSError, ValueError):
        return 0
