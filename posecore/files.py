"""Writing files whole or not at all, and telling contents apart."""

import errno
import hashlib
import os
import re
import shutil
import socket
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

_HOST = hashlib.sha256(socket.gethostname().encode()).hexdigest()[:8]
_SCRATCH = re.compile(r"\.(?:(?P<host>[0-9a-f]{8})-(?P<process>\d{1,9})-)?[0-9a-f]{32}\.partial")
_ABANDONED_SECONDS = 86400
VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".m2ts", ".wmv", ".3gp")
"""What counts as a video in a folder. A file that is named may have any name."""
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write to. It takes the place of `path` only if the block succeeds."""
    scratch = _scratch_beside(path)
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())  # Or a power cut could leave the new name on an empty file.
        scratch.replace(path)
    except OSError as error:
        if error.errno in NO_ROOM:
            raise OSError(error.errno, f"No room to write {path} ({error.strerror}). Free some space") from error
        raise
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """The same for a folder that is made only once. If another command makes it meanwhile, that one stands."""
    created = [each for each in path.parents if not each.exists()]
    (scratch := _scratch_beside(path)).mkdir()
    try:
        yield scratch
        scratch.rename(path)
    except OSError:
        if not path.is_dir():
            raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        with suppress(OSError):  # Only where nothing came of it are they empty.
            for each in created:
                each.rmdir()


def _scratch_beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    _sweep_once(path.parent, os.getpid())
    return path.with_name(f".{_HOST}-{os.getpid()}-{uuid.uuid4().hex}.partial")


def sweep(folder: Path, only_writer: bool = False) -> None:
    """Delete the scratch files that killed writers left. For the folder's `only_writer`, that is all of them."""
    for path in folder.glob(".*.partial"):
        with suppress(OSError):  # Its writer has just finished, or it is another user's.
            if (name := _SCRATCH.fullmatch(path.name)) and (only_writer or _is_abandoned(path, name)):
                (shutil.rmtree if path.is_dir() else os.unlink)(path)


@cache
def _sweep_once(folder: Path, process: int) -> None:
    sweep(folder)


def _is_abandoned(path: Path, name: re.Match[str]) -> bool:
    """Whether a process lives can be asked only on its own machine, so elsewhere the file's age decides."""
    if name["host"] == _HOST and os.name == "posix":
        try:
            os.kill(int(name["process"]), 0)
        except ProcessLookupError:
            return True
    return time.time() - path.stat().st_mtime > _ABANDONED_SECONDS


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    with whole_file(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
