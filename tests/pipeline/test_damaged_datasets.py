"""Cut and byte-damaged copies of each file that `prepare` reads end in a result or in exit code 2."""

import shutil

import numpy as np
import pytest

from pipeline.datasets import aspset
from pipeline.formats import binary_worker, isolation
from posecore import UserError
from tests import synthetic, trees

FILES = [
    ("h36m", "S1/MyPoseFeatures/D3_Positions/Walking.cdf"),
    ("h36m", "Poses_D3_Positions_S5.tgz"),
    ("3dhp", "mpi_inf_3dhp_test_set/TS1/annot_data.mat"),
    ("3dhp", "mpi_inf_3dhp_test_set/TS1/imageSequence/img_000001.jpg"),
    ("3dhp", "S1/Seq1/annot.mat"),
    ("aspset", "splits.csv"),
    ("aspset", "test/cameras/0012/0012-mid.json"),
    ("aspset", "test/joints_3d/0012/0012-0091.c3d"),
    ("aspset", "test/videos/0012/0012-0091-mid.mkv"),
    ("lab", "lab.toml"),
    ("lab", "calibration.toml"),
    ("lab", "take0.trc"),
    ("lab", "take0.mp4"),
]
SUBJECTS = {"h36m": "S1,S5", "3dhp": "TS1", "aspset": "0012", "lab": "P0"}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    trees.write_h36m_download(folder / "h36m", {"S1": {"Walking": 2}, "S5": {"Walking": 2}}, videos=False)
    trees.pack(folder / "h36m/Poses_D3_Positions_S5.tgz", folder / "h36m", "S5/MyPoseFeatures/D3_Positions")
    shutil.rmtree(folder / "h36m/S5")
    trees.write_3dhp(folder / "3dhp", frames=2, training=True)
    trees.write_aspset(folder / "aspset", frames=2)
    synthetic.write_lab(folder / "lab", frames=3, takes=1)
    return folder


def damaged(content, seed):
    """Every third copy is cut. The others have a few bytes changed, mostly near the start, where the structure is."""
    random = np.random.default_rng(seed)
    if seed % 3 == 0:
        return content[: random.integers(len(content))]
    changed = np.frombuffer(content, np.uint8).copy()
    places = (len(content) * random.random(random.integers(1, 9)) ** 2).astype(int)
    changed[places] = random.integers(*((0, 256) if seed % 3 == 1 else (45, 58)), len(places))
    return changed.tobytes()


@pytest.mark.parametrize("copies", [4, pytest.param(100, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("kind", "name"), FILES)
def test_damage_is_survived(cli, originals, tmp_path, monkeypatch, kind, name, copies):
    monkeypatch.setattr(aspset, "VIDEO_SIZE", (synthetic.CAMERA.width, synthetic.CAMERA.height))
    folder = shutil.copytree(originals / kind, tmp_path / kind)
    subjects = "S1" if name.endswith("annot.mat") else SUBJECTS[kind]
    arguments = ("prepare", kind, folder / "lab.toml" if kind == "lab" else folder, "--subjects", subjects)
    cli(*arguments)
    content = (folder / name).read_bytes()
    monkeypatch.setattr(isolation, "BASE_SECONDS", 3)
    for seed in range(copies):
        (folder / name).write_bytes(damaged(content, seed))
        shutil.rmtree(cli.workspace, ignore_errors=True)
        code, text = cli.run(*arguments)
        assert code in (0, 2), (seed, text)


def test_a_library_that_hangs_is_stopped_and_the_next_file_is_read(tmp_path, monkeypatch):
    path = trees.write_cdf(tmp_path / "a.cdf", np.ones((2, 3)))

    def read():
        return isolation.read_isolated(path, "a CDF file", 10**6, binary_worker.cdf_columns, "Pose", 3, [0])

    isolation._stop_worker()
    with monkeypatch.context() as patch:
        patch.setattr(isolation, "BASE_SECONDS", 0)  # Too short even to import the library.
        with pytest.raises(UserError, match="did not finish"):
            read()
    assert read().tolist() == [[1], [1]]
