"""`export`: write an input, or a lifter's poses for it, for other tools."""

from functools import partial
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from pipeline.console import say
from pipeline.formats.exports import POSE_UNITS, Export, ExportedSequence
from pipeline.formats.keypoints import FORMATS
from pipeline.workspace import Workspace
from pipeline.workspace.dataset import Sequence
from pipeline.workspace.inputs import Input
from pipeline.workspace.runs import Run
from posecore.errors import UserError, listing
from posecore.skeletons import H36M


def export(
    workspace: Workspace,
    name: str,
    format_name: str | None,
    out: Path,
    lifter: str | None = None,
    recipe: str | None = None,
    seed: int | None = None,
) -> None:
    """Write the input `name` or, if a run is chosen by its lifter, recipe or seed, that run's poses."""
    dataset = workspace.fresh_dataset()
    input_, is_prediction = workspace.fresh_input(name), (lifter, recipe, seed) != (None, None, None)
    writers = {each.name: each.prediction_writer if is_prediction else each.writer for each in FORMATS}
    by_ending = (each.name for each in FORMATS if out.suffix.lower() in each.endings)
    file_format = FORMATS[format_name or next(by_ending, "videopose3d")]
    if (writer := writers[file_format.name]) is None:
        writable = ", ".join(each for each, function in writers.items() if function)
        raise UserError(f"The format {file_format.name} can be read but not written. Choose from: {writable}.")
    if out.is_dir():
        raise UserError(f"{out} is a folder. Give --out the name of a file.")
    if is_prediction:
        run = _find_run(workspace, input_, lifter, recipe, seed)
        sequences = dataset.split("test")
        poses = np.split(run.poses(), np.cumsum([each.frames for each in sequences])[:-1])
        resolve_name(writer)(out, _exported(input_, sequences, poses))
        say(f"Wrote the test poses of {_described(run)} on '{name}' to {out}: Human3.6M's joints, in {POSE_UNITS}.")
        if run.record.remark:
            say(f"Note: {run.record.remark}.")
        return
    resolve_name(writer)(out, _exported(input_, dataset.sequences))
    say(f"Wrote '{name}' to {out}: pixels in the skeleton {input_.record.skeleton.name}.")
    splits = {each.split for each in dataset.sequences}
    if file_format.name == "videopose3d" and any(input_.coverage(split) < 100 for split in splits):
        say("Joints that were not found are NaN; fill them before training with a tool that expects none.")


def _exported(input_: Input, sequences: list[Sequence], poses: list[np.ndarray] | None = None) -> Export:
    """Beside poses, the keypoints are one member's, in the poses' skeleton."""
    record = input_.record
    skeleton, channels = (H36M, 2 + input_.has_scores) if poses else (record.skeleton, record.channels)

    def read(sequence: Sequence) -> np.ndarray:
        return input_.h36m(sequence)[..., :channels] if poses else input_.read(sequence)

    exported = [
        ExportedSequence(
            each.subject,
            each.take,
            each.camera.name,
            (each.camera.width, each.camera.height),
            each.frames,
            partial(read, each),
            seen=False,
            poses=poses[index] if poses else None,
        )
        for index, each in enumerate(sequences)
    ]
    return Export(f"liftbench input '{input_.name}'", skeleton, channels, exported, record.fine_tuned)


def _find_run(workspace: Workspace, input_: Input, lifter: str | None, recipe: str | None, seed: int | None) -> Run:
    runs = [run for run in workspace.runs() if run.record.input == input_.name]
    if not runs:
        raise UserError(f"No lifter has been scored on '{input_.name}'. Run `liftbench lift` first.")
    fitting = runs
    if lifter:  # A family's name stands for its variants.
        exact = [run for run in runs if run.record.lifter == lifter.lower()]
        fitting = exact or [run for run in runs if run.record.lifter.startswith(f"{lifter.lower()}-")]
    fitting = [run for run in fitting if recipe in (None, run.record.recipe) and seed in (None, run.record.seed)]
    if len({(run.record.lifter, run.record.recipe) for run in fitting}) != 1:
        raise UserError(
            f"{'Several runs' if fitting else 'No runs'} on '{input_.name}' fit. Choose with --lifter, --recipe and "
            f"--seed from: {listing(map(_described, fitting or runs), 12, '; ')}."
        )
    if problem := workspace.run_problem(fitting[0]):
        raise UserError(f"The run of {_described(fitting[0])} on '{input_.name}' is {problem}.")
    return fitting[0]


def _described(run: Run) -> str:
    return f"{run.record.lifter} ({run.record.recipe}, seed {run.record.seed})"
