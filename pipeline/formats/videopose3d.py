"""VideoPose3D's npz files, which hold pickled dictionaries of subjects and takes, or of a custom set's videos."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.formats.clips import Clip, Clips, file_clips
from pipeline.formats.containers import read_npz
from pipeline.formats.exports import POSE_UNITS, Exported
from posecore.errors import UserError, listing, reading
from posecore.files import whole_file
from posecore.joint_names import skeleton_with
from posecore.skeletons import SKELETONS, Skeleton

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
    if path.is_dir():
        return file_clips(path, (".npz",), lambda file: {name: read() for name, read in clips(file).items()})
    entries, found = read_entries(path, "positions_2d"), {}

    def clip(name: str, view: Any, **facts: Any) -> Clip:
        with reading(path, _KIND):
            return Clip.of_array(f"{path}: {name}", view, **facts)

    with reading(path, _KIND):
        metadata = entries.get("metadata") or {}
        sizes, seen = metadata.get("video_metadata", {}), set(metadata.get("seen", ()))
        facts = {"skeleton": _skeleton(metadata), "fine_tuned": bool(metadata.get("fine_tuned"))}
        for subject, takes in entries["positions_2d"].items():
            for take, views in takes.items():
                for camera, view in enumerate(views):
                    place, size = f"{subject}/{take}/{camera}", picture_size(sizes.get(subject))
                    name = str(subject) if take == _CUSTOM and len(views) == 1 else place
                    found[name] = partial(clip, name, view, size=size, seen=place in seen, **facts)
    return found


def picture_size(metadata: dict[str, int] | None) -> tuple[int, int] | None:
    return (int(metadata["w"]), int(metadata["h"])) if metadata else None


def _skeleton(metadata: dict[str, Any]) -> Skeleton | None:
    if "joint_names" in metadata:
        return skeleton_with(list(map(str, metadata["joint_names"])))
    sides = [sorted(map(int, side)) for side in metadata.get("keypoints_symmetry", ())]
    named = [each for each in SKELETONS if each.name == metadata.get("layout_name")]
    return next(iter(named or [each for each in SKELETONS if sides == [sorted(each.left), sorted(each.right)]]), None)


def write(path: Path, export: Exported) -> None:
    positions: dict[str, dict[str, list[np.ndarray]]] = defaultdict(dict)
    skeleton, seen = export.skeleton, []
    for sequence in export.sequences:
        views = positions[sequence.subject].setdefault(sequence.take, [])
        if sequence.seen:
            seen.append(f"{sequence.subject}/{sequence.take}/{len(views)}")
        views.append(np.ascontiguousarray(sequence.keypoints() if sequence.poses is None else sequence.poses))
    optional = {
        "joint_names": skeleton not in SKELETONS and list(skeleton.joints),
        "units": export.has_poses and POSE_UNITS,
        "fine_tuned": export.fine_tuned,
        "seen": seen,
    }
    sides = [skeleton.left, skeleton.right]
    metadata = {"layout_name": skeleton.name, "num_joints": len(skeleton), "keypoints_symmetry": sides}
    entries: dict[str, Any] = {
        "positions_3d" if export.has_poses else "positions_2d": dict(positions),
        "metadata": metadata | {key: value for key, value in optional.items() if value},
    }
    with whole_file(path) as scratch, scratch.open("wb") as file:
        np.savez(file, **entries)
