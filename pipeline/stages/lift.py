"""`lift`: train and score lifters on inputs, then report."""

from pipeline.console import count, duration, progress_bar, say
from pipeline.lifting.estimate import Estimate, estimate
from pipeline.lifting.plan import LiftOptions, Plan, make_plans
from pipeline.lifting.runner import Runner
from pipeline.stages.report import report
from pipeline.workspace import Workspace
from posecore.devices import choose_device
from posecore.errors import UserError, listing


def lift(workspace: Workspace, options: LiftOptions) -> None:
    device = choose_device(options.device)
    plans = make_plans(workspace, options, device)
    estimates = [estimate(plan, workspace.dataset, device) for plan in plans]
    total = sum(each.total(plan) for plan, each in zip(plans, estimates, strict=True))
    for plan, each in zip(plans, estimates, strict=True):
        _say_plan(plan, each)
    if total:
        say(f"About {duration(total)} in all on {device}. If it is interrupted, the same command resumes.")
    with progress_bar() as progress:
        runner = Runner(workspace, device, progress, total)
        for plan, each in zip(plans, estimates, strict=True):
            runner.run(plan, each)
    if any(job.run.is_done for plan in plans for job in plan.jobs):
        report(workspace)
    if runner.failed:
        raise UserError(
            f"{count(len(runner.failed), 'run')} stopped, as said above: {listing(runner.failed, 5, '; ')}."
        )


def _say_plan(plan: Plan, estimate: Estimate) -> None:
    record, inputs = plan.jobs[0].record, list(dict.fromkeys(job.input.name for job in plan.jobs))
    say(f"{plan.spec.name} ({record.recipe}): {record.training}")
    say(f"  {count(len(plan.jobs) // len(inputs), 'seed')} on {', '.join(inputs)}")
    bases = f" and {count(len(plan.pending_bases), 'base')}" if plan.pending_bases else ""
    to_do = (
        f"{len(plan.pending)} of {count(len(plan.jobs), 'run')}{bases} to do, about {duration(estimate.total(plan))}"
    )
    say(f"  {to_do if plan.pending else 'all done already'}")
