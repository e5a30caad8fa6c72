"""`extract`, with an estimator that another package adds through an entry point."""

import shutil
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pytest

import estimators
from estimators.detectors import DetectorSpec
from pipeline.extraction import first_look
from pipeline.media import video
from pipeline.workspace import Workspace
from posecore.skeletons import H36M
from tests.synthetic import add_input, detect_red, motion, read_input, render, shifted, write_lab, write_video

PLUGIN = '''
import os, time
import numpy as np
from estimators import Estimator, EstimatorSpec, Weights
from posecore.skeletons import COCO

class Corner(Estimator):
    """Puts every joint on the box's corner, moved by the number in its weights; the score is the brightness."""
    skeleton, batch_size = COCO, 4

    def __init__(self, spec, weights, device, flip):
        self.shift = float(weights.read_text())

    def _estimate(self, images, boxes):
        time.sleep(float(os.environ.get("SLOWLY", 0)))
        return np.column_stack([boxes[:, :2] + self.shift, np.mean(images, axis=(1, 2, 3))])[:, None]

SPEC = EstimatorSpec("corner", "corner_plugin:Corner", Weights("MIT", "nothing"))
'''


@pytest.fixture
def corner(tmp_path, monkeypatch):
    """The options that run the plugged-in estimator."""
    (tmp_path / "site/corner-1.dist-info").mkdir(parents=True)
    (tmp_path / "site/corner-1.dist-info/METADATA").write_text("Name: corner\nVersion: 1\n")
    (tmp_path / "site/corner-1.dist-info/entry_points.txt").write_text(
        "[liftbench.estimators]\nc = corner_plugin:SPEC\n"
    )
    (tmp_path / "site/corner_plugin.py").write_text(PLUGIN)
    (tmp_path / "shift").write_text("1")
    sys.modules.pop("corner_plugin", None)
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    vars(estimators.ESTIMATORS).pop("_entries", None)
    yield ["extract", "--model", "corner", "--weights", tmp_path / "shift", "--detector", "gt"]
    vars(estimators.ESTIMATORS).pop("_entries", None)


@pytest.fixture
def decoded(monkeypatch):
    """The videos that were decoded for their pictures."""
    names, read = [], video.read_frames
    monkeypatch.setattr(video, "read_frames", lambda path, *rest: names.append(path.name) or read(path, *rest))
    return names


@pytest.fixture
def detector(tmp_path, monkeypatch):
    """A detector's folder, and the images that it was run on."""
    folder, seen = tmp_path / "red", []
    folder.mkdir()
    for name in ("model.safetensors", "config.json", "preprocessor_config.json"):
        (folder / name).write_text("1")
    monkeypatch.setattr(DetectorSpec, "load", lambda *_: lambda image: seen.append(image) or detect_red(image))
    return folder, seen


def test_rule_5_models_share_one_decoding_and_stored_boxes(cli, tmp_path, corner, decoded, detector):
    cli("prepare", "lab", write_lab(tmp_path / "lab"))
    weights, folder, seen = tmp_path / "shift", *detector
    cli(
        "extract",
        "--model",
        "corner,corner",
        "--name",
        "a,b",
        "--weights",
        f"{weights},{weights}",
        "--detector",
        folder,
    )
    assert decoded == ["take0.mp4", "take1.mp4"]
    assert 0 < len(seen) < 60 / 4
    seen.clear()
    cli(*corner, "--detector", folder, "--preview")
    assert seen == []
    for name in ("b", "corner"):
        np.testing.assert_array_equal(read_input(cli, name)[0], read_input(cli, "a")[0])
    previews = sorted(cli.workspace.glob("previews/corner/*.mp4"))
    assert [len(video.probe(path).times) for path in previews] == [30, 30]


@pytest.mark.parametrize("absent", [range(5), range(10, 13), range(12, 15), range(20, 220), range(230)], ids=str)
def test_frames_with_nobody_are_nan(cli, tmp_path, corner, detector, absent):
    lab, joints = write_lab(tmp_path / "lab", frames=230, takes=1), motion(230)
    joints[absent] = np.nan
    write_video(lab.parent / "take0.mp4", render(joints))
    cli("prepare", "lab", lab)
    assert f" {(230 - len(absent)) / 2.3:.1f}% found" in cli(*corner, "--detector", detector[0], "--preview")
    assert np.flatnonzero(np.isnan(read_input(cli, "corner")[0]).any(axis=(1, 2))).tolist() == list(absent)


def test_other_weights_or_another_detector_are_recomputed_but_another_split_is_not(
    cli, tmp_path, corner, decoded, detector
):
    lab = write_lab(tmp_path / "lab")
    cli("prepare", "lab", lab)
    cli(*corner)
    first = read_input(cli, "corner")[0]
    lab.write_text(lab.read_text().replace('"train"', '"test"'))
    cli("prepare", "lab", lab)
    assert "2 sequences already done" in cli(*corner)
    (tmp_path / "shift").write_text("11")
    assert "shift changed" in cli("status")
    assert "is kept in" in cli(*corner)
    np.testing.assert_allclose(read_input(cli, "corner")[0][30:, :, :2], first[..., :2] + 10, atol=1e-3)
    cli(*corner, "--detector", detector[0])
    assert len(decoded) == 6


