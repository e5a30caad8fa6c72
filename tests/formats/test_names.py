"""Which clip a video or `--clip` gets, and names in files that are not UTF-8."""

import json

import numpy as np
import pytest

from pipeline.datasets.studio.recorded import read_folder
from pipeline.formats.names import called, clip_of_video
from pipeline.formats.sources import read_clip
from pipeline.formats.trc import read_trc
from posecore import UserError
from posecore.skeletons import COCO
from tests.formats import tools
from tests.synthetic import CAMERA, motion, render, write_lab, write_video

FRAMES = tools.random_frames([1, 1])
OTHERS = ["trial10", "trial1_b", "results_trial1_b", "trial1b", "trial1_2", "trial", "trial01", "run"]


@pytest.fixture
def video(tmp_path):
    for name in ("trial1", "trial1_b", "trial01", "run"):
        (tmp_path / f"{name}.mp4").touch()
    return tmp_path / "trial1.mp4"


@pytest.mark.parametrize(
    "own",
    [
        "trial1",
        "Trial_1",
        "results_trial1",
        "trial1.mp4",
        "day2/trial1_vitpose",
        "trial1_2d",
        "trial1_json/trial1_",
        "trial1/alphapose-results",
        "trial1DLC_resnet50_gaitJan2shuffle1_9500",
    ],
)
def test_a_video_gets_its_own_clip_however_the_tool_named_it(tmp_path, video, own):
    assert clip_of_video(tmp_path, [*OTHERS, own], video, is_only_video=False) == own


@pytest.mark.parametrize("other", [each for each in OTHERS if each != "trial"])
@pytest.mark.parametrize("is_only_video", [False, True])
def test_the_one_clip_that_is_left_is_not_taken_for_another_video(tmp_path, video, other, is_only_video):
    with pytest.raises(UserError, match=r"nothing that is named after trial1\.mp4"):
        clip_of_video(tmp_path, [other], video, is_only_video)


@pytest.mark.parametrize("name", [".", "img_", "alphapose-results", "predictions"])
def test_a_lone_clip_without_a_name_is_the_only_videos(tmp_path, video, name):
    assert clip_of_video(tmp_path, [name], video, is_only_video=True) == name
    with pytest.raises(UserError, match="nothing that is named"):
        clip_of_video(tmp_path, [name], video, is_only_video=False)


def test_the_option_clip_is_a_whole_name(tmp_path):
    assert called("trial1", ["trial10", "trial1_b", "P1/results_trial1"]) == ["P1/results_trial1"]
    assert called("s9/walking/0", ["S9/Walking/0", "S9/Walking 1/0"]) == ["S9/Walking/0"]
    tools.table(tmp_path / "trial10", FRAMES, COCO.joints)
    with pytest.raises(UserError, match=r"no video called trial1\. Choose one with --clip: trial10"):
        read_clip(tmp_path, clip_name="trial1")


def test_predict_takes_each_videos_own_file_and_names_no_folder(cli, tmp_path):
    videos, keypoints, out = tmp_path / "videos", tmp_path / "patient smith", tmp_path / "out"
    videos.mkdir()
    for name in ("trial1", "trial1_b"):
        write_video(videos / f"{name}.mp4", render(motion(3)))
    tools.table(keypoints / "trial1_b", tools.in_skeleton(CAMERA.project(motion(3)), COCO)[:, None], COCO.joints)
    for source, place in ((videos, out), (videos / "trial1.mp4", out / "trial1.npz")):
        code, text = cli.run("predict", source, "--keypoints", keypoints, "--out", place)
        assert (code, "named after trial1.mp4" in text) == (2, True)
    assert [file.name for file in out.iterdir()] == ["trial1_b.npz"]
    assert "Keypoints: a folder (coco)" in str(np.load(out / "trial1_b.npz")["method"])


def test_the_studios_index_keeps_names_as_text_and_absurd_motion_is_refused(tmp_path):
    np.savez(tmp_path / "NA.npz", **{"001": motion(3), "null": motion(3)})
    (tmp_path / "index.csv").write_text("performer,clip,description\nNA,001,nan\nNA,null,walk\n")
    assert read_folder(tmp_path).actions == {("NA", "001"): "nan", ("NA", "null"): "walk"}
    (tmp_path / "index.csv").write_text("performer,clip,description\nNA,001,marché\n", encoding="cp1252")
    with pytest.raises(UserError, match="not in UTF-8: see line 2"):
        read_folder(tmp_path)
    (tmp_path / "index.csv").unlink()
    joints = motion(3)
    joints[1, 10, 0] = 1e9
    np.savez(tmp_path / "NA.npz", walk=joints)
    with pytest.raises(UserError, match="frame 1, head is absurdly far"):
        read_folder(tmp_path)


def assert_names_utf_8(message):
    assert "UTF-8" in message
    assert "damaged" not in message


@pytest.mark.parametrize(
    ("write", "edit"),
    [
        (tools.table, lambda text: text.replace("person", "subject").replace(",0,", ",élève,")),
        (tools.table, lambda text: text.replace("left_ear", "épaule")),
        (tools.table, lambda text: text.replace("\n1,", "\n1\N{NO-BREAK SPACE}000,")),
        (tools.deeplabcut, lambda text: text.replace("left_ear", "épaule")),
        (tools.alphapose, lambda text: text.replace("0.jpg", "élève0.jpg")),
        (tools.openpose, lambda text: json.dumps(json.loads(text) | {"by": "élève"}, ensure_ascii=False)),
    ],
)
def test_keypoints_with_a_name_in_windows_1252(tmp_path, write, edit):
    path = write(tmp_path / "clip", FRAMES, COCO.joints)
    file = min(path.iterdir()) if path.is_dir() else path
    file.write_text(edit(file.read_text()), encoding="cp1252")
    with pytest.raises(UserError) as refusal:
        read_clip(path, None, "coco")
    assert_names_utf_8(str(refusal.value).replace(str(tmp_path), ""))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize("name", ["lab.toml", "calibration.toml", "take0.trc"])
def test_a_labs_files_in_another_encoding(cli, tmp_path, name, encoding):
    lab = write_lab(tmp_path / "lab", frames=3)
    text = (file := lab.with_name(name)).read_text()
    marker = read_trc(lab.with_name("take0.trc")).names[0]
    file.write_text(text.replace(marker, f"élève:{marker}") if ".trc" in name else f"# é\n{text}", encoding=encoding)
    assert_names_utf_8(cli.refuses("prepare", "lab", lab))
