"""Staleness, the format, and what the light commands import."""

import shutil
import subprocess
import sys

import pytest

import lifters
from lifters.weights import save_lifter
from pipeline.workspace import provenance
from pipeline.workspace.root import FORMAT_VERSION
from posecore.files import whole_file
from tests.pipeline.test_lift import BRIEF
from tests.synthetic import add_input, read_csv, shifted, write_h36m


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
    old, new = (f"poseformerv2-mini (paper: learning rate {rate})" for rate in (0.0008, 0.01))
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
