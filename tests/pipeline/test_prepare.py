"""`prepare` for Human3.6M's file and for the studio."""

import numpy as np

from pipeline.workspace import Workspace
from tests import synthetic
from tests.shared import shared


def test_h36m_is_split_by_subject_without_its_corrupt_take(h36m):
    dataset = Workspace(h36m.workspace).dataset
    assert (dataset.subjects("train"), dataset.subjects("test")) == (["S1", "S5"], ["S9", "S11"])
    assert len(dataset.sequences) == 4 * 6
    assert {each.action for each in dataset.sequences} == {"Walking", "Sitting", "SittingDown"}
    assert [each.camera.name for each in dataset.sequences[:4]] == ["54138969", "55011271", "58860488", "60457274"]
    sequence = dataset.sequences[0]
    np.testing.assert_allclose(dataset.pixels(sequence), sequence.camera.project(synthetic.motion(40, 42)), atol=1e-2)


def test_a_subset_of_subjects_and_actions(cli, tmp_path):
    synthetic.write_h36m(tmp_path / "data_3d_h36m.npz")
    cli("prepare", "h36m", tmp_path, "--subjects", "s1, S9", "--actions", "sitting")
    assert {each.take for each in Workspace(cli.workspace).dataset.sequences} == {"Sitting 1"}
    assert "Did you mean 'Walking'" in cli.refuses("prepare", "h36m", tmp_path, "--actions", "Walkin")
    assert "no test split" in cli.refuses("lift")


def test_bad_h36m_files_make_no_workspace(cli, tmp_path):
    path = tmp_path / "data_3d_h36m.npz"
    assert "Apply for" in cli.refuses("prepare", "h36m", tmp_path)
    path.touch()
    assert "empty" in cli.refuses("prepare", "h36m", path)
    path.write_bytes(synthetic.write_h36m(path).read_bytes()[:5000])
    assert "cut or damaged" in cli.refuses("prepare", "h36m", path)
    synthetic.write_h36m(path, edit=lambda subject, joints: 1000 * joints)
    assert "must be in metres" in cli.refuses("prepare", "h36m", path)
    assert "takes no --motion" in cli.refuses("prepare", "h36m", path, "--motion", tmp_path)
    assert "Did you mean 'h36m'" in cli.refuses("prepare", "h3.6m", path)
    assert not cli.workspace.exists()


def write_performers(folder, scale=1.0, axes=(0, 1, 2)):
    folder.mkdir(exist_ok=True)
    for index in range(6):
        joints = synthetic.motion(20, index)[..., list(axes)] * scale * (1 + index / 20)
        np.savez(folder / f"p{index}.npz", walk=joints)
    return folder


def test_the_studio_is_seeded_and_finds_the_unit(cli, tmp_path):
    def pixels(scale, *options):
        cli("prepare", "studio", "--no-video", "--motion", write_performers(tmp_path / "motion", scale), *options)
        dataset = Workspace(cli.workspace).dataset
        return np.stack([dataset.pixels(each) for each in dataset.sequences])

    np.testing.assert_allclose(pixels(1), pixels(1000), atol=0.01)
    assert np.abs(pixels(1) - pixels(1, "--seed", 1)).max() > 10
    assert "Z up" in cli.refuses("prepare", "studio", "--motion", write_performers(tmp_path / "y_up", axes=(1, 2, 0)))
    assert "no video" in cli.refuses("extract", "--detector", "gt")


def test_the_studio_on_the_cmu_motion(cli):
    cli("prepare", "studio", "--no-video", "--motion", shared("data/cmu"))
    dataset = Workspace(cli.workspace).dataset
    train, test = set(dataset.subjects("train")), set(dataset.subjects("test"))
    assert (len(train | test), train & test) == (19, set())
    assert ("cmu_060" in train) == ("cmu_061" in train), "they share one body"
    assert sum(each.frames for each in dataset.sequences) == 4 * 167_513
    assert {np.sign(each.camera.width - each.camera.height) for each in dataset.sequences} == {-1, 0, 1}
    assert "walk on uneven terrain" in {each.action for each in dataset.sequences}
    for sequence in dataset.sequences:
        pixels = dataset.pixels(sequence)
        assert ((pixels > 0) & (pixels < (sequence.camera.width, sequence.camera.height))).all()
