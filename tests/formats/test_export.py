import csv
import json
import shutil
from functools import partial
from pkgutil import resolve_name

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pipeline.formats.exports import Exported, ExportedSequence
from pipeline.formats.keypoints import FORMATS
from pipeline.importing import read_keypoints
from pipeline.workspace import Workspace
from posecore.joint_names import skeleton_with
from posecore.skeletons import COCO, H36M, SKELETONS
from tests.formats.tools import in_skeleton
from tests.shared import ROOT
from tests.synthetic import add_input, shifted, write_h36m, write_keypoints, write_lab

ENDINGS = ("npz", "json", "csv")
OWN_SKELETON = skeleton_with([*reversed(COCO.joints), "racket"])


def stored(cli, name):
    input_ = Workspace(cli.workspace).fresh_input(name)
    return input_.record.skeleton, np.concatenate([input_.read(each) for each in input_.dataset.sequences])


@pytest.fixture
def small(cli, tmp_path):
    cli("prepare", "h36m", write_h36m(tmp_path / "3d.npz", {"S9": {"Walking": 4, "Walking 1": 3}}))
    return cli


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from([*SKELETONS, OWN_SKELETON]), st.sampled_from([2, 3]), st.integers(0, 2**31))
def test_what_is_exported_is_imported_again_exactly(small, tmp_path, skeleton, channels, seed):
    random = np.random.default_rng(seed)

    def make(truth, sequence):
        points = random.normal(in_skeleton(truth, skeleton), 2)[..., :channels]
        points[random.random(points.shape[:2]) < 0.1] = points[random.random(len(points)) < 0.3] = np.nan
        return points * (np.nan if sequence.name == "S9/Walking/55011271" else 1)

    path = write_keypoints(small, tmp_path / "in.npz", make, {"joint_names": skeleton.joints})
    small("import", path, "--name", "a", "--replace")
    for ending in ENDINGS:
        (tmp_path / f"out.{ending}").unlink(missing_ok=True)
        small("export", "a", "--out", tmp_path / f"out.{ending}")
        small("import", tmp_path / f"out.{ending}", "--name", "b", "--replace")
        assert stored(small, "b")[0] == skeleton
        np.testing.assert_array_equal(stored(small, "b")[1], stored(small, "a")[1])


@pytest.mark.parametrize(("fine_tuned", "seen"), [(False, []), (True, []), (False, [1, 6]), (True, [7])])
@pytest.mark.parametrize("name", ["videopose3d", "coco", "csv"])
def test_marks_travel_in_every_format(small, tmp_path, name, fine_tuned, seen):
    dataset, path = Workspace(small.workspace).dataset, tmp_path / f"out{FORMATS[name].endings[0]}"
    sequences = [
        ExportedSequence(
            *each.name.split("/"),
            (each.camera.width, each.camera.height),
            each.frames,
            partial(dataset.pixels, each),
            seen=index in seen,
        )
        for index, each in enumerate(dataset.sequences)
    ]
    resolve_name(FORMATS[name].writer)(path, Exported("a test", H36M, 2, sequences, fine_tuned))
    found = read_keypoints(path, dataset)
    assert (found.fine_tuned, found.seen) == (fine_tuned, [dataset.sequences[index] for index in seen])
    np.testing.assert_array_equal(found.keypoints[6], np.float32(sequences[6].keypoints()))
    assert (b"seen" in path.read_bytes() or b"fine_tuned" in path.read_bytes()) == bool(fine_tuned or seen)


def test_a_fine_tuned_input_comes_back_marked_and_a_garbled_mark_is_refused(small, tmp_path):
    add_input(small, "a", shifted(1), "--fine-tuned")
    for ending in ENDINGS:
        small("export", "a", "--out", path := tmp_path / f"out.{ending}")
        small("import", path, "--name", ending)
        assert Workspace(small.workspace).fresh_input(ending).record.fine_tuned
    path.write_text(path.read_text().replace("true", "WAHR"))
    assert "'wahr' in the column fine_tuned" in small.refuses("import", path, "--name", "b")


