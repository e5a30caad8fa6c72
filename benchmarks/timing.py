"""Timing pieces of work in turns, so that a busy machine slows them alike."""

import contextlib
import importlib
import io
import multiprocessing
import resource
import statistics
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

_work = None


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _set_up(build):
    global _work
    warnings.simplefilter("ignore")
    with contextlib.redirect_stdout(io.StringIO()):
        _work = build()
    _timed()


def _timed():
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        return seconds(lambda: (_work(), torch.cuda.synchronize())), torch.cuda.max_memory_reserved() / 2**30
    return seconds(_work), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def in_own_processes(label, sides, repeats=3):
    """Print the median time and the peak memory of {name: a function that builds the work}, ours first.

    Each side has a process of its own, because what one does to the memory allocator would speed the others up.
    """
    with contextlib.ExitStack() as stack:
        context = multiprocessing.get_context("spawn")
        pools = {name: stack.enter_context(ProcessPoolExecutor(1, context)) for name, build in sides.items() if build}
        for ready in [pool.submit(_set_up, sides[name]) for name, pool in pools.items()]:
            ready.result()
        rounds = [[pool.submit(_timed).result() for pool in pools.values()] for _ in range(repeats)]
    medians = [statistics.median(each for each, _ in column) for column in zip(*rounds, strict=True)]
    print(label)
    width = max(map(len, pools))
    for name, median, (_, memory) in zip(pools, medians, rounds[-1], strict=True):
        print(f"    {name:<{width}}{median:8.3f} s {memory:5.1f} GB {median / medians[0]:6.2f}x", flush=True)


def imported_from(checkout, module):
    """Import a module of someone else's checkout. Their packages share names, so an earlier one's is forgotten."""
    for name in [name for name in sys.modules if name.split(".")[0] == module.split(".")[0]]:
        del sys.modules[name]
    sys.path.insert(0, str(checkout))
    try:
        return importlib.import_module(module)
    finally:
        sys.path.pop(0)
