"""torchvision's Keypoint R-CNN, a Detectron-type estimator, with the shared boxes in place of its own proposals."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torchvision.models import resnet50
from torchvision.models.detection import KeypointRCNN
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.roi_heads import heatmaps_to_keypoints
from torchvision.ops import FrozenBatchNorm2d

from estimators.estimator import Estimator
from estimators.spec import EstimatorSpec
from posecore.checkpoints import load_strictly, read_checkpoint, translate
from posecore.devices import choose_device, full_precision
from posecore.skeletons import COCO

_UNUSED = (r"^rpn\.", r"^roi_heads\.box_", r"num_batches_tracked$")
# The published file is older than the layers' present names.
_PUBLISHED_NAMES = ((r"(fpn\.(inner|layer)_blocks\.\d)\.(weight|bias)$", r"\1.0.\3"),)


class KeypointRcnn(Estimator):
    """Has no flip test. A score is the logit at the heatmap's peak."""

    skeleton = COCO

    def __init__(self, network: nn.Module, device: torch.device) -> None:
        self.network: KeypointRCNN = network.eval().to(device)
        self.device = device

    def _estimate(self, images: Sequence[np.ndarray], boxes: np.ndarray) -> np.ndarray:
        (image,), heads = images, self.network.roi_heads
        with torch.inference_mode(), full_precision():
            resized, _ = self.network.transform([torch.tensor(image.copy(), device=self.device).permute(2, 0, 1) / 255])
            height, width = resized.image_sizes[0]
            scale = np.array([width / image.shape[1], height / image.shape[0]])
            regions = resized.tensors.new_tensor(boxes * np.tile(scale, 2))
            pooled = heads.keypoint_roi_pool(self.network.backbone(resized.tensors), [regions], resized.image_sizes)
            points, scores = heatmaps_to_keypoints(heads.keypoint_predictor(heads.keypoint_head(pooled)), regions)
        return np.dstack([points[..., :2].cpu().numpy() / scale, scores.cpu().numpy()])


def load(spec: EstimatorSpec, path: Path, device: str | None, flip: bool) -> KeypointRcnn:
    state = translate(read_checkpoint(path).tensors("model"), _PUBLISHED_NAMES, _UNUSED)
    with torch.device("meta"):
        # The published weights were trained with an eps of 0.
        trunk = resnet50(norm_layer=partial(FrozenBatchNorm2d, eps=0.0))
        levels = {f"layer{index + 1}": str(index) for index in range(4)}
        network = KeypointRCNN(BackboneWithFPN(trunk, levels, [256, 512, 1024, 2048], 256), num_classes=2)
    del network.rpn, network.roi_heads.box_head, network.roi_heads.box_predictor
    load_strictly(network, state, path, spec.name)
    return KeypointRcnn(network, choose_device(device))
