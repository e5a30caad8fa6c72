import json

import numpy as np
import pytest

from pipeline.formats.matching import match_sequences
from pipeline.workspace import Workspace
from posecore import UserError
from posecore.skeletons import BODY_25B, COCO, H36M, LIMB_JOINTS
from tests.posecore.test_checkpoints import Trap
from tests.synthetic import add_input, read_input, shifted, write_keypoints, write_lab

LIMBS = H36M.indices(LIMB_JOINTS)


def in_skeleton(truth, skeleton):
    points = np.repeat(truth[:, 10:11], len(skeleton), axis=1)
    points[:, skeleton.indices(LIMB_JOINTS)] = truth[:, LIMBS]
    return np.dstack([points, np.full(points.shape[:2], 0.5)])


def test_a_round_trip_keeps_the_skeleton_scores_and_gaps(h36m, tmp_path):
    def make(truth, sequence):
        points = np.concatenate([in_skeleton(truth, COCO)] * 2)  # Surplus frames are cut from the end.
        points[3] = np.nan
        return points

    sides = {"keypoints_symmetry": [list(range(1, 17, 2)), list(range(2, 17, 2))]}
    h36m("import", write_keypoints(h36m, tmp_path / "in.npz", make, sides), "--name", "a")
    assert "NaN" in h36m("export", "a", "--format", "videopose3d", "--out", tmp_path / "out.npz")
    before, after = (np.load(tmp_path / name, allow_pickle=True) for name in ("in.npz", "out.npz"))
    assert after["metadata"].item() == {"layout_name": "coco", "num_joints": 17, **sides}
    for camera in range(4):
        views = [each["positions_2d"].item()["S9"]["Walking"][camera] for each in (before, after)]
        np.testing.assert_array_equal(views[0][:70], views[1])
    h36m("import", tmp_path / "out.npz", "--name", "b")
    np.testing.assert_array_equal(read_input(h36m, "a")[0], read_input(h36m, "b")[0])


@pytest.mark.parametrize(
    ("make", "metadata", "cause"),
    [
        (lambda truth, _: truth[:-1], None, "39 frames, but the sequence has 40"),
        (lambda truth, _: truth / 1000, None, "normalised"),
        (lambda truth, _: truth * 9, None, "far outside"),
        (lambda truth, _: truth[:, :16], None, "has 16 joints"),
        (lambda truth, _: truth * np.nan, None, "nobody"),
        (lambda truth, _: truth, {}, "--skeleton; with 17 joints: h36m, coco"),
        (lambda truth, _: in_skeleton(truth, COCO), None, "Use --skeleton coco"),
    ],
)
def test_wrong_keypoints_are_refused(h36m, tmp_path, make, metadata, cause):
    assert cause in h36m.refuses("import", write_keypoints(h36m, tmp_path / "a.npz", make, metadata), "--name", "a")


def test_wrong_files_are_refused(h36m, tmp_path):
    path = tmp_path / "a.npz"
    assert "does not exist" in h36m.refuses("import", path, "--name", "a")
    assert "not `positions_2d`" in h36m.refuses("import", tmp_path / "data_3d_h36m.npz", "--name", "a")
    np.savez(path, positions_2d={"S1": {}})
    assert "lacks S1/Sitting 1" in h36m.refuses("import", path, "--name", "a")
    np.savez(path, positions_2d={"S1": Trap(tmp_path / "ran")})
    assert "only plain containers" in h36m.refuses("import", path, "--name", "a")
    assert not (tmp_path / "ran").exists()


def test_a_name_in_use_needs_replace_and_the_old_input_is_kept(h36m, tmp_path):
    add_input(h36m, "a", shifted(1))
    old = Workspace(h36m.workspace).fresh_input("a").folder
    before = h36m.files()
    assert "already" in add_input(h36m, "a", shifted(1))
    assert h36m.files() == before
    write_keypoints(h36m, tmp_path / "2d.npz", shifted(2))
    for name, cause in (("a", "--replace"), ("GT", "ground truth"), ("a,b", "commas")):
        assert cause in h36m.refuses("import", tmp_path / "2d.npz", "--name", name)
    assert str(old) in add_input(h36m, "a", shifted(5), "--replace")
    assert Workspace(h36m.workspace).fresh_input("a").errors_2d("test") == pytest.approx(5, abs=1e-3)
    assert len(list(old.glob("*.npy"))) >= 24


def write_openpose(cli, folder, people, name=lambda frame: f"{frame}.json"):
    dataset = Workspace(cli.workspace).dataset
    for sequence in dataset.sequences:
        clip = folder / f"{sequence.video.path.stem}_json"
        clip.mkdir(parents=True)
        for frame, subject in enumerate(in_skeleton(dataset.pixels(sequence), BODY_25B)):
            if (found := people(frame, subject)) is not None:
                rows = [{"pose_keypoints_2d": each.ravel().tolist()} for each in found]
                (clip / name(frame)).write_text(json.dumps({"people": rows}))
    return folder


def test_openpose_frames_stay_in_place_and_the_subject_is_followed(cli, tmp_path):
    def people(frame, subject):
        bystander = subject + np.array([110, 0, 0.4])
        if frame == 1:
            subject[BODY_25B.joints.index("left_wrist")] = 0
        return {4: None, 5: [], 6: [bystander], 11: None}.get(frame, [bystander, subject][:: 1 if frame % 2 else -1])

    cli("prepare", "lab", write_lab(tmp_path / "lab", frames=12))
    folder = write_openpose(cli, tmp_path / "json", people)
    assert "body-25, body-25b" in cli.refuses("import", folder, "--name", "a")
    assert "Use --skeleton body-25b" in cli.refuses("import", folder, "--name", "a", "--skeleton", "BODY_25")
    cli("import", folder, "--name", "a", "--skeleton", "BODY_25B")
    keypoints, truth = read_input(cli, "a")
    truth[[4, 5, 6, 11]] = truth[1, H36M.joints.index("left_wrist")] = np.nan
    np.testing.assert_allclose(keypoints[:, LIMBS, :2], truth[:, LIMBS], atol=1e-3)
    (folder / "take1_json" / "3.json").write_text('{"people": [')
    assert "3.json cannot be read" in cli.refuses("import", folder, "--name", "b", "--skeleton", "body-25b")


def test_openpose_files_named_after_images_from_1(cli, tmp_path):
    cli("prepare", "lab", write_lab(tmp_path / "lab", frames=5))
    folder = write_openpose(
        cli, tmp_path / "json", lambda _, subject: [subject], lambda frame: f"img_{frame + 1:06}_keypoints.JSON"
    )
    cli("import", folder, "--name", "a", "--skeleton", "body-25b")
    keypoints, truth = read_input(cli, "a")
    np.testing.assert_allclose(keypoints[:, LIMBS, :2], truth[:, LIMBS], atol=1e-3)


def test_names_are_matched_whole_or_not_at_all(h36m, tmp_path):
    sequences = Workspace(h36m.workspace).dataset.sequences
    names = [f"{each.subject.lower()}/{each.take}.{each.camera.name}_json" for each in sequences]
    assert match_sequences(tmp_path, sorted(names), sequences) == names
    with pytest.raises(UserError, match="clearly named after S1/Sitting 1/54138969"):
        match_sequences(tmp_path, names[1:], sequences)
    with pytest.raises(UserError, match="clearly named"):
        match_sequences(tmp_path, [each.camera.name for each in sequences[:4]], sequences)