def test_rule_5_a_second_run_keeps_the_fine_tuned_mark(cli, tmp_path, corner):
    cli("prepare", "lab", write_lab(tmp_path / "lab", frames=3))
    cli(*corner, "--fine-tuned")
    cli(*corner)
    assert Workspace(cli.workspace).fresh_input("corner").record.fine_tuned


def test_a_bad_video_is_reported_and_the_rest_go_on(cli, tmp_path, corner, decoded):
    cli("prepare", "lab", write_lab(tmp_path / "lab", takes=3))
    bad = tmp_path / "lab/take1.mp4"
    whole = bad.read_bytes()
    bad.write_bytes(whole[:2000])
    code, text = cli.run(*corner)
    assert (code, decoded) == (2, ["take0.mp4", "take2.mp4"])
    assert "take1.mp4 was cut" in text
    assert "1 of 3 videos failed, as said above: P1/" in text
    assert "take1.mp4 changed" in cli.refuses("lift", "--input", "corner")
    bad.write_bytes(whole)
    assert "incomplete: 1 of 3" in cli.refuses("lift", "--input", "corner")
    cli(*corner)
    assert decoded[2:] == ["take1.mp4"]


def test_a_killed_extraction_resumes_to_the_same_files(cli, tmp_path, corner, decoded, monkeypatch):
    def files():
        return {path: content for path, content in cli.files().items() if path.suffix in (".npy", "") and content}

    cli("prepare", "lab", write_lab(tmp_path / "lab", takes=4))
    with monkeypatch.context() as slow:
        slow.setenv("SLOWLY", "0.1")
        with subprocess.Popen([sys.executable, "-m", "pipeline", *corner, "--workspace", cli.workspace]) as process:
            while len(list(cli.workspace.glob("inputs/corner/*/*.npy"))) < 2:
                assert process.poll() is None
                time.sleep(0.01)
            process.kill()
    missing = [each.video.path.name for each in Workspace(cli.workspace).find_input("corner").missing()]
    cli(*corner)
    assert decoded == missing == ["take2.mp4", "take3.mp4"][-len(missing) :]
    resumed = files()
    shutil.rmtree(cli.workspace / "inputs")
    cli(*corner)
    assert files() == resumed


def test_memory_does_not_grow_with_the_video(cli, tmp_path, corner, detector):
    peaks = []
    for frames in (40, 40, 400):  # The first pass pays for the imports.
        cli("prepare", "lab", write_lab(tmp_path / f"lab{len(peaks)}", frames=frames + len(peaks), takes=1))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(DetectorSpec, "load", lambda *_: detect_red)
            tracemalloc.start()
            cli(*corner, "--detector", detector[0], "--preview")
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    assert peaks[2] - peaks[1] < 360 * 160 * 240 * 3 / 20


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--model vitpos", "Did you mean 'vitpose'"),
        (
            "--model pct",
            "OneDrive share in the model zoo of https://github.com/Gengzigang/PCT . Give the file with --weights",
        ),
        ("--model pct,vitpose --weights {0}/shift", "a file for each --model"),
        ("--model pct --weights {0}/gone.pth", "does not exist"),
        ("--model pct --weights {0}/shift --detector gt", "neither a PyTorch nor"),
        ("--model blazepose --weights {0}/shift --detector gt", "cannot be read as a BlazePose network"),
        ("--model pct --weights {0}/shift --detector yolo", "Unknown detector"),
        ("--model pct --weights {0}/shift --detector {0}", "model.safetensors does not exist"),
    ],
)
def test_bad_options(cli, tmp_path, corner, options, cause):
    cli("prepare", "lab", write_lab(tmp_path / "lab", frames=3, takes=1))
    assert cause in cli.refuses("extract", *options.format(tmp_path).split())


def test_an_edited_plugin_is_stale(cli, tmp_path, corner):
    cli("prepare", "lab", write_lab(tmp_path / "lab", frames=3))
    cli(*corner)
    (tmp_path / "site/corner_plugin.py").write_text(PLUGIN.replace("+ self.shift", "- self.shift * 2"))
    assert "corner_plugin.py changed" in cli("status")


def test_a_long_extraction_stops_on_gross_error_unless_forced(cli, tmp_path, corner, decoded, monkeypatch):
    monkeypatch.setattr(first_look, "_LONG_FRAMES", 10)
    cli("prepare", "lab", write_lab(tmp_path / "lab", frames=6, takes=4))
    code, text = cli.run(*corner)
    assert (code, decoded) == (2, ["take0.mp4"])
    assert "from the ground truth in P0/" in text
    assert cli.run(*corner)[0] == 2
    cli(*corner, "--force")
    assert len(decoded) == 4


@pytest.mark.parametrize(("make", "doubt"), [(shifted(3), None), (lambda truth, _: truth[:, H36M.mirror], "exchanged")])
def test_the_first_look_tells_exchanged_sides_from_good_keypoints(cli, tmp_path, make, doubt):
    cli("prepare", "lab", write_lab(tmp_path / "lab"))
    add_input(cli, "a", make, "--swap", "none")
    workspace = Workspace(cli.workspace)
    doubts = first_look.misfits([workspace.fresh_input("a")], first_look.first_sequences(workspace.dataset))
    assert [doubt in each for each in doubts] == [True] * bool(doubt)
