import re
from dataclasses import replace

from results import published
from results.comparison import Comparison
from tests.results.studies import column, estimator, study
from tests.shared import shared


def paper(name):
    return (shared("papers") / name).read_text(encoding="utf-8")


def test_the_main_table_is_the_papers():
    printed = re.findall(
        r"^(.+?)(?: \[\d+\])?\t(\S+)\t(\d+\.\d\d)\t(\d+\.\d\d)$", paper("2d-estimators-for-lifting.md"), re.M
    )
    assert [(label, "check" in mark, float(a), float(b)) for label, mark, a, b in printed] == [
        (each.label, each.fine_tuned, *figures) for each, figures in published.MAIN_TABLE_1.items()
    ]


def test_jointformers_tables_are_the_papers():
    lines = [line.split("\t") for line in paper("jointformer.md").splitlines() if "\t" in line]
    own = [line for line in lines if line[0] in ("Base Transformer", "Ours", "Ours + Refinement")]
    assert [float(line[-1]) for line in own[:5]] == list(published.JOINTFORMER_TABLE_1.values())
    assert [tuple(map(float, line[2:])) for line in own[5:]] == list(published.JOINTFORMER_TABLE_2.values())
    assert [tuple(map(float, line[-2:])) for line in lines[-10:]] == list(published.JOINTFORMER_TABLE_3.values())


def test_rule_8_ours_stand_beside_the_published_and_only_on_the_same_test_subjects():
    inputs = [estimator("cpn-ft", fine_tuned=True), estimator("vitpose-mini")]
    made = study(*((each, 77, column("poseformerv2", "paper")) for each in inputs), kind="h36m")
    h36m = replace(made, test_subjects=["S9", "S11"])
    (table,) = published.published_tables(Comparison(h36m))
    assert table.header[2:4] == ["PoseFormerV2, published", "PoseFormerV2, measured here"]
    assert [row for row in table.rows if row[3]] == [["CPN", "yes", "49.65", "77.00 (paper)", "42.63"]]
    for other in (replace(h36m, kind="lab"), replace(h36m, test_subjects=["S9"])):
        (table,) = published.published_tables(Comparison(other))
        assert table.caption.startswith("As published")
        assert "77.00" not in table.markdown()
