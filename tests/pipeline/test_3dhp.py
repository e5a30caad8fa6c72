"""`prepare 3dhp`, and the data set's own protocol."""

import json
import pickle
import re
import shutil

import h5py
import numpy as np
import pytest

from pipeline.datasets.footage import sequence_frames
from pipeline.workspace import Workspace
from pipeline.workspace.inputs import errors_2d
from posecore import UserError
from tests import synthetic, trees
from tests.pipeline.made_runs import errors_of, poses_of
from tests.shared import shared
from tests.synthetic import CAMERA, motion

QUICK = ("--lifter", "jointformer-mini", "--steps", 1, "--seeds", 1, "--batch-size", 4)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return trees.write_3dhp(tmp_path_factory.mktemp("3dhp"), frames=6, training=True)


@pytest.fixture
def test_set(original, tmp_path):
    return shutil.copytree(original / "mpi_inf_3dhp_test_set", tmp_path / "test_set")


def test_true_size_projects_and_universal_size_is_scored(cli, original):
    cli("prepare", "3dhp", original)
    dataset = Workspace(cli.workspace).dataset
    sequence, joints = dataset.tested[1], motion(8, 2)
    seen, valid = CAMERA.world_to_camera(joints), [1, 4, 7]
    np.testing.assert_allclose(dataset.pixels(sequence), CAMERA.project(joints), atol=0.01)
    assert np.flatnonzero(dataset.scored(sequence)).tolist() == valid
    expected = trees.UNIVERSAL_SCALE * (seen - seen[:, :1])
    np.testing.assert_allclose(dataset.poses(sequence)[valid], expected[valid], atol=1e-5)
    for image, pixels in zip(sequence_frames(sequence), dataset.pixels(sequence), strict=True):
        x, y = pixels[3].round().astype(int)  # An ankle, which moves.
        assert image[y, x, 0] > 200 > 60 > image[y, x, 2]
    trained = dataset.final.train
    assert [each.camera.name for each in trained[:8]] == [f"cam{index}" for index in (0, 1, 2, 4, 5, 6, 7, 8)]
    assert [(each.take, each.frame_rate) for each in trained[::8]] == [("Seq1", 25), ("Seq2", 50)]
    np.testing.assert_allclose(
        dataset.pixels(trained[3]), trees.mpi_training_camera(4).project(motion(6, 11)), atol=0.02
    )


def test_the_scores_are_the_official_ones(cli, original, monkeypatch):
    """Predictions with known errors, scored again as the data set's MATLAB code does, from its own files."""
    cli("prepare", "3dhp", original)
    errors, answers = [], []
    for number in range(1, 7):
        with h5py.File(original / f"mpi_inf_3dhp_test_set/TS{number}/annot_data.mat") as file:
            truth, valid = file["univ_annot3"][:, 0], file["valid_frame"][:, 0] == 1
        noise = np.random.default_rng(number).normal(0, 25 * number, truth.shape)
        noise[:, 14], noise[~valid] = 0, 5000
        errors.append(np.linalg.norm(noise[valid], axis=-1))
        order = [trees.MPI_17.index(joint) for joint in trees.H36M.joints]
        answers.append((truth - truth[:, 14:15] + noise)[:, order] / 1000)
    monkeypatch.setattr("pipeline.lifting.data.predict", lambda _, keypoints, rate: answers[len(keypoints) - 7])
    cli("lift", *QUICK)

    def pck(errors, threshold=150):
        return 100 * (errors < threshold).mean()

    def auc(errors):
        return np.mean([pck(errors, threshold) for threshold in range(0, 151, 5)])

    pooled = np.concatenate(errors)
    settings = [pck(np.concatenate(errors[first : first + 2])[:, :14]) for first in (0, 2, 4)]
    official = [pck(pooled[:, :14]), auc(pooled[:, :14])]
    (row,) = synthetic.read_csv(cli, "3dhp.csv")
    assert list(row)[3:6] == ["GS", "noGS", "Outdoor"]
    expected = [*settings, *official, pck(pooled), auc(pooled), pooled.mean()]
    assert list(map(float, list(row.values())[3:-1])) == pytest.approx(expected, abs=0.01)
    (row,) = synthetic.read_csv(cli, "scores.csv")
    assert [float(row[name]) for name in ("pck", "auc", "mpjpe")] == pytest.approx([*official, pooled.mean()], abs=0.06)


