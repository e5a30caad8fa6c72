"""`prepare h36m` on a stand-in for the official download, and on real frames."""

import errno
import io
import pickle
import shutil
import tarfile
from functools import partial
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from pipeline.datasets import archives, h36m
from pipeline.datasets.footage import sequence_frames
from pipeline.workspace import Workspace
from pipeline.workspace.inputs import errors_2d
from posecore.cameras import Camera
from tests import synthetic, trees
from tests.pipeline.made_runs import fingerprints
from tests.shared import shared

TAKES = {
    "S1": {"TakingPhoto 1": 3, "WalkingDog": 2},
    "S9": {"Greeting": 2, "Sitting 1": 3, "SittingDown 1": 4},
    "S11": {"Directions": 2, "Directions 1": 2},
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return trees.write_h36m_download(tmp_path_factory.mktemp("h36m"), TAKES)


@pytest.fixture
def download(original, tmp_path):
    return shutil.copytree(original, tmp_path / "download")


def sequences(cli):
    return {each.name: each for each in Workspace(cli.workspace).dataset.sequences}


def test_the_download_goes_through_to_a_table(cli, original):
    text = cli("prepare", "h36m", original)
    dataset = Workspace(cli.workspace).dataset
    assert [(each.subject, each.take, each.action) for each in dataset.sequences[::4]] == [
        ("S1", "Photo 1", "Photo"),
        ("S1", "WalkDog", "WalkDog"),
        ("S9", "Greeting", "Greeting"),
        ("S9", "Sitting 1", "Sitting"),
        ("S9", "SittingDown 1", "SittingDown"),
        ("S11", "Directions 1", "Directions"),
    ]
    assert dataset.record.private
    assert "fewer were found of S1 (2), S5 (0)" in text
    assert len(list(cli.workspace.glob("overlays/*.jpg"))) == 8
    sequence = dataset.sequences[1]
    assert (sequence.video.path.name, sequence.camera.height) == ("TakingPhoto 1.55011271.mp4", 1000)
    np.testing.assert_allclose(dataset.pixels(sequence), sequence.camera.project(trees.h36m_motion("S1", 3)), atol=0.01)
    assert [image.shape for image in sequence_frames(sequence)] == [(1002, 1000, 3)] * 3

    synthetic.add_input(cli, "a", lambda truth, each: truth + np.array([40 if each.displaced else 3, 0]))
    cli("lift", "--lifter", "jointformer-mini", "--input", "a", "--steps", 1, "--seeds", 1, "--batch-size", 4)
    assert {row["action"] for row in synthetic.read_csv(cli, "actions.csv")} >= {"Greeting", "SittingDown"}
    errors = [float(row["error_px"]) for row in synthetic.read_csv(cli, "errors_2d.csv") if row["input"] == "a"]
    assert errors == pytest.approx([3] * 34, abs=0.01)
    assert "S9 Greeting, S9 SittingDown 1 lies beside" in (cli.workspace / "results/report.html").read_text("utf-8")


def test_displaced_takes_alone_give_no_2d_error(cli, original):
    cli("prepare", "h36m", original, "--no-video", "--actions", "Greeting,Photo")
    synthetic.add_input(cli, "a", synthetic.shifted(3))
    assert np.isnan(errors_2d([Workspace(cli.workspace).fresh_input("a")], "test")).all()
    cli("lift", "--lifter", "jointformer-mini", "--steps", 1, "--seeds", 1, "--batch-size", 4)


def test_archives_under_any_name_give_the_same_data_set(cli, original, tmp_path):
    cli("prepare", "h36m", original)
    expected, packed = fingerprints(Workspace(cli.workspace).dataset), tmp_path / "packed"
    for subject, poses, videos in (
        ("S1", "Poses_D3_Positions_S1.tgz", "Videos_S1.tgz"),
        ("S9", "s9/D3_Positions.tgz", "s9/Videos.tgz"),
        ("S11", "s11 (1).tar.gz", "download (2).TGZ"),
    ):
        trees.pack(packed / poses, original, f"{subject}/MyPoseFeatures/D3_Positions", prefix="./")
        trees.pack(packed / videos, original, f"{subject}/Videos")
    trees.pack(packed / "Poses_D3_Positions_mono_S1.tgz", original, "S1/MyPoseFeatures/D3_Positions_mono")
    cli("prepare", "h36m", packed, "--subjects", "s1", "--no-video")
    assert len(list(cli.workspace.glob("unpacked/*"))) == 1
    cli("prepare", "h36m", packed)
    assert fingerprints(Workspace(cli.workspace).dataset) == expected
    unpacked = {path: path.stat().st_mtime_ns for path in cli.workspace.glob("unpacked/**/*")}
    cli("prepare", "h36m", shutil.copytree(packed, tmp_path / "moved", copy_function=shutil.copy))
    assert {path: path.stat().st_mtime_ns for path in cli.workspace.glob("unpacked/**/*")} == unpacked


def test_a_bad_video_is_named_and_the_rest_go_on(cli, download):
    videos = download / "S9/Videos"
    shutil.copy(download / "S1/Videos/WalkingDog.54138969.mp4", videos / "SittingDown 1.54138969.mp4")  # Just enough.
    synthetic.write_video(videos / "Sitting 1.54138969.mp4", [np.zeros((1002, 1000, 3), np.uint8)] * 2, fast=True)
    synthetic.write_video(videos / "Sitting 1.55011271.mp4", [np.zeros((500, 500, 3), np.uint8)] * 3, fast=True)
    (videos / "Greeting.54138969.mp4").write_bytes((videos / "Greeting.54138969.mp4").read_bytes()[:900])
    (videos / "Greeting.55011271.mp4").unlink()
    text = cli("prepare", "h36m", download, "--subjects", "S9")
    for cause in ("has 2 frames, but its ground truth has 3", "is 500x500", "cut or damaged", "for 4 sequences"):
        assert cause in text
    assert sum(each.video is not None for each in sequences(cli).values()) == 8


def test_getting_started(cli, download, tmp_path):
    (tmp_path / "empty").mkdir()
    for subject in TAKES:
        shutil.rmtree(download / subject / "MyPoseFeatures/D3_Positions")
    for path in ([tmp_path / "empty"], [download], [tmp_path / "nowhere"], []):
        text = cli.refuses("prepare", "h36m", *path)
        for part in ("Poses_D3_Positions_S1.tgz", "Videos_S1.tgz", "vision.imar.ro", "aspset --download"):
            assert part in text


def test_poses_of_another_kind_or_unit_are_refused(cli, tmp_path):
    path = trees.write_h36m_take(tmp_path / "h36m", "S1", "Walking", synthetic.motion(3) / 1000)
    assert "must be in millimetres" in cli.refuses("prepare", "h36m", tmp_path / "h36m")
    trees.write_cdf(path, np.ones((3, 64)))
    assert "not (1, frames, 96)" in cli.refuses("prepare", "h36m", tmp_path / "h36m")


def write_tar(path, *members):
    """Each member is a name, and the content or the target of a link."""
    with tarfile.open(path, "w:gz", compresslevel=9) as tar:
        for name, content in members:
            info = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                info.size = len(content)
                tar.addfile(info, io.BytesIO(content))
            else:
                info.type, info.linkname = tarfile.SYMTYPE, str(content)
                tar.addfile(info)
    return path


def test_an_archive_cannot_write_outside_its_folder(cli, original, tmp_path):
    name, outside = "S1/MyPoseFeatures/D3_Positions/WalkingDog.cdf", tmp_path / "outside"
    content = (original / name).read_bytes()
    outside.mkdir()
    for start in ("../../../../outside/", f"{outside}/", "..\\"):
        archive = write_tar(tmp_path / "a.tgz", (start + name, content))
        assert "leads outside its folder" in cli.refuses("prepare", "h36m", archive)
    cli("prepare", "h36m", write_tar(tmp_path / "a.tgz", ("S1", outside), (name, content)))
    assert not list(outside.iterdir())


def test_an_archive_past_a_limit_or_with_a_wrong_checksum_is_refused(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "FREE_GROWTH", 1000)
    monkeypatch.setattr(archives, "MEMBER_LIMIT", 5)
    name, path = "S1/Videos/Walking.54138969.mp4", tmp_path / "a.tgz"
    for members in ([(name, bytes(10**6))], [(f"{number}", b"x") for number in range(6)]):
        assert "past the limit" in cli.refuses("prepare", "h36m", write_tar(path, *members))
    content = bytearray(write_tar(path, (name, np.random.default_rng(0).bytes(50_000))).read_bytes())
    content[20_000] ^= 1
    path.write_bytes(content)
    assert "cut or damaged" in cli.refuses("prepare", "h36m", path)
    assert not cli.workspace.exists()


def test_the_real_frames_project_onto_their_labels(cli, tmp_path):
    folder = shared("data/samples/h36m")
    sample, theirs = np.load(folder / "test_h36m_body3d.npz"), pickle.loads((folder / "cameras.pkl").read_bytes())
    labels = {}
    for image, seen, pixels in zip(sample["imgname"], sample["S"][..., :3], sample["part"][..., :2], strict=True):
        subject, (take, view) = image.split("/")[0], image.split("/")[1].split("_", 1)[1].replace("_", " ").split(".")
        own = {key: np.squeeze(value) for key, value in theirs[subject, view].items()}
        camera = Camera(
            name=view,
            width=1000,
            height=1000,
            rotation=own["R"].T.tolist(),
            translation=(-own["T"] @ own["R"]).tolist(),
            focal_length=own["f"].tolist(),
            center=own["c"].tolist(),
            lens="h36m",
            distortion=[*own["k"], *own["p"][::-1]],
        )
        assert np.linalg.norm(camera.camera_to_pixels(seen) - pixels, axis=-1).max() < 0.001
        trees.write_h36m_take(tmp_path / "h36m", subject, take, ((seen - camera.translation) @ own["R"].T)[None])
        video = trees.made(tmp_path / "h36m" / subject / "Videos" / f"{take}.{view}.mp4")
        synthetic.write_video(video, [cv2.imread(str(folder / image))[..., ::-1]], fast=True)
        labels[f"{subject}/{take}/{view}"] = pixels
    cli("prepare", "h36m", tmp_path / "h36m")
    dataset = Workspace(cli.workspace).dataset
    for name, pixels in labels.items():
        sequence = sequences(cli)[name]
        assert sequence.video and sequence.camera in h36m.cameras(sequence.subject)
        assert np.linalg.norm(dataset.pixels(sequence)[0] - pixels, axis=-1).max() < 2


def test_two_commands_unpack_one_archive_at_once(original, tmp_path, monkeypatch):
    trees.pack(archive := tmp_path / "poses.tgz", original, "S1")
    unpack, extract = partial(archives.unpack, archive, tmp_path / "unpacked", h36m._MEMBER), archives._extract

    def overtaken(*arguments):
        extract(*arguments)
        monkeypatch.setattr(archives, "_extract", extract)
        unpack()

    monkeypatch.setattr(archives, "_extract", overtaken)
    assert [folder := unpack()] == list((tmp_path / "unpacked").iterdir())
    assert all((folder / each.relative_to(original)).exists() for each in original.glob("S1/*/D3_Positions/*.cdf"))
    assert next(folder.rglob("*.cdf"))


def test_a_full_disk_is_not_blamed_on_the_archive(cli, original, tmp_path, monkeypatch):
    trees.pack(tmp_path / "poses.tgz", original, "S1")
    monkeypatch.setattr(shutil, "copyfileobj", Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))
    text = cli.refuses("prepare", "h36m", tmp_path / "poses.tgz")
    assert "No room to write" in text and "damaged" not in text
