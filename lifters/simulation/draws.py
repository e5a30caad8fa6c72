"""Random values and rotations for batches of windows, (batch, frames, joints, 3), made on their device."""

import torch
from torch import Tensor
from torch.nn.functional import interpolate, normalize


class Draws:
    """Each draw is (batch, 1, joints, channels), one for each window, unless it says otherwise."""

    def __init__(self, batch: int, frames: int, device: torch.device) -> None:
        self.batch, self.frames, self.device = batch, frames, device

    def uniform(self, low: float, high: float, joints: int = 1, channels: int = 1) -> Tensor:
        return torch.empty(self.batch, 1, joints, channels, device=self.device).uniform_(low, high)

    def normal(self, deviation: float, joints: int = 1, channels: int = 1) -> Tensor:
        return torch.empty(self.batch, 1, joints, channels, device=self.device).normal_(0, deviation)

    def chance(self, share: float | Tensor, joints: int = 1) -> Tensor:
        return self.uniform(0, 1, joints) < share

    def drift(self, period: int, joints: int = 1, channels: int = 1) -> Tensor:
        """(batch, frames, joints, channels): standard normal values every `period` frames, joined linearly."""
        knots = torch.randn(self.batch, joints * channels, self.frames // period + 2, device=self.device)
        return interpolate(knots, self.frames, mode="linear").mT.unflatten(2, (joints, channels))

    def episodes(self, share: Tensor, longest: int, joints: int = 1) -> Tensor:
        """(batch, frames, joints, 1): true for one stretch of frames, mostly short, in `share` of the windows."""
        time = torch.arange(self.frames, device=self.device)[:, None, None]
        length = longest ** self.uniform(0, 1, joints)
        return ((time - self.uniform(0, self.frames, joints)).abs() < length / 2) & self.chance(share, joints)


def dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(-1, keepdim=True)


def turned(points: Tensor, rotation: Tensor) -> Tensor:
    """Rotate about the direction of `rotation` (..., 3) by its length in radians."""
    angle, axis = rotation.norm(dim=-1, keepdim=True), normalize(rotation, dim=-1)
    along = axis * dot(axis, points)
    return along + (points - along) * angle.cos() + torch.linalg.cross(axis, points) * angle.sin()


def into(axes: Tensor, vectors: Tensor) -> Tensor:
    """The coordinates of (batch, frames, joints, 3) along the rows of `axes`, (batch, frames or 1, 3, 3)."""
    # Far quicker on a GPU than this many tiny matrix products.
    return (axes[:, :, None] * vectors[..., None, :]).sum(-1)
