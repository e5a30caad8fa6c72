import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from pipeline.datasets import h36m
from posecore import UserError, series
from posecore.skeletons import BLAZEPOSE, COCO, H36M, LIMB_JOINTS, SKELETONS, to_h36m
from tests.shared import shared
from tests.synthetic import CAMERA


def test_parity_with_our_copy_of_the_calibration():
    case = np.load(shared("parity/geometry.npz"))
    camera = h36m.cameras(str(case["subject"]))[int(case["camera_index"])]
    pinhole = camera.model_copy(update={"distortion": (0, 0, 0, 0, 1e-30)})
    np.testing.assert_allclose(camera.world_to_camera(case["world"]), case["camera"], atol=1e-5, rtol=0)
    for prefix in ("", "wide_"):
        for lens, key in ((camera, "pixels"), (pinhole, "pixels_linear")):
            np.testing.assert_allclose(
                lens.camera_to_pixels(case[f"{prefix}camera"]), case[prefix + key], atol=1e-3, rtol=0
            )
    np.testing.assert_allclose(camera.pixels_to_screen(case["pixels"]), case["screen"], atol=1e-5, rtol=0)
    np.testing.assert_allclose(camera.screen_to_pixels(case["screen"]), case["pixels"], atol=1e-3, rtol=0)
    np.testing.assert_allclose(to_h36m(case["coco"], COCO), case["coco_as_h36m"], atol=1e-3, rtol=0)


@given(st.integers(0, 2**31), st.sampled_from([("opencv", 4), ("opencv", 5), ("opencv", 8), ("fisheye", 4)]))
def test_lenses_equal_opencvs(seed, model):
    random = np.random.default_rng(seed)
    turn, terms, points = random.normal(size=3), random.normal(0, 0.05, model[1]), random.uniform(-1, 1, (20, 3))
    changes = {"rotation": Rotation.from_rotvec(turn).as_matrix(), "lens": model[0], "distortion": tuple(terms)}
    matrix = np.array([[400.0, 0, 80], [0, 400, 120], [0, 0, 1]])
    project = cv2.fisheye.projectPoints if model[0] == "fisheye" else cv2.projectPoints
    expected = project(points[:, None], turn, np.array(CAMERA.translation), matrix, terms)[0].reshape(-1, 2)
    np.testing.assert_allclose(CAMERA.model_copy(update=changes).project(points), expected, atol=1e-6)


def test_a_point_behind_the_camera_has_no_pixel():
    assert np.isnan(CAMERA.camera_to_pixels(np.array([0.1, 0.1, -2]))).all()


@pytest.mark.parametrize("skeleton", list(SKELETONS), ids=lambda each: each.name)
def test_every_skeleton_converts_by_name_and_commutes_with_mirroring(skeleton):
    points = np.random.default_rng(0).random((5, len(skeleton), 3))
    converted = to_h36m(points, skeleton)
    assert len(set(skeleton.joints)) == len(skeleton)
    np.testing.assert_array_equal(converted[:, H36M.indices(LIMB_JOINTS)], points[:, skeleton.indices(LIMB_JOINTS)])
    np.testing.assert_allclose(to_h36m(points[:, skeleton.mirror], skeleton), converted[:, H36M.mirror])


def test_joint_numbers_are_the_tools_own():
    assert BLAZEPOSE.indices(COCO.joints) == [0, 2, 5, 7, 8, *range(11, 17), *range(23, 29)]
    assert (H36M.left, H36M.right) == ([4, 5, 6, 11, 12, 13], [1, 2, 3, 14, 15, 16])
    assert SKELETONS["BODY_25"].indices(COCO.joints) == [0, 16, 15, 18, 17, 5, 2, 6, 3, 7, 4, 12, 9, 13, 10, 14, 11]


def test_a_missing_joint_spoils_only_what_derives_from_it():
    points = np.ones((17, 2))
    points[COCO.joints.index("left_eye")] = np.nan
    assert np.flatnonzero(np.isnan(to_h36m(points, COCO)[:, 0])).tolist() == [H36M.joints.index("head")]
    with pytest.raises(UserError, match="33 joints"):
        to_h36m(points, BLAZEPOSE)


def test_gaps_are_filled_linearly_and_ends_repeat():
    values = np.array([[np.nan, 1, np.nan, np.nan, 4, np.nan], [np.nan] * 6]).T
    assert series.fill_gaps(values, np.array([0, 7])).T.tolist() == [[1, 1, 2, 3, 4, 4], [7] * 6]
    assert np.isnan(values[0, 0])


@given(st.integers(1, 300), st.sampled_from([10, 29.97, 50, 60, 120]))
def test_resampling_there_and_back_keeps_time(frames, rate):
    times = np.arange(frames) / rate
    back = series.resample(series.resample(times, rate, 50), 50, rate, frames)
    np.testing.assert_allclose(back[:-3], times[:-3], atol=0.011 / min(rate, 50))
    assert len(back) == frames
