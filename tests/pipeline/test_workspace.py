"""Staleness, the format, and what the light commands import."""

import gc
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lifters
from lifters.weights import save_lifter
from pipeline.lifting import runner
from pipeline.workspace import provenance
from pipeline.workspace.root import FORMAT_VERSION
from pipeline.workspace.storage import read_array, write_array
from posecore.files import whole_file
from results.metrics import METRICS, Metric
from tests.pipeline.test_lift import BRIEF
from tests.synthetic import add_input, motion, read_csv, render, shifted, trc_text, write_h36m, write_lab, write_video


@pytest.fixture
def study(h36m):
    add_input(h36m, "a", shifted(1))
    add_input(h36m, "b", shifted(2))
    h36m("merge")
    h36m("lift", *BRIEF)
    return h36m


def table(cli):
    cli("report", "--no-figures")
    return {row["input"]: row["mpjpe"] for row in read_csv(cli, "scores.csv")}


def test_a_changed_input_makes_all_that_follows_stale_until_it_is_redone(study):
    before = table(study)
    assert "stale" not in study("status")
    add_input(study, "a", shifted(50), "--replace")
    assert "Report: stale" in study("status")
    assert table(study).keys() == {"b", "gt"}
    assert "stale: the input 'a'" in study.refuses("lift", *BRIEF, "--input", "wta")
    study("merge")
    assert "2 of 4 runs to do" in study("lift", *BRIEF)
    assert [name for name, error in table(study).items() if error != before[name]] == ["a", "wta"]


def test_a_changed_setting_is_a_new_column_and_the_old_runs_still_report(study):
    before = read_csv(study, "table.csv")
    assert "4 of 4 runs to do" in study("lift", *BRIEF, "--learning-rate", 0.01)
    after = read_csv(study, "table.csv")
    new = "poseformerv2-mini (paper: learning rate 0.01)"
    (old,) = {title for title in after[0] if title.startswith("poseformerv2-mini (paper: learning rate")} - {new}
    assert [row[old] for row in after] == [row["poseformerv2-mini (paper)"] for row in before]
    assert not {row[old] for row in after} & {row[new] for row in after}
    assert {row["column"] for row in read_csv(study, "scores.csv")} == {old, new}
    assert "all done already" in study("lift", *BRIEF)
    shutil.rmtree(study("status").partition(f"To drop the column {new}, delete ")[2].splitlines()[0])
    study("report", "--no-figures")
    assert read_csv(study, "table.csv") == before


def test_changed_weights_and_a_changed_method_are_stale(h36m, tmp_path, monkeypatch):
    errors = []
    for seed in (0, 1):
        save_lifter(lifters.create("poseformerv2-mini", seed=seed), tmp_path / "w.safetensors")
        assert seed == 0 or "stale" in h36m.run("report")[1]
        h36m("lift", "--weights", tmp_path / "w.safetensors")
        errors.append(table(h36m)["gt"])
    assert errors[0] != errors[1]
    (tmp_path / "w.safetensors").unlink()
    assert table(h36m) == {"gt": errors[1]}
    monkeypatch.setitem(provenance.METHOD_REVISIONS, "lift", 0)
    assert "computes `lift` differently" in h36m("status")


def test_the_same_weights_at_another_path_revive_their_result(h36m, tmp_path):
    first, second = tmp_path / "first.safetensors", tmp_path / "second.safetensors"
    save_lifter(lifters.create("poseformerv2-mini"), first)
    h36m("lift", "--weights", first)
    before = table(h36m)
    first.rename(second)
    first.write_text("something else")
    assert "all done already" in h36m("lift", "--weights", second)
    assert table(h36m) == before


def test_another_data_set_makes_everything_stale_and_destroys_nothing(study, tmp_path):
    before, path = table(study), tmp_path / "data_3d_h36m.npz"
    write_h36m(path, edit=lambda subject, joints: joints + 0.01)
    assert "Run `liftbench prepare` again" in study.run("report")[1]
    study("prepare", "h36m", path)
    assert "stale" in study.refuses("report")
    study("prepare", "h36m", write_h36m(path))
    assert table(study) == before


@pytest.mark.parametrize(
    "command", ["extract", "merge", "lift", "report", "export gt --out a.npz", "import . --name a"]
)
def test_a_stage_before_prepare(cli, command):
    assert "liftbench prepare" in cli.refuses(*command.split())
    assert "liftbench prepare" in cli("status")
    assert not cli.workspace.exists()


def test_a_report_before_lift(h36m):
    assert "liftbench lift" in h36m.refuses("report")


@pytest.mark.parametrize(
    "command",
    ["demo", "prepare studio", "extract", "finetune", "import . --name a", "merge", "lift", "report", "status"],
)
def test_a_newer_format_is_refused_untouched(h36m, command):
    (h36m.workspace / "workspace.json").write_text(f'{{"format": {FORMAT_VERSION + 1}, "more": true}}')
    assert "Upgrade liftbench" in h36m.refuses(*command.split())


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(OSError, match="full"), whole_file(tmp_path / "a") as scratch:
        scratch.write_text("half")
        raise OSError("full")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}


