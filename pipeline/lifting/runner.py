"""Carrying out one base or run of the plans, in whichever process it is given to."""

from collections.abc import Callable
from functools import partial

import torch

from lifters.network import Lifter
from lifters.weights import load_lifter, new_lifter, save_lifter, widened
from lifters.windows import TrainingSet
from pipeline.jobs.board import Do
from pipeline.lifting.data import training_set
from pipeline.lifting.estimate import Estimate
from pipeline.lifting.plan import Cell, LiftOptions, Plan, make_plans
from pipeline.lifting.scoring import score
from pipeline.training import memory_advice, train_into
from pipeline.workspace import Workspace
from pipeline.workspace.inputs import GROUND_TRUTH, Input
from pipeline.workspace.runs import TrainingFolder
from posecore.devices import choose_device, device_name
from posecore.errors import UserError
from posecore.schedule import Schedule

_Advance = Callable[[float], None]


class Runner:
    def __init__(
        self, workspace: Workspace, plans: list[Plan], estimates: list[Estimate], device: torch.device
    ) -> None:
        self._workspace, self._device = workspace, device
        self._loaded: tuple[tuple[str, str], TrainingSet] | None = None
        self._work: dict[str, Callable[[_Advance], None]] = {}
        for plan, estimate in zip(plans, estimates, strict=True):
            for seed, base in plan.bases.items():
                self._work[workspace.key(base.folder)] = partial(self._train_base, plan, seed)
            for cell in plan.cells:
                self._work[workspace.key(cell.run.folder)] = partial(self._train_and_score, plan, cell, estimate)

    def do(self, key: str, advance: _Advance) -> None:
        if key not in self._work:
            raise UserError("its input, weights or data set changed after the command began. Run it again.")
        with memory_advice(self._device):
            self._work[key](advance)

    def _train_base(self, plan: Plan, seed: int, advance: _Advance) -> None:
        assert plan.base_schedule is not None
        base, truth = plan.bases[seed], self._workspace.fresh_input(GROUND_TRUTH)
        base.tidy()
        if not base.weights.exists():
            lifter = new_lifter(plan.spec, 2, seed, plan.template.conventions)
            self._train(lifter, truth, plan.base_schedule, seed, base, advance)

    def _train_and_score(self, plan: Plan, cell: Cell, estimate: Estimate, advance: _Advance) -> None:
        run, lifter, training = cell.run, plan.template, estimate.training / (estimate.training + estimate.scoring)
        run.tidy()
        if run.is_done:
            return
        if plan.schedule:
            if not run.weights.exists():
                start, seed = _starting_point(plan, cell), cell.record.seed
                self._train(start, cell.input, plan.schedule, seed, run, lambda share: advance(training * share))
            lifter = load_lifter(plan.spec, run.weights)
        frames, scored = sum(sequence.frames for sequence in cell.input.dataset.split("test")), 0

        def on_frames(more: int) -> None:
            nonlocal scored
            scored += more
            advance(training + (1 - training) * scored / frames)

        poses, errors = score(lifter.to(self._device), cell.input, on_frames)
        arithmetic = lifter.training_arithmetic(self._device) if plan.schedule else "float32"
        provenance = cell.record.provenance.computed_in(arithmetic, device_name(self._device))
        run.finish(cell.record.model_copy(update={"provenance": provenance}), poses, errors)

    def _train(
        self, lifter: Lifter, input_: Input, schedule: Schedule, seed: int, folder: TrainingFolder, advance: _Advance
    ) -> None:
        data = self._training_set(lifter, input_)
        steps = schedule.total_steps(len(data)) * lifter.stages
        train_into(
            folder, lifter, data, schedule, seed, partial(save_lifter, lifter), lambda done: advance(done / steps)
        )

    def _training_set(self, lifter: Lifter, input_: Input) -> TrainingSet:
        """The seeds of one input follow each other, so its windows are read once."""
        key = lifter.name, input_.name
        if self._loaded is None or self._loaded[0] != key:
            self._loaded = None  # Frees the last input's memory first.
            self._loaded = key, training_set(input_, lifter, self._device)
        return self._loaded[1]


def start_runner(options: LiftOptions, estimates: list[Estimate], workspace: Workspace, device_name: str) -> Do:
    """In a worker, make the same plans as the command did."""
    device = choose_device(device_name)
    return Runner(workspace, make_plans(workspace, options, device), estimates, device).do


def _starting_point(plan: Plan, cell: Cell) -> Lifter:
    channels = 3 if plan.template.channels == 3 else 2 * cell.input.members
    if base := plan.bases.get(cell.record.seed):
        base.state.unlink(missing_ok=True)  # A kill just after the base's weights were written leaves it.
        return widened(load_lifter(plan.spec, base.weights), channels)
    if plan.starts_from_template:
        return widened(plan.template, channels)
    return new_lifter(plan.spec, channels, cell.record.seed, plan.template.conventions)
