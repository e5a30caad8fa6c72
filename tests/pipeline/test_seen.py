"""What was fitted remembers whom it saw, and under cross-validation it never sees its test subjects."""

import re

import numpy as np
import pytest

from pipeline.api import Study
from pipeline.workspace import Workspace
from tests.pipeline.made_runs import poses_of
from tests.synthetic import add_input, motion, read_csv, render, shifted, trc_text, write_lab, write_video

LIFT = ("lift", "--lifter", "jointformer-mini", "--steps", 2, "--batch-size", 4, "--seeds", 1)


def noisy(pixels, seed=0):
    def make(truth, sequence):
        return truth + np.random.default_rng([seed, *sequence.name.encode()]).normal(0, pixels, truth.shape)

    return make


def without_split(lab):
    lab.write_text(re.sub(r'split = "\w+"\n', "", lab.read_text()))
    return lab


def with_splits_exchanged(lab):
    lab.write_text(
        re.sub('"(train|test)"', lambda role: '"test"' if role[1] == "train" else '"train"', lab.read_text())
    )
    return lab


def test_weights_on_their_own_training_subjects_are_marked_even_from_another_workspace(cli, tmp_path):
    lab = write_lab(tmp_path / "lab", frames=6)
    cli("prepare", "lab", lab)
    cli(*LIFT)
    weights = Workspace(cli.workspace).runs()[0].final.weights
    cli("lift", "--weights", weights)
    assert "seen" not in read_csv(cli, "scores.csv")[0]
    other = type(cli)(tmp_path / "other", cli.capsys)
    other("prepare", "lab", with_splits_exchanged(lab))
    assert "(seen)" in other("lift", "--weights", weights)
    assert [row["seen"] for row in read_csv(other, "scores.csv")] == ["P0"]


def test_the_fine_tuned_mark_comes_back_from_an_export(cli, tmp_path):
    cli("prepare", "lab", write_lab(tmp_path / "lab", frames=6))
    add_input(cli, "tuned", shifted(1), "--fine-tuned")
    add_input(cli, "plain", shifted(2))
    cli("merge", "--strategy", "average", "--members", "tuned,plain")
    for name in ("tuned", "plain", "average"):
        cli("export", name, "--out", tmp_path / f"{name}.csv")
        cli("import", tmp_path / f"{name}.csv", "--name", f"{name}-again")
        assert Workspace(cli.workspace).fresh_input(f"{name}-again").is_fine_tuned == (name != "plain")


def test_one_take_in_both_splits_is_marked_and_not_refused(cli, tmp_path):
    lab = write_lab(tmp_path / "lab", frames=6)
    (lab.parent / "take1.trc").write_bytes((lab.parent / "take0.trc").read_bytes())
    assert "Both splits have takes of P1" in cli("prepare", "lab", lab)
    cli(*LIFT)
    for name in ("table.md", "report.html", "tables/table.tex"):
        assert "training and the test split" in (cli.workspace / "results" / name).read_text("utf-8")
    assert [row["seen"] for row in read_csv(cli, "scores.csv")] == ["P1"]


def fitted(cli, lab):
    """By fold, the bytes of everything that was fitted: an estimator, the merges, a base and the lifters."""
    cli("prepare", "lab", lab)
    cli("finetune", "--model", "vitpose-mini", "--steps", 1, "--batch-size", 4, "--detector", "gt", "--name", "tuned")
    add_input(cli, "a", noisy(2))
    for strategy in ("wta", "weighted", "robust", "learned"):
        cli("merge", "--strategy", strategy, "--members", "a,tuned")
    cli(*LIFT, "--input", "a,tuned,learned")
    workspace, folds = Workspace(cli.workspace), []
    for fold, split in enumerate(workspace.dataset.fits):
        inputs = {each.name: workspace.fresh_input(each.name, split) for each in workspace.inputs()}
        found = {name: repr(each.record.fitted) for name, each in inputs.items() if each.record.kind == "merged"}
        found["estimator"] = inputs["tuned"].record.provenance.files["weights"].path.read_bytes()
        for run in workspace.runs():
            found |= {f"lifter on {run.input}": run.work[fold].weights.read_bytes()}
        folds.append(found)
    return folds


def test_nothing_fitted_sees_its_folds_test_subject(cli, tmp_path):
    lab = without_split(write_lab(tmp_path / "lab", frames=12, takes=3))
    before = fitted(cli, lab)
    other = 1.1 * motion(12, seed=9)
    (lab.parent / "take0.trc").write_text(trc_text(other))
    write_video(lab.parent / "take0.mp4", render(other))
    after = fitted(type(cli)(tmp_path / "second", cli.capsys), lab)
    assert len(before) == 4
    assert before[0] == after[0]
    for old, new in zip(before[1:], after[1:], strict=True):  # The others train on P0, and so does the fit on all.
        assert {name for name in old if old[name] == new[name]} <= {"wta"}


def test_each_subject_is_tested_once_and_predict_uses_the_fit_on_all(cli, tmp_path):
    lab = write_lab(tmp_path / "lab", frames=6, takes=4)
    assert "needs as many subjects" in cli.refuses("prepare", "lab", lab, "--folds", 5)
    assert "cross-validated" in cli("prepare", "lab", lab, "--folds", 2)
    add_input(cli, "a", noisy(2))
    cli(*LIFT, "--input", "a")
    (run,) = Workspace(cli.workspace).runs()
    assert [[each.subject for each in fold.split.test] for fold in run.evaluations] == [["P0", "P2"], ["P1", "P3"]]
    assert len(poses_of(run)) == 4 * 6
    assert [each.subject for each in run.final.split.train] == ["P0", "P1", "P2", "P3"]
    np.save(tmp_path / "new.npy", np.random.default_rng(0).uniform(20, 140, (6, 17, 2)))
    study, options = Study(cli.workspace), {"keypoints": tmp_path / "new.npy", "skeleton": "h36m", "frame_rate": 50}
    np.testing.assert_array_equal(
        study.predict(**options).poses, study.predict(**options, lifter_weights=run.final.weights).poses
    )


@pytest.mark.parametrize("split", [without_split, lambda lab: lab.write_text(lab.read_text().replace("train", "test"))])
def test_eight_people_need_no_training_split_with_given_weights(cli, tmp_path, split):
    split(lab := write_lab(tmp_path / "lab", frames=8, takes=8))
    cli("prepare", "lab", lab)
    for name, pixels in (("sharp", 1), ("blurred", 15)):
        add_input(cli, name, noisy(pixels))
    cli("lift", "--weights", "anyview")
    assert not list(cli.workspace.glob("**/*.safetensors"))
    sharp, blurred = read_csv(cli, "ranking.csv")[:2]
    assert (sharp["input"], blurred["input"]) == ("sharp", "blurred")
    assert 0 < float(blurred["low"]) < float(blurred["high"])
