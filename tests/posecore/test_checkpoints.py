"""Checkpoints as people have them load, and none runs code."""

import io
import os
import pickle
import zipfile

import numpy as np
import pytest
import torch
from torch import nn

from posecore import UserError
from posecore.checkpoints import load_strictly, read_checkpoint
from posecore.pickles import read_npy

STATE = {"weight": torch.arange(6.0).view(2, 3), "bias": torch.ones(2)}


class Trap:
    """Makes a folder if it is ever unpickled for real."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


class LogBuffer(dict):
    """Like mmengine's: a class of someone else's, with items and state."""


def assert_state(state):
    assert state.keys() == STATE.keys()
    assert all(torch.equal(state[key], STATE[key]) for key in STATE)


@pytest.mark.parametrize("zipped", [True, False])
def test_foreign_objects_are_passed_over_unrun(zipped, tmp_path):
    log = LogBuffer(loss=np.arange(3))
    log.window = {1, 2}
    extras = {"best": np.float64(1), "random": np.random.RandomState(0), "log": log, "trap": Trap(tmp_path / "ran")}
    state = {f"module.{key}": nn.Parameter(value) for key, value in STATE.items()}
    torch.save({"model_pos": state, **extras}, tmp_path / "a.pth", _use_new_zipfile_serialization=zipped)
    assert_state(read_checkpoint(tmp_path / "a.pth").tensors("model_pos"))
    assert not (tmp_path / "ran").exists()


def test_tensors_saved_from_a_gpu(tmp_path):
    torch.save(STATE, tmp_path / "cpu.pth")
    with zipfile.ZipFile(tmp_path / "cpu.pth") as source, zipfile.ZipFile(tmp_path / "gpu.pth", "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"X\x03\x00\x00\x00cpu", b"X\x06\x00\x00\x00cuda:0"))
    assert b"cuda:0" in (tmp_path / "gpu.pth").read_bytes()
    assert_state(read_checkpoint(tmp_path / "gpu.pth").tensors())


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (b"\n<!DOCTYPE html><html>", "web page"), (b"hello there", "neither"), (None, "cut or damaged")],
)
def test_what_is_no_checkpoint_is_named(content, cause, tmp_path):
    torch.save(STATE, tmp_path / "a.pth")
    (tmp_path / "a.pth").write_bytes((tmp_path / "a.pth").read_bytes()[:400] if content is None else content)
    with pytest.raises(UserError, match=cause):
        read_checkpoint(tmp_path / "a.pth")


def test_programs_are_refused(tmp_path):
    (tmp_path / "bare.pth").write_bytes(pickle.dumps(Trap(tmp_path / "ran")))
    torch.save(nn.Linear(2, 2), tmp_path / "module.pth")
    torch.save(STATE, tmp_path / "script.pth")
    with zipfile.ZipFile(tmp_path / "script.pth", "a") as archive:
        archive.writestr("script/constants.pkl", pickle.dumps(()))
    for name, cause in (("bare", "cannot be read"), ("module", "no state dict"), ("script", "TorchScript")):
        with pytest.raises(UserError, match=cause):
            read_checkpoint(tmp_path / f"{name}.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        ({"weight": STATE["weight"]}, "1 missing: bias"),
        (STATE | {"extra": torch.ones(1)}, "1 left over: extra"),
        (STATE | {"bias": torch.ones(3)}, r"bias is \(3,\), not \(2,\)"),
    ],
)
def test_rule_6_weights_load_strictly(state, cause, tmp_path):
    with pytest.raises(UserError, match=cause):
        load_strictly(nn.Linear(3, 2), state, tmp_path, "a layer")


def as_npy(content, protocol=4, numpy_1=False):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": "|O", "fortran_order": False, "shape": ()})
    body = pickle.dumps(np.array(content, dtype=object), protocol)
    return io.BytesIO(file.getvalue() + (body.replace(b"numpy._core", b"numpy.core") if numpy_1 else body))


@pytest.mark.parametrize(("protocol", "numpy_1"), [(2, True), (3, True), (4, False), (5, False)])
def test_pickled_arrays_of_either_numpy(protocol, numpy_1):
    array = np.asfortranarray(np.arange(12, dtype=">f4").reshape(3, 4))
    read = read_npy(as_npy({"S1": {"a": [array]}, "n": np.int64(17)}, protocol, numpy_1), limit=10**6)
    np.testing.assert_array_equal(read["S1"]["a"][0], array)
    assert read["n"] == 17


def test_a_pickle_with_any_other_callable_is_refused_unrun(tmp_path):
    with pytest.raises(pickle.UnpicklingError, match="mkdir"):
        read_npy(as_npy({"S1": Trap(tmp_path / "ran")}), limit=10**6)
    assert not (tmp_path / "ran").exists()
