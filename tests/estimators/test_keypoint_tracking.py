"""Following one person through frames whose people are in any order."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from estimators.keypoint_tracking import follow_keypoints
from pipeline.formats.sources import read_clip
from posecore.boxes import bounds, sizes
from tests.shared import shared
from tests.synthetic import CAMERA, motion

TIMES = np.arange(100) / 50
PICTURE = (640, 240)


def person(start, end, seed=0, size=1.0, away=slice(0)):
    pixels = (CAMERA.project(motion(100, seed)) - CAMERA.center) * size + (0, 120)
    pixels[..., 0] += np.linspace(start, end, 100)[:, None]
    pixels[away] = np.nan
    return pixels


def shuffled(people, seed=0):
    order = np.random.default_rng(seed).random((100, len(people))).argsort(axis=1)
    return np.stack(people, axis=1)[np.arange(100)[:, None], order]


@settings(max_examples=8)
@given(st.integers(0, 1000))
def test_people_keep_their_numbers_as_they_cross_leave_and_come_back(seed):
    people = [
        person(320, 100, seed, away=slice(70, 90)),
        person(100, 420, seed + 1),
        person(600, 600, seed + 2, away=slice(30)),
    ]
    background = person(330, 330, size=0.15)
    for number, expected in enumerate(people, 1):
        followed, count = follow_keypoints(shuffled([*people, background], seed), TIMES, PICTURE, number)
        np.testing.assert_array_equal(followed, expected)
        assert count == 3


@pytest.mark.parametrize("picture", [PICTURE, None])
def test_a_bystander_who_is_the_only_one_found_does_not_stand_in(picture):
    subject, bystander = person(320, 320, away=slice(40, 60)), person(80, 80, 1, size=0.8, away=slice(45))
    np.testing.assert_array_equal(follow_keypoints(shuffled([subject, bystander]), TIMES, picture)[0], subject)


def with_false_detections(keypoints, picture, seed):
    """Add copies of what is there, whole or in part, and poses that flash up anywhere for up to five frames."""
    random, extra = np.random.default_rng(seed), np.full((len(keypoints), 4, *keypoints.shape[2:]), np.nan, np.float32)
    real = np.argwhere(np.isfinite(keypoints[..., 0]).sum(axis=2) > 12)

    def altered(pose, scale, centre, noise, score):
        middle, size = np.nanmean(pose[:, :2], axis=0), np.nanmax(np.ptp(pose[np.isfinite(pose[:, 0]), :2], axis=0))
        points = (pose[:, :2] - middle) * scale + (middle if centre is None else centre)
        return np.column_stack([random.normal(points, noise * size), pose[:, 2] * score])

    share = random.choice([0.02, 0.3, 1])
    for frame, slot in real[(random.random(len(real)) < share) | (real[:, 0] == 0)]:
        pose = altered(keypoints[frame, slot], random.uniform(0.92, 1.08), None, 0.01, random.uniform(0.1, 0.95))
        pose[random.choice([len(pose), 11]) :] = np.nan
        extra[frame, slot] = pose
    for start in (0, *random.integers(len(keypoints), size=len(keypoints) // 10)):
        pose, centre = keypoints[tuple(random.choice(real))], random.uniform(0, picture)
        stray = altered(pose, random.uniform(0.3, 1.5), centre, random.choice([0.02, 0.2]), random.uniform(0.1, 1.1))
        extra[start : start + random.integers(1, 6), random.integers(2, 4)] = stray
    return random.permutation(np.concatenate([keypoints, extra], axis=1), axis=1)


@pytest.mark.parametrize(
    ("name", "skeleton", "picture", "rate", "people"),
    [
        ("video/pose2sim_single/openpose/cam01_json", "body-25b", (1088, 1920), 60, 2),
        ("video/pose2sim_single/openpose/cam02_json", "body-25b", (1088, 1920), 60, 2),
        ("video/pose2sim_single/openpose/cam03_json", "body-25b", (1088, 1920), 60, 1),
        ("samples/alphapose/alphapose-results.json", "halpe-26", (360, 640), 30, 1),
    ],
)
@settings(max_examples=10)
@example(seed=14654)  # A stray just before AlphaPose's person jumps.
@example(seed=423)
@given(seed=st.integers(0, 2**31))
def test_duplicates_and_strays_cost_nobody_a_frame_or_a_number(name, skeleton, picture, rate, people, seed):
    keypoints = read_clip(shared(f"data/{name}"), None, skeleton).keypoints[:250]
    times, spoilt = np.arange(len(keypoints)) / rate, with_false_detections(keypoints, picture, seed)
    for number in range(1, people + 1):
        (clean, clean_count), (found, count) = (
            follow_keypoints(each, times, picture, number) for each in (keypoints, spoilt)
        )
        is_there = np.isfinite(clean).any(axis=(1, 2))
        assert count == clean_count == people
        assert number > 1 or is_there.all()
        apart = np.nanmean(np.linalg.norm((found - clean)[is_there, :, :2], axis=-1), axis=1)
        assert (apart < 0.1 * sizes(bounds(clean[is_there])).max(axis=1)).all()


def test_a_stray_neither_stands_in_for_one_who_is_away_nor_keeps_them_from_coming_back():
    subject, stray = person(320, 320, away=slice(30, 70)), person(560, 560, 1)
    stray[:66] = stray[69:] = np.nan
    followed, count = follow_keypoints(shuffled([subject, stray]), TIMES, PICTURE)
    np.testing.assert_array_equal(followed, subject)
    assert count == 1


def test_something_that_the_tool_doubts_throughout_is_nobody():
    coat, subject = (np.insert(person(x, x, x), 2, score, axis=2) for x, score in ((320, 0.2), (100, 0.9)))
    followed, count = follow_keypoints(shuffled([coat, subject]), TIMES, PICTURE)
    np.testing.assert_array_equal(followed, subject)
    assert count == 1


def test_a_person_who_is_found_in_every_twentieth_frame_outlasts_a_stray():
    subject, stray = person(300, 340, away=np.arange(100) % 20 > 0), person(80, 80, 1, away=np.arange(100) // 2 != 20)
    np.testing.assert_array_equal(follow_keypoints(shuffled([subject, stray]), TIMES, PICTURE)[0][::20], subject[::20])


@pytest.mark.parametrize("frames", [1, 3])
def test_a_few_frames_have_their_people_and_empty_ones_nobody(frames):
    people = np.stack([person(100, 100), person(320, 320, 1)], axis=1)[:frames]
    followed, count = follow_keypoints(people, TIMES[:frames], PICTURE)
    np.testing.assert_array_equal(followed, people[:, 1])
    assert count == 2
    assert follow_keypoints(people * np.nan, TIMES[:frames], PICTURE)[1] == 0
