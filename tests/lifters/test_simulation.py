"""The shipped lifter's training data, and its weights."""

import numpy as np
import pytest
import torch

import lifters
from lifters.registry import SHIPPED_LIFTER, SHIPPED_WEIGHTS
from lifters.simulation.views import RandomViews
from pipeline.prediction.rebuild import HELD_OUT, rebuild
from posecore import metrics
from posecore.skeletons import H36M, LIMB_JOINTS
from tests.shared import shared
from tests.synthetic import motion

LIMBS = H36M.indices(LIMB_JOINTS)


def batch(clips, lifter, noise=0):
    views = RandomViews([clips], 50, lifter, torch.device("cpu"))
    torch.manual_seed(0)
    indices = torch.randint(len(views), (64,))
    return views.batch(indices, indices % 2 == 1, noise)


def test_targets_are_upright_people_who_look_like_their_keypoints():
    lifter = lifters.create(SHIPPED_LIFTER)
    windows, targets = batch([motion(200), motion(20, seed=1)], lifter)
    keypoints, poses = windows[:, windows.shape[1] // 2], targets[:, targets.shape[1] // 2]
    shapes = [each[:, LIMBS, :2] - each[:, LIMBS, :2].mean(1, keepdim=True) for each in (keypoints, poses)]
    assert torch.cosine_similarity(*(each.flatten(1) for each in shapes)).median() > 0.99
    pose = dict(zip(H36M.joints, poses.unbind(1), strict=True))
    assert (pose["left_knee"] - pose["left_hip"]).norm(dim=-1).mean() == pytest.approx(0.42, abs=0.02)
    assert pose["head"][:, 1].median() < -0.6
    # Left, up and forwards keep their handedness, mirrored or not.
    forwards = torch.linalg.cross(pose["left_hip"] - pose["right_hip"], pose["thorax"])
    assert (((pose["neck"] - (pose["thorax"] + pose["head"]) / 2) * forwards).sum(-1) > 0).float().mean() > 0.9


def test_the_shipped_weights_are_small_credited_and_good_on_a_held_out_performer():
    lifter = lifters.load(SHIPPED_LIFTER, SHIPPED_WEIGHTS)
    assert SHIPPED_WEIGHTS.stat().st_size <= 5_000_000
    assert "mocap.cs.cmu.edu" in lifter.conventions.licence
    with np.load(shared(f"data/cmu/{HELD_OUT[-1]}.npz")) as clips, torch.no_grad():
        windows, targets = batch([clip / 1000 for clip in clips.values()], lifter, noise=0.75)
        known = ~targets[:, :, 0, 0].isnan()
        assert metrics.p_mpjpe(lifter(windows)[known][:, LIMBS], targets[known][:, LIMBS]).mean() < 0.055


def test_the_rebuild_never_trains_on_the_held_out_performers(tmp_path):
    for seed in (1, 2):
        np.savez(tmp_path / "cmu_001.npz", walk=motion(60))
        np.savez(tmp_path / f"{HELD_OUT[0]}.npz", walk=motion(60, seed))
        rebuild(tmp_path, tmp_path / f"{seed}.safetensors", steps=2, batch_size=4, device="cpu")
    assert (tmp_path / "1.safetensors").read_bytes() == (tmp_path / "2.safetensors").read_bytes()
    assert (tmp_path / "1.safetensors").stat().st_size <= 5_000_000
