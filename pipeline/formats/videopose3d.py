"""VideoPose3D's npz files, which hold pickled dictionaries of subjects and takes, or of a custom set's videos."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.formats.clips import Clip, Clips, file_clips
from pipeline.formats.containers import read_npz
from pipeline.formats.keypoints import Detections
from pipeline.formats.matching import same_spelling
from pipeline.formats.prediction import POSE_UNITS, Prediction
from pipeline.workspace.dataset import Dataset, Sequence
from pipeline.workspace.inputs import Input
from posecore.errors import UserError, listing, reading
from posecore.files import whole_file
from posecore.joint_names import skeleton_with
from posecore.skeletons import H36M, SKELETONS, Skeleton

_KIND = "a VideoPose3D file"
_CUSTOM = "custom"
"""The one take of each video in a custom set."""


def read_entries(path: Path, needed: str) -> dict[str, Any]:
    """Return the entry `needed`, {subject: {take: ...}}, and the file's `metadata` if it has any."""
    entries = read_npz(path, _KIND, (needed, "metadata"))
    if needed not in entries:
        raise UserError(f"{path} holds {listing(entries)}, not `{needed}`. Check that it is the right file.")
    subjects = entries[needed]
    if not isinstance(subjects, dict) or not all(isinstance(takes, dict) for takes in subjects.values()):
        raise UserError(f"{path}: `{needed}` must be a dictionary of subjects, each a dictionary of takes.")
    return entries


def clips(path: Path) -> Clips:
    return file_clips(path, (".npz",), _parse)


def _parse(path: Path) -> dict[str, Clip]:
    entries, found = read_entries(path, "positions_2d"), {}
    with reading(path, _KIND):
        metadata = entries.get("metadata") or {}
        skeleton, sizes = _skeleton(metadata), metadata.get("video_metadata", {})
        for subject, takes in entries["positions_2d"].items():
            for take, views in takes.items():
                for camera, view in enumerate(views):
                    name = str(subject) if take == _CUSTOM and len(views) == 1 else f"{subject}/{take}/{camera}"
                    size = picture_size(sizes.get(subject))
                    found[name] = Clip.of_array(f"{path}: {name}", view, skeleton=skeleton, size=size)
    return found


def picture_size(metadata: dict[str, int] | None) -> tuple[int, int] | None:
    return (int(metadata["w"]), int(metadata["h"])) if metadata else None


def read(path: Path, dataset: Dataset) -> Detections | None:
    """A take's arrays follow the order of its cameras. A custom set has no takes, and is matched by its names."""
    if path.is_dir():
        return None
    entries = read_entries(path, "positions_2d")
    stored = {
        same_spelling(f"{subject}/{take}"): views
        for subject, takes in entries["positions_2d"].items()
        for take, views in takes.items()
    }
    takes = defaultdict(list)
    for sequence in dataset.sequences:
        takes[f"{sequence.subject}/{sequence.take}"].append(sequence)
    if missing := [name for name in takes if same_spelling(name) not in stored]:
        if stored and all(name.endswith(f"/{_CUSTOM}") for name in stored):
            return None
        raise UserError(
            f"{path} lacks {listing(missing)}; it has {listing(stored)}. An input needs every take: "
            "give the file for this data set, or prepare only the subjects and actions that it has."
        )
    arrays = []
    with reading(path, _KIND):
        for name, sequences in takes.items():
            views = stored[same_spelling(name)]
            if len(views) != len(sequences):
                raise UserError(
                    f"{path}: {name} needs an array for each of its {len(sequences)} cameras, not {len(views)}."
                )
            arrays += [(sequence, _view(path, sequence, view)) for sequence, view in zip(sequences, views, strict=True)]
        return Detections(_skeleton(entries.get("metadata") or {}), arrays, follows_subject=True)


def _view(path: Path, sequence: Sequence, view: Any) -> np.ndarray:
    array = np.asarray(view, np.float32)
    if array.ndim != 3 or array.shape[2] not in (2, 3):
        raise UserError(f"{path}: {sequence.name} has the shape {array.shape}, not (frames, joints, 2 or 3).")
    return array[:, None]


def _skeleton(metadata: dict[str, Any]) -> Skeleton | None:
    if "joint_names" in metadata:
        return skeleton_with(list(map(str, metadata["joint_names"])))
    sides = [sorted(map(int, side)) for side in metadata.get("keypoints_symmetry", ())]
    named = [each for each in SKELETONS if each.name == metadata.get("layout_name")]
    return next(iter(named or [each for each in SKELETONS if sides == [sorted(each.left), sorted(each.right)]]), None)


def write(path: Path, input_: Input) -> None:
    arrays = ((sequence, input_.read(sequence)) for sequence in input_.dataset.sequences)
    _write(path, "positions_2d", arrays, _metadata(input_.record.skeleton))


def write_prediction(path: Path, prediction: Prediction) -> None:
    _write(path, "positions_3d", prediction.poses, _metadata(H36M) | {"units": POSE_UNITS})


def _metadata(skeleton: Skeleton) -> dict[str, Any]:
    sides = [skeleton.left, skeleton.right]
    metadata = {"layout_name": skeleton.name, "num_joints": len(skeleton), "keypoints_symmetry": sides}
    return metadata if skeleton in SKELETONS else metadata | {"joint_names": list(skeleton.joints)}


def _write(path: Path, key: str, arrays: Iterable[tuple[Sequence, np.ndarray]], metadata: dict[str, Any]) -> None:
    positions: dict[str, dict[str, list[np.ndarray]]] = defaultdict(dict)
    for sequence, array in arrays:
        positions[sequence.subject].setdefault(sequence.take, []).append(np.ascontiguousarray(array))
    entries: dict[str, Any] = {key: dict(positions), "metadata": metadata}
    with whole_file(path) as scratch, scratch.open("wb") as file:
        np.savez(file, **entries)
