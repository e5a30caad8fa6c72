"""The heatmap head that ViTPose, MogaNet and TransPose have in common."""

from torch import Tensor, nn


class DeconvolutionHead(nn.Module):
    """Doubles the feature map's size `doublings` times, then gives a heatmap for each joint."""

    def __init__(self, width: int, doublings: int, hidden: int = 256, joints: int = 17) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for _ in range(doublings):
            layers += [nn.ConvTranspose2d(width, hidden, 4, 2, 1, bias=False), nn.BatchNorm2d(hidden), nn.ReLU(True)]
            width = hidden
        self.deconv_layers = nn.Sequential(*layers)
        self.final_layer = nn.Conv2d(width, joints, 1)
        nn.init.normal_(self.final_layer.weight, std=1e-3)  # Heatmaps are nearly empty.
        nn.init.zeros_(self.final_layer.get_parameter("bias"))

    def forward(self, features: Tensor) -> Tensor:
        return self.final_layer(self.deconv_layers(features))
