import importlib
import re
import runpy
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from pipeline import api
from pipeline.api import Study, UserError
from pipeline.cli import COMMANDS
from pipeline.commands import Work, merging
from pipeline.options import option
from tests import synthetic
from tests.shared import ROOT


def test_the_example_runs_and_is_the_manuals(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["study.py", str(tmp_path)])
    names = runpy.run_path(str(ROOT / "examples/study.py"))
    assert capsys.readouterr().out.split()[:2] == ["input", "fine-tuned"]  # The stages were quiet.
    assert list(names["results"].table["input"]) == ["pct-mini", "vitpose-mini", "robust", "gt"]
    assert names["poses"].poses.shape == (12, 17, 3) and np.isfinite(names["poses"].poses).all()
    assert (tmp_path / "poses.trc").stat().st_size and (tmp_path / "robust.csv").stat().st_size
    shown = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)[1]
    assert set(shown.splitlines()[1:]) <= set((ROOT / "examples/study.py").read_text().splitlines())


def test_every_command_is_there():
    methods = {name.replace("import", "import_keypoints") for name in COMMANDS} - {"models"}  # That is the registries.
    assert methods <= set(dir(Study))


def test_an_option_added_in_one_place_reaches_all_three_ways_in(h36m, tmp_path, monkeypatch):
    heard = []

    class WithLoudness(merging.MergeInputs):
        extra_loud: int = option(1, "How loud.", ge=1, le=11)

        def plan(self, workspace, coming=()):
            return [Work("merge")]

        def run(self, workspace):
            heard.append(self.extra_loud)

    # As if the field stood in the class itself: each way in is made anew from the module.
    modules = [sys.modules[f"pipeline.{name}"] for name in ("experiments.file", "experiments.command", "api")]
    for module in modules:
        for name, value in vars(module).items():
            monkeypatch.setitem(vars(module), name, value)
    monkeypatch.setattr(merging, "MergeInputs", WithLoudness)
    list(map(importlib.reload, modules))
    study, file = api.Study(h36m.workspace), tmp_path / "study.toml"
    text = '[prepare]\nkind = "h36m"\npath = "data_3d_h36m.npz"\n[[merge]]\nextra-loud = '

    assert "How loud." in h36m("merge", "--help")
    h36m("merge", "--extra-loud", 2)
    study.merge(extra_loud=3)
    file.write_text(f"{text}4")
    h36m("run", file)
    assert heard == [2, 3, 4]

    assert "--extra-loud must be from 1 to 11, not 12" in h36m.refuses("merge", "--extra-loud", 12)
    with pytest.raises(UserError, match="--extra-loud must be from 1 to 11, not 12"):
        study.merge(extra_loud=12)
    file.write_text(f"{text}12")
    assert "merge.0.extra_loud: Input should be less than or equal to 11" in h36m.refuses("run", file)


def test_a_study_gives_what_the_commands_give(h36m, tmp_path):
    study = Study(str(tmp_path / "python"), quiet=True)
    assert study.status() == {}
    study.prepare("h36m", str(tmp_path / "data_3d_h36m.npz"))
    for name, pixels in (("=1+1", 2), ("NA", 9)):
        synthetic.add_input(h36m, name, synthetic.shifted(pixels))
        study.import_keypoints(tmp_path / "2d.npz", name)
    h36m("merge", "--strategy", "average", "--members", "=1+1,NA")
    study.merge("average", members=["=1+1", "NA"])
    h36m("lift", "--lifter", "jointformer-mini", "--steps", 2, "--seeds", 2, "--batch-size", 16)
    results = study.lift("jointformer-mini", steps=2, seeds=2, batch_size=16)

    assert study.status() == dict.fromkeys(["=1+1", "NA", "average", "gt"], "done")
    assert list(results.table["input"]) == ["=1+1", "NA", "average", "gt"]
    for name in ("table", "scores", "actions", "errors_2d", "comparisons", "ranking", "merging", "breakdown"):
        written = pd.read_csv(h36m.workspace / "results" / f"{name}.csv", keep_default_na=False, na_values=[""])
        numbers = written.select_dtypes(["number", "bool"])
        assert list(getattr(results, name)) == list(written)
        pd.testing.assert_frame_equal(getattr(results, name)[list(numbers)], numbers, atol=1e-3)
    (name, merged), (_, truth) = (next(study.keypoints(each)) for each in ("average", "gt"))
    assert name.startswith("S1/")
    np.testing.assert_allclose((merged - truth).mean(axis=(0, 1)), [5.5, 0], atol=1e-3)
    assert study.report(figures=False).verdict == results.verdict


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda study: study.results(), "Nothing has been scored"),
        (lambda study: study.keypoints("gtt"), "gt"),
        (lambda study: study.prepare("studio", people=0), "--people must be from 2"),
        (lambda study: study.prepare("studio", frame_rate=float("nan")), "--frame-rate must be"),
        (lambda study: study.lift(seeds=0), "--seeds must be from 1"),
        (lambda study: study.finetune(seed=-1), "--seed must be at least 0"),
        (lambda study: study.import_keypoints("a.csv", "a", first_frame=-2), "--first-frame must be at least 0"),
        (lambda study: study.predict(None, keypoints="a.csv", first_frame=-2), "--first-frame must be at least 0"),
        (lambda study: study.lift(stepps=2), "Did you mean 'steps'"),
        (lambda study: study.prepare("lab", "lab.toml", people=3), "takes no --people"),
        (lambda study: study.extract("vitpose-mini", weights="absent.pth"), "no video"),
        (lambda study: study.run("absent.toml", dry_run=True), "absent.toml"),
        (lambda study: study.demo(), "a --workspace of its own"),
        (lambda study: api.predict_folder(study.folder / "motion", "poses.npz"), "motion"),
    ],
)
def test_mistakes_raise_the_commands_message(h36m, call, cause):
    before = h36m.files()
    with pytest.raises(UserError, match=cause):
        call(Study(h36m.workspace))
    assert h36m.files() == before


def test_importing_it_loads_no_heavy_library():
    program = "import sys, pipeline.api; assert not {'torch', 'pandas', 'cv2', 'av', 'scipy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True, cwd=ROOT)
