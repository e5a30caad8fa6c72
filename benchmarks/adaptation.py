"""How to adapt a trained lifter to one short take, judged on held-out CMU performers.

    python -m benchmarks.adaptation CMU_WORKSPACE BASE_WEIGHTS

Each trial mimics the real run: two seconds of one take, cameras 1-2 to adapt on, and 3-4 to score. Its labels place
the spine, neck and head as a marker set does, which the base has not seen.
"""

import sys
from pathlib import Path

import numpy as np
import torch

from lifters.prediction import predict
from lifters.weights import lifter_of, load_lifter, widened
from lifters.windows import TrainingSet
from pipeline.workspace import Workspace
from posecore.skeletons import H36M, LIMB_JOINTS, assemble_h36m
from posecore.training import train

FRAMES, TRIALS = 84, 8


def view(dataset, sequence):
    joints = dataset.joints(sequence)[sequence.frames // 2 - FRAMES // 2 :][:FRAMES]
    named = dict(zip(H36M.joints, joints.swapaxes(0, 1), strict=True))
    face = {"nose": named["neck"], "head": 1.5 * named["head"] - 0.5 * named["thorax"]}
    joints = assemble_h36m({name: named[name] for name in LIMB_JOINTS} | face)
    return sequence.camera.pixels_to_screen(sequence.camera.camera_to_pixels(joints)), joints - joints[:, :1]


def main(workspace, weights):
    dataset, spec = Workspace(workspace).dataset, lifter_of(weights)
    base = load_lifter(spec, weights)
    views = [view(dataset, each) for each in dataset.tested if each.frames >= FRAMES]
    takes = [views[start : start + 4] for start in range(0, len(views), 4)]
    takes = takes[:: max(1, len(takes) // TRIALS)][:TRIALS]
    for steps, rate in ((1, 1e-12), (10, 1e-4), (20, 1e-4), (60, 1e-4), (20, 3e-5), (20, 3e-4), (60, 1e-3)):
        schedule, errors = spec.recipes["quick"].adjusted(steps=steps, learning_rate=rate).each_input, []
        for cameras in takes:
            lifter = widened(base, 2)
            train(lifter, TrainingSet(cameras[:2], lifter, torch.device("cpu")), schedule, seed=0)
            errors += [np.linalg.norm(predict(lifter, pixels) - poses, axis=-1).mean() for pixels, poses in cameras[2:]]
        print(f"{steps:3} steps at {rate:g}: {1000 * np.mean(errors):.1f} mm", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
