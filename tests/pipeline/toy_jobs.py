"""Jobs whose names say how they behave. Their workers need no torch, and start at once."""

import os
import signal
import time
from functools import partial

from pipeline.jobs.board import DeviceFullError, Job
from pipeline.workspace import Workspace
from posecore.errors import UserError


def start(workspace, device):
    if (workspace.folder / "broken").exists():
        raise UserError("The weights are out of reach.")
    return partial(do, workspace.folder)


def do(folder, key, advance):
    if (folder / f"{key}.done").exists():
        return
    with (folder / f"{key}.begun").open("a") as file:
        file.write(f"{os.getpid()}\n")
    gpu, attempt = os.environ.get("CUDA_VISIBLE_DEVICES", ""), len(processes(folder, key))
    if gpu == "full":
        raise DeviceFullError("cuda ran out of memory.")
    if key == "bad":
        raise UserError("its video is cut.")
    if key == "poison" or (key == "unlucky" and attempt < 5):
        advance(0.1 * attempt * (key == "unlucky"))
        os.kill(os.getpid(), signal.SIGKILL)
    if key.startswith("after-"):
        assert (folder / f"{key.removeprefix('after-')}.done").exists()
    try:
        while key.startswith("held") and not (folder / "go").exists():
            time.sleep(0.02)
    finally:
        (folder / f"{key}.saved").touch()
    (folder / f"{key}.done").write_text(gpu)


def processes(folder, key):
    """The id of each process that began the job."""
    path = folder / f"{key}.begun"
    return [int(line) for line in path.read_text().split()] if path.exists() else []


def marked(folder, mark):
    return sorted(path.stem for path in folder.glob(f"*.{mark}"))


def run(folder, keys, where):
    """Return the keys of the jobs that failed."""
    from pipeline.jobs.placement import run_here, run_in_workers

    jobs = [
        Job(key, key, 1, (folder / f"{key}.done").exists, base=key.partition("after-")[2] or None)
        for key in keys.split()
    ]
    if where.is_here:
        return [job.key for job in run_here(Workspace(folder), jobs, partial(do, folder))]
    return [job.key for job in run_in_workers(Workspace(folder), jobs, start, where, "toy-0")]
