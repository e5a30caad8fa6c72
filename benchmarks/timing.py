"""Timing two pieces of work in turns, so that a busy machine slows both alike."""

import importlib
import statistics
import sys
import time


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def side_by_side(label, ours, theirs=None, repeats=3, other="authors"):
    """Print the medians of `repeats` runs, after one to warm up."""
    works = [work for work in (ours, theirs) if work]
    rounds = [[seconds(work) for work in works] for _ in range(repeats + 1)][1:]
    own, *rest = (statistics.median(column) for column in zip(*rounds, strict=True))
    comparison = f"   {other} {rest[0]:7.3f} s   {rest[0] / own:5.2f}x" if rest else ""
    print(f"{label:<52} ours {own:7.3f} s{comparison}", flush=True)


def imported_from(checkout, module):
    """Import a module of someone else's checkout. Their packages share names, so an earlier one's is forgotten."""
    for name in [name for name in sys.modules if name.split(".")[0] == module.split(".")[0]]:
        del sys.modules[name]
    sys.path.insert(0, str(checkout))
    try:
        return importlib.import_module(module)
    finally:
        sys.path.pop(0)
