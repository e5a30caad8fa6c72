"""No command destroys what it did not make, and what it writes gives nothing away."""

import numpy as np
import pytest

from pipeline.cli import COMMANDS
from tests.synthetic import add_input, motion, render, shifted, write_lab, write_video

FOLDER, THEIRS = "jane-doe", b"a stranger's work"
LIFT = "lift --lifter jointformer-mini --steps 1 --batch-size 4 --seeds 1"
PREDICT = "predict jump.mp4 --keypoints jump.npy --skeleton h36m"
WITH_OUT = {
    "export a --out": ("npz", "json", "csv"),
    "finetune --model vitpose-mini --steps 1 --out": ("safetensors",),
    f"{PREDICT} --out": ("npz", "csv", "trc", "c3d", "mp4"),
}
INTO_A_FOLDER = ("prepare lab lab/lab.toml", "demo", "run experiment.toml")
INTO_THE_WORKSPACE = ("extract --model vitpose-mini --detector gt", "import 2d.npz --name b", "merge", LIFT, "report")


@pytest.fixture
def lab(cli, tmp_path, monkeypatch):
    (tmp_path / FOLDER).mkdir()
    monkeypatch.chdir(folder := tmp_path / FOLDER)
    cli.workspace = folder / "workspace"
    cli("prepare", "lab", write_lab(folder / "lab", frames=6))
    add_input(cli, "a", shifted(2))
    write_video(folder / "jump.mp4", render(motion(6)))
    np.save(folder / "jump.npy", np.random.default_rng(0).uniform(20, 140, (6, 17, 2)))
    (folder / "experiment.toml").write_text('[prepare]\nkind = "lab"\npath = "lab/lab.toml"\n')
    return cli


def test_a_strangers_file_in_the_way_of_any_command_survives(lab):
    walked = {each.split()[0] for each in (*WITH_OUT, *INTO_A_FOLDER, *INTO_THE_WORKSPACE)}
    assert walked == COMMANDS.keys() - {"status", "models", "compare"}
    folder = lab.workspace.parent
    for command, endings in WITH_OUT.items():
        for path in (folder / f"theirs.{ending}" for ending in endings):
            path.write_bytes(THEIRS)
            assert "--overwrite" in lab.refuses(*command.split(), path)
            assert path.read_bytes() == THEIRS
        lab(*command.split(), path, "--overwrite")
        assert path.read_bytes() != THEIRS

    names = ("results/figures/joints.png", "results/table.csv", "results/notes.txt", "inputs/notes.txt", "notes.txt")
    elsewhere = type(lab)(folder / "thesis", lab.capsys)
    for path in (each.workspace / name for each in (lab, elsewhere) for name in names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(THEIRS)
    for command in INTO_A_FOLDER:
        assert "holds other things" in elsewhere.refuses(*command.split())
    for command in (INTO_A_FOLDER[0], *INTO_THE_WORKSPACE):
        lab(*command.split())
    assert list(lab.files().values()).count(THEIRS) == len(names)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"{PREDICT} --out lab/take0.trc", "a source of the study"),
        (f"{PREDICT} --out lab/take1.mp4", "a source of the study"),
        (f"{PREDICT} --out jump.mp4", "read by this command"),
        ("export a --out 2d.npz", "a source of the study"),
        ("export a --out workspace/dataset.json", "a workspace's own files"),
        ("export a --out workspace/inputs/new.csv", "a workspace's own files"),
        ("export a --out a.trc", "ending"),
        ("export a --out a.csv --format coco", "ending"),
    ],
)
def test_what_is_never_written(lab, command, cause):
    def files():
        return {path: path.read_bytes() for path in lab.workspace.parent.rglob("*") if path.is_file()}

    before = files()
    assert cause in lab.refuses(*command.split(), "--overwrite")
    assert files() == before


def test_other_workspaces_do_not_keep_a_folder_from_becoming_one(lab):
    inner = type(lab)(lab.workspace.parent / "studies/first", lab.capsys)
    for each in (inner, type(lab)(inner.workspace.parent, lab.capsys)):
        assert "Data set: lab" in each("prepare", "lab", "lab/lab.toml")


def test_no_output_names_a_folder_and_the_page_holds_no_motion(lab):
    folder = lab.workspace.parent
    lab(*LIFT.split())
    lab("report", "--frames")
    for ending in ("npz", "csv", "trc", "c3d", "mp4"):
        lab("predict", folder / "jump.mp4", "--keypoints", folder / "jump.npy", "--skeleton", "h36m",
            "--out", folder / f"out/poses.{ending}")  # fmt: skip
    for ending in ("npz", "json", "csv"):
        lab("export", "a", "--lifter", "jointformer", "--out", folder / f"out/export.{ending}")
    results = lab.workspace / "results"
    for path in (each for top in (folder / "out", results) for each in top.rglob("*") if each.is_file()):
        content = path.read_bytes()
        if path.suffix == ".npz":
            with np.load(path, allow_pickle=True) as arrays:
                content = repr(dict(arrays)).encode()
        assert FOLDER.encode() not in content, path
    page, poses = ((results / name).read_text("utf-8") for name in ("report.html", "report-poses.js"))
    for mark in ("image/jpeg;base64", '"truth":'):
        assert (mark in page, mark in poses) == (False, True)
