"""Asking Slurm what it has and what it runs. Only `sinfo` and `squeue` are used: many clusters have no `sacct`."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from importlib.util import find_spec

from pipeline.jobs.options import Slurm
from posecore.errors import UserError, count

_PROGRAMS = ("sbatch", "scancel", "scontrol", "sinfo", "squeue", "srun")
_MOST_CPUS = 8
"""Enough to decode video and cut crops for one GPU."""
_ANSWER_SECONDS = 120


def require_slurm() -> None:
    if missing := [name for name in _PROGRAMS if not shutil.which(name)]:
        raise UserError(f"--slurm needs Slurm, and {missing[0]} was not found. Run this on the cluster's login node.")
    if find_spec("submitit") is None:
        raise UserError("--slurm needs submitit. Run `pip install submitit`, or install liftbench[slurm].")


def _ask(program: str, *options: str) -> list[list[str]]:
    """Return the fields of each line. Variables such as SQUEUE_PARTITION would hide some, and are left out."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(f"{program.upper()}_")}
    try:
        answer = subprocess.run(
            [program, *options], env=environment, capture_output=True, text=True, timeout=_ANSWER_SECONDS, check=True
        )
    except subprocess.SubprocessError as error:
        cause = getattr(error, "stderr", None) or "no answer"
        raise UserError(f"Slurm's {program} failed ({cause.strip()}). Check that the cluster is up.") from error
    return [line.strip().split("|") for line in answer.stdout.splitlines() if "|" in line]


def queue(name: str) -> dict[str, tuple[str, str]]:
    """The state of each of this user's tasks of that name, and the reason for it. Ended ones stay a few minutes."""
    options = ("--noheader", "--array", "--all", "--states=all", "--format=%i|%T|%r")
    rows = _ask("squeue", *options, f"--user={os.getuid()}", f"--name={name}")
    return {task: (state, reason) for task, state, reason, *_ in rows}


def cancel(name: str) -> None:
    _ask("scancel", f"--user={os.getuid()}", f"--name={name}")


@dataclass(frozen=True)
class Resources:
    """What each task gets."""

    device: str
    sbatch: dict[str, str]

    def __str__(self) -> str:
        cpus = self.sbatch.get("cpus-per-task", "")
        gpu = "a GPU" if self.device == "cuda" else "no GPU"
        return f"{count(int(cpus), 'CPU')} and {gpu}" if cpus.isdigit() else gpu


def resources(options: Slurm, device: str | None) -> Resources:
    """A GPU where the partition has them, and its share of a node's CPUs, unless the user asks otherwise."""
    partition = options.partition or os.environ.get("SBATCH_PARTITION")
    chosen = [f"--partition={partition}"] if partition else []
    rows = _ask("sinfo", "--noheader", "--exact", "--format=%P|%c|%G", *chosen)
    nodes = [
        (int(cpus.rstrip("+")), sum(map(int, re.findall(r"\bgpu(?::[^:,(]+)?:(\d+)", generic))))
        for name, cpus, generic in rows
        if partition or name.endswith("*")
    ]
    asks_for_gpu = any(name.startswith("gpus") for name in options.sbatch) or "gpu" in options.sbatch.get("gres", "")
    device = device or ("cuda" if asks_for_gpu or any(gpus for _, gpus in nodes) else "cpu")
    shares = [cpus // gpus if device == "cuda" else cpus for cpus, gpus in nodes if gpus or device == "cpu"]
    sbatch = dict(options.sbatch)
    if "cpus-per-gpu" not in sbatch:
        sbatch.setdefault("cpus-per-task", str(max(1, min([_MOST_CPUS, *shares]))))
    if device == "cuda" and not asks_for_gpu:
        sbatch["gres"] = ",".join(filter(None, ["gpu:1", sbatch.get("gres")]))
    return Resources(device, sbatch)