def test_cocos_own_tools_score_an_exact_export_in_full(small, tmp_path):
    coco, evaluation = pytest.importorskip("pycocotools.coco"), pytest.importorskip("pycocotools.cocoeval")
    small("export", "gt", "--format", "coco", "--out", tmp_path / "gt.json")
    labels = coco.COCO(tmp_path / "gt.json")
    assert len(labels.imgs) == len(labels.anns) == 28
    assert labels.cats[1]["keypoints"] == list(H36M.joints)
    results = labels.loadRes(json.loads((tmp_path / "gt.json").read_text())["annotations"])
    scoring = evaluation.COCOeval(labels, results, "keypoints")
    for step in (scoring.evaluate, scoring.accumulate, scoring.summarize):
        step()
    assert scoring.stats[0] == pytest.approx(1)


def test_a_concatenation_has_columns_for_each_member(cli, tmp_path):
    shutil.copytree(ROOT / "tests/pipeline/format-1", cli.workspace)
    cli("merge", "--strategy", "concatenate", "--members", "a,b")
    cli("export", "concatenate", "--out", tmp_path / "out.csv")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    np.testing.assert_array_equal(np.float32([row["head_y2"] for row in rows]), stored(cli, "b")[1][:, 10, 1])
    assert "cannot hold" in cli.refuses("export", "concatenate", "--out", tmp_path / "out.json")


def test_a_prediction_in_each_format(cli, tmp_path):
    shutil.copytree(ROOT / "tests/pipeline/format-1", cli.workspace)
    expected = np.load(next(cli.workspace.glob("runs/**/poses.npy")))
    for ending in ENDINGS:
        assert "metres" in cli("export", "wta", "--lifter", "jointformer", "--out", tmp_path / f"out.{ending}")
    (views,) = np.load(tmp_path / "out.npz", allow_pickle=True)["positions_3d"].item()["P1"].values()
    np.testing.assert_array_equal(views, [expected])
    annotations = json.loads((tmp_path / "out.json").read_text())["annotations"]
    poses = np.float32([each["keypoints_3d"] for each in annotations]).reshape(-1, 17, 4)
    np.testing.assert_array_equal(poses[..., :3], expected)
    header, *rows = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert header[:7] == ["subject", "take", "camera", "frame", "pelvis_x", "pelvis_y", "pelvis_z"]
    np.testing.assert_array_equal(np.float32([row[4:] for row in rows]).reshape(-1, 17, 3), expected)

    out = ("--out", tmp_path / "other.csv")
    assert "Run `liftbench lift`" in cli.refuses("export", "a", "--lifter", "jointformer", *out)
    assert "jointformer-mini (paper), seed 0" in cli.refuses("export", "wta", "--seed", 4, *out)
    assert "Choose from: videopose3d .npz, coco .json, csv .csv" in cli.refuses(
        "export", "a", "--format", "openpose", *out
    )
    add_input(cli, "a", shifted(9), "--replace")
    assert "stale" in cli.refuses("export", "wta", "--lifter", "jointformer", *out)
    assert not out[1].exists()


@pytest.mark.parametrize("names", [("NA", "null"), ("nan", "None"), ("001", "1"), ("True", "1e3")])
def test_names_that_look_like_values_stay_text(cli, tmp_path, names):
    lab = write_lab(tmp_path / "lab", frames=3)
    lab.write_text(lab.read_text().replace('"P0"', f'"{names[0]}"').replace('"P1"', f'"{names[1]}"'))
    cli("prepare", "lab", lab)
    for ending in ENDINGS:
        cli("export", "gt", "--out", tmp_path / f"out.{ending}")
        cli("import", tmp_path / f"out.{ending}", "--name", ending)
        np.testing.assert_array_equal(stored(cli, ending)[1], np.float32(stored(cli, "gt")[1]))


def test_names_stay_text(cli, tmp_path):
    lab, name = write_lab(tmp_path / "lab", frames=3), '=HYPERLINK("../..", 1)'
    lab.write_text(lab.read_text().replace('"P0"', json.dumps(name)).replace('"P1"', '"007"'))
    cli("prepare", "lab", lab)
    for ending in ENDINGS:
        cli("export", "gt", "--out", tmp_path / f"out.{ending}")
        cli("import", tmp_path / f"out.{ending}", "--name", f"../{ending}")
        np.testing.assert_array_equal(stored(cli, f"../{ending}")[1], np.float32(stored(cli, "gt")[1]))
    assert {row[0] for row in csv.reader((tmp_path / "out.csv").read_text().splitlines())} == {
        "subject",
        f"'{name}",
        "007",
    }
    images = json.loads((tmp_path / "out.json").read_text())["images"]
    assert not any("/" in image["file_name"] for image in images)
    assert len(list((cli.workspace / "inputs").iterdir())) == 3
