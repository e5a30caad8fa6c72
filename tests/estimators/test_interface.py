"""What holds for every estimator, and the two that have no parity case."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import torchvision

import estimators
from estimators import ESTIMATORS
from estimators.runtimes import Plain, Streams
from estimators.topdown import TopDown, new_network
from posecore import UserError
from tests.shared import ROOT

IMAGE = np.random.default_rng(0).integers(0, 256, (120, 90, 3), np.uint8)
BOX = [10, 15, 70, 100]


@pytest.mark.parametrize("spec", list(ESTIMATORS), ids=lambda spec: spec.name)
def test_each_declares_its_weights_and_refuses_foreign_ones(spec, tmp_path):
    weights = spec.weights
    assert weights.licence and weights.training_data
    assert sum(map(bool, (weights.url, weights.hub, weights.page, weights.bundled))) == 1
    torch.save({"unrelated": torch.zeros(1)}, tmp_path / "other.pth")
    with pytest.raises(UserError, match=r"other\.pth"):
        estimators.load(spec.name, weights=tmp_path / "other.pth")


def test_family_names_mean_the_papers_variants():
    names = [estimators.find(name).name for name in ("vitpose", "PCT", "moganet", "transpose", "blazepose")]
    assert names == ["vitpose-h", "pct-b", "moganet-b-256", "transpose-h-a4", "blazepose-full"]
    assert "huge_3rdparty" in estimators.find("vitpose").weights.url


@pytest.mark.parametrize(
    ("name", "millions"),
    [
        *zip(
            ("vitpose-l", "vitpose-l-simple", "vitpose-s-simple", "vitpose-h-simple"),
            (308.5, 303.5, 21.7, 631.1),
            strict=True,
        ),
        *zip(
            ("moganet-xt-256", "moganet-s-384", "transpose-r-a3", "transpose-h-a4"),
            (5.65, 29.02, 5.2, 17.3),
            strict=True,
        ),
        ("pct-l", 195.2 + 41.5),
    ],
)
def test_variants_without_a_parity_case_have_their_published_size(name, millions):
    with torch.device("meta"):
        network = new_network(estimators.find(name))
    counted = [*network.parameters(), *([network.positions] if name.startswith("transpose") else [])]
    # PCT's published count includes the tokenizer's encoder, which inference does not use.
    assert sum(map(torch.numel, counted)) / 1e6 == pytest.approx(millions, abs=3.1 if name == "pct-l" else 0.06)


def test_missing_and_wrong_boxes_and_images(standin_file):
    estimator = estimators.load("moganet-t-256", weights=standin_file("moganet-t-256"))
    keypoints = estimator(IMAGE[:, ::-1], [[np.nan] * 4, BOX, [5, 5, 5, 5], BOX, BOX])
    assert np.isnan(keypoints).all(axis=(1, 2)).tolist() == [True, False, True, False, False]
    np.testing.assert_allclose(keypoints[1], keypoints[4], atol=1e-4)
    assert estimator(IMAGE, []).shape == (0, 17, 3)
    for image, boxes, cause in (
        (IMAGE / 255, [BOX], "uint8"),
        (IMAGE, BOX, r"\(N, 4\)"),
        (IMAGE, [[50, 50, 20, 30]], "width"),
    ):
        with pytest.raises(UserError, match=cause):
            estimator(image, boxes)


def test_a_wrong_joint_count_or_size_is_named(standin_file):
    path = standin_file("moganet-t-256")
    with pytest.raises(UserError, match="does not fit moganet-s-256"):
        estimators.load("moganet-s-256", weights=path)
    content = torch.load(path)
    content["state_dict"]["keypoint_head.final_layer.weight"] = torch.zeros(16, 256, 1, 1)
    torch.save(content, path)
    with pytest.raises(UserError, match="predicts 16 joints"):
        estimators.load("moganet-t-256", weights=path)


def test_pct_b_stays_under_2_gb(standin_file):
    program = f"""
