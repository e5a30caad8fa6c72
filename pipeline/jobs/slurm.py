"""Workers as the tasks of Slurm job arrays, submitted through submitit.

submitit hands a task over as a pickle. Those lie in a private folder of the user's cache, never in the workspace,
which may be shared, and they are deleted when the tasks have ended. The command itself reads none.
"""

import heapq
import math
import os
import shlex
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import submitit

from pipeline.console import complain, say
from pipeline.jobs import cluster
from pipeline.jobs.board import Job
from pipeline.jobs.options import Slurm
from pipeline.jobs.supervision import Ending, Worker
from pipeline.jobs.worker import Brief, work
from pipeline.workspace.storage import digest
from posecore.downloads import cache_folder
from posecore.errors import UserError, count

_REQUEUES = 20
"""After that many a task ends, and the command submits a new one if its job is getting on."""
_WARNING_SECONDS = 90
_LAST_TASK_SECONDS = 20
_SLOWEST_LOOK_SECONDS = 30
"""A controller serves many users, so it is asked ever more rarely, down to this."""
_ENDINGS = {
    "COMPLETED": Ending("ended before its work was done"),
    "FAILED": Ending("failed"),
    "PREEMPTED": Ending("was pre-empted"),
    "TIMEOUT": Ending("reached its time limit"),
    "NODE_FAIL": Ending("lost its node"),
    "BOOT_FAIL": Ending("lost its node"),
    "DEADLINE": Ending("passed its deadline", is_final=True),
    "CANCELLED": Ending("was cancelled", is_final=True),
    "OUT_OF_MEMORY": Ending("ran out of memory. Ask for more, as in --sbatch mem=64G", is_final=True),
}


@dataclass(frozen=True)
class _Task:
    brief: Brief
    device: str
    jobs: list[tuple[str, str]]
    folder: Path

    def __call__(self) -> None:
        work(self.brief, self.device, self.jobs, _log(self.folder, submitit.JobEnvironment().job_id))

    def checkpoint(self) -> submitit.helpers.DelayedSubmission:
        """Tells submitit to requeue the same task: how far it got is in the workspace."""
        return submitit.helpers.DelayedSubmission(self)


def _log(folder: Path, task: str) -> Path:
    return folder / f"slurm-{task}.log"


