"""How often the ranking is wrong, and how often it finds what is there. `-sv` prints the rates."""

from dataclasses import replace

import numpy as np
import pytest

from results.planned import compare
from results.scores import Part
from results.verdict import Verdicts
from tests.results.studies import World, column, estimator, merge, runs_of, study_of, takes_of

SEED = 2027
"""The method's constants were chosen on another."""
H36M = takes_of(2, 59, 15)
DESIGNS = {
    "59 takes": World(H36M),
    "8 takes": World(takes_of(2, 8, 4)),
    "ten subjects": World(takes_of(10, 60, 6), subject=1, favourite=5),
}
SIZES = {"12 cells": {}, "12 cells of 3 lifters": {"inputs": 4, "lifters": 3}, "36 cells": {"lifters": 3}}
WORLDS = {
    f"{design}, {size}": replace(world, **shape) for design, world in DESIGNS.items() for size, shape in SIZES.items()
}
HARDER = {
    "2 cells": World(H36M, inputs=2),
    "3 cells": World(H36M, inputs=3),
    "uneven seeds on a shared base": World(H36M, take=0.2, base=3, seeds={"i0": 2, "i1": 6}),
    "mostly seeds": World(H36M, take=0.2, seed=1.5),
}
UNSTEADY = {name: replace(world, unsteady={"i0": 4 * world.seed}) for name, world in WORLDS.items()}
UNSTEADY["mostly seeds"] = replace(HARDER["mostly seeds"], unsteady={"i0": 6})


def cases(worlds, quick=300):
    """The first world quickly; among the slow tests, 2,000 studies of each."""
    name, world = next(iter(worlds.items()))
    slow = [pytest.param(world, 2000, id=f"{name}, long", marks=pytest.mark.slow) for name, world in worlds.items()]
    return [pytest.param(world, quick, id=name), *slow]


def rates(world, studies, lead=0.0, step=0.0):
    """The first cell leads by `lead`, and each next one is `step` worse than the last."""
    truth = step * np.arange(world.lifters * world.inputs).reshape(world.shape)
    truth[0, 0] -= lead
    found = world.rates(truth, studies, SEED)
    print(*(f"{name} {rate:.1%}" for name, rate in found.items()), sep="; ")
    return found


@pytest.mark.parametrize(("world", "studies"), cases(WORLDS | HARDER))
def test_without_a_true_difference_the_best_contends_and_few_studies_name_a_winner(world, studies):
    found = rates(world, studies)
    assert found["best contends"] >= 0.94 and found["all cover"] >= 0.93 and found["sole winner"] <= 0.06


@pytest.mark.parametrize("step", [0.3, 20], ids=["small effects", "large effects"])
@pytest.mark.parametrize(("world", "studies"), cases(WORLDS | HARDER))
def test_rule_1_all_intervals_cover_at_once_though_the_scores_chose_the_pairs(world, studies, step):
    found = rates(world, studies, step=step)
    assert found["best contends"] >= 0.94 and found["all cover"] >= 0.93


@pytest.mark.parametrize(("world", "studies"), cases(UNSTEADY))
def test_an_input_whose_seeds_spread_four_times_as_much_seldom_wins_or_loses_by_luck(world, studies):
    found = rates(world, studies)
    assert found["best contends"] >= 0.94 and found["sole winner"] <= 0.06


@pytest.mark.parametrize(
    ("world", "studies"),
    cases({"one lifter": World(H36M), "three lifters without a base": World(H36M, inputs=4, lifters=3, base=0)}),
)
def test_a_lead_of_five_standard_errors_is_the_sole_contender(world, studies):
    assert rates(world, studies, lead=5 * world.standard_error)["best wins alone"] >= 0.75


@pytest.mark.slow
@pytest.mark.xfail(strict=True, reason="Three seeds say too little about how much the seeds vary.")
@pytest.mark.parametrize(
    ("world", "lead", "step", "rate", "target"),
    [
        pytest.param(HARDER["mostly seeds"], 5, 0, "best wins alone", 0.75, id="a lead, mostly seeds"),
        # With a base for each, the standard error between two lifters is twice that within one.
        pytest.param(WORLDS["59 takes, 12 cells of 3 lifters"], 10, 0, "best wins alone", 0.75, id="a lead, 3 bases"),
        pytest.param(UNSTEADY["mostly seeds"], 0, 20, "all cover", 0.93, id="large effects, an unsteady best"),
    ],
)
def test_the_targets_where_seeds_are_the_main_noise(world, lead, step, rate, target):
    assert rates(world, 2000, lead * world.standard_error, step)[rate] >= target


