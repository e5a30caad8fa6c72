"""The one batched path of crop, flip test and decoding, which the top-down families share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from estimators.decoding import Decoder
from estimators.estimator import Estimator
from estimators.framing import Framing
from estimators.spec import EstimatorSpec
from posecore.checkpoints import StateDict, load_strictly
from posecore.devices import choose_device, full_precision
from posecore.errors import UserError
from posecore.skeletons import COCO


class Readout(Protocol):
    """What a network's output means."""

    def unmirror(self, output: np.ndarray, framing: Framing) -> np.ndarray:
        """Turn the output for a mirrored crop into one for the plain crop, left and right aside."""

    def keypoints(self, output: np.ndarray, framing: Framing, boxes: np.ndarray) -> np.ndarray:
        """Return (N, joints, 3) in the image."""


@dataclass(frozen=True)
class Heatmaps:
    """The output is (N, joints, height, width). A joint's score is its map's maximum."""

    decode: Decoder
    shift_mirrored: bool = False
    """The classic warp is not symmetric, which moving the mirrored maps by one column makes up for."""

    def unmirror(self, output: np.ndarray, framing: Framing) -> np.ndarray:
        maps = output[..., ::-1]
        return np.concatenate([maps[..., :1], maps[..., :-1]], axis=-1) if self.shift_mirrored else maps

    def keypoints(self, output: np.ndarray, framing: Framing, boxes: np.ndarray) -> np.ndarray:
        origin, step = framing.grid(boxes, output.shape[3], output.shape[2])
        return np.dstack([origin[:, None] + self.decode(output) * step[:, None], output.max(axis=(2, 3))])


class Coordinates:
    """The output is (N, joints, 3): x, y in the crop's pixels, and a score."""

    def unmirror(self, output: np.ndarray, framing: Framing) -> np.ndarray:
        return np.dstack([framing.width - 1 - output[..., 0], output[..., 1:]])

    def keypoints(self, output: np.ndarray, framing: Framing, boxes: np.ndarray) -> np.ndarray:
        origin, step = framing.grid(boxes, framing.width, framing.height)
        return np.dstack([origin[:, None] + output[..., :2] * step[:, None], output[..., 2]])


class TopDown(Estimator):
    skeleton = COCO

    def __init__(
        self, network: nn.Module, spec: EstimatorSpec, readout: Readout, device: str | None, flip: bool
    ) -> None:
        assert spec.framing is not None
        self.device = choose_device(device)
        self.network = network.eval().requires_grad_(False).to(self.device)
        self.framing, self.readout, self.flip = spec.framing, readout, flip
        # On a CPU, a larger batch only falls out of the cache.
        self.batch_size = 2 if self.device.type == "cpu" else 32

    def crop(self, images: Sequence[np.ndarray], boxes: np.ndarray) -> np.ndarray:
        """Return uint8 (N, height, width, 3): bilinear, without anti-aliasing."""
        size, flags = (self.framing.width, self.framing.height), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        crops = [
            cv2.warpAffine(
                image, np.column_stack([np.diag(step), origin]), size, flags=flags, borderValue=self.framing.outside
            )
            for image, origin, step in zip(images, *self.framing.grid(boxes, *size), strict=True)
        ]
        return np.stack(crops)

    def normalise(self, crops: np.ndarray) -> Tensor:
        """Return (N, 3, height, width), with the channels last in memory, where convolutions run fastest."""
        pixels = torch.from_numpy(crops).to(self.device) / 255
        return ((pixels - pixels.new_tensor(self.framing.mean)) / pixels.new_tensor(self.framing.deviation)).permute(
            0, 3, 1, 2
        )

    def _estimate(self, images: Sequence[np.ndarray], boxes: np.ndarray) -> np.ndarray:
        crops = self.crop(images, boxes)
        with torch.inference_mode(), full_precision():
            batch = self.normalise(np.concatenate([crops, crops[:, :, ::-1]]) if self.flip else crops)
            output = self.network(batch).contiguous().cpu().numpy()
        if self.flip:
            plain, mirrored = np.split(output, 2)
            output = (plain + self.readout.unmirror(mirrored, self.framing)[:, self.skeleton.mirror]) / 2
        return self.readout.keypoints(output, self.framing, boxes)


def with_weights(build: Callable[[], nn.Module], state: StateDict, path: Path, name: str) -> nn.Module:
    """Build a network without the time and memory of random weights, and give it those of `state`."""
    joints = next((len(state[key]) for key in ("head.final_layer.weight", "final_layer.weight") if key in state), None)
    if joints not in (None, len(COCO)):
        raise UserError(f"{path} predicts {joints} joints, but {name} has COCO's 17. Give weights trained on COCO.")
    with torch.device("meta"):
        network = build()
    load_strictly(network, state, path, name)
    return network
