"""`run`: every step of an experiment that is not done yet."""

from pipeline.console import say
from pipeline.datasets import DATASETS
from pipeline.experiments.file import Experiment
from pipeline.experiments.receipts import is_done, note_done
from pipeline.experiments.steps import Hardware, Lift, Prepare, Step
from pipeline.stages.report import illustrate
from pipeline.workspace import Workspace
from pipeline.workspace.inputs import GROUND_TRUTH
from posecore.errors import UserError


def run(workspace: Workspace, experiment: Experiment, hardware: Hardware, dry_run: bool = False) -> None:
    if workspace.is_prepared and workspace.dataset.record.kind != DATASETS[experiment.prepare.kind].name:
        raise UserError(
            f"{workspace.folder} holds {workspace.dataset.name}, and {experiment.path} is for another kind of data "
            "set. Give the experiment a --workspace of its own."
        )
    if dry_run:
        from pipeline.experiments.preview import preview

        preview(workspace, experiment, hardware)
        return
    if missing := experiment.missing():
        raise UserError("\n  ".join([f"{experiment.path} needs files that are not there:", *missing]))
    _once(workspace, experiment.prepare, hardware)
    lifts = experiment.checked_lifts(workspace, workspace.dataset)
    if experiment.transfer:  # Now, so that a wrong folder shows before the training.
        _once(_second(workspace, experiment.transfer), experiment.transfer, hardware)
    for step in experiment.making:
        _once(workspace, step, hardware)
    _lift_all(workspace, lifts, hardware)
    if experiment.transfer:
        _lift_all(_second(workspace, experiment.transfer), _scorings(workspace, lifts, hardware), hardware)


def _once(workspace: Workspace, step: Step, hardware: Hardware) -> None:
    if is_done(workspace, step):
        say(f"{step.title}: done already")
    else:
        say(f"\n{step.title}")
        step.carry_out(workspace, hardware)
        note_done(workspace, step)


def _lift_all(workspace: Workspace, lifts: list[Lift], hardware: Hardware) -> None:
    """`lift` itself skips the runs that are done."""
    for step in lifts:
        say(f"\n{step.title}")
        step.carry_out(workspace, hardware)
    if lifts:
        illustrate(workspace)


def _second(workspace: Workspace, transfer: Prepare) -> Workspace:
    """A workspace holds one data set, so another gets one inside it."""
    return Workspace(workspace.folder / "transfer" / DATASETS[transfer.kind].name)


def _scorings(workspace: Workspace, lifts: list[Lift], hardware: Hardware) -> list[Lift]:
    """A scoring on `gt` for the first seed of each lifter that these steps trained on `gt`."""
    from pipeline.jobs.placement import Placement
    from pipeline.lifting.plan import make_plans

    device = Placement.of(hardware.device, hardware.slurm).device
    trainings = (each for each in lifts if GROUND_TRUTH in each.input and not each.weights)
    plans = (plan for each in trainings for plan in make_plans(workspace, each.options(hardware), device))
    columns = {(plan.spec.name, plan.cells[0].record.recipe) for plan in plans}
    return [
        Lift.model_construct(lifter=[run.record.lifter], input=[GROUND_TRUTH], weights=run.weights)
        for run in workspace.runs()
        if (run.record.lifter, run.record.recipe) in columns
        and (run.record.input, run.record.seed) == (GROUND_TRUTH, 0)
    ]
