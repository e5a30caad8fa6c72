"""Keeping one long pytest process from growing by every network that it has run."""

import ctypes
import gc
import os
import platform
from pathlib import Path

_SLACK = 100 * 2**20
_HAS_GLIBC = platform.libc_ver()[0] == "glibc"
_resident_after_release = 0


def _resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def release():
    """Hand freed memory back once there is enough to be worth it. glibc keeps it, and liftbench asks it to."""
    global _resident_after_release
    if _HAS_GLIBC and _resident() > _resident_after_release + _SLACK:
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)
        _resident_after_release = _resident()
