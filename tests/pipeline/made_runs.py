"""Finished runs with chosen errors, so that a report can be tested without training anything."""

import numpy as np

from pipeline.workspace.provenance import Provenance
from pipeline.workspace.runs import RunRecord
from results.scores import FRAME_METRICS


def add_run(workspace, input_name, seed, poses, errors, lifter="stand-in"):
    """Store `poses` with their MPJPE of each frame in mm, which stands for the other distances too."""
    fingerprint = workspace.find_input(input_name).fingerprint
    provenance = Provenance.of("lift", inputs={input_name: fingerprint})
    record = RunRecord(
        lifter=lifter, input=input_name, recipe="quick", seed=seed, training="none", device="cpu", provenance=provenance
    )
    run = workspace.new_run(lifter, record.recipe, input_name, provenance, seed)
    columns = [errors * 0 + 100 if name in ("pck", "auc", "coverage") else errors for name in FRAME_METRICS]
    run.finish(record, poses, np.stack(columns, axis=1, dtype=np.float32))
    workspace.publish_run(run, record)
    return run


def add_runs(workspace, errors, lifter="stand-in", seeds=3, spikes=()):
    """Runs whose error is about `errors[input]` mm. A spike is (input, row among the test frames, mm)."""
    dataset, random = workspace.dataset, np.random.default_rng(0)
    truth = np.concatenate([dataset.poses(each) for each in dataset.split("test")])
    for name, error in errors.items():
        for seed in range(seeds):
            by_frame = error + random.normal(0, 0.1) + random.normal(0, 1, len(truth))
            for spiked, row, size in spikes:
                if spiked == name:
                    by_frame[row] = size
            poses = truth.copy()
            poses[:, 1:, 2] += by_frame[:, None] / 1000 * 17 / 16
            add_run(workspace, name, seed, poses, 1000 * np.linalg.norm(poses - truth, axis=-1).mean(axis=1), lifter)
