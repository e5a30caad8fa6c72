"""`predict` on Pose2Sim's take: its accuracy, the time that it adds, and its memory.

python -m benchmarks.predict [accuracy] [time] [memory]
"""

import contextlib
import itertools
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import torch

import estimators
from estimators.detectors import DetectorSpec
from estimators.estimator import Estimator
from pipeline.cli import main
from pipeline.media.video import read_frames, video_writer
from pipeline.prediction.predictor import Predictor
from pipeline.workspace import Workspace
from posecore import metrics
from posecore.skeletons import BLAZEPOSE, H36M, LIMB_JOINTS, to_h36m

ROOT = Path(__file__).parents[1]
TAKE = ROOT.parent / "shared/data/video/pose2sim_single"
MODELS = {"model": "blazepose-full", "weights": ROOT / ".cache/blazepose", "detector": "facebook/detr-resnet-50"}


def limb_error(poses, reference):
    """P-MPJPE in mm over the 12 limb joints of every frame. It is NaN if a joint is missing."""
    pair = [torch.from_numpy(each[:, H36M.indices(LIMB_JOINTS)].astype(float)) for each in (poses, reference)]
    return 1000 * metrics.p_mpjpe(*pair).mean().item() if pair[0].isfinite().all() else np.nan


def accuracy(folder):
    with contextlib.suppress(SystemExit):
        main(["prepare", "lab", str(ROOT / "experiments/pose2sim_single.toml"), "--workspace", str(folder / "take")])
    dataset, from_video = Workspace(folder / "take").dataset, Predictor(**MODELS)
    blazepose, errors = estimators.load(MODELS["model"], MODELS["weights"]), []
    for sequence in dataset.sequences:
        video = sequence.video.path
        np.save(folder / "projected.npy", dataset.pixels(sequence))
        projected = Predictor(keypoints=folder / "projected.npy", skeleton="h36m")(video)
        ours = from_video(video)
        own = np.stack([blazepose.own_3d(*each) for each in zip(read_frames(video), ours.boxes, strict=True)])
        poses = projected.poses, ours.poses, to_h36m(own, BLAZEPOSE)
        errors.append([limb_error(each, dataset.poses(sequence)) for each in poses])
    print(f"{'P-MPJPE, mm':<44}" + "".join(f"{each.camera.name:>8}" for each in dataset.sequences) + "    mean")
    labels = "shipped lifter, from the projected reference", "shipped lifter, from BlazePose full", "BlazePose's own 3D"
    for label, row in zip(labels, np.transpose(errors), strict=True):
        print(f"{label:<44}" + "".join(f"{each:8.1f}" for each in [*row, row.mean()]))


def added_time(folder):
    """All of a prediction beside the time inside the detector and the estimator. Loading is counted in neither."""
    spent = {"detector": 0.0, "estimator": 0.0}

    def timed(name, work):
        def run(*arguments):
            start = time.perf_counter()
            result = work(*arguments)
            spent[name] += time.perf_counter() - start
            return result

        return run

    load = DetectorSpec.load
    with (
        patch.object(DetectorSpec, "load", lambda *arguments: timed("detector", load(*arguments))),
        patch.object(Estimator, "estimate", timed("estimator", Estimator.estimate)),
    ):
        predictor = Predictor(**MODELS)
        for video in (TAKE / "cam01.mp4", TAKE / "cam02.mp4"):
            spent.update(detector=0, estimator=0, all=0, film=0)
            result = timed("all", predictor)(video)
            for suffix in ("npz", "csv", "trc", "c3d", "mp4"):
                timed("film" if suffix == "mp4" else "all", result.save)(folder / f"poses.{suffix}", True)
            networks = spent["detector"] + spent["estimator"]
            added = spent["all"] - networks
            print(
                f"{video.name}: detector {spent['detector']:.2f} s, estimator {spent['estimator']:.2f} s; predict adds "
                f"{added:.2f} s ({added / networks:.1%}), and with the MP4 {added + spent['film']:.2f} s "
                f"({(added + spent['film']) / networks:.1%})"
            )


def _peak_megabytes(video):
    """A fixed box stands in for the detector, which would take minutes and hide any growth behind its own peak."""
    box = np.array([[100, 200, 440, 800, 0.9]])
    with patch.object(DetectorSpec, "load", lambda *_: lambda image: box):
        result = Predictor(**MODELS | {"model": "blazepose-lite"})(video)
    for suffix in ("npz", "csv", "trc", "c3d", "mp4"):
        result.save(video.with_name(f"poses.{suffix}"), overwrite=True)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def memory(folder):
    images = [cv2.resize(each, (540, 960)) for each in read_frames(TAKE / "cam01.mp4")]
    for frames in (200, 2000):
        with video_writer(folder / "looped.mp4", 60) as append:
            for image in itertools.islice(itertools.cycle(images + images[::-1]), frames):
                append(image)
        # A forked server's children start small, whereas a spawned child inherits this process's peak.
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
            peak = pool.submit(_peak_megabytes, folder / "looped.mp4").result()
        print(f"{frames:,} frames into all five formats: {peak:.0f} MB at the peak")


if __name__ == "__main__":
    parts = {"accuracy": accuracy, "time": added_time, "memory": memory}
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or parts:
            parts[part](Path(scratch))
