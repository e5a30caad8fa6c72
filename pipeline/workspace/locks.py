"""Keeping two commands from doing the same work.

A lock is the operating system's, so a kill releases it. Locks save effort; whole files are what keep results right.
"""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from pipeline.console import say

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP)


class BusyError(Exception):
    """Another process holds the lock."""


@contextmanager
def locked(path: Path, doing: str, wait: bool) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path, fallback_to_soft=False)  # A soft lock would outlive a killed job on another machine.
    try:
        lock.acquire(blocking=False)
    except Timeout:
        if not wait:
            raise BusyError(doing) from None
        say(f"Waiting for another command, which is at work on {doing}.")
        lock.acquire(poll_interval=0.2)
    except OSError as error:
        if error.errno not in _NO_LOCKS:  # Some clusters mount their file systems without locks.
            raise
    try:
        yield
    finally:
        lock.release()
