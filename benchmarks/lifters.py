"""Training and scoring speed of each lifter, beside its authors' network where a checkout is given.

    python -m benchmarks.lifters [--main-repo DIR] [--jointformer-repo DIR] [--videopose3d-repo DIR]

Ours is the whole step (gathering, mirroring, loss, optimiser) and the whole predictor. The authors' is their network
with their optimiser on a batch that is ready, which leaves out their data loading.
"""

import argparse
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch

import lifters
from benchmarks.timing import imported_from, side_by_side
from lifters.prediction import predict
from lifters.windows import TrainingSet
from posecore.training import Trainer

# Lifter, training batch, frames to score, and the authors' scoring batch.
CASES = [
    ("poseformerv2", 1024, 1024, 1024),
    ("motionagformer-b", 1, 243, 1),
    ("jointformer", 256, 2048, 256),
    ("videopose3d", 128, 2048, 1),
]


def authors_networks(name, repos):
    """The authors' networks for training and for scoring, or None without their checkout."""
    if name == "poseformerv2" and repos.main_repo:
        sizes = SimpleNamespace(embed_dim_ratio=32, depth=4, number_of_kept_frames=3, number_of_kept_coeffs=3)
        return [
            imported_from(repos.main_repo, "model.poseformerv2").PoseTransformerV2(27, drop_path_rate=0, args=sizes)
        ] * 2
    if name == "motionagformer-b" and repos.main_repo:
        return [
            imported_from(repos.main_repo, "model.motionagformer").MotionAGFormer(
                16, 2, 128, num_heads=4, neighbour_num=2
            )
        ] * 2
    if name == "jointformer" and repos.jointformer_repo:
        return [
            imported_from(repos.jointformer_repo, "models.jointformer").JointTransformer(
                17, d_model=64, intermediate=True
            )
        ] * 2
    if name == "videopose3d" and repos.videopose3d_repo:
        module = imported_from(repos.videopose3d_repo, "common.model")
        return [each(17, 2, 17, [3] * 5) for each in (module.TemporalModelOptimized1f, module.TemporalModel)]
    return None


def authors_work(networks, lifter, batch, frames, scoring_batch):
    training, scoring = networks
    optimizer = torch.optim.AdamW(training.parameters(), amsgrad=lifter.any_length)
    window = (lifter.frames, 17, 2) if lifter.frames > 1 else (17, 2)
    windows = torch.rand(batch, *window)
    if lifter.any_length:
        scored = torch.rand(1, frames + lifter.frames - 1, 17, 2)
    else:
        scored = torch.rand(frames // lifter.output_frames, *window)

    def step():
        output = training.train()(windows)
        supervised = [*output[0], *output[2]] if isinstance(output, tuple) else [output]
        optimizer.zero_grad()
        sum(each.square().mean() for each in supervised).backward()
        optimizer.step()

    @torch.no_grad()
    def score():
        for some in scored.split(scoring_batch) * 2:  # Plain and mirrored.
            scoring.eval()(some)

    return step, score


def our_work(lifter, batch, frames):
    random = np.random.default_rng(0)
    keypoints, poses = random.random((5000, 17, 2), np.float32), random.random((5000, 17, 3), np.float32)
    schedule = lifters.LIFTERS[lifter.name].recipes["paper"].adjusted(batch_size=batch).each_input
    trainer = Trainer(lifter, TrainingSet([(keypoints, poses)], lifter, torch.device("cpu")), schedule, seed=0)

    def step():
        lifter.train()
        trainer.step()

    return step, lambda: predict(lifter, keypoints[:frames])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for repo in ("main", "jointformer", "videopose3d"):
        parser.add_argument(f"--{repo}-repo", type=Path)
    parser.add_argument("--only", default="")
    repos = parser.parse_args()
    for name, batch, frames, scoring_batch in CASES:
        if repos.only in name:
            lifter, networks = lifters.create(name), authors_networks(name, repos)
            theirs = authors_work(networks, lifter, batch, frames, scoring_batch) if networks else (None, None)
            labels = (f"training step of {batch}", f"scoring {frames} frames with flip")
            for label, ours, other in zip(labels, our_work(lifter, batch, frames), theirs, strict=True):
                side_by_side(f"{name}, {label}", ours, other)


if __name__ == "__main__":
    main()