import estimators, numpy
estimator = estimators.load("pct-b", weights={str(standin_file("pct-b"))!r})
estimator(numpy.zeros((1920, 1080, 3), "uint8"), [[0, 0, 500, 900]] * 4)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""
    if sys.platform != "linux":
        pytest.skip("reads the peak memory from /proc")
    kilobytes = int(subprocess.run([sys.executable, "-c", program], capture_output=True, check=True, cwd=ROOT).stdout)
    assert kilobytes * 1024 < 2e9


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("case", ["vitpose-s", "pct-b", "moganet-t-256", "transpose-h-s"])
def test_a_gpu_gives_what_the_cpu_does(case, standin_file, monkeypatch):
    path = standin_file(case)
    in_half = estimators.load(case, weights=path, device="cuda")
    assert "float16" in in_half.arithmetic
    monkeypatch.setenv("LIFTBENCH_PRECISION", "float32")
    on_cpu, on_gpu = (estimators.load(case, weights=path, device=device)(IMAGE, [BOX]) for device in ("cpu", "cuda"))
    assert np.median(np.abs(on_cpu - on_gpu)[..., :2]) < 0.05
    np.testing.assert_allclose(on_cpu[..., 2], on_gpu[..., 2], atol=1e-3)
    several = in_half(IMAGE, [BOX] * 37)  # A full batch, and a padded one.
    assert np.median(np.abs(several - on_cpu)[..., :2]) < 0.25
    np.testing.assert_allclose(several[..., 2] - on_cpu[..., 2], 0, atol=0.01 * np.abs(on_cpu[..., 2]).max())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_weights_that_overflow_float16_are_run_in_float32(standin_file):
    path = standin_file("vitpose-s")
    content = torch.load(path)
    content["state_dict"]["backbone.blocks.11.mlp.fc2.bias"][0] = 1e5
    torch.save(content, path)
    on_cpu, on_gpu = (estimators.load("vitpose-s", path, device)(IMAGE, [BOX]) for device in ("cpu", "cuda"))
    assert np.isfinite(on_gpu).all()
    np.testing.assert_allclose(on_cpu[..., 2], on_gpu[..., 2], atol=1e-3)


def test_crops_in_threads_give_the_same_and_leave_torchs_thread_count():
    estimator, threads = estimators.load("pct-mini"), torch.get_num_threads()
    crops = estimator.crop([IMAGE] * 5, np.array([BOX], float) + np.arange(5)[:, None] * 9)
    np.testing.assert_allclose(Streams(estimator.network, 2)(crops), Plain(estimator.network)(crops), atol=1e-3)
    with ThreadPoolExecutor(1) as pool:
        assert torch.get_num_threads() == pool.submit(torch.get_num_threads).result() == threads


def test_openvino_runs_the_large_networks_and_reports_to_nobody(standin_file):
    estimator = estimators.load("moganet-t-256", weights=standin_file("moganet-t-256"))
    crops = estimator.crop([IMAGE] * 3, np.array([BOX], float) + np.arange(3)[:, None] * 9)
    expected = Plain(estimator.network)(crops)
    assert "OpenVINO" in estimator.arithmetic
    np.testing.assert_allclose(estimator.runtime(crops), expected, atol=2e-5 * np.ptp(expected))
    assert not any(module for name, module in sys.modules.items() if name.startswith("openvino_telemetry"))


def test_keypoint_rcnn_gives_torchvisions_keypoints_for_torchvisions_box(tmp_path):
    torch.manual_seed(0)
    reference = torchvision.models.detection.keypointrcnn_resnet50_fpn(
        weights_backbone=None, box_score_thresh=0, box_detections_per_img=1, rpn_post_nms_top_n_test=10
    ).eval()
    for name, module in reference.named_modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.eps = 1e-30  # As torchvision sets it for the published weights.
            module.weight.data.fill_(0.2 if name.endswith("bn3") else 1)
    # The published file has the layers' older names.
    state = {re.sub(r"(_blocks\.\d)\.0", r"\1", key): value for key, value in reference.state_dict().items()}
    assert "backbone.fpn.inner_blocks.1.weight" in state
    torch.save(state, tmp_path / "rcnn.pth")
    image = IMAGE[:, :30].copy()
    with torch.no_grad():
        (found,) = reference([torch.from_numpy(image).permute(2, 0, 1) / 255])
    keypoints = estimators.load("keypoint-rcnn", weights=tmp_path / "rcnn.pth")(image, found["boxes"].numpy())
    np.testing.assert_allclose(keypoints[..., :2], found["keypoints"][..., :2], atol=0.01)
    np.testing.assert_allclose(keypoints[..., 2], found["keypoints_scores"], atol=1e-3)


def test_cpn_loads_its_ports_layout_and_places_a_peak_where_the_port_does(tmp_path):
    prefixes = {
        "laterals": "global_net.",
        "upsamples": "global_net.",
        "cascade": "refine_net.",
        "final_predict": "refine_net.",
    }
    state = {
        f"module.{prefixes.get(key.split('.')[0], '')}{key}": value
        for key, value in new_network(estimators.find("cpn")).state_dict().items()
    }
    torch.save(
        {"state_dict": state | {"module.global_net.predict.0.0.weight": torch.zeros(1)}}, tmp_path / "cpn.pth.tar"
    )
    estimator = estimators.load("cpn", weights=tmp_path / "cpn.pth.tar")
    assert isinstance(estimator, TopDown)
    assert np.isfinite(estimator(IMAGE, [BOX])).all()
    heatmaps = np.zeros((1, 1, 64, 48), np.float32)
    heatmaps[0, 0, 20, 10:12] = 255, 100
    # A box of 160x100 is cut out as 192x256 from (84, 22), so that a cell is 4 pixels.
    keypoints = estimator.readout.keypoints(heatmaps, estimator.framing, np.array([[100.0, 100, 260, 200]]))
    np.testing.assert_allclose(keypoints, [[[84 + 4 * 10.25 + 2, 22 + 4 * 20 + 2, 1]]])