def test_a_wild_input_does_not_hide_anothers_lead():
    world, random = World(H36M, unsteady={"i3": 20}), np.random.default_rng(SEED)
    truth = np.where(np.arange(12) == 0, -6 * world.standard_error, 0)
    contenders = [Verdicts(world.study(random, truth)).contenders for _ in range(100)]
    assert np.mean([{cell.input.name for cell in each} <= {"i0", "i3"} for each in contenders]) >= 0.85


def test_a_planned_interval_covers_the_true_difference_95_times_in_100():
    world, random = World(H36M, inputs=2), np.random.default_rng(SEED)
    planned = [compare(world.study(random, [0, 1.5]), "i0", "i1") for _ in range(1000)]
    assert 0.93 <= np.mean([each.low < -1.5 < each.high for each in planned]) <= 0.98


def cross_validated_twins(random, subjects, folds, seeds):
    """Two merges of equally poor estimators, and a lifter of random features for each: all fitted within the fold."""
    shape, plain = (subjects, 2, 20), column("features")  # Two takes of 20 frames each.
    parts = [Part(f"P{n}", str(take), str(take), "cam", "front", 20) for n in range(subjects) for take in range(2)]
    motion = random.normal(size=(*shape, 4)) + random.normal(0, 0.5, (subjects, 1, 1, 4))
    keypoints, poses = motion @ random.normal(size=(4, 8)), np.tanh(motion @ random.normal(size=(4, 6)))
    fold_of, runs = np.arange(subjects) % folds, []
    features = random.normal(0, 0.3, (seeds, folds, 8, 12))

    def fitted(inputs, targets, trains):
        known = inputs[trains].reshape(-1, inputs.shape[-1])
        moments = known.T @ targets[trains].reshape(len(known), -1)
        return inputs @ np.linalg.solve(known.T @ known + np.eye(known.shape[1]), moments)

    for name in "ab":
        members = (
            np.tile(keypoints, 2) + random.normal(0, 0.7, (*shape, 16)) + random.normal(0, 0.3, (subjects, 1, 1, 16))
        )
        errors = np.zeros((seeds, *shape))
        for seed, fold in np.ndindex(seeds, folds):
            trains = fold_of != fold
            lifted = fitted(np.tanh(fitted(members, keypoints, trains) @ features[seed, fold]), poses, trains)
            errors[seed, ~trains] = 100 * np.linalg.norm(lifted - poses, axis=-1)[~trains]
        runs += runs_of(name, errors.mean(axis=-1).reshape(seeds, -1), parts, plain)
    inputs = [merge(name, "x", "y") for name in "ab"] + [estimator(name) for name in "xy"]
    return study_of(inputs, runs, parts, fold_of={f"P{n}": int(fold) for n, fold in enumerate(fold_of)})


@pytest.mark.parametrize(
    ("subjects", "folds", "seeds", "studies"),
    [
        (8, 5, 1, 200),
        *(pytest.param(*each, 2000, marks=pytest.mark.slow) for each in [(3, 3, 1), (8, 5, 1), (8, 2, 2), (20, 5, 1)]),
    ],
)
def test_twins_that_were_fitted_in_folds_are_seldom_told_apart(subjects, folds, seeds, studies):
    random = np.random.default_rng(SEED)
    made = [cross_validated_twins(random, subjects, folds, seeds) for _ in range(studies)]
    told_apart = np.mean([len(Verdicts(each).contenders) == 1 for each in made])
    uncorrected = np.mean([len(Verdicts(replace(each, fold_of={})).contenders) == 1 for each in made])
    print(f"{told_apart:.1%}; if the folds were taken for independent, {uncorrected:.1%}")
    assert told_apart <= min(0.08, uncorrected)
