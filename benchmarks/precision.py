"""What a GPU's half precision changes in MPJPE.

    python -m benchmarks.precision extraction STUDIO_WORKSPACE
    python -m benchmarks.precision training CMU_WORKSPACE

Extraction: the miniatures are the only trained estimators at hand, so they are made to run as the large ones do. One
lifter, trained on the float32 keypoints, then scores both. Training: each seed is trained in both precisions.
"""

import os
import sys
from dataclasses import replace
from unittest import mock

import numpy as np
import torch

import lifters
from benchmarks.quick import mpjpe
from pipeline.api import Study
from pipeline.commands.demo import ESTIMATORS
from pipeline.lifting.data import training_set
from pipeline.workspace import Workspace
from posecore.acceleration import PRECISION_VARIABLE
from posecore.training import train

PRECISIONS, GPU = ("float32", "float16"), torch.device("cuda")
TRAININGS = {"motionagformer-xs": 1000, "poseformerv2": 1900}
"""Steps: under the length that is compiled, so that only the precision differs."""


def trained(name, input_, steps, seed=0):
    lifter, quick = lifters.create(name, seed=seed), lifters.LIFTERS[name].recipes["quick"]
    train(lifter, training_set(input_, lifter, GPU), replace(quick.base, steps=steps, noise=0), seed)
    return lifter


def extraction(workspace):
    for precision in PRECISIONS:
        os.environ[PRECISION_VARIABLE] = precision
        with mock.patch("posecore.acceleration._MINIATURE_PARAMETERS", 0):
            Study(workspace.folder, quiet=True).extract(ESTIMATORS, name=[f"{name}-{precision}" for name in ESTIMATORS])
    for name in ESTIMATORS:
        exact, half = (workspace.fresh_input(f"{name}-{precision}") for precision in PRECISIONS)
        moved = np.concatenate([exact.read(each) - half.read(each) for each in workspace.dataset.sequences])
        lifter, pixels = trained("jointformer-mini", exact, 1000), np.linalg.norm(moved[..., :2], axis=-1).mean()
        print(f"{name}: moved {pixels:.4f} px; {mpjpe(lifter, exact):.3f} mm, then {mpjpe(lifter, half):.3f} mm")


def training(workspace):
    truth = workspace.fresh_input("gt")
    for name, steps in TRAININGS.items():
        for precision in PRECISIONS:
            os.environ[PRECISION_VARIABLE] = precision
            errors = [mpjpe(trained(name, truth, steps, seed), truth) for seed in range(3)]
            print(f"{name}, {steps} steps, {precision}: {', '.join(f'{each:.2f}' for each in errors)} mm", flush=True)


if __name__ == "__main__":
    {"extraction": extraction, "training": training}[sys.argv[1]](Workspace(sys.argv[2]))
