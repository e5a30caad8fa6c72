"""Errors of 3D poses. Each takes `prediction` and `target` as (..., joints, 3) and gives a value per frame (...).

Distances come back in the unit that went in. `pck` and `auc` expect metres and give percentages.
"""

import torch
from torch import Tensor


def joint_errors(prediction: Tensor, target: Tensor) -> Tensor:
    """Euclidean distance of each joint: (..., joints)."""
    if prediction.shape != target.shape:
        raise ValueError(f"The prediction is {tuple(prediction.shape)} but the target is {tuple(target.shape)}.")
    return torch.linalg.vector_norm(prediction - target, dim=-1)


def mpjpe(prediction: Tensor, target: Tensor) -> Tensor:
    """Mean per-joint position error."""
    return joint_errors(prediction, target).mean(-1)


def _inner(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum((-2, -1), keepdim=True)


def _squared_size(pose: Tensor) -> Tensor:
    # A pose collapsed to a point then gets scale 0, not NaN.
    return _inner(pose, pose).clamp_min(torch.finfo(pose.dtype).tiny)


def scaled(prediction: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Both, after the best scale for each frame."""
    return prediction * (_inner(prediction, target) / _squared_size(prediction)), target


def aligned(prediction: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Both, after the best scale, rotation and shift for each frame (Procrustes), never a reflection."""
    prediction = prediction - prediction.mean(-2, keepdim=True)
    target = target - target.mean(-2, keepdim=True)
    left, _, right = torch.linalg.svd(prediction.mT @ target)
    handedness = torch.linalg.det(left @ right).sign()[..., None, None]
    rotation = torch.cat([left[..., :2], left[..., 2:] * handedness], dim=-1) @ right
    return scaled(prediction @ rotation, target)


def n_mpjpe(prediction: Tensor, target: Tensor) -> Tensor:
    return mpjpe(*scaled(prediction, target))


def p_mpjpe(prediction: Tensor, target: Tensor) -> Tensor:
    return mpjpe(*aligned(prediction, target))


def mpjve(prediction: Tensor, target: Tensor) -> Tensor:
    """Mean per-joint velocity error: (..., frames, joints, 3) -> (..., frames - 1), per step between frames."""
    return mpjpe(prediction.diff(dim=-3), target.diff(dim=-3))


def pck(prediction: Tensor, target: Tensor, threshold: float = 0.150) -> Tensor:
    """Percentage of joints whose error is strictly below `threshold`."""
    return 100 * (joint_errors(prediction, target) < threshold).to(prediction.dtype).mean(-1)


def auc(prediction: Tensor, target: Tensor) -> Tensor:
    """Mean PCK over the thresholds 0, 5, ... 150 mm. Nothing is below 0, so a perfect pose scores 96.77."""
    thresholds = torch.arange(0, 151, 5, dtype=prediction.dtype, device=prediction.device) / 1000
    not_met = torch.bucketize(joint_errors(prediction, target).contiguous(), thresholds, right=True)
    return 100 * (1 - not_met.to(prediction.dtype).mean(-1) / len(thresholds))
