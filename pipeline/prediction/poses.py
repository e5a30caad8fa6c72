"""What `predict` returns."""

from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import ClassVar

import numpy as np

from pipeline.workspace.outputs import check_outputs
from posecore.errors import UserError
from posecore.skeletons import H36M

_WRITERS = {
    ".csv": "pipeline.prediction.tables:write_csv",
    ".npz": "pipeline.prediction.tables:write_npz",
    ".trc": "pipeline.prediction.markers:write_trc",
    ".c3d": "pipeline.prediction.markers:write_c3d",
    ".mp4": "pipeline.prediction.film:write_mp4",
}
SUFFIXES = tuple(_WRITERS)


@dataclass(frozen=True, eq=False)
class Poses:
    """One person's 3D poses, with a row for each frame of the video."""

    joints: ClassVar[tuple[str, ...]] = H36M.joints
    unit: ClassVar[str] = "metres"
    axes: ClassVar[str] = "X right, Y down, Z away from the camera"
    origin: ClassVar[str] = "the pelvis"

    poses: np.ndarray
    """(frames, 17, 3); NaN where the person, or that joint, was not seen for more than half a second."""
    times: np.ndarray
    """(frames,) seconds from the first frame."""
    frame_rate: float
    """The mean outside pauses, where it varies."""
    found: np.ndarray
    """(frames,) whether the person was seen. The poses of the other frames are interpolated, or NaN."""
    keypoints: np.ndarray
    """(frames, 17, 2) pixels that were lifted; NaN where not found."""
    boxes: np.ndarray
    """(frames, 4) as x1, y1, x2, y2; NaN where there is none."""
    people: int
    """How many there were to choose from, at least."""
    method: str
    """The detector, estimator and lifter, in words."""
    video: Path | None

    @property
    def coverage(self) -> float:
        """The percentage of frames in which the person was found."""
        return float(100 * self.found.mean())

    def save(self, path: Path | str, overwrite: bool = False) -> None:
        """Write a CSV, NPZ, TRC, C3D or MP4 file, as the extension says."""
        check_ending(path := Path(path).expanduser(), self.video)
        check_outputs([path], overwrite, read=[self.video])
        resolve_name(_WRITERS[path.suffix.lower()])(self, path)


def check_ending(path: Path, video: Path | None) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise UserError(f"The extension of {path} names no output format. Use one of {', '.join(SUFFIXES)}.")
    if path.suffix.lower() == ".mp4" and video is None:
        raise UserError(f"{path} would show the video, but there are only keypoints. Give the video too.")
