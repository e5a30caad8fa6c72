"""The paper's commands, with the full-sized networks, on a small tree in Human3.6M's layout."""

import subprocess
import sys

import pytest
import torch

import estimators
from tests import standin, trees
from tests.shared import shared
from tests.synthetic import read_csv

CASES = {"vitpose": "vitpose-h", "pct": "pct-b", "moganet": "moganet-b-384", "transpose": "transpose-h-a6"}
SURPLUS_LAYERS = ("global_encoder.layers.4.", "global_encoder.layers.5.")
STRATEGIES = ("wta", "average", "weighted", "concatenate")


def write_standin(model, path):
    standin.write(shared(f"parity/{CASES[model]}"), path)
    if model == "transpose":  # The paper's has four of these six layers.
        tensors = torch.load(path)
        torch.save({key: each for key, each in tensors.items() if not key.startswith(SURPLUS_LAYERS)}, path)


@pytest.mark.slow
def test_the_papers_commands_write_its_table(cli, tmp_path):
    def pipeline(*arguments):
        done = subprocess.run([sys.executable, "-m", "pipeline", *arguments], cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()

    trees.write_h36m_download(tmp_path / "h36m", {"S1": {"Walking": 2}, "S9": {"Walking": 3}})
    pipeline("prepare", "h36m", "h36m")
    for model in CASES:
        write_standin(model, weights := tmp_path / "standin.pth")
        pipeline("extract", "--model", model, "--weights", weights, "--detector", "gt")
        weights.unlink()
    for strategy in STRATEGIES:
        pipeline("merge", "--strategy", strategy)
    pipeline("lift", "--steps", "1", "--batch-size", "1", "--seeds", "1")
    table = read_csv(cli, "table.csv")
    assert {row["input"] for row in table} == {*(estimators.find(each).input_name for each in CASES), *STRATEGIES, "gt"}
    assert list(table[0])[2:] == ["motionagformer-b (quick)", "poseformerv2 (quick)"]
    assert all(float(cell) > 0 for row in table for cell in list(row.values())[2:])
