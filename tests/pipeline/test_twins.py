"""Inputs that are alike but for chance must seldom be told apart, with merges and lifters that are really fitted."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from pipeline.api import Study
from tests.synthetic import write_keypoints

STUDIES = 200


def with_errors(random, pixels):
    """An estimator's errors: a habit for each person, and jitter."""
    habits = {}

    def make(truth, sequence):
        habit = habits.setdefault(sequence.subject, random.normal(0, pixels, (17, 2)))
        return truth + habit + random.normal(0, pixels, truth.shape)

    return make


def told_apart(folder, seed):
    """By the ranking, and by the planned comparison."""
    study, random = Study(folder / "workspace", quiet=True), np.random.default_rng(seed)
    people, folds = [(4, 2), (6, 3), (8, 4), (10, 2)][seed % 4]
    study.prepare("studio", seed=seed, people=people, folds=folds, frames=10, actions="walking", no_video=True)
    for twin in "ab":
        for pixels in (2, 3):
            write_keypoints(SimpleNamespace(workspace=study.folder), folder / "2d.npz", with_errors(random, pixels))
            study.import_keypoints(folder / "2d.npz", f"{twin}{pixels}")
        study.merge("weighted", members=[f"{twin}2", f"{twin}3"], name=twin)
    results = study.lift("jointformer-mini", input=["a", "b"], recipe="paper", steps=30, batch_size=16, seeds=2)
    found = results.ranking["contender"].sum() == 1, study.compare("a", "b").significant
    shutil.rmtree(study.folder)
    return found


@pytest.mark.slow
def test_twin_inputs_are_seldom_told_apart_under_cross_validation(tmp_path):
    shares = np.mean([told_apart(tmp_path, seed) for seed in range(STUDIES)], axis=0)
    print(f"Told apart by the ranking in {shares[0]:.1%} of {STUDIES} studies, and by `compare` in {shares[1]:.1%}.")
    assert shares.max() <= 0.08
