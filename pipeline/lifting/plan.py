"""From `lift`'s options to the trainings and scorings that they mean."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch

from lifters import LIFTERS, LifterSpec, costs
from lifters.network import Conventions, Lifter
from lifters.recipes import RECIPE_SEEDS
from lifters.registry import MAIN_PAPER_LIFTERS
from lifters.weights import lifter_of, load_lifter, new_lifter
from pipeline.console import count, say
from pipeline.jobs.options import Slurm
from pipeline.lifting.data import usual_frame_rate
from pipeline.lifting.scoring import SCREEN_OUTPUT_REMARK
from pipeline.prediction.framing import usual_framing
from pipeline.selection import usable
from pipeline.workspace import Workspace
from pipeline.workspace.inputs import GROUND_TRUTH, Input
from pipeline.workspace.provenance import FileStamp, Provenance
from pipeline.workspace.runs import GIVEN, Run, RunRecord, TrainingFolder
from posecore.errors import UserError, check_file, check_range, unknown_name
from posecore.schedule import Schedule


@dataclass(frozen=True)
class LiftOptions:
    lifters: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    recipe: str | None = None
    epochs: float | None = None
    steps: int | None = None
    seeds: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    init: Path | None = None
    weights: Path | None = None
    device: str | None = None
    """One device, or a comma-separated list with a worker for each. By default every GPU."""
    slurm: Slurm | None = None
    fitted_batches: dict[str, int] = field(default_factory=dict)
    """For each lifter, the batch size that was fitted to another device: all workers must train alike."""


@dataclass(frozen=True)
class Cell:
    """One cell of the table, with one seed."""

    input: Input
    run: Run
    record: RunRecord

    @property
    def label(self) -> str:
        return f"{self.record.lifter} on {self.input.name}, seed {self.record.seed}"


@dataclass(frozen=True)
class Plan:
    """Everything that one lifter has to do."""

    spec: LifterSpec
    template: Lifter
    """The weights that were given, or else an untrained lifter with the conventions of those to come."""
    starts_from_template: bool
    schedule: Schedule | None
    """None where weights are only scored."""
    base_schedule: Schedule | None
    bases: dict[int, TrainingFolder]
    cells: list[Cell]
    is_fitted: bool = False
    """Whether the device's memory decided the batch size."""

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys(cell.input.name for cell in self.cells))

    @property
    def pending(self) -> list[Cell]:
        return [cell for cell in self.cells if not cell.run.is_done]

    @property
    def pending_bases(self) -> dict[int, TrainingFolder]:
        seeds = {cell.record.seed for cell in self.pending if not cell.run.weights.exists()}
        return {seed: base for seed, base in self.bases.items() if seed in seeds and not base.weights.exists()}


def make_plans(workspace: Workspace, options: LiftOptions, device: torch.device) -> list[Plan]:
    _check_options(options)
    dataset = workspace.fresh_dataset()
    dataset.require("test", "scoring")
    if not options.weights:
        dataset.require("train", "training")
    file = options.weights or options.init
    if file:
        check_file(file, "a lifter's weights")
    names = options.lifters or ([lifter_of(file).name] if file else MAIN_PAPER_LIFTERS)
    if not file:
        names = [dataset.model_name(name, [spec.name for spec in LIFTERS]) for name in names]
    specs = list({LIFTERS[name].name: LIFTERS[name] for name in names}.values())
    if file and len(specs) > 1:
        raise UserError(f"{file} holds one lifter. Give one --lifter with it.")
    inputs = _inputs(workspace, options.inputs)
    if options.weights:
        return [_scoring_plan(workspace, specs[0], inputs, options, options.weights, device)]
    return [_training_plan(workspace, spec, inputs, options, device) for spec in specs]


def fitted_batches(plans: list[Plan]) -> dict[str, int]:
    return {plan.spec.name: plan.schedule.batch_size for plan in plans if plan.schedule and plan.is_fitted}


def _check_options(options: LiftOptions) -> None:
    check_range("--seeds", options.seeds, 1, 1000)
    for name in ("epochs", "steps", "seeds", "batch_size", "learning_rate", "recipe", "init"):
        flag, value = f"--{name.replace('_', '-')}", getattr(options, name)
        if value is not None and options.weights:
            raise UserError(f"--weights are scored as they are, so {flag} does not apply. To train them, use --init.")
    if options.recipe not in (None, *RECIPE_SEEDS):
        raise unknown_name("recipe", str(options.recipe), RECIPE_SEEDS)


def _inputs(workspace: Workspace, names: list[str]) -> list[Input]:
    if names:
        return [workspace.fresh_input(name) for name in dict.fromkeys(names)]
    return usable(workspace.inputs(), workspace.input_problem)


