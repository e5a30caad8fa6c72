import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from merge import evidence
from posecore.errors import UserError
from tests.merge.fitting import fit
from tests.synthetic import CAMERA, motion

both = pytest.mark.parametrize("name", ["robust", "learned"])
LEGS, EXCHANGED = [1, 2, 3, 4, 5, 6], [4, 5, 6, 1, 2, 3]


def filmed(seed, noises=(1, 1.5, 1.5), edit=lambda members, truth: members, frames=60):
    """Members and the truth for a person about 160 pixels tall."""
    random, truth = np.random.default_rng(seed), CAMERA.project(motion(frames, seed)).astype(np.float32)
    members = [truth + noise * random.standard_normal(truth.shape, np.float32) for noise in noises]
    return edit(members, truth), truth


def trained(name, sequences=10, **scene):
    return fit(name, [filmed(seed, **scene) for seed in range(1, sequences + 1)])


def error(points, truth):
    return np.linalg.norm(points[..., :2] - truth, axis=-1).mean()


@both
@pytest.mark.parametrize("swapped", [0, 1], ids=["the best", "another"])
@pytest.mark.parametrize("frames", [slice(20, 25), slice(None)], ids=["5 frames", "throughout"])
def test_the_majority_outvotes_a_member_with_exchanged_legs(name, swapped, frames):
    members, truth = filmed(0)
    members[swapped][frames, LEGS] = members[swapped][frames, EXCHANGED]
    legs = np.s_[frames, LEGS]
    merged, wrong, sound = (
        error(each[legs], truth[legs]) for each in (trained(name).apply(members), members[swapped], members[2])
    )
    assert merged < sound + 0.05 * (wrong - sound) < wrong / 4


@both
@pytest.mark.parametrize("noises", [(1, 1, 1), (1, 50), (1, 50, 50, 50), (1, 1e6)], ids=str)
def test_bad_members_spoil_nothing_and_equal_ones_help(name, noises):
    members, truth = filmed(0, noises)
    ratio = error(trained(name, noises=noises).apply(members), truth) / error(members[0], truth)
    assert ratio < (0.7 if len(set(noises)) == 1 else 1.03)


@both
def test_a_frozen_member_gains_nothing_by_its_steadiness(name):
    members, truth = filmed(0)
    members[0][10:] = members[0][10]
    assert error(trained(name).apply(members), truth) < error(members[1], truth)


@both
def test_of_two_members_the_one_that_jumps_about_is_dropped(name):
    members, truth = filmed(0, (1, 1.5))
    members[0][20:40] += np.random.default_rng(0).normal(0, 30, (20, 17, 2))
    assert error(trained(name, noises=(1, 1.5)).apply(members), truth) < error(members[1], truth)


@both
def test_a_fit_holds_for_a_person_of_any_size_anywhere(name):
    fitted, (members, _) = trained(name, edit=lambda members, _: [each + 3 for each in members]), filmed(0)
    members[0][:5], members[1][3:9, 4] = np.nan, np.nan
    expected = fitted.apply(members)

    @given(st.floats(0.1, 30), st.tuples(st.floats(0, 300), st.floats(0, 300)))
    def check(scale, shift):
        moved = fitted.apply([(each + shift) * scale for each in members])
        np.testing.assert_allclose(moved / scale - shift, expected, atol=0.02)

    check()


def with_scores(*changes):
    """Each member is off by 6 pixels in some joints, for good, and its scores, before the change, say where."""

    def edit(members, truth):
        random = np.random.default_rng(int(truth.sum()))
        unsure = random.random((len(members), 1, 17, 1)) < 0.4
        scores = np.broadcast_to(np.where(unsure, 0.2, 0.9), (len(members), *truth.shape[:2], 1))
        moved = members + unsure * random.normal(0, 6, (len(members), 1, 17, 2))
        return [np.dstack([each, change(score)]) for each, change, score in zip(moved, changes, scores, strict=True)]

    return edit


def merged_with_scores(name, *changes):
    scene = {"noises": (1, 1), "edit": with_scores(*changes)}
    members, truth = filmed(0, **scene)
    return trained(name, **scene).apply(members), truth


def same(scores):
    return scores


@both
@pytest.mark.parametrize("change", [lambda scores: 100 * scores, lambda scores: scores - 5], ids=["large", "negative"])
def test_no_member_wins_by_the_scale_of_its_scores(name, change):
    plain, changed = (merged_with_scores(name, same, each)[0] for each in (same, change))
    np.testing.assert_allclose(changed, plain, atol=0.02, equal_nan=False)


@both
@pytest.mark.parametrize("constant", [8, 0, -3, np.nan])
def test_constant_scores_count_as_none(name, constant):
    unscored, _ = merged_with_scores(name, same, lambda scores: scores[..., :0])
    scored, _ = merged_with_scores(name, same, lambda scores: np.full_like(scores, constant))
    np.testing.assert_allclose(scored, unscored, atol=1e-3, equal_nan=False)


def test_learned_follows_scores_that_mean_something():
    informed, blind = (error(*merged_with_scores("learned", each, each)) for each in (same, np.zeros_like))
    assert informed < 0.8 * blind


def with_other_skeleton(members, truth):
    """The hips lie a fifth of the way down the thighs, and the head halfway to the neck."""
    for member in members:
        member[:, [1, 4]] += 0.2 * (truth[:, [2, 5]] - truth[:, [1, 4]])
        member[:, 10] += 0.5 * (truth[:, 9] - truth[:, 10])
    return members


@pytest.mark.parametrize("noises", [(0.2,), (0.2, 0.2)], ids=["alone", "merged"])
def test_learned_removes_an_offset_that_all_members_share(noises):
    scene = {"noises": noises, "edit": with_other_skeleton}
    (members, truth), moved = filmed(0, **scene), np.s_[:, [1, 4, 10]]
    assert error(members[0][moved], truth[moved]) > 6
    assert error(trained("learned", **scene).apply(members)[moved], truth[moved]) < 0.5


def test_learned_corrects_a_training_subject_without_that_subjects_labels():
    sequences = [filmed(seed, (0.2,)) for seed in range(5)]
    members, truth = sequences[0]
    honest = fit("learned", [(members, truth + np.float32([0, 9])), *sequences[1:]]).unaware_of("0")
    assert abs((honest.apply(members) - truth).mean()) < 0.05


@both
def test_hidden_markers_are_not_trained_on(name, monkeypatch):
    monkeypatch.setattr(evidence, "_SAMPLE_FRAMES", 100)
    sequences = [filmed(seed) for seed in range(1, 9)]
    for _, truth in sequences:
        truth[::3, 5] = np.nan
    sequences[0][1][:] = np.nan
    members, truth = filmed(0)
    assert error(fit(name, sequences).apply(members), truth) < error(members[0], truth)
    with pytest.raises(UserError, match="No training frame"):
        fit(name, sequences[:1])
