"""TransPose (Yang et al., 2021): the front of a ResNet or an HRNet, then a transformer over its feature map."""

from collections.abc import Sequence

import torch
from timm.models.hrnet import HighResolutionModule
from timm.models.resnet import BasicBlock, Bottleneck
from torch import Tensor, nn
from torch.nn.functional import linear, max_pool2d, scaled_dot_product_attention

from estimators import decoding
from estimators.framing import Framing
from estimators.heads import DeconvolutionHead
from estimators.network import PoseNetwork
from estimators.readouts import Heatmaps

_PUBLISHED_NAMES = (
    (r"^transition1\.0", "transition_high"),
    (r"^transition1\.1\.0", "transition_middle"),
    (r"^transition2\.2\.0", "transition_low"),
    (r"^(conv|bn|layer\d|stage|transition)", r"trunk.\1"),
    (r"^global_encoder\.layers", "encoders"),
    (r"^(deconv_layers|final_layer)", r"head.\1"),
    (r"^pos_embedding", "positions"),
    (r"self_attn\.in_proj_", "qkv."),
    (r"self_attn\.out_proj", "proj"),
)


def _bottlenecks(inputs: int, planes: int, count: int, stride: int = 1) -> nn.Sequential:
    shortcut = nn.Sequential(nn.Conv2d(inputs, 4 * planes, 1, stride, bias=False), nn.BatchNorm2d(4 * planes))
    rest = (Bottleneck(4 * planes, planes) for _ in range(count - 1))
    return nn.Sequential(Bottleneck(inputs, planes, stride, shortcut), *rest)


def _transition(inputs: int, outputs: int, stride: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True))


class _ResNetTrunk(nn.Module):
    stride = 8

    def __init__(self, planes: int, blocks: Sequence[int]) -> None:
        super().__init__()
        self.width = 8 * planes
        self.conv1, self.bn1 = nn.Conv2d(3, planes, 7, 2, 3, bias=False), nn.BatchNorm2d(planes)
        self.layer1 = _bottlenecks(planes, planes, blocks[0])
        self.layer2 = _bottlenecks(4 * planes, 2 * planes, blocks[1], stride=2)

    def forward(self, crops: Tensor) -> Tensor:
        return self.layer2(self.layer1(max_pool2d(self.bn1(self.conv1(crops)).relu_(), 3, 2, 1)))


class _HRNetTrunk(nn.Module):
    stride = 4

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 3, 2, 1, bias=False), nn.BatchNorm2d(64)
        self.conv2, self.bn2 = nn.Conv2d(64, 64, 3, 2, 1, bias=False), nn.BatchNorm2d(64)
        self.layer1 = _bottlenecks(64, 64, 4)
        self.transition_high, self.transition_middle = _transition(256, width, 1), _transition(256, 2 * width, 2)
        self.stage2 = nn.ModuleList([self._exchange(2)])
        self.transition_low = _transition(2 * width, 4 * width, 2)
        self.stage3 = nn.ModuleList(self._exchange(3, keeps_all=index < 3) for index in range(4))

    def _exchange(self, branches: int, keeps_all: bool = True) -> nn.Module:
        widths = [self.width * 2**branch for branch in range(branches)]
        return HighResolutionModule(branches, BasicBlock, [4] * branches, widths, widths, "SUM", keeps_all)

    def forward(self, crops: Tensor) -> Tensor:
        stem = self.layer1(self.bn2(self.conv2(self.bn1(self.conv1(crops)).relu_())).relu_())
        branches = self.stage2[0]([self.transition_high(stem), self.transition_middle(stem)])
        branches.append(self.transition_low(branches[-1]))
        for exchange in self.stage3:
            branches = exchange(branches)
        return branches[0]


class _Encoder(nn.Module):
    """A post-norm layer whose queries and keys see the positions, and whose values do not."""

    def __init__(self, width: int, hidden: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv, self.proj, self.norm1 = nn.Linear(width, 3 * width), nn.Linear(width, width), nn.LayerNorm(width)
        self.linear1, self.linear2, self.norm2 = nn.Linear(width, hidden), nn.Linear(hidden, width), nn.LayerNorm(width)

    def forward(self, tokens: Tensor, positions: Tensor) -> Tensor:
        placed = tokens + positions
        query, key, value = (
            linear(read, weight, bias).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for read, weight, bias in zip(
                (placed, placed, tokens), self.qkv.weight.chunk(3), self.qkv.bias.chunk(3), strict=True
            )
        )
        tokens = self.norm1(
            tokens + self.proj(scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2))
        )
        return self.norm2(tokens + self.linear2(self.linear1(tokens).relu_()))


def _sine_table(rows: int, columns: int, width: int) -> Tensor:
    """(tokens, 1, width): half the channels tell the row, and half the column."""
    periods = 10000 ** (torch.arange(0, width // 2, 2) / (width // 2))
    cells = torch.cartesian_prod(
        torch.arange(1, rows + 1) / (rows + 1e-6), torch.arange(1, columns + 1) / (columns + 1e-6)
    )
    angles = 2 * torch.pi * cells[..., None] / periods
    return torch.stack([angles.sin(), angles.cos()], dim=-1).view(-1, 1, width)


class TransPose(PoseNetwork):
    readout = Heatmaps(decoding.dark)
    published_names = _PUBLISHED_NAMES
    gains_from_export = replayable = True
    positions: Tensor

    def __init__(
        self,
        framing: Framing,
        width: int,
        hidden: int,
        depth: int,
        heads: int,
        hrnet_width: int | None = None,
        resnet_planes: int = 64,
        resnet_blocks: Sequence[int] = (3, 4),
    ) -> None:
        super().__init__(framing)
        self.trunk = _HRNetTrunk(hrnet_width) if hrnet_width else _ResNetTrunk(resnet_planes, resnet_blocks)
        self.reduce = nn.Conv2d(self.trunk.width, width, 1, bias=False)
        rows, columns = framing.height // self.trunk.stride, framing.width // self.trunk.stride
        self.register_buffer("positions", _sine_table(rows, columns, width))
        self.encoders = nn.ModuleList(_Encoder(width, hidden, heads) for _ in range(depth))
        self.head = DeconvolutionHead(width, 0 if hrnet_width else 1, width)

    def forward(self, crops: Tensor) -> Tensor:
        features = self.reduce(self.trunk(crops))
        tokens = features.flatten(2).transpose(1, 2)
        for encoder in self.encoders:
            tokens = encoder(tokens, self.positions[:, 0])
        return self.head(tokens.transpose(1, 2).unflatten(2, features.shape[2:]))

    def heavy_blocks(self) -> list[nn.Module]:
        return [self.trunk, *self.encoders]
