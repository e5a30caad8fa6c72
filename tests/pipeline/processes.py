"""Processes for tests to kill or to race. They are forked from one that has already imported torch."""

import multiprocessing
import os
import time
from contextlib import contextmanager

_SERVER = multiprocessing.get_context("forkserver")
_STAGES = ["pipeline.api", "pipeline.extraction.extractor", "pipeline.lifting.runner", "pipeline.reporting.writing"]
_SERVER.set_forkserver_preload(["pipeline.cli", *_STAGES, "scipy.spatial.transform", "timm", "torch._dynamo"])


def _enter(environment, log, function, arguments):
    os.environ.clear()
    os.environ.update(environment)
    with log.open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    function(*arguments)


@contextmanager
def forked(log, function, *arguments):
    process = _SERVER.Process(target=_enter, args=(dict(os.environ), log, function, arguments))
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def exit_code(process, seconds=300):
    process.join(seconds)
    return process.exitcode


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result
