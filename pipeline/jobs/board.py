"""Jobs, and the command's account of how far they are."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from rich.progress import Progress

from pipeline.console import complain
from posecore.errors import UserError, listing

Do = Callable[[str, Callable[[float], None]], None]
"""Carries out the job of this key, reporting the share done. It skips what is done, and resumes what was begun."""


class DeviceFullError(UserError):
    """A job ran out of memory, which need not be its own fault."""


@dataclass(frozen=True)
class Job:
    key: str
    """Names the job and its lock, alike in every process."""
    label: str
    cost: float
    """In any unit, beside the other jobs'."""
    is_done: Callable[[], bool]
    finish: Callable[[], None] = lambda: None
    """What the command itself does once the job is done."""
    base: str | None = None
    """The key of a job that must be done first, if it is among the jobs."""


def labels(jobs: list[Job]) -> str:
    return listing((job.label for job in jobs), 5, "; ")


class Board:
    def __init__(self, jobs: list[Job], progress: Progress) -> None:
        self.open = {job.key: job for job in jobs}
        self.failed: list[Job] = []
        self.shares = dict.fromkeys(self.open, 0.0)
        self._dependants: defaultdict[str | None, list[Job]] = defaultdict(list)
        for job in jobs:
            self._dependants[job.base].append(job)
        self._progress, self._task = progress, progress.add_task("", total=sum(job.cost for job in jobs))

    def is_ready(self, job: Job) -> bool:
        return job.base not in self.open

    def show(self, activity: str) -> None:
        settled = len(self.shares) - len(self.open)
        self._progress.update(self._task, description=f"{settled}/{len(self.shares)} jobs; {activity}")

    def advance(self, job: Job, share: float) -> None:
        if share > self.shares[job.key]:
            self._progress.advance(self._task, job.cost * (share - self.shares[job.key]))
            self.shares[job.key] = share

    def finish(self, job: Job) -> None:
        self._close(job)
        job.finish()

    def fail(self, jobs: list[Job], cause: str) -> None:
        if jobs := [job for job in jobs if job.key in self.open]:
            for job in jobs:
                self._close(job)
            self.failed += jobs
            complain(f"{labels(jobs)} stopped: {cause}")
            self.fail([each for job in jobs for each in self._dependants[job.key]], "the base could not be trained.")

    def _close(self, job: Job) -> None:
        self.advance(job, 1)
        del self.open[job.key]
