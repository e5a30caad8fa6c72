"""The metrics of the tables, for each frame and joint of one sequence: `Lifted` -> (frames, 17), in mm or %."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from posecore import metrics


@dataclass(frozen=True)
class Lifted:
    """One sequence. Poses are (frames, 17, 3) in camera space, in metres from the pelvis."""

    poses: np.ndarray
    truth: np.ndarray
    """NaN where there is no label."""
    found: np.ndarray
    """(frames, 17): whether the input had the joint."""
    starts: list[int]
    """The first frame, and each one after a pause in the video."""

    @cached_property
    def tensors(self) -> tuple[Tensor, Tensor]:
        """The poses, and the truth with 0 for NaN."""
        return torch.tensor(self.poses), torch.from_numpy(np.ascontiguousarray(np.nan_to_num(self.truth)))


def _millimetres(prediction: Tensor, target: Tensor) -> np.ndarray:
    return 1000 * metrics.joint_errors(prediction, target).numpy()


def mpjpe(lifted: Lifted) -> np.ndarray:
    return _millimetres(*lifted.tensors)


def p_mpjpe(lifted: Lifted) -> np.ndarray:
    return _millimetres(*metrics.aligned(*lifted.tensors))


def n_mpjpe(lifted: Lifted) -> np.ndarray:
    return _millimetres(*metrics.scaled(*lifted.tensors))


def mpjve(lifted: Lifted) -> np.ndarray:
    """A velocity belongs to the later of its two frames, and needs both."""
    errors = np.full(lifted.found.shape, np.nan, np.float32)
    errors[1:] = _millimetres(*(each.diff(dim=0) for each in lifted.tensors))
    errors[1:][np.isnan(lifted.truth[:-1]).any(axis=(1, 2))] = np.nan
    errors[lifted.starts] = np.nan
    return errors


def pck(lifted: Lifted) -> np.ndarray:
    poses, truth = lifted.tensors
    return metrics.pck(poses[:, :, None], truth[:, :, None]).numpy()


def auc(lifted: Lifted) -> np.ndarray:
    poses, truth = lifted.tensors
    return metrics.auc(poses[:, :, None], truth[:, :, None]).numpy()


def coverage(lifted: Lifted) -> np.ndarray:
    return np.float32(100) * lifted.found