def _fitting(inputs: list[Input], lifter: Lifter, file: Path, options: LiftOptions) -> list[Input]:
    """The inputs that given weights can read. One that was asked for by name must fit."""

    def fits(input_: Input) -> bool:
        if lifter.channels == 3:  # The projected ground truth is certain, so its score is 1.
            return input_.has_scores or input_.name == GROUND_TRUTH
        return lifter.channels == 2 * input_.members or (lifter.channels == 2 and options.init is not None)

    unfit = [each for each in inputs if not fits(each)]
    needs = "x, y and a score" if lifter.channels == 3 else f"x, y of {count(lifter.channels // 2, 'member')}"
    has = ", ".join(f"'{each.name}' has {each.record.channels}" for each in unfit)
    if unfit and (options.inputs or len(unfit) == len(inputs)):
        raise UserError(f"{file} reads {lifter.channels} channels ({needs}), but {has}. Choose another --input.")
    if unfit:
        say(f"Leaving out what these weights cannot read: they need {lifter.channels} channels, and {has}.")
    return [each for each in inputs if each not in unfit]


def _cell(workspace: Workspace, input_: Input, settings: object, files: dict[str, FileStamp], **record: object) -> Cell:
    provenance = Provenance.of("lift", settings=settings, inputs={input_.name: input_.fingerprint}, files=files)
    made = RunRecord.model_validate(record | {"input": input_.name, "provenance": provenance})
    return Cell(input_, workspace.new_run(made.lifter, made.recipe, made.input, provenance, made.seed), made)


def _scoring_plan(
    workspace: Workspace, spec: LifterSpec, inputs: list[Input], options: LiftOptions, file: Path, device: torch.device
) -> Plan:
    lifter, stamp = load_lifter(spec, file), FileStamp.of(file)
    remark = f"{stamp.label}, trained on {lifter.conventions.training_data}"
    remark += f"; {SCREEN_OUTPUT_REMARK}" if lifter.conventions.output == "screen" else ""
    record = {"lifter": spec.name, "recipe": GIVEN, "seed": 0, "training": "weights scored as given", "remark": remark}
    cells = [
        _cell(workspace, each, {}, {"weights": stamp}, **record, device=str(device))
        for each in _fitting(inputs, lifter, file, options)
    ]
    return Plan(spec, lifter, starts_from_template=True, schedule=None, base_schedule=None, bases={}, cells=cells)


def _training_plan(
    workspace: Workspace, spec: LifterSpec, inputs: list[Input], options: LiftOptions, device: torch.device
) -> Plan:
    dataset, recipe_name = workspace.dataset, options.recipe or "quick"
    framing = usual_framing(dataset)
    own = {"framing": framing if np.isfinite(framing).all() else None, "output": "camera"}
    if options.init:
        template, files = load_lifter(spec, options.init), {"init": FileStamp.of(options.init)}
        inputs = _fitting(inputs, template, options.init, options)
        before = template.conventions
        start = f"from {files['init'].label}, trained on {before.training_data}"
        trained_on = f"{before.training_data}, then {dataset.name}"
        template.conventions = before.model_copy(update=own | {"training_data": trained_on})
    else:
        conventions = Conventions(frame_rate=usual_frame_rate(dataset), training_data=dataset.name).model_copy(
            update=own
        )
        template, files, start = new_lifter(spec, 2, conventions=conventions), {}, "from scratch"
    recipe = spec.recipes[recipe_name].adjusted(
        epochs=options.epochs, steps=options.steps, batch_size=options.batch_size, learning_rate=options.learning_rate
    )
    if is_fitted := options.batch_size is None and recipe.fits_batch:
        known, largest = options.fitted_batches.get(spec.name), recipe.each_input.batch_size
        recipe = recipe.adjusted(batch_size=known or costs.batch_that_fits(template, largest, device))
    schedule, base_schedule = recipe.each_input, None if options.init else recipe.base
    seeds = range(options.seeds or RECIPE_SEEDS[recipe_name])
    settings = {"network": dict(spec.settings), "schedule": asdict(schedule)}
    bases = {}
    if base_schedule:
        settings["base"] = asdict(base_schedule)
        origin = Provenance.of(
            "lift", settings=settings | {"schedule": None}, inputs={GROUND_TRUTH: dataset.fingerprint}
        )
        bases = {seed: workspace.base(spec.name, origin, seed) for seed in seeds}
        start = f"from a base of {_length(base_schedule)} on the projected ground truth with noise"
    training = f"{_length(schedule)}, batch {schedule.batch_size}, learning rate {schedule.learning_rate:g}, {start}"
    record = {"lifter": spec.name, "recipe": recipe_name, "training": training, "device": str(device)}
    cells = [_cell(workspace, each, settings, files, **record, seed=seed) for each in inputs for seed in seeds]
    return Plan(spec, template, options.init is not None, schedule, base_schedule, bases, cells, is_fitted)


def _length(schedule: Schedule) -> str:
    if schedule.steps:
        return count(schedule.steps, "step")
    floor = f" (at least {schedule.min_steps:,} steps)" if schedule.min_steps > 1 else ""
    return f"{schedule.epochs:g} epoch{'s' * (schedule.epochs != 1)}{floor}"
