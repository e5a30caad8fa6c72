"""Where networks run: on which devices, or on a Slurm cluster."""

import re
from collections.abc import Mapping

from pydantic.dataclasses import dataclass

from pipeline.options import Options, option
from posecore.errors import UserError

_SHORTEST_MINUTES = 5
"""A task is told to stop up to 150 seconds before its limit, and must have started its work by then."""
_OURS = ("array", "error", "job-name", "nodes", "ntasks", "output", "signal", "wrap")
_NOT_THROUGH_SBATCH = {
    **dict.fromkeys(_OURS, "liftbench sets it, so leave it out"),
    **{name: f"Give --{name} instead" for name in ("partition", "time", "account")},
    "clusters": "Set SLURM_CLUSTERS instead, so that squeue finds the tasks too",
}


@dataclass(frozen=True)
class Slurm:
    partition: str | None = option(None, "By default the cluster's own default.")
    time: str = option("4:00:00", "Each task's limit, as sbatch writes it. A task that reaches it is requeued.")
    account: str | None = option(None, "The account to charge.")
    tasks: int = option(64, "The most tasks in the queue at once. More jobs than that share tasks.")
    sbatch: Mapping[str, str] = option({}, "Any other option of sbatch, as in mem=64G. Can be repeated.", "repeated")

    def __post_init__(self) -> None:
        if self.minutes < _SHORTEST_MINUTES:
            raise UserError(f"--time {self.time} is too short. Give {_SHORTEST_MINUTES} minutes or more, as H:MM:SS.")
        if self.tasks < 1:
            raise UserError(f"--tasks must be 1 or more, not {self.tasks}.")
        for name, value in [("partition", self.partition), ("account", self.account), *self.sbatch.items()]:
            if not re.fullmatch(r"[a-z][a-z-]+", name) or not (value or "").isprintable():
                raise UserError(f"{name!r} with {value!r} is no option of sbatch. Write it as in --sbatch mem=64G.")
        for name in self.sbatch:
            if fix := _NOT_THROUGH_SBATCH.get(name):
                raise UserError(f"--sbatch cannot set {name}. {fix}.")

    @property
    def minutes(self) -> int:
        match = re.fullmatch(r"(?:(\d{1,4})-)?(\d{1,6}(?::\d\d?){0,2})", self.time)
        if match is None:
            raise UserError(f"--time {self.time} is not a time limit. Give MINUTES, H:MM:SS or DAYS-HOURS.")
        days, parts = match[1], [int(part) for part in match[2].split(":")]
        hours, minutes, seconds, *_ = [*parts, 0, 0] if days or len(parts) == 3 else [0, *parts, 0]
        return (int(days or 0) * 24 + hours) * 60 + minutes + (seconds + 59) // 60


class Hardware(Options):
    device: str | None = option(None, "cpu, cuda, cuda:N, or a list with a worker for each. By default every GPU.")
    slurm: Slurm | None = None


class OnHardware(Options):
    """For the commands that run networks."""

    hardware: Hardware = Hardware()
