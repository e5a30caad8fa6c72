"""`export`: write an input, or a lifter's poses for it, for other tools."""

from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import Annotated

import numpy as np

from pipeline.commands import Command
from pipeline.console import say
from pipeline.formats.exports import POSE_UNITS, Exported, ExportedSequence
from pipeline.formats.keypoints import FORMATS, KeypointFormat
from pipeline.options import Location, Writes, known, option
from pipeline.reporting.findings import column_titles
from pipeline.workspace import Workspace
from pipeline.workspace.dataset import ROLES, Sequence
from pipeline.workspace.inputs import GROUND_TRUTH, Input, coverage
from pipeline.workspace.outputs import check_outputs
from pipeline.workspace.runs import Run
from posecore.errors import UserError, listing
from posecore.skeletons import H36M


class Export(Command, Writes):
    """Write an input, as pixels in its own skeleton, or a lifter's poses for it, for other tools."""

    name: str = option(..., "The input.", "bare")
    out: Location = option(..., "The file to write: .npz, .json or .csv.")
    format: Annotated[str, known(FORMATS.__getitem__)] | None = option(
        None, "videopose3d, coco or csv. By default, the one that --out's ending means."
    )
    lifter: str | None = option(None, "Write this lifter's 3D poses for the input instead. A column's title will do.")
    recipe: str | None = option(None, "The lifter's recipe, where it has run with several.")
    seed: int | None = option(None, "The lifter's seed. By default the first.", ge=0)
    reference: bool = option(False, "With the input gt: write the true 3D poses of all sequences instead.")

    def run(self, workspace: Workspace) -> None:
        held_out, dataset = workspace.held_out(self.name), workspace.dataset
        is_lifted = (self.lifter, self.recipe, self.seed) != (None, None, None)
        if self.reference and (is_lifted or self.name != GROUND_TRUTH):
            raise UserError("--reference writes the ground truth's poses. Give it the input gt, and no --lifter.")
        file_format, writer = self._writer(is_lifted or self.reference)
        check_outputs([self.out], self.overwrite, workspace.folder)
        first, notes = held_out[0][1], []
        skeleton, channels, described = H36M, 2 + first.has_scores, f"Human3.6M's joints, in {POSE_UNITS}"
        if is_lifted:
            run = self._find_run(workspace)
            sequences = [_exported(s, each.input, poses) for each in run.evaluations for s, poses in each.poses()]
            what, notes = (
                f"the test poses of {run.column.lifter} ({run.column.recipe}, seed {run.seed}) on '{self.name}'",
                [run.column.remark],
            )
            notes += [f"it was fitted on the test subjects {listing(run.seen)}"] * bool(run.seen)
        elif self.reference:
            what, sequences = (
                "the true poses",
                [_exported(each, first, dataset.poses(each)) for each in dataset.sequences],
            )
        else:
            what, sequences = f"'{self.name}'", [_exported(*each) for each in held_out]
            skeleton, channels = first.record.skeleton, first.record.channels
            described = f"pixels in the skeleton {skeleton.name}"
            if (
                file_format.name == "videopose3d"
                and min(coverage([first], each) for each in ROLES if first.split[each]) < 100
            ):
                notes = ["joints that were not found are NaN; fill them before training with a tool that expects none"]
        places = {each.name: place for place, each in enumerate(dataset.record.sequences)}
        if file_format.counts_cameras:  # A camera that was left out keeps its place.
            takes, names = {(each.subject, each.take) for each in sequences}, {each.name for each in dataset.sequences}
            left_out = (
                each
                for each in dataset.record.sequences
                if each.name not in names and (each.subject, each.take) in takes
            )
            sequences += [_blank(each, len(skeleton), channels, is_lifted or self.reference) for each in left_out]
        sequences.sort(key=lambda each: places[each.name])
        writer(self.out, Exported(f"liftbench input '{self.name}'", skeleton, channels, sequences, first.is_fine_tuned))
        say("\n".join([f"Wrote {what} to {self.out}: {described}.", *(f"Note: {each}." for each in notes if each)]))

    def _writer(self, has_poses: bool) -> tuple[KeypointFormat, Callable[..., None]]:
        writers = {each: name for each in FORMATS if (name := each.prediction_writer if has_poses else each.writer)}
        ending, choices = (
            self.out.suffix.lower(),
            ", ".join(f"{each.name} {'/'.join(each.endings)}".strip() for each in writers),
        )
        chosen = FORMATS[self.format or next((each.name for each in writers if ending in each.endings), "videopose3d")]
        if chosen not in writers:
            raise UserError(f"The format {chosen.name} can be read but not written. Choose from: {choices}.")
        if ending and chosen.endings and ending not in chosen.endings:
            cause = (
                f"is not that of --format {chosen.name}" if self.format else "names no --format that `export` writes"
            )
            raise UserError(f"The ending of {self.out} {cause}. Choose from: {choices}.")
        return chosen, resolve_name(writers[chosen])

    def _find_run(self, workspace: Workspace) -> Run:
        everything = workspace.runs()
        titles = column_titles([run for run in everything if not run.problem] or everything)
        if not (runs := [run for run in everything if run.input == self.name]):
            raise UserError(f"No lifter has been scored on '{self.name}'. Run `liftbench lift` first.")
        fitting = [run for run in runs if self.recipe in (None, run.column.recipe) and self.seed in (None, run.seed)]
        if self.lifter:  # A family's name stands for its variants.
            name = self.lifter.lower()
            exact = [run for run in fitting if name in (run.column.lifter, titles.get(run.column.key, "").lower())]
            fitting = exact or [run for run in fitting if run.column.lifter.startswith(f"{name}-")]
        if fitting and all(run.problem for run in fitting):
            raise UserError(f"The run of {fitting[0].column.lifter} on '{self.name}' is {fitting[0].problem}.")
        fitting = [run for run in fitting if not run.problem]
        if len({run.column.key for run in fitting}) != 1:
            choices = (
                f"{titles[run.column.key]}, seed {run.seed}" for run in fitting or runs if run.column.key in titles
            )
            raise UserError(
                f"{'Several runs' if fitting else 'No runs'} on '{self.name}' fit. Choose with --lifter, --recipe and "
                f"--seed from: {listing(choices, 12, '; ')}."
            )
        return fitting[0]


def _described(sequence: Sequence) -> partial[ExportedSequence]:
    camera = sequence.camera
    return partial(
        ExportedSequence, sequence.subject, sequence.take, camera.name, (camera.width, camera.height), sequence.frames
    )


def _exported(sequence: Sequence, input_: Input, poses: np.ndarray | None = None) -> ExportedSequence:
    """Beside poses, the keypoints are one member's, in the poses' skeleton."""

    def read() -> np.ndarray:
        return input_.read(sequence) if poses is None else input_.h36m(sequence)[..., : 2 + input_.has_scores]

    return _described(sequence)(read, bool(input_.seen and input_.dataset.among([sequence], input_.seen)), poses)


def _blank(sequence: Sequence, joints: int, channels: int, has_poses: bool) -> ExportedSequence:
    nothing = partial(np.full, fill_value=np.nan, dtype=np.float32)
    poses = nothing((sequence.frames, joints, 3)) if has_poses else None
    return _described(sequence)(partial(nothing, (sequence.frames, joints, channels)), poses=poses)
