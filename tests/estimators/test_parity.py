"""Our estimators against the outputs of their authors' code, on stand-in checkpoints, at the strict tolerances."""

import cv2
import numpy as np
import pytest
import torch

import estimators
from estimators import decoding, moganet, transpose
from estimators.readouts import Heatmaps
from tests.shared import shared

CASES = [
    "vitpose-s",
    pytest.param("vitpose-b", marks=pytest.mark.slow),
    "vitpose-b-simple",
    pytest.param("vitpose-h", marks=pytest.mark.slow),
    "pct-b",
    pytest.param("pct-h", marks=pytest.mark.slow),
    "moganet-t-256",
    pytest.param("moganet-b-384", marks=pytest.mark.slow),
    "transpose-r-a4",
    "transpose-h-s",
    pytest.param("transpose-h-a6", marks=pytest.mark.slow),
]
PIXEL_TOLERANCE = {"vitpose": 0.2, "pct": 0.25, "moganet": 0.01, "transpose": 0.2}


def read_image(name):
    return cv2.imread(str(shared(f"parity/images/{name}")), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)


@pytest.mark.parametrize("case", CASES)
def test_crop_network_and_keypoints(case, standin_file):
    expected, family = np.load(shared(f"parity/{case}/expected.npz")), case.split("-")[0]
    estimator = estimators.load(case, weights=standin_file(case), device="cpu")
    images, boxes, framing = [read_image(name) for name in expected["images"]], expected["boxes"], estimator.framing

    their_crop = (expected["crop"].astype(float).transpose(1, 2, 0) * framing.deviation + framing.mean) * 255
    their_crop = their_crop.round().astype(np.uint8)
    assert np.abs(estimator.crop(images[:1], boxes[:1].astype(float))[0].astype(int) - their_crop).max() <= 1

    with torch.no_grad():
        batch = estimator.network.normalise(their_crop[None])
        raw = estimator.network(batch)[0].numpy()
        if family == "pct":
            np.testing.assert_allclose(raw[:, :2], expected["raw"], atol=0.01, rtol=0)
            np.testing.assert_allclose(estimator.network.logits(batch)[0], expected["logits"], atol=1e-3, rtol=0)
        else:
            unit = np.ptp(expected["raw"]) if family == "moganet" else 1
            np.testing.assert_allclose(raw, expected["raw"], atol=2e-5 * unit, rtol=0)

    for estimator.flip, suffix in ((True, ""), (False, "_noflip")):
        ours = estimator.estimate(images, boxes)
        theirs = expected[f"keypoints{suffix}"]
        sure = (
            np.ones(theirs.shape[:2], bool)
            if family == "pct"
            else expected[f"stable{suffix}"] & (expected[f"margin{suffix}"] > 0.01)
        )
        assert sure.mean() > 0.2
        np.testing.assert_allclose(ours[sure, :2], theirs[sure, :2], atol=PIXEL_TOLERANCE[family], rtol=0)
        np.testing.assert_allclose(ours[..., 2], theirs[..., 2], atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("case", "readout"),
    [
        ("vitpose-b", Heatmaps(decoding.udp)),
        ("moganet-t-256", moganet.MogaNet.readout),
        ("moganet-b-384", moganet.MogaNet.readout),
        ("transpose-h-a6", transpose.TransPose.readout),
    ],
)
def test_decoding(case, readout):
    stored = np.load(shared(f"parity/{case}/decode.npz"))
    heatmaps, box = stored["heatmaps"].astype(np.float32), stored["box"].astype(float)
    (keypoints,) = readout.keypoints(heatmaps[None], estimators.find(case).framing, box[None])
    np.testing.assert_allclose(keypoints[:, :2], stored["keypoints"][:, :2], atol=1e-3, rtol=0)
    np.testing.assert_array_equal(keypoints[:, 2], stored["keypoints"][:, 2])
