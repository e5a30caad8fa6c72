import numpy as np
import pytest

from results.comparison import Comparison
from results.metrics import METRICS
from results.scores import Part, Scorer, Take, Totals
from results.study import ColumnSummary, InputSummary, RunSummary, StudySummary
from results.text import Table, as_csv, markdown_text


def test_rule_3_both_means_for_actions_of_10_and_1000_frames():
    parts = [
        Part("P", str(n), action, "cam", "front", n) for action, n in [("short", 10), ("long", 600), ("long", 400)]
    ]
    counts = np.array([part.frames for part in parts])[:, None].repeat(17, axis=1)
    totals = {metric.name: Totals(counts * np.array([[100.0], [10], [10]]), counts) for metric in METRICS}
    scorer = Scorer(parts, list(METRICS))
    overall = scorer.overall(totals)
    assert overall["mpjpe"] == overall["p_mpjpe"] == 55
    assert overall["mpjpe_frames"] == overall["pck"] == pytest.approx(11000 / 1010)
    assert {name: each["mpjpe"] for name, each in scorer.by_action(totals).items()} == {"short": 100, "long": 10}


def run(name, error, seed=0, **settings):
    column = ColumnSummary(repr(settings), "a-lifter", "paper", "the same words", settings)
    return RunSummary(name, column, seed, {"mpjpe": error, "coverage": 100}, {}, np.array([error]))


def comparison(runs, boxes=("x", "x")):
    inputs = [InputSummary(name, name == "b", "made up", source, {}) for name, source in zip("ab", boxes, strict=True)]
    return Comparison(StudySummary("a set", ["P1"], ["P2"], inputs, runs, [Take("P2", "walk", 1)]))


def test_seeds_give_a_mean_and_a_deviation():
    table = comparison([run("a", 50), run("a", 52, seed=1), run("b", 40)])
    assert table.rows == [["a", "no", "51.0 ± 1.4"], ["b", "yes", "40.0"]]
    assert as_csv(*table.numbers()) == "input,fine-tuned,a-lifter (paper)\na,no,51.000\nb,yes,40.000\n"


def test_runs_that_were_trained_differently_never_share_a_column():
    table = comparison([run("a", 50, steps=9, decay=0.1), run("b", 40, steps=9, decay=0)])
    assert table.header[2:] == ["a-lifter (paper: decay 0.1)", "a-lifter (paper: decay 0)"]
    assert [row[2:] for row in table.rows] == [["50.0", ""], ["", "40.0"]]


def test_rule_5_different_boxes_are_named():
    runs = [run("a", 50), run("b", 40)]
    assert "not see the same boxes" not in comparison(runs).table().markdown()
    assert "not see the same boxes: x for a; y for b" in comparison(runs, ("x", "y")).table().markdown()


def test_names_stay_text():
    assert as_csv(["a"], [["=1+1"], ["-x"], [-1.0], ['a,"b"']]) == 'a\n\'=1+1\n\'-x\n-1.000\n"a,""b"""\n'
    assert markdown_text("<b>|[x](y)\n_a_ cam_1") == r"&lt;b&gt;\|\[x\](y) \_a\_ cam_1"


def test_names_stay_text_in_latex():
    table = Table("50% of a_b", ["input", "x"], [["[a]--b", "-1.0 ± 0.1"], [r"*\input{x} #1~^", "2"]])
    assert r"\caption{50\% of a\_b}" in table.latex()
    assert r"{[}a{]}-{}-b & $-$1.0 $\pm$ 0.1 \\" in table.latex()
    assert r"{*}\textbackslash{}input\{x\} \#1\textasciitilde{}\textasciicircum{} & 2 \\" in table.latex()
