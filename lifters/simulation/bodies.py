"""New people and poses from recorded ones: other proportions, limbs turned a little, and limbs of other clips."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from lifters.simulation.draws import Draws, dot, into, turned
from posecore.skeletons import H36M, H36M_PARENTS

# Metres from each joint's parent in an adult of about 1.72 m, and the relative deviation among people and among
# estimators, which disagree most on where hips and shoulders are.
_BONES = {
    "pelvis": (0.0, 0.0),
    "hip": (0.105, 0.17),
    "knee": (0.42, 0.06),
    "ankle": (0.415, 0.06),
    "spine": (0.27, 0.07),
    "thorax": (0.265, 0.07),
    "neck": (0.125, 0.15),
    "head": (0.125, 0.1),
    "shoulder": (0.18, 0.11),
    "elbow": (0.28, 0.08),
    "wrist": (0.245, 0.08),
}
_RIGHT_HIP, _LEFT_HIP, _SPINE, _THORAX, _LEFT_SHOULDER, _RIGHT_SHOULDER = H36M.indices(
    ["right_hip", "left_hip", "spine", "thorax", "left_shoulder", "right_shoulder"]
)


def ancestry(device: torch.device) -> Tensor:
    """(17, 17): 1 where the column's bone lies between the pelvis and the row's joint."""
    paths = torch.eye(len(H36M))
    for joint, parent in list(enumerate(H36M_PARENTS))[1:]:
        paths[joint] += paths[parent]
    return paths.to(device)


def body_axes(sideways: Tensor, upwards: Tensor) -> Tensor:
    """(batch, frames, 3, 3): rows to the person's left, back and up."""
    left = normalize(sideways, dim=-1)
    up = normalize(upwards - left * dot(left, upwards), dim=-1)
    return torch.stack([left, torch.linalg.cross(up, left), up], dim=2)


def hip_axes(bones: Tensor) -> Tensor:
    """The axes of the hips, from bones or from joints that are measured from the pelvis."""
    return body_axes(bones[:, :, _LEFT_HIP] - bones[:, :, _RIGHT_HIP], bones[:, :, _SPINE])


class Bodies:
    def __init__(self, device: torch.device) -> None:
        table = torch.tensor([_BONES[joint.rpartition("_")[2]] for joint in H36M.joints], device=device)
        self._lengths, self._deviations = table[:, :1], table[:, 1:]
        self._parents = torch.tensor(H36M_PARENTS, device=device).clamp_min(0)
        self._twins = torch.tensor([min(pair) for pair in enumerate(H36M.mirror)], device=device)
        self._ancestry = ancestry(device)

    def varied(self, joints: Tensor, draws: Draws) -> Tensor:
        """World joints -> poses from the pelvis, all of one overall size: a picture does not tell a person's."""
        bones = normalize(joints - joints.index_select(2, self._parents), dim=-1)
        hips = hip_axes(bones)
        chest = body_axes(bones[:, :, _LEFT_SHOULDER] - bones[:, :, _RIGHT_SHOULDER], bones[:, :, _THORAX])
        for first, axes, turn, borrowed in (
            (_RIGHT_HIP + 1, hips, 0.14, 0.1),
            (_LEFT_HIP + 1, hips, 0.14, 0.1),
            (_THORAX + 1, chest, 0.15, 0.3),
            (_LEFT_SHOULDER + 1, chest, 0.25, 0.35),
            (_RIGHT_SHOULDER + 1, chest, 0.25, 0.35),
        ):
            limb = into(axes, bones[:, :, first : first + 2])
            limb = torch.where(draws.chance(borrowed), limb.roll(first, dims=0), limb)
            limb = turned(limb, draws.uniform(0, 1.5) * (draws.normal(turn, 1, 3) + turn / 2 * draws.drift(24, 1, 3)))
            bones[:, :, first : first + 2] = into(axes.mT, limb)
        bones = normalize(bones + into(hips.mT, draws.normal(0.06, len(H36M), 3)), dim=-1)
        build = draws.normal(1, len(H36M)).index_select(2, self._twins) + draws.normal(0.3, len(H36M))
        lengths = self._lengths * (self._deviations * build).exp()
        bones = bones * lengths * (self._lengths.sum() / lengths.sum(2, keepdim=True))
        return torch.einsum("jb,ntbc->ntjc", self._ancestry, bones)
