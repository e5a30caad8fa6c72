"""Staleness, the format, and what the light commands import."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import lifters
from lifters.weights import save_lifter
from pipeline.workspace import Workspace, provenance
from pipeline.workspace.merges import stored_merge
from pipeline.workspace.root import FORMAT_VERSION
from pipeline.workspace.speed import read_speed
from posecore.errors import UserError
from posecore.files import whole_file
from tests.pipeline.test_lift import BRIEF
from tests.shared import ROOT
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


def test_a_changed_setting_is_recomputed_and_the_old_result_can_be_had_back(study):
    before = table(study)
    assert "4 of 4 runs to do" in study("lift", *BRIEF, "--learning-rate", 0.01)
    assert not set(table(study).values()) & set(before.values())
    assert "all done already" in study("lift", *BRIEF)
    assert table(study) == before


def test_changed_weights_and_a_changed_method_are_stale(h36m, tmp_path, monkeypatch):
    errors = []
    for seed in (0, 1):
        save_lifter(lifters.create("poseformerv2-mini", seed=seed), tmp_path / "w.safetensors")
        assert seed == 0 or "stale" in h36m.refuses("report")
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
    assert "Run `liftbench prepare` again" in study.refuses("report")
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


def test_a_format_that_a_newer_release_raises_meanwhile_is_not_lowered(h36m):
    workspace = Workspace(h36m.workspace)
    (h36m.workspace / "workspace.json").write_text(f'{{"format": {FORMAT_VERSION + 1}}}')
    with pytest.raises(UserError, match="Upgrade liftbench"):
        workspace.begin_writing()


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(OSError, match="full"), whole_file(tmp_path / "a") as scratch:
        scratch.write_text("half")
        raise OSError("full")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}


def opened_whole(cli, version):
    """Check that the stored workspace of that format gives its tables again, with nothing stale."""
    shutil.copytree(ROOT / f"tests/pipeline/format-{version}", cli.workspace)
    stored = {path.name: path.read_text() for path in (cli.workspace / "results").glob("*.csv")}
    shutil.rmtree(cli.workspace / "results")
    cli("report", "--no-figures")
    assert {name: (cli.workspace / "results" / name).read_text() for name in stored} == stored
    assert len(stored) == 4
    assert "stale" not in cli("status")
    assert json.loads((cli.workspace / "workspace.json").read_text()) == {"format": version}
    return Workspace(cli.workspace)


def test_a_workspace_of_format_1_opens_whole(cli):
    workspace = opened_whole(cli, 1)
    assert [each.read(workspace.dataset.sequences[0]).shape for each in workspace.inputs()] == [(4, 17, 2)] * 4
    assert lifters.load("jointformer-mini", workspace.runs()[0].weights).conventions.training_data == "lab"


def test_a_workspace_of_format_2_opens_whole(cli):
    workspace = opened_whole(cli, 2)
    (sequence,) = workspace.dataset.split("test")
    for merged in map(workspace.fresh_input, ("robust", "learned", "learned-single")):
        stored = stored_merge(merged)
        members = [workspace.fresh_input(name).h36m(sequence) for name in stored.members]
        np.testing.assert_allclose(stored.restore().apply(members), merged.read(sequence), atol=1e-3)
    extracted = workspace.fresh_input("vitpose-mini")
    assert (read_speed(extracted).frames, extracted.record.provenance.arithmetic) == (8, ["float32; CPU, 1 thread"])


@pytest.mark.parametrize("command", ["merge --strategy average", "lift " + " ".join(map(str, BRIEF))])
def test_format_1_is_raised_only_by_a_write(cli, tmp_path, command):
    shutil.copytree(ROOT / "tests/pipeline/format-1", cli.workspace)
    stored = {path: content for path, content in cli.files().items() if "results" not in path.parts}
    for reading in (["status"], ["report", "--no-figures"], ["export", "wta", "--out", tmp_path / "wta.npz"]):
        cli(*reading)
    assert stored.items() <= cli.files().items()
    cli(*command.split())
    assert [path.name for path, _ in stored.items() - cli.files().items()] == ["workspace.json"]
    assert json.loads((cli.workspace / "workspace.json").read_text()) == {"format": FORMAT_VERSION}
    assert not any(map(Workspace(cli.workspace).run_problem, Workspace(cli.workspace).runs()))


@pytest.mark.parametrize("command", ["--help", "status", "models", "merge", "report"])
def test_light_commands_import_no_torch(study, command):
    arguments = [sys.executable, "-X", "importtime", "-m", "pipeline", command]
    imports = subprocess.run(arguments, cwd=study.workspace.parent, capture_output=True, text=True, check=True).stderr
    assert " typer\n" in imports
    assert " torch\n" not in imports
