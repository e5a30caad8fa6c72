"""`predict` on videos with non-square pixels, and with pauses in their time stamps."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.api import predict
from pipeline.formats.c3d import read_c3d
from pipeline.formats.trc import read_trc
from pipeline.media.video import probe, read_frames
from posecore.skeletons import H36M
from tests.media.ffmpeg import ffmpeg
from tests.pipeline.prediction.scenes import keypoint_options, lifted, millimetres, predicted, scene
from tests.synthetic import motion, render, write_video

PIXELS = scene(np.arange(20) / 50)[0]


def squeezed(video):
    """A copy with half as many pixels across, each twice as wide."""
    ffmpeg("-i", video, "-vf", "scale=iw/2:ih,setsar=2", "-crf", 5, copy := video.with_stem("squeezed"))
    return copy


@pytest.fixture
def anamorphic(tmp_path):
    """Stored at 80x240, and shown at 160x240."""
    return squeezed(write_video(tmp_path / "a.mp4", render(motion(20))))


def coco_options(folder, pixels, width, height):
    images = [{"id": at, "file_name": f"{at}.jpg", "width": width, "height": height} for at in range(len(pixels))]
    people = [
        {"image_id": at, "category_id": 1, "keypoints": np.insert(each, 2, 2, axis=1).ravel().tolist()}
        for at, each in enumerate(pixels)
    ]
    (folder / "a.json").write_text(json.dumps({"images": images, "annotations": people}))
    return ["--keypoints", folder / "a.json", "--skeleton", "h36m"]


def test_keypoints_are_taken_for_stored_pixels(cli, tmp_path, anamorphic):
    options = keypoint_options(tmp_path, PIXELS * (0.5, 1), rate=None)
    result, _ = predicted(cli, anamorphic, *options, "--out", tmp_path / "film.mp4")
    np.testing.assert_allclose(result["keypoints"], PIXELS, atol=1e-3)
    assert millimetres(result["poses"], lifted(cli, PIXELS)).max() < 0.1
    x, y = (3 * PIXELS[0, H36M.joints.index("left_knee")]).round().astype(int)
    film = next(read_frames(tmp_path / "film.mp4"))
    assert film.shape[1] == 3 * 160 + 560 and film[y, x].argmax() == 2


@pytest.mark.parametrize("size", [(80, 240), (160, 240), (40, 120), (320, 480)])
def test_a_stated_size_says_which_pixels_they_are(cli, tmp_path, anamorphic, size):
    result, _ = predicted(cli, anamorphic, *coco_options(tmp_path, PIXELS * size / (160, 240), *size))
    np.testing.assert_allclose(result["keypoints"], PIXELS, atol=1e-3)


def test_a_stated_size_of_neither_shape_is_refused(cli, tmp_path, anamorphic):
    options = coco_options(tmp_path, PIXELS, 240, 160)
    assert "240x160" in cli.refuses("predict", anamorphic, *options, "--out", tmp_path / "a.npz")


def test_estimators_see_square_pixels(cli, oracle, tmp_path):
    result, _ = predicted(cli, squeezed(oracle.video(tmp_path / "a.mp4", PIXELS)))
    np.testing.assert_allclose(result["keypoints"], PIXELS, atol=1e-3)


def paused(folder, seconds, name="a.mkv"):
    """Ten frames at 50 Hz on each side of a pause."""
    stamps = [20 * frame + 1000 * seconds * (frame >= 10) for frame in range(20)]
    return write_video(folder / name, render(motion(20)), milliseconds=stamps), np.divide(stamps, 1000)


def test_nothing_is_invented_in_a_pause(cli, tmp_path):
    (video, times), pixels = paused(tmp_path, 3), np.concatenate([PIXELS[:10], PIXELS[:9:-1] + 30])
    pixels[10] = np.nan
    outs = [each for ending in ("trc", "c3d", "mp4") for each in ("--out", tmp_path / f"poses.{ending}")]
    result, _ = predicted(cli, video, *keypoint_options(tmp_path, pixels, rate=None), *outs)
    assert result["frame_rate"] == pytest.approx(50)
    apart = np.concatenate([lifted(cli, pixels[:10]), lifted(cli, pixels[10:])])
    np.testing.assert_allclose(result["poses"], apart, atol=1e-5)
    for markers in (read_trc(tmp_path / "poses.trc"), read_c3d(tmp_path / "poses.c3d")):
        rows = np.flatnonzero(np.isfinite(markers.positions).any(axis=(1, 2)))
        np.testing.assert_allclose(rows / markers.frame_rate, np.delete(times, 10))
    np.testing.assert_allclose(probe(tmp_path / "poses.mp4").times, times)


def test_a_huge_jump_costs_nothing(cli, tmp_path):
    video, times = paused(tmp_path, 2_000_000)
    options = [video, *keypoint_options(tmp_path, PIXELS, rate=None)]
    result, _ = predicted(cli, *options, "--out", tmp_path / "poses.mp4")
    np.testing.assert_allclose(result["times"], times)
    assert np.isfinite(result["poses"]).all() and len(probe(tmp_path / "poses.mp4").times) == 20
    for name in ("poses.trc", "poses.c3d"):
        assert "pause" in cli.refuses("predict", *options, "--out", tmp_path / name)


@pytest.fixture(scope="module")
def poses(tmp_path_factory):
    np.save(path := tmp_path_factory.mktemp("poses") / "a.npy", PIXELS)
    return predict(keypoints=path, skeleton="h36m", frame_rate=50)


@given(pauses=st.dictionaries(st.integers(1, 19), st.floats(0.51, 3), max_size=4))
def test_marker_rows_hold_the_pose_of_their_time_or_none(poses, tmp_path_factory, pauses):
    times = np.arange(20) / 50 + np.cumsum([pauses.get(frame, 0) for frame in range(20)])
    path = tmp_path_factory.getbasetemp() / "paused.trc"
    replace(poses, times=times, poses=np.tile(times[:, None, None], (1, 17, 3))).save(path, overwrite=True)
    clock = read_trc(path).positions[:, 0, 0]
    rows = np.flatnonzero(np.isfinite(clock))
    np.testing.assert_allclose(clock[rows], rows / 50, atol=0.0051)
    assert np.abs(rows[:, None] / 50 - times).min(axis=1).max() < 0.0101
    assert 20 - len(pauses) <= len(rows) <= 20


@pytest.mark.parametrize("resumed", [1, 19])
def test_the_film_keeps_a_pause_at_either_end(poses, tmp_path, resumed):
    times = np.arange(20) / 50 + 4 * (np.arange(20) >= resumed)
    replace(poses, times=times, video=write_video(tmp_path / "a.mp4", render(motion(20)))).save(tmp_path / "b.mp4")
    np.testing.assert_allclose(probe(tmp_path / "b.mp4").times, times)
