"""CPN (Chen et al., 2018), in the checkpoint layout of its PyTorch port, GengDavid/pytorch-cpn. MMPose has no CPN."""

import cv2
import numpy as np
import torch
from timm.models.resnet import Bottleneck
from torch import Tensor, nn
from torch.nn.functional import interpolate
from torchvision.models import resnet50

from estimators.framing import Framing
from estimators.network import PoseNetwork
from estimators.readouts import Heatmaps

_WIDTH = 256
_UNUSED = (r"^global_net\.predict\.",)  # GlobalNet's own heatmaps only guide training.
_PUBLISHED_NAMES = ((r"^(global|refine)_net\.", ""),)


def _projection(inputs: int, outputs: int = _WIDTH, kernel: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False), nn.BatchNorm2d(outputs)]


class _Bottleneck(Bottleneck):
    expansion = 2

    def __init__(self, inputs: int = _WIDTH) -> None:
        super().__init__(inputs, _WIDTH // 2, downsample=nn.Sequential(*_projection(inputs)))


def _towards_runner_up(heatmaps: np.ndarray) -> np.ndarray:
    """The blurred map's peak, moved a quarter of a cell towards its second highest cell."""
    maps = heatmaps.reshape(-1, *heatmaps.shape[2:]).astype(np.float64)
    smooth = np.stack([cv2.GaussianBlur(each, (21, 21), 0, borderType=cv2.BORDER_CONSTANT).ravel() for each in maps])
    second, first = np.stack(np.divmod(np.argpartition(smooth, (-2, -1))[:, -2:].T, maps.shape[2])[::-1], axis=-1)
    points = first + (second - first) / np.linalg.norm(second - first, axis=-1, keepdims=True) / 4
    return points.reshape(*heatmaps.shape[:2], 2)


class _Readout(Heatmaps):
    def keypoints(self, output: np.ndarray, framing: Framing, boxes: np.ndarray) -> np.ndarray:
        # The port counts from the pixels' corners, and trains its maps towards 255.
        return super().keypoints(output, framing, boxes) * (1, 1, 1 / 255) + (0.5, 0.5, 0)

    def loss(self, output: Tensor, framing: Framing, targets: Tensor) -> Tensor:
        return super().loss(output / 255, framing, targets)


class CPN(PoseNetwork):
    readout = _Readout(_towards_runner_up)
    published_names = _PUBLISHED_NAMES
    unused = _UNUSED

    def __init__(self, framing: Framing) -> None:
        super().__init__(framing)
        self.resnet = resnet50()
        del self.resnet.fc
        self.laterals = nn.ModuleList(nn.Sequential(*_projection(each), nn.ReLU()) for each in (2048, 1024, 512, 256))
        self.upsamples = nn.ModuleList(
            nn.Sequential(nn.UpsamplingBilinear2d(scale_factor=2), *_projection(_WIDTH)) for _ in range(3)
        )
        self.cascade = nn.ModuleList(nn.Sequential(*(_Bottleneck() for _ in range(depth))) for depth in (3, 2, 1, 0))
        self.final_predict = nn.Sequential(_Bottleneck(4 * _WIDTH), *_projection(_WIDTH, 17, kernel=3))

    def forward(self, crops: Tensor) -> Tensor:
        trunk = self.resnet
        stages = [trunk.maxpool(trunk.bn1(trunk.conv1(crops)).relu_())]
        for layer in (trunk.layer1, trunk.layer2, trunk.layer3, trunk.layer4):
            stages.append(layer(stages[-1]))
        pyramid = [self.laterals[0](stages.pop())]
        for level, upsample in enumerate(self.upsamples, start=1):
            pyramid.append(self.laterals[level](stages.pop()) + upsample(pyramid[-1]))
        refined = [
            interpolate(refine(level), pyramid[-1].shape[2:], mode="bilinear", align_corners=True)
            for refine, level in zip(self.cascade, pyramid, strict=True)
        ]
        return self.final_predict(torch.cat(refined, dim=1))
