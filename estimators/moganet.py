"""MogaNet (Li et al., 2024): a convolutional backbone with gated, multi-order context."""

from collections import OrderedDict
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, silu

from estimators import decoding
from estimators.framing import Framing
from estimators.heads import DeconvolutionHead
from estimators.network import PoseNetwork
from estimators.readouts import Heatmaps

_PUBLISHED_NAMES = (
    (r"^backbone\.patch_embed1\.projection", "stage1.reduce"),
    (r"^backbone\.patch_embed(\d)\.projection", r"stage\1.reduce.0"),
    (r"^backbone\.patch_embed(\d)\.norm", r"stage\1.reduce.1"),
    (r"^backbone\.(blocks|norm)(\d)", r"stage\2.\1"),
    (r"^keypoint_head", "head"),
    (r"sigma\.scale", "contrast"),
    (r"value\.DW_conv0", "near"),
    (r"value\.DW_conv1", "middle"),
    (r"value\.DW_conv2", "far"),
    (r"value\.PW_conv", "value"),
)


def _depthwise(width: int, kernel: int, dilation: int = 1) -> nn.Conv2d:
    return nn.Conv2d(width, width, kernel, padding=dilation * (kernel // 2), dilation=dilation, groups=width)


def _channel_scale(width: int) -> nn.Parameter:
    return nn.Parameter(torch.full((1, width, 1, 1), 1e-5))


class _GatedAggregation(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.shares = [width - 3 * width // 8 - width // 2, 3 * width // 8, width // 2]
        self.proj_1 = nn.Conv2d(width, width, 1)
        self.contrast = _channel_scale(width)
        self.gate = nn.Conv2d(width, width, 1)
        self.near = _depthwise(width, 5)
        self.middle = _depthwise(self.shares[1], 5, dilation=2)
        self.far = _depthwise(self.shares[2], 7, dilation=3)
        self.value = nn.Conv2d(width, width, 1)
        self.proj_2 = nn.Conv2d(width, width, 1)

    def forward(self, normed: Tensor) -> Tensor:
        maps = self.proj_1(normed)
        maps = silu(maps.addcmul(self.contrast, maps - maps.mean((2, 3), keepdim=True)))
        near, middle, far = self.near(maps).split(self.shares, dim=1)
        context = self.value(torch.cat([near, self.middle(middle), self.far(far)], dim=1))
        return self.proj_2(silu(self.gate(maps)) * silu(context)) + normed


class _ChannelAggregation(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.fc1 = nn.Conv2d(width, hidden, 1)
        self.dwconv = _depthwise(hidden, 3)
        self.decompose = nn.Conv2d(hidden, 1, 1)
        self.contrast = _channel_scale(hidden)
        self.fc2 = nn.Conv2d(hidden, width, 1)

    def forward(self, normed: Tensor) -> Tensor:
        hidden = gelu(self.dwconv(self.fc1(normed)))
        # hidden + contrast * (hidden - common), in one pass over the network's widest maps.
        return self.fc2(hidden.lerp(gelu(self.decompose(hidden)), -self.contrast.type_as(hidden)))


class _Block(nn.Module):
    def __init__(self, width: int, mlp_ratio: int) -> None:
        super().__init__()
        self.norm1, self.attn, self.layer_scale_1 = (
            nn.BatchNorm2d(width),
            _GatedAggregation(width),
            _channel_scale(width),
        )
        self.norm2, self.layer_scale_2 = nn.BatchNorm2d(width), _channel_scale(width)
        self.mlp = _ChannelAggregation(width, width * mlp_ratio)

    def forward(self, maps: Tensor) -> Tensor:
        maps = maps.addcmul(self.layer_scale_1, self.attn(self.norm1(maps)))
        return maps.addcmul(self.layer_scale_2, self.mlp(self.norm2(maps)))


def _halve(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, 2, 1), nn.BatchNorm2d(outputs)]


class MogaNet(PoseNetwork):
    readout = Heatmaps(decoding.quarter_shift, shift_mirrored=True)
    published_names = _PUBLISHED_NAMES
    gains_from_export = replayable = True

    def __init__(
        self,
        framing: Framing,
        widths: Sequence[int],
        depths: Sequence[int],
        mlp_ratios: Sequence[int] = (8, 8, 4, 4),
        head_width: int = 256,
    ) -> None:
        super().__init__(framing)
        for index, (width, depth, mlp_ratio) in enumerate(zip(widths, depths, mlp_ratios, strict=True)):
            if index == 0:
                reduce = nn.Sequential(*_halve(3, width // 2), nn.GELU(), *_halve(width // 2, width))
            else:
                reduce = nn.Sequential(*_halve(widths[index - 1], width))
            blocks = nn.Sequential(*(_Block(width, mlp_ratio) for _ in range(depth)))
            stage = OrderedDict[str, nn.Module](reduce=reduce, blocks=blocks, norm=nn.BatchNorm2d(width))
            self.add_module(f"stage{index + 1}", nn.Sequential(stage))
        self.head = DeconvolutionHead(widths[-1], len(widths) - 1, head_width)

    def forward(self, maps: Tensor) -> Tensor:
        for part in self.children():
            maps = part(maps)
        return maps

    def heavy_blocks(self) -> list[nn.Module]:
        return [*(module for module in self.modules() if isinstance(module, _Block)), self.head.deconv_layers]
