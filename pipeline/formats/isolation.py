"""Reading binary formats in a second process.

On a damaged file, the libraries for CDF, HDF5 and MAT can crash, loop for ever or take all memory.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from pipeline.formats import binary_worker
from posecore.errors import UserError, check_file

BASE_SECONDS, SECONDS_PER_BYTE = 20.0, 1e-6
BASE_MEMORY, MEMORY_PER_BYTE = 2**31, 60
_Options = ParamSpec("_Options")
_Content = TypeVar("_Content")
_one_at_a_time = threading.Lock()


@cache
def _worker() -> subprocess.Popen[bytes]:
    """One process serves all files, until a file stops it."""
    return subprocess.Popen(
        [sys.executable, "-P", binary_worker.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},  # Threads count against the memory.
    )


@atexit.register
def _stop_worker() -> None:
    if _worker.cache_info().currsize:
        with suppress(OSError), _worker() as worker:
            worker.kill()
        _worker.cache_clear()


def read_isolated(
    path: Path,
    kind: str,
    limit: int,
    reader: Callable[Concatenate[str, _Options], _Content],
    *options: _Options.args,
    **_: _Options.kwargs,
) -> _Content:
    """Return `reader(path, *options)`, for a function of `binary_worker`, with time and memory bounded by the size."""
    check_file(path, kind, limit)
    size = path.stat().st_size
    bounds = BASE_SECONDS + SECONDS_PER_BYTE * size, BASE_MEMORY + MEMORY_PER_BYTE * size
    with _one_at_a_time:
        if _worker().poll() is not None:
            _stop_worker()
        worker = _worker()
        assert worker.stdin and worker.stdout
        try:
            pickle.dump((reader.__name__, (str(path.absolute()), *options), *bounds), worker.stdin)
            worker.stdin.flush()
            content, cause = pickle.load(worker.stdout)
        except BaseException as error:
            _stop_worker()  # Also on Ctrl-C: its late answer would be taken for the next file's.
            if not isinstance(error, EOFError | OSError | pickle.UnpicklingError):
                raise
            cause = "its library crashed or did not finish"
    if cause:
        raise UserError(
            f"{path} cannot be read as {kind} ({cause[:300]}). If it is cut or damaged, copy or export it again."
        )
    return content
