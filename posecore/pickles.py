"""Reading pickled NumPy data, as in VideoPose3D's files, without running anything that a file names."""

import math
import pickle
import sys
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from posecore.errors import UserError

_BOUND_LOCK = threading.Lock()


class _Dtype:
    """Stands for a dtype. A real one would take its flags from the file, and could be told to read raw pointers."""

    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(code)
        if self.dtype.kind not in "biufSUO":
            raise pickle.UnpicklingError(f"arrays of type {code} are not read")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array(np.ndarray):
    """An array that can be filled only with plain data of the size that it declares."""

    def __setstate__(self, state: Any, /) -> None:
        version, shape, kind, fortran, data = state
        if kind.dtype.hasobject and not (isinstance(data, list) and len(data) == math.prod(shape)):
            raise pickle.UnpicklingError("an array's length does not match its shape")
        np.ndarray.__setstate__(self, (version, shape, kind.dtype, fortran, data))


def _empty_array(*_: object) -> _Array:
    return _Array(0)


def _from_buffer(data: bytes, kind: _Dtype, shape: tuple[int, ...], order: Any) -> np.ndarray:
    return np.frombuffer(data, kind.dtype).reshape(shape, order=order)


def _scalar(kind: _Dtype, data: bytes | str) -> object:
    return np.frombuffer(_latin1(data) if isinstance(data, str) else data, kind.dtype).item()


def _latin1(text: str, *_: object) -> bytes:
    return text.encode("latin1")


_ALLOWED = {
    "collections.OrderedDict": OrderedDict,
    "_codecs.encode": _latin1,
    "numpy.dtype": _Dtype,
    "numpy.ndarray": _empty_array,
    "numpy._core.multiarray._reconstruct": _empty_array,
    "numpy._core.multiarray.scalar": _scalar,
    "numpy._core.numeric._frombuffer": _from_buffer,
}


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        found = _ALLOWED.get(f"{module}.{name}".replace("numpy.core.", "numpy._core."))  # NumPy 1's spelling
        if found is None:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}; only plain containers and arrays are read")
        return found


@contextmanager
def memory_bounded(file_size: int) -> Iterator[None]:
    """On Linux, raise MemoryError rather than take far more memory than a file of this size can need.

    One damaged byte in the number of an object makes Python's unpickler clear a table of up to 64 GB.
    """
    if sys.platform != "linux":
        yield
        return
    import resource

    with _BOUND_LOCK:
        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        in_use = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        bound = in_use + 300_000_000 + 30 * file_size
        resource.setrlimit(resource.RLIMIT_DATA, (bound if soft < 0 else min(soft, bound), hard))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))


def read_pickle(file: IO[bytes]) -> Any:
    return _PlainUnpickler(file, encoding="latin1").load()  # Python 2 wrote arrays as text.


def read_npy(file: IO[bytes], limit: int) -> Any:
    """Read one `.npy` stream of at most `limit` bytes. A 0-d object array gives the object that it holds."""
    version = np.lib.format.read_magic(file)
    read_header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    shape, fortran, dtype = read_header(file)
    if dtype.hasobject:
        array = read_pickle(file)
        return array.item() if array.ndim == 0 else array
    size = math.prod(shape) * dtype.itemsize
    if size > limit:
        raise UserError(f"An array of shape {shape} is past the limit of {limit / 1e6:,.0f} MB.")
    return np.frombuffer(file.read(size), dtype).reshape(shape, order="F" if fortran else "C")