def test_a_lifter_from_another_data_set_is_scored_and_its_row_says_so(h36m, test_set, tmp_path):
    h36m("lift", *QUICK)
    weights = shutil.copy(Workspace(h36m.workspace).runs()[0].final.weights, tmp_path)
    h36m.workspace = tmp_path / "second"
    assert "lift --weights" in h36m("prepare", "3dhp", test_set)
    assert "no train split" in h36m.refuses("lift")
    h36m("lift", "--weights", weights)
    first = Workspace(h36m.workspace)
    assert "trained on Human3.6M" in (first.report.folder / "table.md").read_text()
    assert "trained on Human3.6M" in synthetic.read_csv(h36m, "3dhp.csv")[0]["Remark"]

    for path in test_set.glob("*/annot_data.mat"):
        with h5py.File(path, "r+") as file:
            for key in ("annot3", "univ_annot3"):
                file[key][...] *= 1.1
    h36m.workspace = tmp_path / "enlarged"
    h36m("prepare", "3dhp", test_set)
    h36m("lift", "--weights", weights)
    (before,), (after,) = first.runs(), Workspace(h36m.workspace).runs()
    np.testing.assert_allclose(
        poses_of(after), poses_of(before), atol=1e-4, err_msg="the labels must not give the scale"
    )
    assert np.nanmean(errors_of(after)) != pytest.approx(np.nanmean(errors_of(before)), abs=1)


def test_2d_errors_count_only_valid_frames(cli, test_set):
    cli("prepare", "3dhp", test_set)
    shifts = np.array([[[9, 0]], [[2, 0]], [[9, 0]]])
    synthetic.add_input(cli, "a", lambda truth, _: truth + np.resize(shifts, (len(truth), 1, 2)))
    np.testing.assert_allclose(errors_2d([Workspace(cli.workspace).fresh_input("a")], "test"), 2, atol=1e-3)


def test_extract_reads_the_images(cli, test_set):
    cli("prepare", "3dhp", test_set, "--subjects", "TS1")
    cli("extract", "--model", "vitpose-mini", "--detector", "gt")
    keypoints, truth = synthetic.read_input(cli, "vitpose-mini")
    assert keypoints.shape == (7, 17, 3)
    assert np.abs(keypoints[..., :2].mean(axis=1) - truth.mean(axis=1)).max() < 80


def test_a_missing_or_cut_image_shifts_nothing(cli, test_set):
    (test_set / "TS1/imageSequence/img_000003.jpg").unlink()
    cut = test_set / "TS2/imageSequence/img_000005.jpg"
    cut.write_bytes(cut.read_bytes()[:-200])
    assert "img_000003.jpg is missing" in cli("prepare", "3dhp", test_set)
    dataset = Workspace(cli.workspace).dataset
    first, second = dataset.record.sequences[:2]
    assert first.video is None
    assert first not in dataset.sequences
    with pytest.raises(UserError, match=r"img_000005\.jpg is cut"):
        list(sequence_frames(second))


def test_mistakes_are_named(cli, test_set, tmp_path):
    assert "vcai.mpi-inf.mpg.de" in cli.refuses("prepare", "3dhp", tmp_path / "nowhere")
    path, labels = test_set / "TS1/annot_data.mat", trees.mpi_labels(motion(4), trees.MPI_17)
    for changes, valid, cause in (
        ({}, [0] * 4, "no valid frame"),
        ({"annot2": labels["annot2"][:, ::-1]}, [1] * 4, "does not project"),
        ({"univ_annot3": labels["univ_annot3"] / 1000}, [1] * 4, "in millimetres"),
        ({}, [1] * 3, "cannot be read"),
    ):
        trees.write_mpi_annotations(path, labels | changes, valid)
        assert cause in cli.refuses("prepare", "3dhp", test_set)
    with h5py.File(path, "r+") as file:
        del file["annot2"]
        file["annot2"] = h5py.ExternalLink(test_set / "TS2/annot_data.mat", "annot2")
    assert "holds no array `annot2`" in cli.refuses("prepare", "3dhp", test_set)
    shutil.rmtree(test_set / "TS1")
    assert "lacks TS1, so the totals" in cli("prepare", "3dhp", test_set)


