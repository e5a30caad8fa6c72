"""Finished runs with chosen errors, so that a report can be tested without training anything; and reading runs."""

import numpy as np

from pipeline.workspace.provenance import Provenance
from pipeline.workspace.runs import RunRecord
from pipeline.workspace.trainings import ColumnRecord
from results.metrics import METRICS


def poses_of(run):
    return np.concatenate([poses for each in run.evaluations for _, poses in each.poses()])


def errors_of(run, metric="mpjpe"):
    return np.concatenate([each.by_frame(METRICS[metric]) for each in run.evaluations])


def fingerprints(dataset):
    return [split.fingerprint(role) for split in dataset.splits for role in ("train", "test")]


def add_run(workspace, input_name, seed, poses, lifter="stand-in"):
    column = ColumnRecord(lifter=lifter, recipe="quick", training="none", provenance=Provenance.of("lift"))
    run = workspace.run_of(RunRecord(column=column, input=input_name, seed=seed))
    (evaluation,) = run.evaluations
    evaluation.store(np.nan_to_num(poses).astype(np.float32), Provenance.of("evaluate"), list(METRICS))
    workspace.publish_run(run)
    return run


def add_runs(workspace, errors, lifter="stand-in", seeds=3, spikes=()):
    """Runs whose error is about `errors[input]` mm. A spike is (input, row among the test frames, mm)."""
    dataset, random = workspace.dataset, np.random.default_rng(0)
    truth = np.concatenate([dataset.poses(each) for each in dataset.tested])
    for name, error in errors.items():
        for seed in range(seeds):
            by_frame = error + random.normal(0, 0.1) + random.normal(0, 1, len(truth))
            for spiked, row, size in spikes:
                if spiked == name:
                    by_frame[row] = size
            poses = truth.copy()
            poses[:, 1:, 2] += by_frame[:, None] / 1000 * 17 / 16
            add_run(workspace, name, seed, poses, lifter)
