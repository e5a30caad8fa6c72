"""Training samples for a top-down network: people cut out once, then cropped anew at random for each batch."""

from collections.abc import Iterable

import cv2
import numpy as np
import torch
from torch import Tensor

from estimators.network import PoseNetwork
from posecore.boxes import person_boxes
from posecore.errors import UserError
from posecore.skeletons import H36M

_CONTEXT = 1.3
"""How much more than the crop is kept, to leave room for turning and shifting it."""
_WARP = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
_FULL_COLOUR = (cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)


class Crops:
    replayable = False

    def __init__(
        self, people: Iterable[tuple[np.ndarray, np.ndarray]], network: PoseNetwork, device: torch.device, mirrors: bool
    ) -> None:
        """Each person is an RGB image with the 17 true joints in it, (17, 2)."""
        self.device, self._network, self._mirrors = device, network, mirrors
        framing = network.framing
        self._size = np.array([framing.width, framing.height])
        kept = (self._size * _CONTEXT).astype(int)
        self._margin = (kept - self._size) / 2
        self._pictures, self._joints = [], []
        for image, joints in people:
            (origin,), (step,) = framing.grid(person_boxes(joints[None]).astype(np.float64), *self._size)
            corner = origin - step * self._margin
            to_image = np.column_stack([np.diag(step), corner])
            cut = cv2.warpAffine(image, to_image, kept.tolist(), flags=_WARP, borderValue=framing.outside)
            # As JPEG, ten times as many fit in memory.
            self._pictures.append(cv2.imencode(".jpg", cut, [cv2.IMWRITE_JPEG_QUALITY, 97, *_FULL_COLOUR])[1])
            self._joints.append((joints - corner) / step)
        if not self._joints:
            raise UserError("No training frame has ground truth for all 17 joints, so there is nothing to train on.")

    def __len__(self) -> int:
        return len(self._joints)

    def batch(self, indices: Tensor, mirrored: Tensor, noise: float = 0) -> tuple[Tensor, Tensor]:
        """Return crops, and the joints in their pixels. With a `noise` of 1 they are turned by up to 15 degrees,
        scaled by up to 12%, and shifted by up to 5%."""
        crops, targets = [], []
        draws = (noise * (2 * torch.rand(len(indices), 4) - 1)).numpy()
        middle = (self._size - 1) / 2
        for index, flip, (turn, scale, *shift) in zip(indices.tolist(), mirrored.tolist(), draws, strict=True):
            flip = flip and self._mirrors
            axes = cv2.getRotationMatrix2D((0, 0), 15.0 * turn, 1 + 0.12 * scale)[:, :2] * (-1 if flip else 1, 1)
            offset = self._margin + middle + 0.05 * self._size * shift - axes @ middle
            picture = cv2.imdecode(self._pictures[index], cv2.IMREAD_COLOR)
            assert picture is not None
            crops.append(cv2.warpAffine(picture, np.column_stack([axes, offset]), self._size.tolist(), flags=_WARP))
            joints = (self._joints[index] - offset) @ np.linalg.inv(axes).T
            targets.append(joints[H36M.mirror] if flip else joints)
        return self._network.normalise(np.stack(crops)), torch.tensor(np.array(targets, np.float32), device=self.device)
