"""Motion-capture markers, and the Human3.6M joints that they give."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from posecore.errors import UserError, listing, unknown_name
from posecore.skeletons import H36M, LIMB_JOINTS, assemble_h36m, missing_for_h36m

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001}
JOINT_NAMES = (*H36M.joints, "nose", "left_eye", "right_eye")
"""What markers can be assigned to. The last three only serve to derive `neck` and `head`."""


@dataclass(frozen=True)
class Markers:
    path: Path
    names: list[str]
    positions: np.ndarray
    """(frames, markers, 3) in metres; NaN where hidden."""
    frame_rate: float
    start_time: float
    """The time that the file gives its first frame."""


def _plain(name: str) -> str:
    """Drop a `subject:` prefix, letter case and punctuation."""
    return re.sub(r"[^a-z0-9]", "", name.rpartition(":")[2].lower())


def _spellings(joint: str) -> list[str]:
    side, _, part = joint.rpartition("_")
    if side:
        return [side + part, side[0] + part, part + side, part + side[0]]
    # Tools call the base of the neck "neck". Human3.6M calls it the thorax, and its own `neck` lies on the face.
    return {"thorax": ["thorax", "neck"], "neck": [], "head": ["head", "headtop"]}.get(joint, [joint])


def h36m_joints(markers: Markers, assigned: Mapping[str, Sequence[str]]) -> np.ndarray:
    """Return (frames, 17, 3). A joint is the mean of its `assigned` markers, a marker of its name, or a midpoint."""
    columns = {_plain(name): index for index, name in enumerate(markers.names)}

    def position(name: str) -> np.ndarray:
        if name in markers.names:
            return markers.positions[:, markers.names.index(name)]
        alike = [each for each in markers.names if _plain(each) == _plain(name)]
        if len(alike) > 1:
            raise UserError(f"{markers.path}: '{name}' could be {listing(alike)}. Name one in full under [joints].")
        if not alike:
            raise UserError(f"{markers.path}: {unknown_name('marker', name, markers.names)}")
        return position(alike[0])

    points = {}
    for joint in JOINT_NAMES:
        names = assigned.get(joint) or [name for name in _spellings(joint) if name in columns][:1]
        if names:
            points[joint] = np.mean([position(name) for name in names], axis=0)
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
    lengths = np.linalg.norm(hips - knees, axis=-1)
    return float(np.nanmedian(lengths)) if np.isfinite(lengths).any() else np.nan


def is_human_thigh(metres: float) -> bool:
    return 0.1 < metres < 0.8
