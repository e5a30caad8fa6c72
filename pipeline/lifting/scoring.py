"""A lifter's poses and errors on every test frame."""

from collections.abc import Callable

import numpy as np
import torch

from lifters.network import Lifter
from pipeline.datasets.protocols import pck_joints
from pipeline.lifting.data import lifted, unpaused
from pipeline.workspace.dataset import Sequence, has_ground_truth
from pipeline.workspace.inputs import Input, share_found
from posecore import metrics
from posecore.errors import UserError
from posecore.series import fill_gaps
from results.scores import FRAME_METRICS

SCREEN_OUTPUT_REMARK = (
    "the weights predict in pixel space, and the ground truth's pelvis depth gave the scale to camera space, "
    "so this is not comparable with the others"
)


def score(lifter: Lifter, input_: Input, advance: Callable[[int], None]) -> tuple[np.ndarray, np.ndarray]:
    """Return poses (frames, 17, 3) and errors (frames, FRAME_METRICS), for the test sequences in order."""
    dataset, poses, errors = input_.dataset, [], []
    for sequence in dataset.split("test"):
        predicted = lifted(lifter, input_, sequence)
        if not np.isfinite(predicted).all():
            raise UserError(f"{lifter.name} gives NaN on {sequence.name} of '{input_.name}'. Check its weights.")
        if lifter.conventions.output == "screen":
            predicted = _into_camera_space(predicted, dataset.joints(sequence)[:, :1], sequence)
        poses.append(predicted.astype(np.float32))
        errors.append(_frame_errors(poses[-1], input_, sequence))
        advance(sequence.frames)
    return np.concatenate(poses), np.concatenate(errors)


def _into_camera_space(offsets: np.ndarray, pelvis: np.ndarray, sequence: Sequence) -> np.ndarray:
    """Undo the perspective of screen-unit `offsets` from the pelvis, given where the pelvis really is."""
    pelvis = fill_gaps(pelvis, np.ones((1, 3)))
    focal_x, focal_y = sequence.camera.focal_length
    angles = offsets * (sequence.camera.width / 2) / (focal_x, focal_y, focal_x)
    return (pelvis / pelvis[..., 2:] + angles * (1, 1, 0)) * pelvis[..., 2:] * (1 + angles[..., 2:]) - pelvis


def _frame_errors(predicted: np.ndarray, input_: Input, sequence: Sequence) -> np.ndarray:
    dataset = input_.dataset
    truth = dataset.poses(sequence)
    known = has_ground_truth(truth)
    pair = torch.from_numpy(predicted), torch.from_numpy(np.ascontiguousarray(np.nan_to_num(truth)))
    columns = {name: 1000 * getattr(metrics, name)(*pair).numpy() for name in ("mpjpe", "p_mpjpe", "n_mpjpe")}
    # A velocity belongs to the later of its two frames, and needs both.
    columns["mpjve"] = np.append(np.nan, np.where(known[:-1], 1000 * metrics.mpjve(*pair).numpy(), np.nan))
    columns["mpjve"][[part.start for part in unpaused(dataset, sequence)]] = np.nan
    counted = [poses[:, pck_joints(dataset)] for poses in pair]
    columns |= {name: getattr(metrics, name)(*counted).numpy() for name in ("pck", "auc")}
    columns["coverage"] = 100 * share_found(input_.h36m(sequence))
    errors = np.stack([columns[name] for name in FRAME_METRICS], axis=1, dtype=np.float32)
    errors[~dataset.scored(sequence)] = np.nan
    return errors
