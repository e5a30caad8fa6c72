"""VideoPose3D (Pavllo et al., 2019): dilated convolutions over 243 frames."""

from torch import Tensor, nn
from torch.nn.functional import conv1d

from lifters.layers import Dropout
from lifters.network import JOINTS, Lifter

_BLOCKS = 4
_KERNEL = 3


class _Step(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.conv = nn.Conv1d(inputs, outputs, kernel, bias=False)
        self.norm = nn.BatchNorm1d(outputs)
        self.dropout = Dropout(0.25)

    def forward(self, series: Tensor, stride: int = 1, dilation: int = 1) -> Tensor:
        return self.dropout(self.norm(conv1d(series, self.conv.weight, stride=stride, dilation=dilation)).relu_())


class VideoPose3D(Lifter):
    frames = _KERNEL ** (_BLOCKS + 1)
    any_length = True
    replayable = True
    scoring_batch = 2048
    published_names = (
        (r"^expand_conv", "expand.conv"),
        (r"^expand_bn", "expand.norm"),
        (r"^layers_conv\.(\d+)", r"steps.\1.conv"),
        (r"^layers_bn\.(\d+)", r"steps.\1.norm"),
    )

    def __init__(self, channels: int, width: int = 1024) -> None:
        super().__init__(channels)
        self.input_layers = {"expand.conv.weight": JOINTS}
        self.expand = _Step(JOINTS * channels, width, _KERNEL)
        self.steps = nn.ModuleList(_Step(width, width, kernel) for kernel in (_KERNEL, 1) * _BLOCKS)
        self.shrink = nn.Conv1d(width, JOINTS * 3, 1)

    def forward(self, windows: Tensor) -> Tensor:
        # For a single output frame, strides in place of dilations skip all that it does not depend on.
        stride = _KERNEL if windows.shape[1] == self.frames else 1
        series = self.expand(windows.flatten(2).mT, stride)
        for block in range(_BLOCKS):
            dilation = 1 if stride > 1 else _KERNEL ** (block + 1)
            residual = series[..., dilation:-dilation:stride]
            series = residual + self.steps[2 * block + 1](self.steps[2 * block](series, stride, dilation))
        return self.shrink(series).mT.unflatten(-1, (JOINTS, 3))
