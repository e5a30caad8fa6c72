"""Extraction and training on a GPU, beside the authors' own training loops.

    python -m benchmarks.gpu [--authors DIR]

Each timing ends when the GPU has finished. The memory is the most that torch reserved on it.
"""

import os
import tempfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import cv2
import numpy as np
import torch

import lifters
from benchmarks import authors
from benchmarks.estimators import with_random_weights
from benchmarks.lifters import new_trainer, our_scoring, random_sequence
from benchmarks.timing import in_own_processes
from estimators.detectors import find_detector
from pipeline.extraction.batches import estimated
from pipeline.media.video import read_frames, video_writer
from posecore.acceleration import PRECISION_VARIABLE
from posecore.skeletons import H36M

FRAMES, TAKES = 2500, 40
"""A video of Human3.6M's usual length and size, listed often enough to count as a long job."""
TRAININGS = {"poseformerv2": (1024, 50), "motionagformer-b": (16, 10)}
"""The paper's batch, and the steps to time."""


def film(path):
    scene = cv2.resize(np.random.default_rng(0).integers(0, 256, (150, 150, 3), np.uint8), (1500, 1500))
    with video_writer(path, 50) as append:
        for frame in range(FRAMES):
            append(scene[abs(frame % 1000 - 500) :][:1000, :1000])
    return path


def extraction(name, video, device="cuda"):
    """From the H.264 file to the keypoints, with boxes at hand."""
    estimator, box = with_random_weights(name, device), np.array([350.0, 250, 650, 750])
    estimator.expect(FRAMES * TAKES)
    return lambda: [batch.keypoints for batch in estimated([estimator], ((image, box) for image in read_frames(video)))]


def our_training(name, batch, steps, precision="mixed"):
    os.environ[PRECISION_VARIABLE] = precision
    trainer = new_trainer(name, batch, "cuda", frames=100_000)
    return lambda: [trainer.step() for _ in range(steps)]


def their_training(folder, name, batch, steps):
    script = authors.training_script(folder, name)
    network = torch.nn.DataParallel(authors.lifter(folder, name, training=True)).cuda()
    epoch = partial(script.train_one_epoch, network, optimizer=torch.optim.AdamW(network.parameters()))
    if name == "poseformerv2":
        (keypoints, poses), sides = random_sequence(batch * steps // 2), (list(H36M.left), list(H36M.right))
        batches = script.ChunkedGenerator(batch, None, [poses], [keypoints], 1, 13, 0, True, 0, True, *sides, *sides)
        return partial(epoch, batches, losses_3d_train=[])
    # Their loader has workers, so its batches are ready.
    batches = [tuple(torch.rand(batch, 243, 17, channels).pin_memory() for channels in (2, 3))] * steps
    meters = dict.fromkeys(("l_mpjpe", "l_scale", "l_velocity", "l_total"), mock.Mock())
    return partial(epoch, batches, **meters, args=SimpleNamespace(lambda_scale=0.5, lambda_velocity=20))


def detection(device="cuda"):
    """The default detector's architecture, on a hundred frames."""
    import transformers

    config = transformers.RTDetrConfig(id2label={index: "other" if index else "person" for index in range(80)})
    with tempfile.TemporaryDirectory() as folder:
        for part in (transformers.RTDetrForObjectDetection(config), transformers.RTDetrImageProcessor()):
            part.save_pretrained(folder)
        detect = find_detector(folder).load(device)
    image = np.random.default_rng(0).integers(0, 256, (1000, 1000, 3), np.uint8)
    return lambda frames=100: [detect(image) for _ in range(frames)]


def main():
    options = authors.arguments(__doc__)
    print(torch.cuda.get_device_name(), "torch", torch.__version__)
    if options.only in (label := f"{FRAMES} frames of video to keypoints, with flip test"):
        with tempfile.TemporaryDirectory() as folder:
            video = film(Path(folder) / "take.mp4")
            names = ("vitpose-h", "pct-b", "moganet-b-256", "transpose-h-a4")
            in_own_processes(label, {name: partial(extraction, name, video) for name in names})
    for name, (batch, steps) in TRAININGS.items():
        theirs = options.authors and partial(their_training, options.authors, name, batch, steps)
        if options.only in (label := f"{name}, {steps} training steps of {batch}"):
            ours = partial(our_training, name, batch, steps)
            in_own_processes(label, {"ours": ours, "ours, float16": partial(ours, "float16")})
            in_own_processes(label, {"ours, float16": partial(ours, "float16"), "authors": theirs})  # Three do not fit.
    if options.only in (label := "the rest of a study"):
        sides = {"RT-DETR, 100 frames": detection}
        for name in TRAININGS:
            batch = lifters.LIFTERS[name].recipes["quick"].each_input.batch_size
            sides[f"{name}, 50 steps of {batch}"] = partial(our_training, name, batch, 50)
            sides[f"{name}, scoring 24,300 frames"] = partial(our_scoring, name, 24_300, "cuda")
        in_own_processes(label, sides)


if __name__ == "__main__":
    main()
