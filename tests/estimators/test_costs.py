"""Timing an estimator before it runs."""

import pytest
import torch

import estimators
from estimators import runtimes
from estimators.costs import seconds_per_frame
from posecore import downloads

CPU = torch.device("cpu")


@pytest.mark.parametrize(("name", "flip"), [("vitpose-mini", True), ("moganet-t-256", True), ("moganet-t-256", False)])
def test_a_network_is_timed_without_its_weights_or_an_export(name, flip, monkeypatch):
    monkeypatch.delattr(downloads, "download")
    monkeypatch.delattr(runtimes, "import_openvino")
    assert 0 < seconds_per_frame(estimators.find(name), None, flip, CPU) < 60


def test_what_needs_its_weights_to_run_is_not_timed_without_them(tmp_path, monkeypatch):
    monkeypatch.delattr(downloads, "download")
    spec = estimators.find("blazepose")
    assert seconds_per_frame(spec, None, True, CPU) == seconds_per_frame(spec, tmp_path / "absent", True, CPU) == 0
