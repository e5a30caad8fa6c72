"""BlazePose (Bazarevsky et al., 2020): Google's landmark networks, run through LiteRT on the CPU."""

import math
import os
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from estimators.estimator import Estimator
from estimators.spec import EstimatorSpec
from posecore.boxes import centres, sizes
from posecore.errors import UserError, reading
from posecore.skeletons import BLAZEPOSE

_SIZE = 256
_POINTS = 39
_HIPS, _RIM = 33, 34
"""Two points beyond the body's 33: the middle of the hips, and a point above the head on a circle around the body."""
_MEGABYTES = {"lite": 2.8, "full": 6.4, "heavy": 27.7}
_SIZE_LIMIT = 200_000_000


class _Crop(NamedTuple):
    centre: np.ndarray
    up: np.ndarray
    """From the centre to the middle of the crop's top edge, in the image."""

    def to_image(self, mirrored: bool) -> np.ndarray:
        """The 2x3 matrix from the crop's coordinates to the image's."""
        right = np.array([-self.up[1], self.up[0]]) * (-1 if mirrored else 1)
        axes = np.column_stack([right, -self.up]) / (_SIZE / 2)
        return np.column_stack([axes, self.centre - axes.sum(axis=1) * (_SIZE / 2)])


class BlazePose(Estimator):
    """The network expects an upright person centred on the hips. A first pass on the box finds that crop."""

    skeleton = BLAZEPOSE

    def __init__(self, model: bytes, flip: bool) -> None:
        try:
            from ai_edge_litert.interpreter import Interpreter
        except ImportError as error:
            raise UserError("BlazePose needs LiteRT. Run `make install`, or `pip install ai-edge-litert`.") from error
        self.flip = flip
        threads = int(os.environ.get("OMP_NUM_THREADS") or min(4, os.cpu_count() or 1))  # As torch does.
        self._network = Interpreter(model_content=model, num_threads=threads)
        self._network.allocate_tensors()
        self._input = self._network.get_input_details()[0]["index"]
        outputs = {tuple(each["shape"]): each["index"] for each in self._network.get_output_details()}
        self._landmarks, self._heatmaps = outputs[1, 5 * _POINTS], outputs[1, 64, 64, _POINTS]
        self._world = outputs[1, 3 * _POINTS]

    def _estimate(self, images: Sequence[np.ndarray], boxes: np.ndarray) -> np.ndarray:
        (image,), (box,) = images, boxes
        crop = self._upright_crop(image, box)
        keypoints = self._run(image, crop)[: len(BLAZEPOSE)]
        if self.flip:
            keypoints = (keypoints + self._run(image, crop, mirrored=True)[BLAZEPOSE.mirror]) / 2
        return keypoints[None]

    def own_3d(self, image: np.ndarray, box: np.ndarray) -> np.ndarray:
        """The network's own 3D pose, to compare lifters with: (33, 3) in metres from the hips, in the crop's axes."""
        crop, poses = self._upright_crop(image, box), []
        for mirrored in (False, True)[: 1 + self.flip]:
            self._run(image, crop, mirrored)
            pose = self._network.get_tensor(self._world).reshape(_POINTS, 3)[: len(BLAZEPOSE)]
            poses.append(pose[BLAZEPOSE.mirror] * (-1, 1, 1) if mirrored else pose)
        return np.mean(poses, axis=0)

    def _upright_crop(self, image: np.ndarray, box: np.ndarray) -> _Crop:
        rough = self._run(image, _Crop(centres(box), np.array([0, -1.25 / 2 * sizes(box).max()])))
        return _Crop(rough[_HIPS, :2], 1.25 * (rough[_RIM, :2] - rough[_HIPS, :2]))

    def _run(self, image: np.ndarray, crop: _Crop, mirrored: bool = False) -> np.ndarray:
        """Return (39, 3): x, y in the image, and visibility."""
        matrix = crop.to_image(mirrored)
        pixels = cv2.warpAffine(image, matrix, (_SIZE, _SIZE), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        self._network.set_tensor(self._input, pixels[None] * np.float32(1 / 255))
        self._network.invoke()
        landmarks = self._network.get_tensor(self._landmarks).reshape(_POINTS, 5)
        points = _refined(landmarks[:, :2], self._network.get_tensor(self._heatmaps)[0])
        return np.column_stack([points @ matrix[:, :2].T + matrix[:, 2], _sigmoid(landmarks[:, 3])])


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2


def _refined(points: np.ndarray, heatmaps: np.ndarray) -> np.ndarray:
    """As MediaPipe does: move each point to the centroid of its heatmap's 7x7 cells around it, if those are sure."""
    side = len(heatmaps)
    cells = (points * side / _SIZE).astype(int)
    nearby = cells[:, None] + np.mgrid[-3:4, -3:4].reshape(2, -1).T
    x, y = nearby.clip(0, side - 1).transpose(2, 0, 1)
    weights = _sigmoid(heatmaps[y, x, np.arange(_POINTS)[:, None]]) * ((nearby >= 0) & (nearby < side)).all(axis=-1)
    sure = (weights.max(axis=1) >= 0.5) & ((cells >= 0) & (cells < side)).all(axis=-1)
    centroids = (weights[..., None] * nearby).sum(axis=1) / weights.sum(axis=1, keepdims=True).clip(1e-9)
    return np.where(sure[:, None], centroids * _SIZE / side, points)


def load(spec: EstimatorSpec, path: Path, device: str | None, flip: bool) -> BlazePose:
    with reading(path, "a BlazePose network", _SIZE_LIMIT):
        if path.suffix.lower() == ".task":  # MediaPipe's bundle is a zip of its networks.
            with zipfile.ZipFile(path) as bundle, bundle.open("pose_landmarks_detector.tflite") as file:
                model = file.read(_SIZE_LIMIT)
        else:
            model = path.read_bytes()
        estimator = BlazePose(model, flip)
    # The three have the same inputs and outputs, so only the size keeps one from bearing another's name.
    size = min(_MEGABYTES, key=lambda name: abs(math.log(len(model) / 1e6 / _MEGABYTES[name])))
    if size != spec.settings["size"]:
        raise UserError(f"{path} has the size of blazepose-{size}, not of {spec.name}. Check the name and the file.")
    return estimator
