"""Motion-capture markers, and the Human3.6M joints that they give."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from posecore.errors import UserError, check_decoded, listing, unknown_name
from posecore.skeletons import H36M, LIMB_JOINTS, assemble_h36m, missing_for_h36m

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001}
JOINT_NAMES = (*H36M.joints, "nose", "left_eye", "right_eye")
"""What markers can be assigned to. The last three only serve to derive `neck` and `head`."""
FARTHEST_MARKER = 5000
_LANDMARKS = {
    "hip": [["hjc"]],
    "knee": [["kjc"], ["kne", "knm"], ["fle", "fme"]],
    "ankle": [["ajc"], ["ank", "med"], ["fal", "tam"]],
    "shoulder": [["sjc"]],
    "elbow": [["ejc"], ["hle", "hme"]],
    "wrist": [["wjc"], ["wra", "wrb"], ["rsp", "usp"], ["rsp", "uhe"]],
}
"""Joint centres, and the pairs of skin markers that have a joint between them, in Vicon's and Qualisys's names."""
_HEAD_BANDS = [["lfhd", "rfhd", "lbhd", "rbhd"], ["lhdf", "rhdf", "lhdb", "rhdb"]]


@dataclass(frozen=True)
class Markers:
    path: Path
    names: list[str]
    positions: np.ndarray
    """(frames, markers, 3) in metres; NaN where hidden."""
    frame_rate: float
    start_time: float
    """The time that the file gives its first frame."""


def hide_unseen(positions: np.ndarray) -> np.ndarray:
    """In (frames, markers, 3) metres, set to NaN each marker that is zeros, partly NaN or a code like 9999999 mm."""
    x, y, z = np.moveaxis(np.abs(positions), -1, 0)
    reach = np.maximum(np.maximum(x, y), z)
    positions[~((reach > 0) & (reach < FARTHEST_MARKER))] = np.nan
    return positions


def _plain(name: str) -> str:
    """Drop a `subject:` prefix, letter case and punctuation."""
    return re.sub(r"[^a-z0-9]", "", name.rpartition(":")[2].lower())


def _known_as(joint: str) -> list[list[str]]:
    """The sets of markers that give a joint, best first."""
    side, _, part = joint.rpartition("_")
    if side:
        spellings = [[side + part], [side[0] + part], [part + side], [part + side[0]]]
        return spellings + [[side[0] + name for name in names] for names in _LANDMARKS.get(part, [])]
    # Tools call the base of the neck "neck". Human3.6M calls it the thorax, and its own `neck` lies on the face.
    others = {"thorax": [["thorax"], ["neck"]], "neck": [], "head": [["head"], ["headtop"], *_HEAD_BANDS]}
    return others.get(joint, [[joint]])


def h36m_joints(markers: Markers, assigned: Mapping[str, Sequence[str]], subject: str = "") -> np.ndarray:
    """Return (frames, 17, 3). A joint is the mean of its `assigned` markers, of markers that we know, or a midpoint.

    Where several people's markers are alike, those named `subject:marker` are meant.
    """
    columns = defaultdict(list)
    for index, name in enumerate(markers.names):
        columns[_plain(name)].append(index)

    def position(name: str) -> np.ndarray:
        alike = columns.get(_plain(name), [])
        exact = [index for index in alike if markers.names[index] == name]
        own = [index for index in alike if markers.names[index].lower().startswith(f"{subject.lower()}:")]
        if not alike:
            raise UserError(f"{markers.path}: {unknown_name('marker', name, markers.names)}")
        if len(meant := exact or own or alike) > 1:
            check_decoded(markers.path, (markers.names[index] for index in meant))
            raise UserError(
                f"{markers.path}: '{name}' could be {listing(markers.names[index] for index in meant)}. Name the "
                "take's `subject` as the file does, or one marker in full under [joints]."
            )
        return markers.positions[:, meant[0]]

    points, has_all_17 = {}, all(_plain(joint) in columns for joint in H36M.joints)
    for joint in JOINT_NAMES:
        options = [[joint]] if has_all_17 and joint in H36M.joints else _known_as(joint)
        found = (names for names in options if all(_plain(name) in columns for name in names))
        if names := assigned.get(joint) or next(found, None):
            points[joint] = np.mean([position(name) for name in names], axis=0)
    if "head" in points:  # Marker sets have no nose. The `neck` then lies halfway up to the head.
        points.setdefault("nose", points["head"])
    if missing := missing_for_h36m(list(points)):
        missing = [joint for joint in missing if joint in (*LIMB_JOINTS, "head")] or missing
        raise UserError(
            f"{markers.path}: no marker is recognised as {', '.join(missing)}. List each one's markers under [joints], "
            f'as in {missing[0]} = ["A", "B"]. The file has {listing(markers.names, 100)}.'
        )
    return assemble_h36m(points)


def thigh_length(joints: np.ndarray) -> float:
    """The median over (frames, 17, 3), as a check of the unit; NaN if no frame shows it."""
    hips, knees = (joints[:, H36M.indices([f"left_{part}", f"right_{part}"])] for part in ("hip", "knee"))
    with np.errstate(all="ignore"):  # A damaged file can hold any number.
        lengths = np.linalg.norm(hips - knees, axis=-1)
    return float(np.nanmedian(lengths)) if np.isfinite(lengths).any() else np.nan


def is_human_thigh(metres: float) -> bool:
    return 0.1 < metres < 0.8
