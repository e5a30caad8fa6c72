"""A worker's side: a process that carries out the jobs it is given, on one device."""

import _thread
import os
import pickle
import queue
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pipeline.console import complain, progress_bar, say
from pipeline.jobs.board import DeviceFullError, Do
from pipeline.jobs.journal import Entry, Journal
from pipeline.workspace import Workspace
from posecore.errors import UserError

Start = Callable[[Workspace, str], Do]
"""Loads what the jobs need onto the named device."""
_SMALLEST_NEWS = 0.005
"""Smaller steps of a job are not reported, so that a journal stays short however long the job is."""


@dataclass(frozen=True)
class Brief:
    """All that a worker needs beside its jobs. It is pickled, so `start` is a module's function or a partial of one."""

    workspace: Path
    start: Start


def work(brief: Brief, device: str, jobs: Iterable[tuple[str, str]], log: Path) -> None:
    """Carry out each (key, label). A job that fails is reported, and the others go on."""
    signal.signal(signal.SIGTERM, _stop)
    journal = Journal(log)
    say(f"Process {os.getpid()} on {socket.gethostname()}, with {device}.")
    try:
        workspace = Workspace(brief.workspace)
        do = brief.start(workspace, device)
        for key, label in jobs:
            _attempt(workspace, do, key, label, journal)
    except Exception as error:
        expected = isinstance(error, UserError | OSError)
        with suppress(OSError):  # The disk may be full.
            journal.add(Entry(event="crashed", cause=str(error) if expected else f"{type(error).__name__}: {error}"))
        raise


def _stop(number: int, frame: object) -> None:
    """Unwind, so that a training saves its state. A second signal must not cut that short."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise SystemExit(128 + number)


def _attempt(workspace: Workspace, do: Do, key: str, label: str, journal: Journal) -> None:
    say(f"Starting {label}.")
    journal.add(Entry(event="working", key=key))
    try:
        with workspace.lock(key, label), progress_bar() as progress:
            task = progress.add_task(label, total=1)

            def advance(share: float) -> None:
                if share - progress.tasks[0].completed >= _SMALLEST_NEWS:
                    progress.update(task, completed=share)
                    journal.add(Entry(event="working", key=key, share=share))

            do(key, advance)
    except DeviceFullError:
        raise  # Ending the worker gives the job to another, whose device may have room.
    except UserError as error:
        complain(f"{label} stopped: {error}")
        journal.add(Entry(event="failed", key=key, cause=str(error)))
    else:
        say(f"Finished {label}.")
        journal.add(Entry(event="done", key=key))


def serve() -> None:
    """Work for the command at the other end of standard input, which sends `work`'s arguments and then each job.

    The pipe's end stops the worker, so that none outlives a command that was killed.
    """
    jobs: queue.SimpleQueue[tuple[str, str]] = queue.SimpleQueue()
    # Not sys.stdin, whose lock the listening thread would hold when the interpreter shuts down.
    receive = partial(pickle.load, os.fdopen(os.dup(sys.stdin.fileno()), "rb"))
    brief, device, log = receive()

    def listen() -> None:
        with suppress(EOFError):
            while True:
                jobs.put(receive())
        _thread.interrupt_main(signal.SIGTERM)

    def given() -> Iterator[tuple[str, str]]:
        while True:
            with suppress(queue.Empty):  # Waiting without a limit would not notice the interruption.
                yield jobs.get(timeout=0.1)

    signal.signal(signal.SIGTERM, _stop)
    threading.Thread(target=listen, daemon=True).start()
    work(brief, device, given(), log)
