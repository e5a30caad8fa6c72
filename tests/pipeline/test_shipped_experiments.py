"""Each shipped experiment, on a few frames in the data sets' layouts. No stand-in bears a real model's name."""

import re
import tomllib

import pytest

from lifters import costs
from results import published
from tests.shared import ROOT
from tests.synthetic import read_csv, shifted, write_keypoints
from tests.trees import write_3dhp, write_h36m_download

STAND_INS = {
    r'name = "detectron': 'name = "first-import',
    r'"cpn-finetuned"': '"second-import-finetuned"',
    r'"(moganet|transpose|pct|vitpose|poseformerv2|motionagformer)(-[\w-]+)?"': r'"\1-mini"',
    r'model = \["cpn", (.*)\]': r'model = ["moganet-mini", \1]\nname = ["fifth-estimator", \1]',
    r"\nweights = .*": "",
    r"\ndetector = .*": '\ndetector = "gt"',
}


def shipped(name):
    return ROOT / "experiments" / f"{name}.toml"


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """Lays the files out where the experiments look by default."""
    monkeypatch.setattr(costs, "seconds_of", lambda work, device: 1)  # Timing would take longer than training.

    def run(name, videos=False):
        text = shipped(name).read_text()
        for pattern, stand_in in STAND_INS.items():
            text = re.sub(pattern, stand_in, text)
        (path := tmp_path / "experiments" / f"{name}.toml").parent.mkdir(exist_ok=True)
        path.write_text(text)
        if not (data := tmp_path / "data").exists():
            helper = type(cli)(tmp_path / "helper", cli.capsys)
            takes = {"S1": {"Walking": 3}, "S9": {"Walking": 2}}
            helper("prepare", "h36m", write_h36m_download(data / "h36m", takes, videos), "--no-video")
            (data / "detections").mkdir()
            for pixels, file in enumerate(("detectron_pt_coco", "detectron_ft_h36m", "cpn_ft_h36m_dbb"), 1):
                write_keypoints(helper, data / f"detections/data_2d_h36m_{file}.npz", shifted(pixels))
            write_3dhp(data / "mpi_inf_3dhp", frames=2, images=False)
        return cli("run", path, "--steps", 1, "--batch-size", 2, "--seeds", 1)

    return run


def cells(cli):
    return {(row["lifter"], row["input"]) for row in read_csv(cli, "scores.csv") if float(row["mpjpe"]) > 0}


def test_the_main_table_lists_the_papers_twelve_rows(cli):
    text = cli("run", shipped("main-table-1"), "--dry-run")
    assert re.search("lift poseformerv2, motionagformer-b +to do on 13 inputs", text)
    tables = tomllib.loads(shipped("main-table-1").read_text())
    rows = [(each["name"].removesuffix("-finetuned"), each.get("fine_tuned", False)) for each in tables["import"]]
    rows += [
        (name, False) for name in (*tables["extract"][0]["model"], *(each["strategy"] for each in tables["merge"]))
    ]
    for row in published.MAIN_TABLE_1:
        assert sum(name in row.names and tuned == row.fine_tuned for name, tuned in rows) == 1, row
    three = ["vitpose-h", "pct-b", "moganet-b-256"]
    assert [each["members"] for each in tables["merge"]] == [[*three, "transpose-h-a4"], three, three, three]


def test_the_main_table_runs(cli, run):
    run("main-table-1", videos=True)
    table = {row["input"]: row["fine-tuned"] for row in read_csv(cli, "table.csv")}
    assert len(table) == 13
    assert [name for name, mark in table.items() if mark == "yes"] == [
        "first-import-finetuned",
        "second-import-finetuned",
    ]
    assert cells(cli) == {(lifter, name) for lifter in ("poseformerv2-mini", "motionagformer-mini") for name in table}


def test_jointformers_tables_1_and_2_run_and_share_their_trainings(cli, run):
    lifters = set(published.JOINTFORMER_TABLE_2)
    run("jointformer-table-1")
    assert cells(cli) == {(lifter, name) for lifter in lifters for name in ("second-import-finetuned", "gt")}
    assert run("jointformer-table-2").count("all done already") == 3
    transfer = type(cli)(cli.workspace / "transfer/3dhp", cli.capsys)
    assert cells(transfer) == {(lifter, "gt") for lifter in lifters}
    assert all(0 <= float(row["auc"]) <= float(row["pck"]) for row in read_csv(transfer, "scores.csv"))
    assert "trained on Human3.6M" in (transfer.workspace / "results/table.md").read_text()


def test_jointformers_table_3_runs(cli, run):
    run("jointformer-table-3")
    assert cells(cli) == {(lifter, "gt") for lifter in published.JOINTFORMER_TABLE_3}
