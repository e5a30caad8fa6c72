"""`export`: write an input for other tools."""

from pathlib import Path
from pkgutil import resolve_name

from pipeline.console import say
from pipeline.formats.keypoints import FORMATS
from pipeline.workspace import Workspace
from posecore.errors import UserError


def export(workspace: Workspace, name: str, format_name: str, out: Path) -> None:
    dataset = workspace.fresh_dataset()
    input_, writer = workspace.fresh_input(name), FORMATS[format_name].writer
    if writer is None:
        writable = ", ".join(each.name for each in FORMATS if each.writer)
        raise UserError(f"The format {format_name} can be read but not written. Choose from: {writable}.")
    if out.is_dir():
        raise UserError(f"{out} is a folder. Give --out the name of a file.")
    resolve_name(writer)(out, input_)
    say(f"Wrote '{name}' to {out}: pixels in the skeleton {input_.record.skeleton.name}.")
    if any(input_.coverage(sequence_split) < 100 for sequence_split in {each.split for each in dataset.sequences}):
        say("Joints that were not found are NaN; fill them before training with a tool that expects none.")
