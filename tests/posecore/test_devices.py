"""Choosing devices, with made-up GPUs."""

import pytest
import torch

from posecore import UserError, devices
from posecore.devices import choose_device, default_devices

CUDA_13 = "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120 compute_120"
CUDA_12 = "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90"
V100, A100, RTX_5090 = (7, 0), (8, 0), (12, 0)


@pytest.fixture
def machine(monkeypatch):
    def fit(*gpus, builds=CUDA_13, cuda="13.0"):
        def capability(index=None):
            assert (index or 0) < len(gpus), "Invalid device id"
            return gpus[index or 0]

        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(gpus))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(gpus))
        monkeypatch.setattr(torch.cuda, "get_arch_list", builds.split)
        monkeypatch.setattr(torch.cuda, "get_device_capability", capability)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda index=None: "Test GPU")
        monkeypatch.setattr(torch, "ones", lambda size, device: torch.zeros(size))

    devices._tell_once.cache_clear()
    return fit


@pytest.mark.parametrize(
    ("gpu", "builds", "cuda"),
    [
        (V100, CUDA_12, "12.6"),
        ((6, 1), CUDA_12, "12.6"),
        ((8, 9), CUDA_13, "13.0"),
        ((13, 0), CUDA_13, "13.0"),
        (RTX_5090, "sm_80 compute_80", "12.8"),
        ((9, 0), "sm_90a", "13.0"),
        ((10, 3), "sm_100f", "13.0"),
        ((8, 7), "sm_80", "13.2"),
        ((9, 4), "gfx90a gfx942", None),
        (V100, "", "13.0"),
    ],
)
def test_a_gpu_with_kernels_is_chosen(machine, gpu, builds, cuda):
    machine(gpu, builds=builds, cuda=cuda)
    assert default_devices() == [choose_device()] == [choose_device("cuda")] == [torch.device("cuda")]


@pytest.mark.parametrize("name", [None, "cuda", "cuda:0"])
@pytest.mark.parametrize(
    ("gpu", "builds", "fix"),
    [
        (V100, CUDA_13, "Install .* CUDA 12.6"),
        ((6, 1), CUDA_13, "Install .* CUDA 12.6"),
        (RTX_5090, CUDA_12, "Install .* CUDA 13"),
        (A100, "sm_86 compute_86", "Install .* CUDA 13"),
        ((10, 3), "sm_100a compute_100a", "Install .* CUDA 13"),
        (RTX_5090, "compute_100f", "Install .* CUDA 13"),
        ((8, 7), CUDA_13, "Jetson"),
        ((3, 7), CUDA_12, "No release"),
    ],
)
def test_a_gpu_without_kernels_is_refused_with_the_way_out(machine, name, gpu, builds, fix):
    machine(gpu, builds=builds)
    with pytest.raises(UserError, match=f"no kernels for the Test GPU.*{fix}.*--device cpu"):
        choose_device(name)
    assert choose_device("cpu") == torch.device("cpu")


def test_beside_usable_ones_it_is_left_out_with_one_word(machine, capsys):
    machine(V100, A100, RTX_5090)
    assert [str(each) for each in default_devices()] == ["cuda:1", "cuda:2"]
    assert choose_device() == choose_device("cuda:1") == torch.device("cuda:1")
    assert capsys.readouterr().err.count("cuda:0 is left out") == 1
    with pytest.raises(UserError, match="no kernels"):
        choose_device("cuda:0")


def test_without_a_gpu_it_is_the_cpu(machine):
    machine()
    assert default_devices() == [choose_device()] == [torch.device("cpu")]
    for name in ("cuda:1", "gpu"):
        with pytest.raises(UserError, match="cannot be used"):
            choose_device(name)