class SlurmPool:
    pause = 0.5

    def __init__(self, options: Slurm, device: str | None, brief: Brief, folder: Path) -> None:
        self._options, self._brief, self._folder = options, brief, folder
        self._resources = cluster.resources(options, device)
        self._name = f"liftbench-{folder.name.partition('-')[0]}-{digest(str(folder))[:10]}"
        self._pickles = cache_folder() / "slurm"
        self._queue = cluster.queue(self._name)
        self._looked = self._changed = time.monotonic()
        self._tasks: dict[Worker, str] = {}
        # Tasks outlive a command that was killed or logged out, and the same command takes them over.
        self._inherited = [self._worker(task) for task, (state, _) in self._queue.items() if state not in _ENDINGS]
        self.workers = list(self._inherited)
        if self._inherited:
            say(f"Following {count(len(self._inherited), 'task')} that this command submitted earlier.")

    def _worker(self, task: str) -> Worker:
        worker = Worker(f"Slurm job {task}", _log(self._folder, task))
        self._tasks[worker] = task
        return worker

    def give(self, ready: list[Job]) -> None:
        room = self._options.tasks - len(self.workers)
        # Waiting for room keeps the arrays few and large.
        if room < min(len(ready), self._options.tasks / 2) or not all(each.ending for each in self._inherited):
            return
        # No task gets more than its part of all the work in hand; the rest waits for the next free ones.
        in_hand = len(ready) + sum(len(worker.jobs) for worker in self.workers)
        ready = ready[: room * math.ceil(in_hand / self._options.tasks)]
        shares = divide(ready, room)
        tasks = self._submit(shares)
        for task, share in zip(tasks, shares, strict=True):
            self.workers.append(self._worker(task))
            self.workers[-1].jobs = {job.key: job for job in share}
            self._queue[task] = "PENDING", "None"
        self._looked = self._changed = time.monotonic()
        say(
            f"Submitted {count(len(ready), 'job')} to Slurm as {tasks[0].partition('_')[0]}: "
            f"{count(len(tasks), 'task')}, each with {self._resources}. Logs: {self._folder}"
        )

    def _submit(self, shares: list[list[Job]]) -> list[str]:
        options, device = self._options, self._resources.device
        self._pickles.mkdir(parents=True, exist_ok=True)
        private = tempfile.mkdtemp(prefix=f"{self._name}-", dir=self._pickles)
        # Python takes the place of the batch shell, so that Slurm's signals reach it without srun.
        executor = submitit.SlurmExecutor(private, _REQUEUES, python=f"exec {shlex.quote(sys.executable)} -P")
        pattern = _log(Path(str(self._folder).replace("%", "%%")), "%A_%a" if len(shares) > 1 else "%j")
        ours = {"output": str(pattern), "signal": f"B:{submitit.JobEnvironment.USR_SIG}@{_WARNING_SECONDS}"}
        executor.update_parameters(
            job_name=self._name,
            partition=options.partition,
            account=options.account,
            time=options.minutes,
            array_parallelism=options.tasks,
            wckey=None,
            use_srun=False,
            stderr_to_stdout=True,
            setup=[
                "export OMP_NUM_THREADS=${OMP_NUM_THREADS:-${SLURM_CPUS_PER_TASK:-$SLURM_CPUS_ON_NODE}}",
                f"export PYTHONPATH={shlex.quote(os.pathsep.join(sys.path))}",
            ],
            additional_parameters={name: value or True for name, value in self._resources.sbatch.items()} | ours,
        )
        tasks = [_Task(self._brief, device, [(job.key, job.label) for job in each], self._folder) for each in shares]
        try:
            with _without(_misleading_variables(options)):
                return [job.job_id for job in executor.submit_array(tasks)]
        except (submitit.core.utils.FailedJobError, submitit.core.utils.FailedSubmissionError) as error:
            cause = " ".join(str(error).replace("sbatch: error: ", "").split())
            raise UserError(
                f"Slurm refused the jobs ({cause}). Check --partition, --account, --time, --tasks and --sbatch."
            ) from error

    def look(self) -> str:
        now = time.monotonic()
        is_due = now - self._looked >= min(1 + (now - self._changed) / 10, _SLOWEST_LOOK_SECONDS)
        if self.workers and is_due:
            self._looked = now
            try:
                self._queue = cluster.queue(self._name)
            except UserError as error:  # The tasks go on while the controller is busy or restarts.
                complain(f"{error} Asking again.")
        states: Counter[str] = Counter()
        for worker in self.workers:
            # A task that is cancelled before it starts leaves no trace in the queue.
            absent = "COMPLETED" if worker.log.exists() else "CANCELLED"
            state, reason = self._queue.get(self._tasks[worker], (absent, ""))
            worker.ending = _ENDINGS.get(state)
            if not worker.ending:
                states[state.lower() + (f" ({reason})" if state == "PENDING" and reason != "None" else "")] += 1
        return ", ".join(f"{number} {state}" for state, number in states.items()) or "submitting"

    def close(self, is_finished: bool) -> None:
        deadline = time.monotonic() + _LAST_TASK_SECONDS
        with suppress(UserError):  # A task that has done its work should end by itself, and count as completed.
            while is_finished and time.monotonic() < deadline:
                if all(state != "RUNNING" for state, _ in cluster.queue(self._name).values()):
                    break
                time.sleep(1)
        try:
            cluster.cancel(self._name)
        except UserError as error:
            complain(f"{error} Then stop what is left with `scancel --name={self._name}`.")
            return
        if self.workers and not is_finished:
            say(f"Cancelled {count(len(self.workers), 'Slurm task')}.")
        for private in self._pickles.glob(f"{self._name}-*"):
            shutil.rmtree(private, ignore_errors=True)


def divide(jobs: list[Job], most: int) -> list[list[Job]]:
    """At most that many shares of about equal cost: the dearest job left goes to the cheapest share."""
    shares: list[list[Job]] = [[] for _ in range(min(most, len(jobs)))]
    loads = [(0.0, 0, index) for index in range(len(shares))]
    for job in sorted(jobs, key=lambda job: -job.cost):
        cost, size, index = loads[0]
        shares[index].append(job)
        heapq.heapreplace(loads, (cost + job.cost, size + 1, index))
    return shares


def _misleading_variables(options: Slurm) -> list[str]:
    """sbatch prefers its variables to a script's options; and from within a job, a task would inherit its identity."""
    given = {"SBATCH_PARTITION": options.partition, "SBATCH_ACCOUNT": options.account}
    ours = ("ARRAY_INX", "ERROR", "JOB_NAME", "OUTPUT", "SIGNAL", "TIMELIMIT")
    inherited = ("SLURM_ARRAY_", "SLURM_CPUS_", "SLURM_NTASKS", "SLURM_PROCID", "SUBMITIT_EXECUTOR")
    return [
        *(name for name, value in given.items() if value),
        *(f"SBATCH_{name}" for name in ours),
        *(name for name in os.environ if name.startswith(inherited)),
    ]


@contextmanager
def _without(variables: list[str]) -> Iterator[None]:
    hidden = {name: os.environ.pop(name) for name in variables if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)
