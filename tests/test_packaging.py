"""The package as users get it: built, installed elsewhere, and extended by another package."""

import csv
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile

import numpy as np
import pytest

from tests.shared import ROOT, shared

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
PACKAGES = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["mypy"]["packages"]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy, so that building leaves nothing in the checkout."""
    folder = tmp_path_factory.mktemp("source")
    for package in PACKAGES:
        shutil.copytree(ROOT / package, folder / package, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(*PIP, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", folder, source)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_file_of_the_packages(source, wheel):
    files = (path for package in PACKAGES for path in (source / package).rglob("*") if path.is_file())
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == {path.relative_to(source).as_posix() for path in files}
    assert {"lifters/anyview.safetensors", "results/templates/report.html", "pipeline/py.typed"} <= packed


def test_another_package_adds_an_estimator(tmp_path):
    plugin = shutil.copytree(ROOT / "examples/plugin", tmp_path / "plugin")
    run(*PIP, "install", "--no-deps", "--no-build-isolation", "--target", tmp_path / "site", plugin)
    shutil.rmtree(plugin)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(tmp_path / "site")])}

    def liftbench(*arguments):
        return run(sys.executable, "-m", "pipeline", *arguments, cwd=tmp_path, env=environment)

    assert "box-prior" in liftbench("models")
    liftbench("prepare", "studio", "--people", 2, "--frames", 2)
    assert "box-prior: mean 2D error" in liftbench("extract", "--model", "box-prior")


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_demo_and_predict_run_in_a_new_environment(origin, source, wheel, tmp_path):
    video, weights = shared("data/video/pose2sim_single/cam03.mp4"), ROOT / ".cache/blazepose"
    if origin == "git":
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        for step in (["init"], ["add", "."], [*identity, "commit", "--message", "All"]):
            run("git", *step, cwd=source)
    options = {"cwd": tmp_path, "env": {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}}
    # Older pips take a URL without a host for a path.
    url = source.as_uri().replace("file://", "git+file://localhost") if origin == "git" else wheel.as_uri()
    programs = tmp_path / "venv/bin"
    try:
        run(sys.executable, "-m", "venv", tmp_path / "venv", **options)
        run(programs / "pip", "install", "--quiet", "--no-compile", f"liftbench[blazepose] @ {url}", **options)
        assert str(tmp_path) in run(programs / "python", "-c", "import pipeline; print(pipeline.__file__)", **options)
        run(programs / "liftbench", "demo", **options)
        models = ["--model", "blazepose", "--weights", weights, "--detector", "facebook/detr-resnet-50"]
        run(programs / "liftbench", "predict", video, "--out", "poses.npz", *models, **options)
    finally:
        shutil.rmtree(tmp_path / "venv")  # Gigabytes.
    with (tmp_path / "workspace/results/table.csv").open() as file:
        assert {"vitpose-mini", "wta", "gt"} <= {row["input"] for row in csv.DictReader(file)}
    assert (tmp_path / "workspace/results/report.html").stat().st_size
    poses = np.load(tmp_path / "poses.npz")["poses"]
    assert poses.shape == (100, 17, 3)
    assert 0.35 < np.median(np.linalg.norm(poses[:, 1] - poses[:, 2], axis=-1)) < 0.55
