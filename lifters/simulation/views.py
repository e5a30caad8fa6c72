"""Windows of recorded motion before random cameras, made afresh for every batch."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from lifters.network import Lifter
from lifters.simulation.bodies import Bodies
from lifters.simulation.draws import Draws, dot, into, turned
from lifters.simulation.mistakes import Mistakes
from lifters.windows import mirror

_OUTPUT_FRAMES = 32
_WINDOWS_A_PERFORMER = 200
"""Times the root of their frames, so that the few long recordings do not crowd out the rest."""


class RandomViews:
    """Samples for the trainer, for a lifter that takes any length.

    The targets have the axes of a camera that is aimed at the pelvis, so they do not depend on where in the picture
    the person is.
    """

    replayable = False

    def __init__(
        self, performers: Iterable[Sequence[np.ndarray]], frame_rate: float, lifter: Lifter, device: torch.device
    ) -> None:
        """Each performer's clips are world joints, (frames, 17, 3) in metres with Z up, at `frame_rate`."""
        self.device = device
        clips: list[np.ndarray] = []
        windows, first = [], 0
        for own in performers:
            density = _WINDOWS_A_PERFORMER / math.sqrt(sum(map(len, own)))
            for clip in own:
                middles = np.arange(0, len(clip), 1 / density)
                windows.append(np.stack(np.broadcast_arrays(middles, first, len(clip) - 1), axis=1))
                clips.append(clip)
                first += len(clip)
        self._joints, self._windows = (
            torch.from_numpy(np.concatenate(parts, dtype=np.float32)).to(device) for parts in (clips, windows)
        )
        self._context, self._step = lifter.frames // 2, frame_rate / lifter.conventions.frame_rate
        self._time = torch.arange(_OUTPUT_FRAMES + 2 * self._context, device=device)[:, None, None]
        self._axes = torch.eye(3, device=device)[None, None]
        self._bodies, self._mistakes = Bodies(device), Mistakes(device)

    def __len__(self) -> int:
        return len(self._windows)

    def batch(self, indices: Tensor, mirrored: Tensor, noise: float = 0) -> tuple[Tensor, Tensor]:
        """Return windows in screen units, and their targets. `noise` is the largest level of the mistakes."""
        draws = Draws(len(indices), len(self._time), self.device)
        joints = self._motion(indices, draws)
        joints = torch.where(mirrored[:, None, None, None], mirror(joints), joints)
        level = noise * draws.uniform(-0.1, 1).clamp_min(0)
        poses, axes = self._bodies.varied(joints, draws), self._orientation(draws)
        poses, labelled = into(axes, poses), into(axes, self._mistakes.labelled(poses, level, draws))
        pelvis, focal_length = self._placement(into(axes, joints[:, :, :1]), draws)
        targets, placed = self._aimed_at(poses, pelvis), labelled + pelvis
        points = focal_length * placed[..., :2] / placed[..., 2:].clamp_min(0.3)
        points = self._mistakes.seen(points, targets[..., 2:], focal_length / pelvis[..., 2:], level, draws)
        return self._with_ends(points, targets, draws)

    def _motion(self, indices: Tensor, draws: Draws) -> Tensor:
        """Faster or slower, at times backwards, and turning round at the ends of the clip."""
        middle, first, last = self._windows[indices].T[..., None, None, None]
        speed = self._step * draws.normal(0.3).exp() * torch.where(draws.chance(0.15), -1, 1)
        position = last - ((middle + speed * (self._time - len(self._time) / 2)).remainder(2 * last) - last).abs()
        before = position.floor().minimum(last - 1)
        frames = (first + before).long().flatten(1)
        return self._joints[frames].lerp(self._joints[frames + 1], position - before)

    def _orientation(self, draws: Draws) -> Tensor:
        """The camera's axes in the world: mostly upright and from a little above, but at times tumbling."""
        x, y, z = self._axes.split(1, dim=2)
        tilt = torch.where(draws.chance(0.15), draws.uniform(-0.6, 1.2), 0.2 + draws.normal(0.22))
        axes = turned(self._axes, z * draws.normal(0.1))
        axes = turned(axes, -x * (math.pi / 2 + tilt))
        axes = turned(axes, z * (draws.uniform(0, 2 * math.pi) + draws.chance(0.2) * 0.5 * draws.drift(48)))
        # Stands in for what the recordings lack: lying, handstands and somersaults.
        tumble = draws.uniform(-math.pi, math.pi) + draws.chance(0.5) * draws.normal(0.12) * self._time
        return turned(axes, draws.chance(0.08) * tumble * normalize(x * draws.normal(1) + y * draws.normal(1), dim=-1))

    def _placement(self, path: Tensor, draws: Draws) -> tuple[Tensor, Tensor]:
        """The pelvis in camera space, anywhere in a picture of any shape, and the focal length in screen units."""
        distance = draws.uniform(math.log(1.8), math.log(12)).exp()
        half_view = draws.uniform(math.log(0.2), math.log(0.7)).exp()  # The tangent along the longer side.
        shape = draws.uniform(-0.6, 0.6).exp()
        half_view = half_view * torch.cat([shape, 1 / shape], dim=-1).clamp_max(1)
        aim = 0.4 * half_view * (draws.uniform(-1, 1, 1, 2) + draws.uniform(-1, 1, 1, 2))
        aim = aim + draws.chance(0.3) * 0.08 * draws.normal(1) * draws.drift(24, 1, 2)  # Held by hand.
        reach = 0.35 * distance
        path = (path - path.mean(1, keepdim=True)) * torch.where(draws.chance(0.3), draws.uniform(0, 1), 1)
        zoom = (draws.chance(0.1) * 0.1 * draws.drift(48)).exp()
        return distance * pad(aim, (0, 1), value=1) + reach * (path / reach).tanh(), zoom / half_view[..., :1]

    def _aimed_at(self, poses: Tensor, pelvis: Tensor) -> Tensor:
        """Turn camera-space `poses` by the least rotation that puts `pelvis` on the optical axis."""
        ray, forwards = normalize(pelvis, dim=-1), self._axes[:, :, 2:]
        between = ray + forwards
        return poses - between * dot(between, poses) / (1 + ray[..., 2:]) + 2 * forwards * dot(ray, poses)

    def _with_ends(self, points: Tensor, targets: Tensor, draws: Draws) -> tuple[Tensor, Tensor]:
        """Let clips begin and end within some windows. As in prediction, their end frames are then repeated."""
        middle, reach = len(self._time) // 2, len(self._time) / 2
        before, after = ((draws.uniform(0, 1) ** 2 * 24 * reach).long() for _ in range(2))
        frames = self._time.clamp(middle - before, middle + after)
        targets = targets.masked_fill(frames != self._time, torch.nan)
        return points.gather(1, frames.expand_as(points)), targets[:, self._context : -self._context]
