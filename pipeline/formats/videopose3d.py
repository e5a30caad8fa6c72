"""VideoPose3D's npz files, which hold pickled dictionaries of subjects and takes."""

import zipfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.formats.keypoints import Detections
from pipeline.workspace.dataset import Dataset, Sequence
from pipeline.workspace.inputs import Input
from posecore.errors import UserError, listing, reading
from posecore.files import whole_file
from posecore.pickles import read_npy
from posecore.skeletons import SKELETONS, Skeleton

SIZE_LIMIT = 4_000_000_000
_KIND = "a VideoPose3D file"


def read_entries(path: Path, needed: str) -> dict[str, Any]:
    """Return the entry `needed`, {subject: {take: ...}}, and the file's `metadata` if it has any."""
    with reading(path, _KIND, SIZE_LIMIT), zipfile.ZipFile(path) as archive:
        members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
        if needed not in members:
            raise UserError(f"{path} holds {listing(members)}, not `{needed}`. Check that it is the right file.")
        entries = {}
        for name in members.keys() & {needed, "metadata"}:
            if members[name].file_size > SIZE_LIMIT:
                raise UserError(f"{path} unpacks to more than the limit of {SIZE_LIMIT / 1e9:g} GB.")
            with archive.open(members[name]) as file:
                entries[name] = read_npy(file, SIZE_LIMIT)
    subjects = entries[needed]
    if not isinstance(subjects, dict) or not all(isinstance(takes, dict) for takes in subjects.values()):
        raise UserError(f"{path}: `{needed}` must be a dictionary of subjects, each a dictionary of takes.")
    return entries


def _takes(dataset: Dataset) -> dict[tuple[str, str], list[Sequence]]:
    takes = defaultdict(list)
    for sequence in dataset.sequences:
        takes[sequence.subject, sequence.take].append(sequence)
    return takes


def read(path: Path, dataset: Dataset) -> Detections:
    entries = read_entries(path, "positions_2d")
    stored = {
        f"{subject}/{take}".lower(): views
        for subject, takes in entries["positions_2d"].items()
        for take, views in takes.items()
    }
    takes = {"/".join(key): sequences for key, sequences in _takes(dataset).items()}
    if missing := [name for name in takes if name.lower() not in stored]:
        raise UserError(
            f"{path} lacks {listing(missing)}; it has {listing(stored)}. An input needs every take: "
            "give the file for this data set, or prepare only the subjects and actions that it has."
        )
    arrays = []
    with reading(path, _KIND):
        for name, sequences in takes.items():
            views = stored[name.lower()]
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
    if len(array) < sequence.frames:
        raise UserError(
            f"{path}: {sequence.name} has {len(array)} frames, but the sequence has {sequence.frames}. The file does "
            "not number its frames, so it must hold them all: write NaN for those without a detection."
        )
    return array[: sequence.frames, None]


def _skeleton(metadata: dict[str, Any]) -> Skeleton | None:
    sides = [sorted(map(int, side)) for side in metadata.get("keypoints_symmetry", ())]
    named = [each for each in SKELETONS if each.name == metadata.get("layout_name")]
    return next(iter(named or [each for each in SKELETONS if sides == [sorted(each.left), sorted(each.right)]]), None)


def write(path: Path, input_: Input) -> None:
    positions: dict[str, dict[str, list[np.ndarray]]] = {}
    for (subject, take), sequences in _takes(input_.dataset).items():
        positions.setdefault(subject, {})[take] = [np.ascontiguousarray(input_.read(each)) for each in sequences]
    skeleton = input_.record.skeleton
    metadata = {
        "layout_name": skeleton.name,
        "num_joints": len(skeleton),
        "keypoints_symmetry": [skeleton.left, skeleton.right],
    }
    with whole_file(path) as scratch, scratch.open("wb") as file:
        np.savez(file, positions_2d=np.array(positions), metadata=np.array(metadata))
