"""What the writers are given: an input's keypoints, and perhaps the poses that were lifted from them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from posecore.skeletons import Skeleton

POSE_UNITS = "metres from the pelvis, in camera space"


@dataclass(frozen=True)
class ExportedSequence:
    subject: str
    take: str
    camera: str
    size: tuple[int, int]
    """The picture's width and height."""
    frames: int
    keypoints: Callable[[], np.ndarray]
    """Reads (frames, joints, channels) in pixels, NaN in the gaps."""
    seen: bool = False
    """Whether the input was fitted on this sequence's person."""
    poses: np.ndarray | None = None
    """(frames, joints, 3) in `POSE_UNITS`."""

    @property
    def name(self) -> str:
        return f"{self.subject}/{self.take}/{self.camera}"


@dataclass(frozen=True)
class Exported:
    description: str
    skeleton: Skeleton
    """Of the keypoints, and of the poses if there are any."""
    channels: int
    """2 for x, y; 3 with a score; twice the members for a concatenation."""
    sequences: list[ExportedSequence]
    """A take's cameras come in their order. All have poses, or none."""
    fine_tuned: bool = False

    @property
    def members(self) -> int:
        return self.channels // 2

    @property
    def has_poses(self) -> bool:
        return any(each.poses is not None for each in self.sequences)