@pytest.mark.parametrize("command", ["--help", "status", "models", "merge", "report"])
def test_light_commands_import_no_torch(study, command):
    arguments = [sys.executable, "-X", "importtime", "-m", "pipeline", command]
    imports = subprocess.run(arguments, cwd=study.workspace.parent, capture_output=True, text=True, check=True).stderr
    assert " typer\n" in imports
    assert " torch\n" not in imports


@pytest.fixture
def no_training(monkeypatch):
    def refuse(*arguments, **options):
        raise AssertionError("Something was trained.")

    return lambda: monkeypatch.setattr(runner, "train_into", refuse)


def test_a_new_test_subject_trains_nothing(cli, tmp_path, no_training):
    path, lift = write_h36m(tmp_path / "3d.npz"), ("lift", "--lifter", "jointformer-mini", "--steps", 2, "--seeds", 2)
    for subjects in ("S1,S5,S9", "S1,S5,S9,S11"):
        cli("prepare", "h36m", path, "--subjects", subjects)
        add_input(cli, "a", shifted(1))
        add_input(cli, "b", shifted(2))
        cli("merge")
        assert f"Test subjects: {subjects[6:].replace(',', ' and ')}." in cli(*lift)
        no_training()
    assert len(read_csv(cli, "scores.csv")) == 4 * 2


def depth_error(lifted):
    return 1000 * np.abs(lifted.poses - lifted.truth)[..., 2]


def test_a_new_metric_trains_nothing_and_is_measured_on_old_runs(study, monkeypatch, no_training):
    no_training()
    monkeypatch.setitem(METRICS._entries, "depth", Metric("depth", "Depth", "mm", f"{__name__}:depth_error"))
    study("report", "--no-figures")
    assert all(0 < float(row["depth"]) < float(row["mpjpe"]) for row in read_csv(study, "scores.csv"))
    assert "all done already" in study("lift", *BRIEF)


def test_second_weights_stand_beside_the_first(h36m, tmp_path):
    for seed, name in enumerate(("first", "second")):
        save_lifter(lifters.create("poseformerv2-mini", seed=seed), tmp_path / f"{name}.safetensors")
        h36m("lift", "--weights", tmp_path / f"{name}.safetensors")
    (row,) = read_csv(h36m, "table.csv")
    first, second = (next(row[title] for title in row if name in title) for name in ("first", "second"))
    assert first != second


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_study_moves_or_is_copied_whole_and_follows_its_own_files(cli, tmp_path, move):
    (tmp_path / "study").mkdir()
    cli.workspace = tmp_path / "study/workspace"
    cli("prepare", "lab", write_lab(tmp_path / "study/lab", frames=3))
    cli("extract", "--model", "vitpose-mini", "--detector", "gt")
    cli("lift", *BRIEF)
    move(tmp_path / "study", tmp_path / "elsewhere")
    cli.workspace = tmp_path / "elsewhere/workspace"
    assert "stale" not in cli("status")
    write_video(tmp_path / "elsewhere/lab/take1.mp4", render(motion(3, seed=7)))
    assert "take1.mp4 changed" in cli("status")
    assert "take1.mp4 was cut or changed" in cli.run("extract", "--model", "vitpose-mini", "--detector", "gt")[1]
    (tmp_path / "elsewhere/lab/take0.trc").write_text(trc_text(motion(3, seed=8)))
    assert "Everything is stale" in cli("status")


def test_a_stale_report_does_not_stay_where_it_was(study):
    add_input(study, "a", shifted(50), "--replace")
    assert not (study.workspace / "results/report.html").exists()
    assert (study.workspace / "results/stale/report.html").exists()
    study("report", "--no-figures")
    assert not (study.workspace / "results/stale/report.html").exists()


def test_adding_videos_keeps_imports_and_what_was_trained_on_them(cli):
    prepare = "prepare", "studio", "--people", 2, "--frames", 3, "--actions", "walking"
    cli(*prepare, "--no-video")
    add_input(cli, "a", shifted(1))
    cli("lift", *BRIEF)
    cli(*prepare)
    assert "stale" not in cli("status")
    assert "all done already" in cli("lift", *BRIEF)


def test_threads_can_read_arrays_whenever_the_collector_runs(tmp_path):
    write_array(path := tmp_path / "a.npy", np.ones((2, 3)))

    def read(depth):
        return read(depth - 1) if depth else read_array(path).sum()

    thresholds = gc.get_threshold()
    gc.callbacks.append(lambda *_: time.sleep(1e-5))  # Another thread's turn.
    gc.set_threshold(5, 10**6)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(read, list(range(10)) * 20)) == {6}
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.pop()
