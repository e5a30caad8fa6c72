"""Following one person through frames whose people are in any order."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from estimators.keypoint_tracking import follow_keypoints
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
