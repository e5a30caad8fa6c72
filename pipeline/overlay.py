"""Drawing a box and keypoints on a frame."""

import cv2
import numpy as np

from posecore.skeletons import H36M, H36M_PARENTS, Skeleton, to_h36m

_LONGEST_SIDE = 960
_LEFT, _RIGHT, _MIDDLE, _BOX = (40, 140, 255), (255, 70, 50), (255, 255, 255), (80, 255, 80)


def preview_frame(image: np.ndarray, box: np.ndarray, keypoints: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """Return a small copy of the RGB `image` with the skeleton on it: the left side blue, the right side red."""
    scale = min(1, _LONGEST_SIDE / max(image.shape))
    picture = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)

    def pixel(point: np.ndarray) -> list[int]:
        return (point * scale).round().clip(-1e4, 1e4).astype(int).tolist()

    if np.isfinite(box).all():
        cv2.rectangle(picture, pixel(box[:2]), pixel(box[2:]), _BOX, 1)
    joints = to_h36m(keypoints[:, :2], skeleton)
    for joint, parent in list(enumerate(H36M_PARENTS))[1:]:
        if np.isfinite(joints[[joint, parent]]).all():
            colour = _LEFT if joint in H36M.left else _RIGHT if joint in H36M.right else _MIDDLE
            cv2.line(picture, pixel(joints[parent]), pixel(joints[joint]), colour, 2, cv2.LINE_AA)
            cv2.circle(picture, pixel(joints[joint]), 4, colour, -1, cv2.LINE_AA)
    return picture
