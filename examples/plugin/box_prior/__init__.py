"""An estimator that never looks at the picture. It shows how much of a lifter's result comes from the box alone."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from estimators import Estimator, EstimatorSpec, Weights
from posecore.skeletons import H36M

SPEC = EstimatorSpec(
    name="box-prior",
    loader="box_prior:load",
    weights=Weights(licence="CC0-1.0", training_data="none", bundled=Path(__file__).with_name("pose.json")),
)


class BoxPrior(Estimator):
    skeleton = H36M
    batch_size = 256

    def __init__(self, pose: np.ndarray) -> None:
        self.pose = pose

    def _estimate(self, images: Sequence[np.ndarray], boxes: np.ndarray) -> np.ndarray:
        """RGB images, each with one xyxy box -> (N, joints, 3): x, y in the image's pixels, and a score."""
        corners, sizes = boxes[:, None, :2], boxes[:, None, 2:] - boxes[:, None, :2]
        return np.dstack([corners + self.pose * sizes, np.ones((len(boxes), len(self.pose)))])


def load(spec: EstimatorSpec, weights: Path, device: str | None, flip: bool) -> BoxPrior:
    shares = json.loads(weights.read_bytes())
    return BoxPrior(np.array([shares[joint] for joint in H36M.joints]))
