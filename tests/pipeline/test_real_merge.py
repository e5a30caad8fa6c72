"""`robust` on real estimators and real video."""

from itertools import combinations

import numpy as np
import pytest

from pipeline.workspace import Workspace
from pipeline.workspace.inputs import errors_2d
from posecore.skeletons import H36M
from tests.shared import ROOT, shared
from tests.synthetic import add_input

MODELS = ["blazepose-lite", "blazepose-full", "blazepose-heavy"]
CAMERAS = (1, 2, 3, 4)


def prepare(cli, training_cameras):
    """A take for each camera, so that another split keeps the keypoints."""
    folder = shared("data/video/pose2sim_single")
    (motion,), lab = folder.glob("*_filt_butterworth.trc"), cli.workspace.parent / "lab.toml"
    text = f"calibration = '{folder}/Calib_qualisys.toml'\n"
    for camera in CAMERAS:
        split = "train" if camera in training_cameras else "test"
        text += f"[[takes]]\nsubject = 'P1'\naction = 'balance'\nsplit = '{split}'\nmotion = '{motion}'\n"
        text += f"axes = ['z', 'x', 'y']\nvideos.cam_0{camera} = '{folder}/cam0{camera}.mp4'\n"
    lab.write_text(text)
    cli("prepare", "lab", lab)


def damaged(keypoints):
    keypoints[20:35, 1:7] = keypoints[20:35, H36M.mirror[1:7]]
    keypoints[50:60, :, 0] += 100
    keypoints[80:85] = np.nan
    return keypoints


@pytest.mark.slow
def test_robust_beats_the_best_member_over_all_six_splits_of_the_cameras(cli):
    prepare(cli, (1, 2))
    cli("extract", "--model", ",".join(MODELS), "--weights", ROOT / ".cache/blazepose", "--detector", "gt")
    heavy = Workspace(cli.workspace).fresh_input("blazepose-heavy")
    add_input(cli, "damaged", lambda _, sequence: damaged(heavy.h36m(sequence)))
    ratios = {"robust": [], "average": []}
    for training_cameras in combinations(CAMERAS, 2):
        prepare(cli, training_cameras)
        workspace = Workspace(cli.workspace)
        members = [workspace.fresh_input(name) for name in (*MODELS, "damaged")]
        best = min(members, key=lambda each: errors_2d([each], "train").mean())
        for strategy, found in ratios.items():
            cli("merge", "--strategy", strategy, "--members", ",".join(each.name for each in members))
            found.append(errors_2d([workspace.fresh_input(strategy)], "test").mean() / errors_2d([best], "test").mean())
    for strategy, found in ratios.items():
        print(f"{strategy} / the best member: {np.round(found, 3)}, mean {np.mean(found):.3f}")
    assert max(ratios["robust"]) <= 1.03
    assert np.mean(ratios["robust"]) <= 0.95
