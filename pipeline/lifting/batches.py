"""The batch sizes that fit a cluster's nodes. They decide the results, and the login node cannot know them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from pipeline.jobs.board import Do, Job
from pipeline.jobs.placement import Placement, run_in_workers
from pipeline.lifting.plan import LiftOptions, Plan, fitted_batches, make_plans
from pipeline.workspace import Workspace
from pipeline.workspace.storage import Record, digest
from posecore.devices import choose_device
from posecore.errors import UserError


class _Batches(Record):
    sizes: dict[str, int]


def batches_on_node(workspace: Workspace, options: LiftOptions, plans: list[Plan], where: Placement) -> dict[str, int]:
    """Measure them in a short job. They are kept, so that a command that resumes makes the same plans."""
    assert where.slurm is not None
    nodes = where.slurm.partition, dict(where.slurm.sbatch), where.node_device
    lifters = [(plan.spec.name, plan.template.channels, repr(plan.spec.recipes)) for plan in plans]
    name = f"batches-{digest(nodes, lifters, options.recipe)[:10]}"
    path = workspace.jobs.resolve() / name / "batches.json"
    jobs = [] if path.exists() else [Job(f"{name}/measure", "measuring the batch sizes", 1, path.exists)]
    if run_in_workers(workspace, jobs, partial(_start_measuring, options, path), where, name):
        raise UserError("The batch sizes could not be measured on a node, as said above.")
    return _Batches.read(path).sizes


def _start_measuring(options: LiftOptions, path: Path, workspace: Workspace, device: str) -> Do:
    def measure(key: str, advance: Callable[[float], None]) -> None:
        _Batches(sizes=fitted_batches(make_plans(workspace, options, choose_device(device)))).write(path)

    return measure
