"""The differences on known numbers, and what the verdict says of them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from results.differences import Estimate, Variance, holm_intervals
from results.files import report_files
from results.statements import method, statements
from results.study import Take
from tests.results.studies import World, estimator, runs_of, table_weights, takes_of, verdicts_of

TAKES = takes_of(2, 12, 6)
A, B, TUNED = estimator("a", 5), estimator("b", 6), estimator("tuned", 1, fine_tuned=True)
MERGE, TRUTH = estimator("merge", 4, merged=True), estimator("gt", 0, uses_truth=True)


def study(*errors, takes=TAKES, seeds=3):
    """From pairs of an input and its true MPJPE."""
    random, weights = np.random.default_rng(0), table_weights(takes)
    runs = []
    for each, error in errors:
        noise = random.normal(0, 0.3, (seeds, len(takes)))
        runs += runs_of(each.name, error + noise - noise.mean(), weights)
    return verdicts_of([each for each, _ in errors], runs, takes)


def said(verdicts):
    (statement,) = statements(verdicts)
    return " ".join([statement.sentence, *statement.details])


def rows(verdicts, name="comparisons.csv"):
    return [line.split(",") for line in report_files(verdicts)[name].splitlines()[1:]]


def test_the_difference_is_that_of_the_mean_of_the_actions_means():
    takes = [Take("P", "short", 10), Take("P", "long", 900), Take("Q", "long", 100)]
    weights = table_weights(takes)
    runs = runs_of("a", np.zeros((2, 3)), weights) + runs_of("b", np.tile([100.0, 10, 20], (2, 1)), weights)
    (contrast,) = verdicts_of([A, B], runs, takes).each[0].contrasts
    assert contrast.difference == pytest.approx((100 + 11) / 2)
    assert contrast.by_subject == pytest.approx({"P": 55, "Q": 20})


@pytest.mark.parametrize(("subjects", "units"), [(5, 30), (6, 6)])
def test_without_seed_noise_it_is_the_paired_t_test_over_takes_or_subjects(subjects, units):
    takes = [Take(f"P{n % subjects}", "walk", 100) for n in range(30)]
    first, second = np.random.default_rng(0).normal(50, 3, (2, 30))
    runs = runs_of("a", [first] * 3, table_weights(takes)) + runs_of("b", [second] * 3, table_weights(takes))
    verdicts = verdicts_of([A, B], runs, takes)
    expected = stats.ttest_1samp((second - first).reshape(-1, units).mean(axis=0), 0).confidence_interval()
    assert verdicts.each[0].contrasts[0].interval == pytest.approx(tuple(expected), abs=1e-4)
    assert ("or these 5 people" in said(verdicts)) == (" for P4)" in said(verdicts)) == (subjects == 5)


def test_seeds_that_spread_more_than_the_inputs_differ_give_no_winner():
    def by_seed(each, errors):
        return runs_of(each.name, np.outer(errors, np.ones(len(TAKES))), table_weights(TAKES))

    steady, spread = (
        verdicts_of([A, B], by_seed(A, [50 - by, 50, 50 + by]) + by_seed(B, [49, 49 + by, 49 - by]), TAKES)
        for by in (0.01, 2)
    )
    assert steady.each[0].choice == "b"
    assert spread.each[0].winner is None and "cannot tell" in said(spread) and "More seeds" in said(spread)


def test_what_a_shared_base_adds_to_every_input_does_not_widen_the_interval():
    intervals = [
        World(TAKES, base=base).study(np.random.default_rng(0)).each[0].contrasts[0].interval for base in (0.0, 10.0)
    ]
    assert intervals[0] == pytest.approx(intervals[1])


@given(st.lists(st.floats(-5, 5), min_size=1, max_size=12))
def test_an_interval_leaves_out_0_just_where_holms_test_rejects(differences):
    estimates = [Estimate(each, Variance(1, 20)) for each in differences]
    p_values = np.array([each.p_value for each in estimates])
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))[np.argsort(order)]
    assert [low > 0 or high < 0 for low, high in holm_intervals(estimates)] == list(adjusted < 0.05)


def test_rule_1_the_training_frames_choose_the_baseline():
    best_in_testing = replace(B, errors_2d=B.errors_2d | {"test": np.zeros(17)})
    verdicts = study((best_in_testing, 40), (A, 50), (MERGE, 45))
    assert [row[1:3] + row[6:] for row in rows(verdicts)] == [["b", "a", "true"], ["merge", "a", "true"]]
    assert "use b: its error is " in said(verdicts)
    assert "Also better than a, and not tested against b: merge." in said(verdicts)


def test_the_ground_truth_and_its_merges_stay_out_of_the_verdict_and_the_correction():
    leak = estimator("leak", 1, merged=True, uses_truth=True, fine_tuned=True)
    without, with_truth = study((A, 50), (B, 50)), study((A, 50), (B, 50), (leak, 20), (TRUTH, 10))
    assert (rows(with_truth), said(with_truth)) == (rows(without), said(without))
    assert "the data cannot tell a from b; stay with a." in said(without)
    assert [each.name for _, each in with_truth.ranked()] == ["a", "b", "gt", "leak"]


def test_a_fine_tuned_input_is_no_baseline_and_wins_only_on_footage_like_its_own():
    verdicts = study((TUNED, 40), (A, 50), (MERGE, 47))
    assert (verdicts.each[0].baseline, verdicts.each[0].choice) == (A, "merge")
    assert "among the inputs that have not seen the labels, use merge:" in said(verdicts)
    assert "On footage like this data set's, use tuned:" in said(verdicts)
    assert [each.name for _, each in verdicts.ranked()] == ["merge", "a", "tuned"]
    assert "tuned" not in said(study((TUNED, 48), (A, 50), (MERGE, 40)))


def test_where_every_estimator_is_fine_tuned_they_compete_and_the_verdict_says_so():
    text = said(study((TUNED, 50), (replace(B, fine_tuned=True), 40)))
    assert "use b:" in text
    assert "Every estimator here is fine-tuned" in text


def test_a_baseline_that_beats_the_rest_is_recommended():
    assert "use a: it beats every input" in said(study((A, 40), (B, 50), (MERGE, 45)))


def test_a_correcting_merge_is_set_against_its_corrected_member():
    single = estimator("learned-single", merged=True, fine_tuned=True)
    learned = replace(single, name="learned", companion="learned-single")
    verdicts = study((A, 50), (learned, 40), (single, 43))
    ((_, name, baseline, difference, _, _, significant),) = rows(verdicts, "merging.csv")
    assert (name, baseline, significant) == ("learned", "learned-single", "true")
    assert float(difference) == pytest.approx(-3, abs=0.3)
    assert "merging helps." in said(verdicts)
    assert "3 comparisons" in method(verdicts)[0]


@pytest.mark.parametrize(("lack", "remedy"), [({"seeds": 1}, "--seeds 3"), ({"takes": TAKES[:1]}, "more takes")])
def test_one_seed_or_one_take_gives_no_winner_however_large_the_gap(lack, remedy):
    verdicts = study((A, 90), (B, 10), **lack)
    assert said(verdicts).startswith("No winner")
    assert remedy in said(verdicts)
    assert (verdicts.each[0].choice, rows(verdicts)[0][4:]) == ("a", ["", "", "false"])


def test_an_input_with_one_seed_is_not_judged_while_the_others_are():
    full = study((A, 50), (B, 10), (MERGE, 45)).study
    verdicts = verdicts_of(full.inputs, [run for run in full.runs if run.input != "b" or not run.seed], TAKES)
    assert verdicts.each[0].choice == "merge"
    assert "Not judged, with one seed: b." in said(verdicts)


def test_equal_inputs_do_not_differ_by_their_rounding():
    errors, weights = np.full((3, len(TAKES)), 50.0), table_weights(TAKES)
    verdicts = verdicts_of([A, B], runs_of("a", errors, weights) + runs_of("b", errors - 1e-5, weights), TAKES)
    assert rows(verdicts)[0][6] == "false"


def test_two_recipes_of_one_lifter_are_told_apart():
    quick = study((A, 50), (B, 40)).study
    verdicts = verdicts_of(
        quick.inputs,
        quick.runs + [replace(run, column=replace(run.column, key="other", recipe="paper")) for run in quick.runs],
        TAKES,
    )
    assert [row[0] for row in rows(verdicts)] == ["lifter (quick)", "lifter (paper)"]


@given(
    st.lists(st.sampled_from([A, B, TUNED, MERGE, TRUTH]), min_size=1, unique_by=lambda each: each.name),
    st.lists(st.sampled_from([40, 50, 60]), min_size=5, max_size=5),
    st.integers(1, 3),
)
@settings(max_examples=150)
def test_any_study_gets_a_sentence_and_only_a_fair_winner_displaces_the_baseline(inputs, errors, seeds):
    verdicts = study(*zip(inputs, errors, strict=False), seeds=seeds)
    (verdict,), true_error = verdicts.each, dict(zip((each.name for each in inputs), errors, strict=False))
    assert said(verdicts).endswith(".")
    if verdict.baseline and seeds > 1:
        allowed = [each for each in inputs if each is not TRUTH and (verdict.baseline is TUNED or each is not TUNED)]
        assert true_error[verdict.choice] == min(true_error[each.name] for each in allowed)
