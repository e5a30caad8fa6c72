"""The command's side: following workers, and giving a lost worker's jobs to another."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from pipeline.console import say
from pipeline.jobs.board import Board, Job
from pipeline.jobs.journal import Journal
from posecore.errors import UserError, count

ATTEMPTS = 3
"""A job fails when this many workers in a row have ended on it without getting further."""
_VISIBLE_SECONDS = 90
"""NFS can hide another machine's new file for a minute."""


@dataclass(frozen=True)
class Ending:
    how: str
    """Follows the worker's name in a sentence."""
    is_final: bool = False
    """Whether trying again would be futile, or against someone's will."""


@dataclass(eq=False)
class Worker:
    name: str
    log: Path
    jobs: dict[str, Job] = field(default_factory=dict)
    """Those that it was given, and has not reported on."""
    ending: Ending | None = None
    last_begun: str | None = None
    crash: str = ""

    def __post_init__(self) -> None:
        self.journal = Journal(self.log)


class Pool(Protocol):
    workers: list[Worker]
    pause: float
    """Seconds between two looks."""

    def give(self, ready: list[Job]) -> None:
        """Hand out as many of these as there is room for."""

    def look(self) -> str:
        """Set the `ending` of each worker that has ended, and say in a few words what the others do."""

    def close(self, is_finished: bool) -> None:
        """Stop all workers."""


class Supervisor:
    def __init__(self, board: Board, pool: Pool) -> None:
        self._board, self._pool = board, pool
        self._setbacks: dict[str, tuple[int, float]] = {}
        """For each job, the failed attempts in a row, and how far it was at the last."""

    def run(self) -> None:
        board, pool = self._board, self._pool
        try:
            while True:
                activity = pool.look()  # Before the journals, so that an ended worker's last entries are read.
                for worker in list(pool.workers):
                    self._read_journal(worker)
                    if worker.ending:
                        pool.workers.remove(worker)
                        self._take_back(worker, worker.ending)
                if not board.open:
                    return
                given = {key for worker in pool.workers for key in worker.jobs}
                if ready := [job for job in board.open.values() if job.key not in given and board.is_ready(job)]:
                    pool.give(ready)
                board.show(activity)
                time.sleep(pool.pause)
        finally:
            pool.close(is_finished=not board.open)

    def _read_journal(self, worker: Worker) -> None:
        for entry in worker.journal.news():
            if entry.event == "crashed":
                worker.crash = entry.cause
            elif entry.event == "working":
                worker.last_begun = entry.key
                if job := self._board.open.get(entry.key):
                    self._board.advance(job, entry.share)
            elif job := self._board.open.get(entry.key):
                was_given = worker.jobs.pop(job.key, None)
                if entry.event == "done" and _becomes_visible(job):
                    self._board.finish(job)
                elif was_given:  # What failed under an earlier command may have been put right since.
                    self._board.fail([job], _with_log(entry.cause or "its result cannot be seen from here.", worker))

    def _take_back(self, worker: Worker, ending: Ending) -> None:
        cause = f"{worker.name} {ending.how}" + (f": {worker.crash.rstrip('.')}." if worker.crash else ".")
        cause, jobs = _with_log(cause, worker), [job for job in worker.jobs.values() if job.key in self._board.open]
        suspects = [job for job in jobs if worker.last_begun in (job.key, None)]
        lost = jobs if ending.is_final else [job for job in suspects if self._setback(job) >= ATTEMPTS]
        if lost and not ending.is_final and not any(each.last_begun for each in (worker, *self._pool.workers)):
            raise UserError(f"No worker can start. {cause}")
        self._board.fail(lost, cause)
        if len(lost) < len(jobs):
            say(f"Giving out {count(len(jobs) - len(lost), 'job')} again. {cause}")

    def _setback(self, job: Job) -> int:
        attempts, before = self._setbacks.get(job.key, (0, 0.0))
        share = self._board.shares[job.key]
        self._setbacks[job.key] = (1 if share > before else attempts + 1), share
        return self._setbacks[job.key][0]


def _with_log(cause: str, worker: Worker) -> str:
    """Slurm writes no log for a task that never started."""
    return f"{cause} Log: {worker.log}" if worker.log.exists() else cause


def _becomes_visible(job: Job) -> bool:
    deadline = time.monotonic() + _VISIBLE_SECONDS
    while not job.is_done():
        if time.monotonic() > deadline:
            return False
        time.sleep(1)
    return True
