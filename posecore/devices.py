"""Choosing where networks run."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from posecore.errors import UserError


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
    allowed = torch.backends.cudnn.allow_tf32
    torch.backends.cudnn.allow_tf32 = False
    try:
        yield
    finally:
        torch.backends.cudnn.allow_tf32 = allowed
