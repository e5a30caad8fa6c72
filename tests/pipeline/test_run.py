import re

import pytest

from pipeline.workspace import Workspace
from pipeline.workspace.inputs import errors_2d
from tests.shared import ROOT
from tests.synthetic import read_csv, shifted, write_h36m, write_keypoints

EXPERIMENT = """
[paths]
files = { default = "files", about = "The motion and the keypoints." }

[prepare]
kind = "h36m"
path = "$files/3d.npz"

[[import]]
name = "near"
path = "$files/near.npz"

[[import]]
name = "far"
path = "$files/far.npz"
fine-tuned = true

[[merge]]
strategy = "average"
members = "near, far"

[lift]
lifter = ["jointformer-mini"]
recipe = "Paper"
epochs = 1000
"""
TAKES = {"S1": {"Walking": 12}, "S9": {"Walking": 6}}


@pytest.fixture
def experiment(cli, tmp_path):
    files, helper = tmp_path / "files", type(cli)(tmp_path / "helper", cli.capsys)
    files.mkdir()
    helper("prepare", "h36m", write_h36m(files / "3d.npz", TAKES))
    write_keypoints(helper, files / "near.npz", shifted(1))
    write_keypoints(helper, files / "far.npz", shifted(5))
    (path := tmp_path / "experiment.toml").write_text(EXPERIMENT)
    return path


def states(text):
    rows = (re.split(r"\s{3,}", line.strip()) for line in text.splitlines())
    return {row[0]: row[1] for row in rows if len(row) > 1 and row[0] != "step"}


def test_a_run_does_what_is_left_and_a_dry_run_says_what_that_is(cli, experiment, tmp_path):
    run, lift = ("run", experiment, "--steps", 1), "lift jointformer-mini (paper)"
    steps = ["prepare h36m", "import near", "import far", "merge average"]
    text = cli(*run, "--dry-run")
    assert states(text) == dict.fromkeys(steps, "to do") | {lift: "4 of 4 runs to do"}
    assert re.search(r"About \d+ seconds? on cpu", text)
    assert not cli.workspace.exists()

    cli(*run)
    table = {row["input"]: row["fine-tuned"] for row in read_csv(cli, "table.csv")}
    assert table == {"near": "no", "far": "yes", "average": "yes", "gt": "no"}
    assert states(cli(*run, "--dry-run")) == dict.fromkeys([*steps, lift], "done")

    write_keypoints(cli, tmp_path / "files/far.npz", shifted(9))
    before = cli.files()
    assert list(states(cli(*run, "--dry-run")).values()) == ["done", "done", "to do", "to do", "2 of 4 runs to do"]
    assert cli.files() == before
    text = cli(*run)
    assert re.findall("(.*): done already", text) == steps[:2]
    assert "2 of 4 runs to do" in text
    assert errors_2d([Workspace(cli.workspace).fresh_input("average")], "test").mean() == pytest.approx(5, abs=0.01)


def test_a_step_is_done_again_when_other_commands_have_undone_it(cli, experiment, tmp_path):
    experiment.write_text(EXPERIMENT.partition("[lift]")[0])
    cli("run", experiment)
    cli("merge", "--strategy", "wta", "--members", "near,far", "--name", "average")
    assert "merge average: done already" not in cli("run", experiment)
    assert Workspace(cli.workspace).fresh_input("average").record.origin == "average of near, far"
    cli("prepare", "h36m", tmp_path / "files/3d.npz", "--subjects", "S9")
    assert "prepare h36m: done already" not in cli("run", experiment)
    assert Workspace(cli.workspace).dataset.subjects("train") == ["S1"]


def test_missing_files_are_named_together_and_can_be_given(cli, experiment, tmp_path, monkeypatch):
    experiment.write_text(EXPERIMENT.partition("[lift]")[0])
    (tmp_path / "files").rename(tmp_path / "my $files=1")
    text = cli.refuses("run", experiment)
    assert text.count(".npz\n") == 3
    assert text.count("give --path files=PATH. The motion and the keypoints.") == 1
    assert "The names in" in cli.refuses("run", experiment, "--path", "file=elsewhere")
    monkeypatch.chdir(tmp_path / "helper")
    cli("run", experiment, "--path", "files=../my $files=1")
    assert Workspace(cli.workspace).fresh_input("average")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('strategy = "average"', 'strategy = "avrage"', "Did you mean 'average'"),
        ("jointformer-mini", "jointformer-min", "Did you mean 'jointformer-mini'"),
        ("epochs = 1000", "epoch = 1000", "lift.0.epoch"),
        ("epochs = 1000", "epochs = 1\nsteps = 1", "Give one of them"),
        ("epochs = 1000", "epochs = nan", "finite"),
        ("$files/near", "$file/near", "Did you mean 'files'"),
        ("[prepare]", "[prepare", "line 5"),
        ("near, far", "near, farr", "Did you mean 'far'"),
        ('name = "far"', 'name = "near"', "makes the input 'near' twice"),
        ("[lift]", '[extract]\nmodel = "pct"\n[lift]', "pct-b have no direct link"),
        ("[lift]", '[extract]\nmodel = "cpn"\nweights.pct = "x"\n[lift]', "`weights` names pct"),
        ("[lift]", '[transfer]\nkind = "studio"\n[lift]\ninput = "near"', "trained on gt"),
    ],
)
def test_mistakes_show_before_any_work(cli, experiment, old, new, cause):
    experiment.write_text(EXPERIMENT.replace(old, new))
    code, text = cli.run("run", experiment)
    assert (code, cause in text, experiment.name in text) == (2, True, True), text
    assert not (cli.workspace / "inputs").exists()


def test_what_is_no_experiment_or_not_its_workspace_is_refused(cli, experiment):
    assert "liftbench prepare lab" in cli.refuses("run", ROOT / "experiments/pose2sim_single.toml")
    assert "--batch-size must be above 0, not 0" in cli.refuses("run", experiment, "--batch-size", 0)
    cli("prepare", "studio", "--no-video", "--people", 2, "--frames", 1)
    assert "--workspace of its own" in cli.refuses("run", experiment)


def test_on_the_studio_a_bare_name_means_the_miniature(cli, tmp_path):
    (experiment := tmp_path / "studio.toml").write_text("""
        prepare = { kind = "studio", people = 2, frames = 2, actions = "walking" }
        extract = { model = "vitpose, pct" }
        finetune = { model = "transpose", steps = 1, batch-size = 2 }
        merge = { strategy = "learned", members = "vitpose-mini, transpose-mini-finetuned" }
    """)
    text = cli("run", experiment, "--dry-run")
    assert states(text)["extract pct-mini"] == "16 frames to do"
    assert "About" in text
    cli("run", experiment)
    made = {"vitpose-mini", "pct-mini", "transpose-mini-finetuned", "learned", "learned-single", "gt"}
    assert {each.name for each in Workspace(cli.workspace).inputs()} == made
    assert cli("run", experiment).count("done already") == 4


def test_the_file_says_what_the_report_shows(cli, experiment):
    experiment.write_text(EXPERIMENT + '[report]\nmetric = "pck"\ninput = ["near", "average"]\nfigures = false\n')
    assert "PCK" in cli("run", experiment, "--steps", 1)
    assert {row["input"] for row in read_csv(cli, "ranking.csv")} == {"near", "average"}
    experiment.write_text(experiment.read_text().replace('["near", "average"]', '"naer"'))
    assert "Did you mean 'near'" in cli.refuses("run", experiment)
