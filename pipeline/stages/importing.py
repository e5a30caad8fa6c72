"""`import`: take keypoints that another tool made."""

from pathlib import Path

import numpy as np

from pipeline.formats.keypoints import FORMATS, Detections, KeypointFormat
from pipeline.stages.common import publish, say_accuracy
from pipeline.workspace import Workspace
from pipeline.workspace.dataset import Dataset, Sequence
from pipeline.workspace.inputs import InputRecord
from pipeline.workspace.provenance import Provenance
from pipeline.workspace.storage import digest
from posecore import boxes
from posecore.errors import UserError
from posecore.series import fill_gaps
from posecore.skeletons import H36M, LIMB_JOINTS, SKELETONS, Skeleton, to_h36m

_LEAST_OVERLAP = 0.1
"""With the ground truth's box. Below it, whoever was detected is someone else."""


def import_keypoints(
    workspace: Workspace,
    path: Path,
    name: str,
    format_name: str | None = None,
    skeleton_name: str | None = None,
    fine_tuned: bool = False,
    replace: bool = False,
) -> None:
    dataset = workspace.fresh_dataset()
    asked = SKELETONS[skeleton_name] if skeleton_name else None
    file_format = _format(path, format_name)
    workspace.check_name(name, "imported", replace)
    detections = file_format.read(path, dataset)
    keypoints = _subjects(path, detections, dataset)
    skeleton = _skeleton(path, asked, detections.skeleton, keypoints, dataset)
    record = InputRecord(
        name=name,
        kind="imported",
        skeleton=skeleton,
        channels=keypoints[0].shape[2],
        fine_tuned=fine_tuned,
        boxes="the other tool's own",
        origin=f"imported from {path.resolve().name} ({file_format.name}, {skeleton.name})",
        provenance=Provenance.of("import", settings={"skeleton": skeleton.name, "content": digest(*keypoints)}),
    )
    imported = workspace.new_input(record)
    for sequence, array in zip(dataset.sequences, keypoints, strict=True):
        imported.write(sequence, array)
    publish(workspace, imported)
    say_accuracy(imported)


def _format(path: Path, name: str | None) -> KeypointFormat:
    if not path.exists():
        raise UserError(f"{path} does not exist. Give the file or folder that holds the keypoints.")
    candidates = [FORMATS[name]] if name else [each for each in FORMATS if each.recognises(path)]
    if len(candidates) != 1:
        names = ", ".join(each.name for each in candidates or FORMATS)
        raise UserError(f"The format of {path} is not clear. Give --format: {names}.")
    return candidates[0]


def _subjects(path: Path, detections: Detections, dataset: Dataset) -> list[np.ndarray]:
    """The subject's (frames, joints, channels) in each sequence."""
    found: list[np.ndarray | None] = []
    for sequence, people in detections.sequences:
        _check_pixels(path, people, sequence)
        if not people.size:
            found.append(None)
            continue
        subject = people[:, 0] if detections.follows_subject else _follow(people, dataset.pixels(sequence))
        subject = np.array(subject, np.float32, order="F")
        subject[~np.isfinite(subject[..., :2]).all(axis=-1)] = np.nan
        found.append(subject)
    shapes = {each.shape[1:] for each in found if each is not None}
    if len(shapes) > 1:
        raise UserError(f"{path} mixes (joints, channels) of {sorted(shapes)}. Import one model's output at a time.")
    if all(each is None or np.isnan(each).all() for each in found):
        raise UserError(f"{path} has nobody where the ground truth has the subject. Check that it is for these videos.")
    shape = shapes.pop()
    pairs = zip(dataset.sequences, found, strict=True)
    return [
        np.full((sequence.frames, *shape), np.nan, np.float32) if each is None else each for sequence, each in pairs
    ]


def _check_pixels(path: Path, people: np.ndarray, sequence: Sequence) -> None:
    points = people[:: max(1, len(people) // 200), ..., :2].reshape(-1, 2)
    points = points[np.isfinite(points).all(axis=1) & points.any(axis=1)]
    size = np.array([sequence.camera.width, sequence.camera.height])
    if len(points) and np.quantile(np.abs(points), 0.95) < 4:
        cause = "are all near 0, so they are normalised or in metres. Multiply them back to pixels"
    elif len(points) and (np.abs(points - size / 2) > size).any(axis=1).mean() > 0.5:
        cause = f"lie far outside its {size[0]}x{size[1]} picture. Give them in pixels of the video's own size"
    else:
        return
    raise UserError(f"{path}: the coordinates of {sequence.name} cannot be pixels: they {cause}.")


def _follow(people: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Take from (frames, people, joints, channels) the person whose box best overlaps the ground truth's."""
    wanted = fill_gaps(boxes.bounds(truth), np.zeros(4))
    overlaps = boxes.overlap(boxes.bounds(people), wanted[:, None])
    subject = people[np.arange(len(people)), overlaps.argmax(axis=1)]
    subject[overlaps.max(axis=1) < _LEAST_OVERLAP] = np.nan
    return subject


def _skeleton(
    path: Path, asked: Skeleton | None, declared: Skeleton | None, keypoints: list[np.ndarray], dataset: Dataset
) -> Skeleton:
    joints = keypoints[0].shape[1]
    candidates = [each for each in SKELETONS if len(each) == joints]
    choices = f"with {joints} joints: {', '.join(each.name for each in candidates) or 'none is known'}"
    skeleton = asked or declared
    if skeleton is None:
        raise UserError(f"{path} does not say which joint is which. Give --skeleton; {choices}.")
    if declared is not None and declared != skeleton:
        raise UserError(f"{path} says that its skeleton is {declared.name}, not {skeleton.name}. Drop --skeleton.")
    if len(skeleton) != joints:
        raise UserError(f"{path} has {joints} joints, but {skeleton.name} has {len(skeleton)}. Skeletons {choices}.")
    errors = {each.name: _limb_error(each, keypoints, dataset) for each in candidates}
    best = min(errors, key=errors.__getitem__)
    if errors[best] < errors[skeleton.name] / 2:
        raise UserError(
            f"{path} is not in the skeleton {skeleton.name}: read so, it is {errors[skeleton.name]:.0f} px from the "
            f"ground truth, and as {best} {errors[best]:.0f} px. Use --skeleton {best}, or correct the file's metadata."
        )
    return skeleton


def _limb_error(skeleton: Skeleton, keypoints: list[np.ndarray], dataset: Dataset) -> float:
    """The median over some sequences, of the training split if there is one."""
    pairs = list(zip(dataset.sequences, keypoints, strict=True))
    pairs = [pair for pair in pairs if pair[0].split == "train"] or pairs
    limbs = H36M.indices(LIMB_JOINTS)
    distances = np.concatenate(
        [
            np.linalg.norm(to_h36m(array[..., :2], skeleton) - dataset.pixels(sequence), axis=-1)[:, limbs]
            for sequence, array in pairs[:: max(1, len(pairs) // 8)]
        ]
    )
    return float(np.nanmedian(distances)) if np.isfinite(distances).any() else np.inf
