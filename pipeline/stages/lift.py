"""`lift`: train and score lifters on inputs, then report."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from pipeline.console import count, duration, say
from pipeline.jobs.board import Job, labels
from pipeline.jobs.placement import Placement, run_here, run_in_workers
from pipeline.lifting.batches import batches_on_node
from pipeline.lifting.estimate import Estimate, estimate
from pipeline.lifting.plan import Cell, LiftOptions, Plan, fitted_batches, make_plans
from pipeline.lifting.runner import Runner, start_runner
from pipeline.stages.report import report
from pipeline.workspace import Workspace
from pipeline.workspace.storage import digest
from posecore.errors import UserError


def lift(workspace: Workspace, options: LiftOptions) -> None:
    where = Placement.of(options.device, options.slurm)
    plans = _plans(workspace, options, where)
    timed = None if where.slurm else where.device  # A login node's speed says nothing about the cluster's.
    estimates = [estimate(plan, workspace.dataset, timed) for plan in plans]
    _say_plans(plans, estimates, where)
    jobs = [job for plan, each in zip(plans, estimates, strict=True) for job in _jobs(workspace, plan, each)]
    if where.is_here:
        failed = run_here(workspace, jobs, Runner(workspace, plans, estimates, where.device).do)
    else:
        start = partial(start_runner, replace(options, fitted_batches=fitted_batches(plans)), estimates)
        name = f"lift-{digest([workspace.key(cell.run.folder) for plan in plans for cell in plan.cells])[:10]}"
        failed = run_in_workers(workspace, jobs, start, where, name)
    if any(cell.run.is_done for plan in plans for cell in plan.cells):
        report(workspace)
    if failed:
        raise UserError(f"{count(len(failed), 'run')} stopped, as said above: {labels(failed)}.")


def _plans(workspace: Workspace, options: LiftOptions, where: Placement) -> list[Plan]:
    plans = make_plans(workspace, options, where.device)
    if not where.slurm or not fitted_batches(plans):
        return plans
    batches = batches_on_node(workspace, options, plans, where)
    return make_plans(workspace, replace(options, inputs=plans[0].inputs, fitted_batches=batches), where.device)


def _jobs(workspace: Workspace, plan: Plan, estimate: Estimate) -> Iterator[Job]:
    """Publish the runs that are done, and yield a job for each other run and its base."""
    for seed, base in plan.pending_bases.items():
        label = f"{plan.spec.name}, base, seed {seed}"
        finish = partial(say, f"{label}: weights in {base.weights}")
        yield Job(workspace.key(base.folder), label, estimate.base, base.weights.exists, finish)
    for cell in plan.cells:
        if cell.run.is_done:
            _publish(workspace, plan, cell)
        else:
            needed = None if cell.run.weights.exists() else plan.bases.get(cell.record.seed)
            yield Job(
                workspace.key(cell.run.folder),
                cell.label,
                estimate.training + estimate.scoring,
                cell.run.record_file.exists,
                partial(_publish, workspace, plan, cell),
                base=workspace.key(needed.folder) if needed else None,
            )


def _publish(workspace: Workspace, plan: Plan, cell: Cell) -> None:
    workspace.publish_run(cell.run, cell.record)
    say(f"{cell.label}: weights in {cell.run.weights}" if plan.schedule else f"{cell.label}: scored")


def _say_plans(plans: list[Plan], estimates: list[Estimate], where: Placement) -> None:
    seconds = [0 if where.slurm else each.total(plan) for plan, each in zip(plans, estimates, strict=True)]
    for plan, needed in zip(plans, seconds, strict=True):
        record = plan.cells[0].record
        say(f"{plan.spec.name} ({record.recipe}): {record.training}")
        say(f"  {count(len(plan.cells) // len(plan.inputs), 'seed')} on {', '.join(plan.inputs)}")
        bases = f" and {count(len(plan.pending_bases), 'base')}" if plan.pending_bases else ""
        to_do = f"{len(plan.pending)} of {count(len(plan.cells), 'run')}{bases} to do"
        say(f"  {to_do}{f', about {duration(needed)}' if needed else ''}" if plan.pending else "  all done already")
    if sum(seconds):
        total = duration(sum(seconds) / min(len(where.devices), sum(len(plan.pending) for plan in plans) or 1))
        say(f"About {total} in all on {where}. If it is interrupted, the same command resumes.")
