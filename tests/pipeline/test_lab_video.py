"""A lab's videos with non-square pixels, a mirroring tag or a pause."""

import cv2
import numpy as np
import pytest
import torch

from lifters import LIFTERS
from lifters.network import Conventions
from lifters.weights import new_lifter
from pipeline.datasets.footage import sequence_frames, sequence_frames_at
from pipeline.datasets.videos import check_footage
from pipeline.lifting import scoring
from pipeline.lifting.data import lifter_keypoints, training_set, usual_frame_rate
from pipeline.workspace import Workspace
from pipeline.workspace.storage import digest
from tests.media.ffmpeg import played
from tests.media.test_as_played import with_matrix
from tests.pipeline.made_runs import add_run, errors_of
from tests.pipeline.prediction.test_as_played import coco_options, squeezed
from tests.synthetic import CALIBRATION, CAMERA, MEASURED, motion, render, trc_text, write_lab, write_video

PIXELS = CAMERA.project(motion(30))
STORED = CALIBRATION.replace("160.0", "80.0").replace("[400.0, 0.0, 80.0]", "[200.0, 0.0, 40.0]")


def only_sequence(cli):
    return Workspace(cli.workspace).dataset.sequences[0]


@pytest.fixture(params=[STORED, CALIBRATION], ids=["stored", "shown"])
def anamorphic(request, cli, tmp_path):
    lab = write_lab(tmp_path / "lab", takes=1)
    squeezed(lab.parent / "take0.mp4").replace(lab.parent / "take0.mp4")
    (lab.parent / "calibration.toml").write_text(request.param)
    cli("prepare", "lab", lab)
    return lab


def test_either_calibration_gives_square_pixels_throughout(cli, anamorphic):
    truth, sequence = Workspace(cli.workspace).fresh_input("gt"), only_sequence(cli)
    screen = lifter_keypoints(truth, sequence, 2)
    np.testing.assert_allclose(screen[:, MEASURED], CAMERA.pixels_to_screen(PIXELS)[:, MEASURED], atol=1e-4)
    shown = played(sequence.video.path, "scale=iw*sar:ih:flags=bilinear")
    assert np.abs(np.array(list(sequence_frames(sequence)), int) - shown).mean() < 2
    overlay = cv2.imread(str(next(cli.workspace.glob("overlays/*.jpg"))))
    x, y = PIXELS[0, 6].round().astype(int)
    assert overlay.shape == (240, 3 * 160, 3) and overlay[y, x].argmax() == 0


def test_imports_in_either_pixels(cli, tmp_path, anamorphic):
    for width in (80, 160):
        np.save(tmp_path / "a.npy", pixels := PIXELS * (width / 160, 1))
        half = coco_options(tmp_path, pixels / 2, width // 2, 120)[1]
        for path in (tmp_path / "a.npy", half):
            cli("import", path, "--name", "tool", "--skeleton", "h36m", "--replace")
            imported = Workspace(cli.workspace).fresh_input("tool").read(only_sequence(cli))
            np.testing.assert_allclose(imported[..., :2], PIXELS, atol=1e-3)


def test_a_calibration_of_neither_size_is_refused(cli, anamorphic):
    (anamorphic.parent / "calibration.toml").write_text(CALIBRATION.replace("160.0", "120.0"))
    assert "160x240, stored as 80x240" in cli.refuses("prepare", "lab", anamorphic)


def test_a_published_video_stays_in_stored_pixels(cli, anamorphic):
    sequence = only_sequence(cli).model_copy(update={"stretch": (1, 1), "camera": CAMERA.stretched(0.5, 1)})
    check_footage(sequence.video.path, sequence)
    assert next(sequence_frames(sequence)).shape == next(sequence_frames_at(sequence, [9])).shape == (240, 80, 3)


@pytest.mark.parametrize(("matrix", "kept"), [((1, 0, 0, 1), True), ((-1, 0, 0, -1), True), ((-1, 0, 0, 1), False)])
def test_only_a_misread_video_loses_the_key_of_earlier_releases(cli, tmp_path, matrix, kept):
    lab = write_lab(tmp_path / "lab", takes=1)
    with_matrix(lab.parent / "take0.mp4", matrix)
    assert ("mirrored" not in cli("prepare", "lab", lab)) == kept
    each = only_sequence(cli)
    assert (
        each.footage_key == digest(each.name, each.camera.model_dump(), 50.0, each.motion, each.video.sha256)
    ) == kept


@pytest.mark.parametrize("rate", [25, 50, 100])
def test_a_pause_is_neither_trained_on_nor_lifted_across(cli, tmp_path, monkeypatch, rate):
    lab, filmed = write_lab(tmp_path / "lab", frames=1), np.r_[0:11, 150:161]
    for take in range(2):
        (lab.parent / f"take{take}.trc").write_text(trc_text(motion(161)))
        write_video(lab.parent / f"take{take}.mp4", render(motion(161)[filmed]), milliseconds=(20 * filmed).tolist())
    assert "pause for up to 2.8 s" in cli("prepare", "lab", lab)
    truth = Workspace(cli.workspace).fresh_input("gt")
    assert usual_frame_rate(truth.split) == pytest.approx(50)
    lifter = new_lifter(LIFTERS["jointformer-mini"], 2, conventions=Conventions(frame_rate=rate, training_data="none"))
    assert len(training_set(truth, lifter, torch.device("cpu"))) == 2 * (rate // 5 + 1)
    seen = []
    monkeypatch.setattr(lifter, "forward", lambda windows: seen.append(len(windows)) or windows[..., [0, 1, 1]])
    poses = scoring.lifted_poses(lifter, truth)
    assert seen == [rate // 5 + 1] * 4, "each side alone, plain and mirrored"
    screen = lifter_keypoints(truth, truth.dataset.tested[0], 2)
    np.testing.assert_allclose(poses[..., :2], screen - screen[:, :1], atol=0.003)
    assert np.flatnonzero(np.isnan(errors_of(add_run(Workspace(cli.workspace), "gt", 0, poses), "mpjve"))).tolist() == [
        0,
        11,
    ]
