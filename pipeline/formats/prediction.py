"""A lifter's poses, as the writers are given them."""

from dataclasses import dataclass

import numpy as np

from pipeline.workspace.dataset import Sequence
from pipeline.workspace.inputs import Input

POSE_UNITS = "metres from the pelvis, in camera space"


@dataclass(frozen=True)
class Prediction:
    input: Input
    """What was lifted."""
    poses: list[tuple[Sequence, np.ndarray]]
    """Each test sequence with (frames, 17, 3), in Human3.6M's skeleton."""