def test_the_real_frames_and_cameras(cli, tmp_path):
    folder, names = shared("data/samples/mpi_inf_3dhp"), {}
    for subjects, file in ((("TS1", "TS2"), "test_3dhp_test.npz"), (("TS3", "TS4"), "test_3dhp_train.npz")):
        sample = np.load(folder / file)
        for subject, image, joints, pixels in zip(
            subjects, sample["imgname"], sample["S"], sample["part"], strict=True
        ):
            labels = {"annot2": pixels[None, :, :2]} | dict.fromkeys(
                ("annot3", "univ_annot3"), 1000 * joints[None, :, :3]
            )
            trees.write_mpi_annotations(tmp_path / "set" / subject / "annot_data.mat", labels, [1])
            shutil.copy(folder / image, trees.made(tmp_path / "set" / subject / "imageSequence/img_000001.jpg"))
            names[subject] = pixels[[trees.MPI_17.index(joint) for joint in trees.H36M.joints], :2]
    cli("prepare", "3dhp", tmp_path / "set")
    dataset = Workspace(cli.workspace).dataset
    for sequence in dataset.sequences:
        assert (sequence.camera.width, sequence.camera.height) == (2048, 2048)
        distances = np.linalg.norm(dataset.pixels(sequence)[0] - names[sequence.subject], axis=-1)
        assert np.median(distances) < 0.2 and distances.max() < 3  # The 2D hips are not quite the projected ones.


@pytest.mark.parametrize(("subject", "file"), [("TS1", "ts1-4cameras.calib"), ("TS6", "ts5-6cameras.calib")])
def test_the_fit_finds_the_test_sets_own_cameras(cli, tmp_path, subject, file):
    """Labels made with the camera that MMPose found in the real labels lead back to the data set's calibration."""
    folder = shared("data/samples/mpi_inf_3dhp")
    found = json.loads((folder / "cameras_test.json").read_text())[subject]
    assert found["center"] == pytest.approx(
        pickle.loads((folder / "cameras_test.pkl").read_bytes())[subject]["c"].ravel()
    )
    labels = trees.mpi_labels(motion(9), trees.MPI_17, CAMERA.model_copy(update=found))
    trees.write_mpi_annotations(tmp_path / subject / "annot_data.mat", labels, [1] * 9)
    cli("prepare", "3dhp", tmp_path)
    camera = Workspace(cli.workspace).dataset.sequences[0].camera
    stated = {
        key: np.float64(values.split())
        for key, values in re.findall(r"(\w+)\s+([-\d.\t ]+)", (folder / file).read_text())
    }
    size, pixels_per_mm = np.array([camera.width, camera.height]), camera.width / stated["sensorSize"][0]
    assert size == pytest.approx(stated["sensorSize"] * pixels_per_mm)
    assert camera.focal_length == pytest.approx(
        stated["focalLength"] * pixels_per_mm * [1, *stated["pixelAspect"]], abs=0.3
    )
    assert camera.center == pytest.approx(size / 2 + stated["centerOffset"] * pixels_per_mm, abs=0.1)


def test_the_one_short_video_sets_its_own_sequences_length(cli, test_set):
    trees.write_mpi_training(test_set / "S6/Seq2/annot.mat", np.resize(motion(10), (3920, 17, 3)))
    cli("prepare", "3dhp", test_set, "--subjects", "S6,TS1")
    frames = {each.camera.name: each.frames for each in Workspace(cli.workspace).dataset.final.train}
    assert frames.pop("cam2") == 3911
    assert list(frames.values()) == [3920] * 7
