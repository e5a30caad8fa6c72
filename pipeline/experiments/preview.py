"""`run --dry-run`: what is left to do and how long it takes here. Nothing is written or downloaded."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

import estimators
from estimators import Estimator, EstimatorSpec
from estimators.runtimes import OpenVINO, Plain
from estimators.topdown import TopDown, new_network
from lifters.costs import seconds_of
from pipeline.console import count, duration, say, show_table
from pipeline.datasets import DATASETS
from pipeline.experiments.file import Experiment
from pipeline.experiments.receipts import is_done
from pipeline.experiments.steps import Extract, Finetune, Hardware, Lift, Merging, Step
from pipeline.jobs.placement import Placement
from pipeline.lifting.estimate import estimate
from pipeline.lifting.plan import make_plans
from pipeline.workspace import Workspace
from pipeline.workspace.inputs import GROUND_TRUTH
from pipeline.workspace.runs import Run

_DONE, _TO_DO = "done", "to do"


@dataclass(frozen=True)
class _Row:
    step: str
    state: str
    seconds: float = 0
    """On one device; 0 where it is not estimated."""


def preview(workspace: Workspace, experiment: Experiment, hardware: Hardware) -> None:
    where = Placement.of(hardware.device, hardware.slurm)
    with tempfile.TemporaryDirectory() as scratch:
        rows = _rows(workspace, experiment, where, Path(scratch))
    show_table(
        ["step", "state", "time"],
        [[row.step, row.state, duration(row.seconds) if row.seconds else ""] for row in rows],
        numbers_from=2,
    )
    if total := sum(row.seconds for row in rows):
        say(
            f"About {duration(total / len(where.devices))} on {where} for the steps with a time, from a few timed "
            "batches. Decoding the videos, detecting people and fine-tuning come on top."
        )
    if where.slurm:
        say("This machine's speed says nothing about the cluster's. For times, try it on a node without --slurm.")
    if missing := experiment.missing():
        say("\n  ".join(["The run still needs:", *missing]))
    say("Nothing was changed.")


def _rows(workspace: Workspace, experiment: Experiment, where: Placement, scratch: Path) -> list[_Row]:
    prepared = is_done(workspace, experiment.prepare)
    planned = workspace if prepared else _rehearsed(experiment, Workspace(scratch / "workspace"))
    dataset = planned.dataset if planned else None
    if dataset and workspace.is_prepared and workspace.dataset.fingerprint == dataset.fingerprint:
        planned = workspace
    lifts = experiment.checked_lifts(workspace, dataset)
    rows = [_Row(experiment.prepare.title, _DONE if prepared else _TO_DO)]
    unmade: set[str] = set()
    for step in experiment.making:
        waits = isinstance(step, Merging) and bool(unmade.intersection(step.reads or unmade))
        if planned and not waits and is_done(planned, step):
            rows.append(_Row(step.title, _DONE))
        else:
            unmade.update(step.makes(dataset))
            rows += _making_rows(step, planned, where)
    for lift in lifts:
        if planned and not experiment.missing(lift):
            rows += _lift_rows(lift, planned, unmade, where, scratch)
        else:
            rows.append(_Row(lift.title, f"{_TO_DO} on {count(len(lift.input), 'input')}"))
    if experiment.transfer:
        rows.append(_Row(f"transfer to {experiment.transfer.kind}", "scores those that are trained on gt"))
    return rows


def _rehearsed(experiment: Experiment, workspace: Workspace) -> Workspace | None:
    """A throwaway workspace with the data set, whose size decides every cost."""
    step = experiment.prepare
    if step.download or experiment.missing(step):
        return None
    step.model_copy(update={"no_video": "no_video" in DATASETS[step.kind].options}).carry_out(workspace, Hardware())
    return workspace


def _making_rows(step: Step, workspace: Workspace | None, where: Placement) -> list[_Row]:
    if not isinstance(step, Extract) or workspace is None:
        return [_Row(step.title, f"{_TO_DO}, not timed" if isinstance(step, Finetune) else _TO_DO)]
    rows = []
    for name, (spec, weights) in zip(step.makes(workspace.dataset), step.specs(workspace.dataset), strict=True):
        frames = _frames_left(workspace, name, spec)
        seconds = 0 if where.slurm else frames * _seconds_per_frame(spec, weights, step.flip, where.device)
        rows.append(_Row(f"extract {name}", f"{count(frames, 'frame')} {_TO_DO}", seconds))
    return rows


def _frames_left(workspace: Workspace, name: str, spec: EstimatorSpec) -> int:
    """Only an extraction that was interrupted is known to go on; a finished one may have had other settings."""
    begun = workspace.find_input(name)
    provenance = begun.record.provenance if begun else None
    resumes = provenance and provenance.settings.get("model") == spec.input_name and not provenance.outdated()
    return sum(each.frames for each in (begun and resumes and begun.missing()) or workspace.dataset.sequences)


def _seconds_per_frame(spec: EstimatorSpec, weights: Path | None, flip: bool, device: torch.device) -> float:
    """0 where it cannot be told without a download."""
    estimator: Estimator
    if spec.network:  # Untrained, it is as fast.
        estimator = top_down = TopDown(new_network(spec), None, str(device), flip and spec.mirrors)
        if isinstance(top_down.runtime, OpenVINO):  # Its export would take longer than all the rest of a dry run.
            top_down.runtime, top_down.batch_size = Plain(top_down.network), 1
    elif (file := weights or spec.weights.cached) and file.exists():
        estimator = estimators.load(spec.name, file, str(device), flip)
    else:
        return 0
    image, boxes = np.zeros((720, 720, 3), np.uint8), [[200, 100, 500, 600]] * estimator.batch_size
    return seconds_of(lambda: estimator(image, boxes), device) / len(boxes)


def _lift_rows(step: Lift, workspace: Workspace, unmade: set[str], where: Placement, scratch: Path) -> list[_Row]:
    """An input that is yet to be made costs what `gt` does."""
    found = {name: workspace.find_input(name) for name in step.input if name not in unmade}
    ready = [name for name, each in found.items() if each and not workspace.input_problem(each)]
    options = replace(step.options(Hardware()), inputs=ready or [GROUND_TRUTH])
    rows = []
    for plan in make_plans(workspace, options, where.device):
        first = [cell for cell in plan.cells if cell.input is plan.cells[0].input]
        to_come = [replace(cell, run=Run(scratch / "unmade")) for cell in first] * (len(set(step.input)) - len(ready))
        whole = replace(plan, cells=(plan.cells if ready else []) + to_come)
        seconds = 0 if where.slurm else estimate(whole, workspace.dataset, where.device).total(whole)
        state = f"{len(whole.pending)} of {count(len(whole.cells), 'run')} {_TO_DO}" if whole.pending else _DONE
        rows.append(_Row(f"lift {plan.spec.name} ({plan.cells[0].record.recipe})", state, seconds))
    return rows
