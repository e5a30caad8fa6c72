"""`import`: take keypoints that another tool made."""

from pathlib import Path

import numpy as np

from pipeline.console import say
from pipeline.importing import read_keypoints
from pipeline.stages.common import publish, say_accuracy
from pipeline.workspace import Workspace
from pipeline.workspace.inputs import InputRecord
from pipeline.workspace.provenance import Provenance
from pipeline.workspace.storage import digest
from posecore.skeletons import SKELETONS


def import_keypoints(
    workspace: Workspace,
    path: Path,
    name: str,
    format_name: str | None = None,
    skeleton_name: str | None = None,
    fine_tuned: bool = False,
    replace: bool = False,
    first_frame: int | None = None,
    swap: str | None = None,
) -> None:
    """Store the subject's keypoints as the input `name`. The same keypoints under the same name change nothing."""
    dataset = workspace.fresh_dataset()
    workspace.check_name(name, "imported")
    found = read_keypoints(
        path, dataset, format=format_name, skeleton=skeleton_name, first_frame=first_frame, swap=swap
    )
    keypoints, skeleton = found.keypoints, found.skeleton
    settings = {"skeleton": skeleton.name, "content": digest(*keypoints)}
    if skeleton not in SKELETONS:
        settings["joints"] = digest(skeleton.joints)
    record = InputRecord(
        name=name,
        kind="imported",
        skeleton=skeleton,
        channels=keypoints[0].shape[2],
        fine_tuned=fine_tuned or found.fine_tuned,
        boxes="the other tool's own",
        origin=found.origin,
        provenance=Provenance.of("import", settings=settings),
    )
    if _store(workspace, record, keypoints, replace):
        say("\n".join([f"{name}: {record.origin}", *found.remarks]))
    else:
        say(f"'{name}' has these keypoints already.")
    say_accuracy(workspace.fresh_input(name))


def _store(workspace: Workspace, record: InputRecord, keypoints: list[np.ndarray], replace: bool) -> bool:
    """Return whether anything changed."""
    imported, earlier = workspace.new_input(record), workspace.find_input(record.name)
    if earlier is None or earlier.folder != imported.folder:
        workspace.check_name(record.name, "imported", replace)
    elif not replace:  # Forgetting --fine-tuned the second time must not take the mark off.
        marked = record.fine_tuned or earlier.record.fine_tuned
        if marked == earlier.record.fine_tuned and not earlier.missing():
            return False
        imported = workspace.new_input(record.model_copy(update={"fine_tuned": marked}))
    for sequence, array in zip(workspace.dataset.sequences, keypoints, strict=True):
        imported.write(sequence, array)
    publish(workspace, imported)
    return True
