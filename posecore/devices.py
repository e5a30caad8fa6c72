"""Choosing where networks run."""

import ctypes
import os
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from posecore.errors import UserError

_PRECISION_LOCK = threading.RLock()
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """Return the named device, or else the GPU where there is one."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
        torch.empty(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0][:120]
        raise UserError(f"The device '{name}' cannot be used ({cause}). Give cpu, cuda or cuda:N.") from error
    return device


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    threads = torch.get_num_threads()
    return f"CPU, {threads} thread{'s' * (threads > 1)}" if device.type == "cpu" else str(device)


@cache
def keep_freed_memory() -> None:
    """Stop glibc from handing each large tensor's pages back, only to fault them in again for the next."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)  # The most that it allows.
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def total_memory(device: torch.device) -> int:
    """Bytes that the device has in all. Unlike free memory this is the same on every run."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    if not hasattr(os, "sysconf"):  # Windows
        return 8 * 2**30
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def is_out_of_memory(error: BaseException) -> bool:
    # The CPU allocator raises a plain RuntimeError.
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in str(error)


@contextmanager
def full_precision() -> Iterator[None]:
    """Keep a GPU's convolutions in float32; by default they round to ten bits."""
    with _PRECISION_LOCK:  # The switch is the whole process's.
        allowed = torch.backends.cudnn.allow_tf32
        torch.backends.cudnn.allow_tf32 = False
        try:
            yield
        finally:
            torch.backends.cudnn.allow_tf32 = allowed
