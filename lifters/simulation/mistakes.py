"""What estimators get wrong. Distances are metres at the person, and `level` runs from 0 (nothing) to about 1."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from lifters.simulation.bodies import ancestry, hip_axes
from lifters.simulation.draws import Draws, into
from lifters.windows import mirror
from posecore.skeletons import H36M, H36M_PARENTS

_JOINTS = len(H36M)
_THORAX, _NECK, _HEAD = H36M.indices(["thorax", "neck", "head"])
_SHOULDERS = H36M.indices(["left_shoulder", "right_shoulder"])


class Mistakes:
    def __init__(self, device: torch.device) -> None:
        def part(*names: str) -> Tensor:
            return torch.tensor([joint.endswith(names) for joint in H36M.joints], device=device)[:, None]

        self._legs, self._arms = part("knee", "ankle"), part("elbow", "wrist")
        self._hips, self._shoulders, self._face = part("hip"), part("shoulder"), part("neck", "head")
        self._outer = self._legs | self._arms | self._face
        self._parents = torch.tensor(H36M_PARENTS, device=device).clamp_min(0)
        self._opposite = torch.tensor(H36M.mirror, device=device)
        self._ancestry = ancestry(device)

    def labelled(self, poses: Tensor, level: Tensor, draws: Draws) -> Tensor:
        """Where an estimator holds the joints to be: steadily a little off, and often with COCO's neck and head."""
        thorax, neck, head = (poses[:, :, joint, None] for joint in (_THORAX, _NECK, _HEAD))
        shoulders = (poses[:, :, _SHOULDERS[0], None] + poses[:, :, _SHOULDERS[1], None]) / 2
        forwards, height = normalize(neck - (thorax + head) / 2, dim=-1), draws.uniform(0, 0.7)
        nose = neck.lerp(head, height) + forwards * draws.uniform(0, 0.07)
        eyes = nose + 0.3 * (head - neck)
        coco = torch.cat([poses[:, :, :_NECK], (nose + shoulders) / 2, eyes, poses[:, :, _HEAD + 1 :]], dim=2)
        both_sides = draws.normal(0.01, _JOINTS, 3)
        offsets = both_sides + mirror(both_sides) + draws.normal(0.012, _JOINTS, 3)
        offsets = offsets * level * (1 + 0.5 * self._hips) + self._face * draws.normal(0.015, _JOINTS, 3)
        return torch.where(draws.chance(0.7), coco, poses) + into(hip_axes(poses).mT, offsets)

    def seen(self, points: Tensor, depths: Tensor, metre: Tensor, level: Tensor, draws: Draws) -> Tensor:
        """Spoil the image `points`, in which a metre is `metre` long. `depths` are measured from the pelvis."""
        doubt = level * draws.normal(0.4, _JOINTS).exp() * (1 + (3 * depths).clamp(-0.15, 0.5))
        small = (
            draws.uniform(0.006, 0.024) * draws.normal(1, _JOINTS, 2)
            + draws.uniform(0.005, 0.028) * draws.drift(12, _JOINTS, 2)
            + draws.uniform(0.003, 0.018) * draws.drift(3, _JOINTS, 2)
            + draws.uniform(0.002, 0.014) * torch.randn_like(points)
        )
        # A wrong elbow or knee takes the rest of its limb with it.
        astray = draws.episodes(0.25 * level, 120, _JOINTS) * self._outer * draws.drift(10, _JOINTS, 2)
        points = points + metre * (doubt * small + self._from_bones(astray * draws.uniform(0.03, 0.16, _JOINTS)))
        return self._with_lost_joints(self._with_sides_confused(points, level, draws), draws)

    def _with_sides_confused(self, points: Tensor, level: Tensor, draws: Draws) -> Tensor:
        exchanged = (
            draws.episodes(0.2 * level, 30) & (self._legs | self._hips & draws.chance(0.5))
            | draws.episodes(0.1 * level, 30) & (self._arms | self._shoulders & draws.chance(0.5))
            | draws.episodes(0.1 * level, 20)
        )
        doubled = self._from_bones((draws.episodes(0.08 * level, 40, _JOINTS) & self._outer).float()) > 0
        return torch.where(exchanged | doubled, points.index_select(2, self._opposite), points)

    def _with_lost_joints(self, points: Tensor, draws: Draws) -> Tensor:
        """As `predict` stands in for a joint that is long out of sight: its bone stays as it was, or has no length."""
        lost = draws.chance(0.012, _JOINTS) | self._face & draws.chance(0.12) | self._legs & draws.chance(0.015)
        lost = (self._from_bones((lost & self._outer).float()) > 0).float()
        bones = points - points.index_select(2, self._parents)
        return points + self._from_bones(lost * (bones[:, :1] * draws.chance(0.6) - bones))

    def _from_bones(self, bones: Tensor) -> Tensor:
        return torch.einsum("jb,ntbc->ntjc", self._ancestry, bones)
