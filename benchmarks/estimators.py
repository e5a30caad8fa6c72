"""Estimators on a CPU, beside their authors' networks and the other libraries that can run them.

    python -m benchmarks.estimators [--authors DIR]

Ours is the whole call: crop, both passes and decoding. The others are their two passes alone, which is less than their
code does. ONNX Runtime and MMPose are timed where they are installed.
"""

import io
import itertools
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch

import estimators
from benchmarks import authors
from benchmarks.timing import in_own_processes, seconds
from estimators.network import Finetuning
from estimators.runtimes import import_openvino
from estimators.topdown import new_network
from posecore.checkpoints import save_tensors

CROP_CASES = ("vitpose-b", "pct-b", "moganet-b-384", "transpose-h-a6")
VIDEO_CASES = ("vitpose-b", "pct-b", "moganet-b-256", "transpose-h-a4")
VIDEO = Path(__file__).parents[2] / "shared/data/video/pose2sim_single/cam01.mp4"
VIDEO_FRAMES, VIDEO_RATE = 37, 60


def with_random_weights(name, device="cpu"):
    """What `estimators.load` gives by default."""
    label = Finetuning(model=name, details={}, training_data="none", training_subjects=[], source="", licence="")
    with tempfile.TemporaryDirectory() as folder:
        save_tensors(new_network(estimators.find(name)).state_dict(), Path(folder) / "random.safetensors", label)
        return estimators.load(name, Path(folder) / "random.safetensors", device)


def _crops(name):
    framing = estimators.find(name).framing
    return torch.rand(2, 3, framing.height, framing.width)


def _both_passes(network, name):
    crops = _crops(name).split(1)
    network.eval()
    return torch.no_grad()(lambda: [network(crop) for crop in crops])


def ours(name):
    image = np.random.default_rng(0).integers(0, 256, (1000, 1000, 3), np.uint8)
    return partial(with_random_weights(name), image, [[300, 200, 600, 800]])


def theirs(folder, name):
    return _both_passes(authors.estimator(folder, name), name)


def through_openvino(name):
    """Our network, exported and run with OpenVINO's own settings."""
    openvino, crops = import_openvino(), _crops(name)
    model = openvino.convert_model(with_random_weights(name).network, example_input=crops, input=[list(crops.shape)])
    return partial(openvino.Core().compile_model(model, "CPU"), crops.numpy())


def through_onnx_runtime(name):
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    crops, exported = _crops(name), io.BytesIO()
    torch.onnx.export(with_random_weights(name).network, (crops,), exported, dynamo=False, input_names=["crops"])
    return partial(onnxruntime.InferenceSession(exported.getvalue()).run, None, {"crops": crops.numpy()})


def through_transformers(name):
    import transformers

    backbone = transformers.VitPoseBackboneConfig(out_indices=[12])
    config = transformers.VitPoseConfig(backbone_config=backbone, use_simple_decoder=False, num_labels=17)
    return _both_passes(transformers.VitPoseForPoseEstimation(config), name)


def through_mmpose(name):
    from estimators.openmmlab import runtime, zoo

    runtime.prepare()
    from mmpose.apis import init_model

    config, _ = zoo.find_config("mmpose", "td-hm_ViTPose-base_8xb64-210e_coco-256x192")
    model = init_model(str(config), device="cpu")
    return _both_passes(torch.nn.Sequential(model.backbone, model.head), name)


def _frames():
    from pipeline.media.video import read_frames

    return itertools.islice(read_frames(VIDEO), VIDEO_FRAMES)


def our_video():
    """Seconds a frame. DETR stands in for RT-DETR, with real weights, so that the tracker meets real boxes."""
    from estimators.detectors import find_detector
    from estimators.tracking import follow_subject

    detect, models = find_detector("facebook/detr-resnet-50").load(), list(map(with_random_weights, VIDEO_CASES))

    def work(frames):
        images, boxes = zip(*follow_subject(frames, detect, VIDEO_RATE), strict=True)
        assert np.isfinite(boxes).all()
        for model in models:
            model.estimate(images, np.stack(boxes))

    work([next(_frames())])
    return seconds(lambda: work(_frames())) / VIDEO_FRAMES


def their_frame(folder):
    """Each of their scripts runs Faster R-CNN, or a heavier detector, on every frame."""
    from torchvision.models.detection import fasterrcnn_resnet50_fpn

    detector = fasterrcnn_resnet50_fpn(weights_backbone=None).eval()
    passes, image = [theirs(folder, name) for name in VIDEO_CASES], torch.rand(3, 1000, 1000)
    return torch.no_grad()(lambda: [(detector([image]), estimate()) for estimate in passes])


def main():
    options = authors.arguments(__doc__)
    for name in CROP_CASES:
        builders = {"ours": ours, "authors": options.authors and partial(theirs, options.authors)}
        builders |= {"OpenVINO": through_openvino, "ONNX Runtime": find_spec("onnxruntime") and through_onnx_runtime}
        if name == "vitpose-b":
            builders |= {"transformers": through_transformers, "MMPose": find_spec("mmpose") and through_mmpose}
        if options.only in (label := f"{name}, one crop with flip test"):
            in_own_processes(label, {side: build and partial(build, name) for side, build in builders.items()}, 5)
    if options.only in (label := "video to keypoints with four estimators, a frame") and VIDEO.exists():
        if options.authors:
            in_own_processes(label, {"authors": partial(their_frame, options.authors)}, 2)
        print(f"{label}\n    {'ours':<14}{our_video():8.3f} s")


if __name__ == "__main__":
    main()
