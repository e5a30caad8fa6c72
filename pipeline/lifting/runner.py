"""Carrying out a plan. A run that fails is reported, and the others go on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch
from filelock import FileLock
from rich.progress import Progress

from lifters.network import Lifter
from lifters.weights import load_lifter, new_lifter, save_lifter, widened
from lifters.windows import TrainingSet
from pipeline.console import complain, say
from pipeline.lifting.data import training_set
from pipeline.lifting.estimate import Estimate
from pipeline.lifting.plan import Job, Plan
from pipeline.lifting.scoring import score
from pipeline.training import memory_advice, train_into
from pipeline.workspace import Workspace
from pipeline.workspace.inputs import GROUND_TRUTH, Input
from pipeline.workspace.runs import TrainingFolder
from posecore.errors import UserError
from posecore.schedule import Schedule


class Runner:
    def __init__(self, workspace: Workspace, device: torch.device, progress: Progress, seconds: float) -> None:
        self.failed: list[str] = []
        self._workspace, self._device, self._progress = workspace, device, progress
        self._task = progress.add_task("", total=seconds)
        self._elapsed = 0.0
        self._loaded: tuple[tuple[str, str], TrainingSet] | None = None

    def run(self, plan: Plan, estimate: Estimate) -> None:
        truth = self._workspace.fresh_input(GROUND_TRUTH)
        for seed, base in plan.pending_bases.items():
            assert plan.base_schedule is not None
            with self._attempt(f"{plan.spec.name}, base, seed {seed}", base):
                lifter = new_lifter(plan.spec, 2, seed, plan.template.conventions)
                self._train(lifter, truth, plan.base_schedule, seed, base, estimate.base)
                say(f"{plan.spec.name}, base, seed {seed}: weights in {base.weights}")
        for job in plan.jobs:
            label = f"{plan.spec.name} on {job.input.name}, seed {job.record.seed}"
            if not job.run.is_done:
                with self._attempt(label, job.run):
                    self._train_and_score(plan, job, estimate)
            if job.run.is_done:
                self._workspace.publish_run(job.run, job.record)
                say(f"{label}: weights in {job.run.weights}" if plan.schedule else f"{label}: scored")

    def _train_and_score(self, plan: Plan, job: Job, estimate: Estimate) -> None:
        if job.run.is_done:  # Another command finished it while this one waited for the lock.
            return
        lifter = plan.template
        if plan.schedule:
            if not job.run.weights.exists():
                self._train(
                    _starting_point(plan, job), job.input, plan.schedule, job.record.seed, job.run, estimate.training
                )
            lifter = load_lifter(plan.spec, job.run.weights)
        frames = sum(sequence.frames for sequence in job.input.dataset.split("test"))
        poses, errors = score(
            lifter.to(self._device), job.input, lambda done: self._advance(estimate.scoring * done / frames)
        )
        job.run.finish(job.record, poses, errors)

    def _train(
        self, lifter: Lifter, input_: Input, schedule: Schedule, seed: int, folder: TrainingFolder, seconds: float
    ) -> None:
        if folder.weights.exists():
            return
        data = self._training_set(lifter, input_)
        on_step = self._stepper(seconds, schedule.total_steps(len(data)) * lifter.stages)
        train_into(folder, lifter, data, schedule, seed, partial(save_lifter, lifter), on_step)

    def _training_set(self, lifter: Lifter, input_: Input) -> TrainingSet:
        """The seeds of one input follow each other, so its windows are read once."""
        key = lifter.name, input_.name
        if self._loaded is None or self._loaded[0] != key:
            self._loaded = None  # Frees the last input's memory first.
            self._loaded = key, training_set(input_, lifter, self._device)
        return self._loaded[1]

    def _advance(self, seconds: float) -> None:
        self._elapsed += seconds
        self._progress.update(self._task, completed=self._elapsed)

    def _stepper(self, seconds: float, steps: int) -> Callable[[int], None]:
        start = self._elapsed
        return lambda done: self._advance(start + seconds * done / steps - self._elapsed)

    @contextmanager
    def _attempt(self, label: str, folder: TrainingFolder) -> Iterator[None]:
        self._progress.update(self._task, description=label)
        folder.folder.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(folder.folder / ".lock"), memory_advice(self._device):
                yield
        except UserError as error:
            complain(f"{label} stopped: {error}")
            self.failed.append(label)


def _starting_point(plan: Plan, job: Job) -> Lifter:
    channels = 3 if plan.template.channels == 3 else 2 * job.input.members
    if base := plan.bases.get(job.record.seed):
        if not base.weights.exists():
            raise UserError("its base could not be trained.")
        return widened(load_lifter(plan.spec, base.weights), channels)
    if plan.starts_from_template:
        return widened(plan.template, channels)
    return new_lifter(plan.spec, channels, job.record.seed, plan.template.conventions)
