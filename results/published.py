"""The papers' own figures. They are shown as published, beside ours and never in their place."""

import re
from dataclasses import dataclass, replace

from results.comparison import Comparison
from results.text import Table

MAIN_PAPER = "Mehraban, Qin and Taati, Evaluating Recent 2D Human Pose Estimators for 2D-3D Pose Lifting"
JOINTFORMER_PAPER = "Lutz et al., Jointformer: Single-Frame Lifting Transformer with Error Prediction and Refinement"
_OURS = "measured here"


@dataclass(frozen=True)
class PublishedInput:
    label: str
    fine_tuned: bool
    names: tuple[str, ...]
    """What the input is called in a workspace."""


_DETECTRON = ("detectron", "keypoint-rcnn")
_TUNED_CPN, _TRUTH = PublishedInput("CPN", True, ("cpn",)), PublishedInput("ground truth", False, ("gt",))
MAIN_LIFTERS = {"PoseFormerV2": "poseformerv2", "MotionAGFormer": "motionagformer-b"}
MAIN_TABLE_1 = {
    PublishedInput("Detectron", False, _DETECTRON): (59.56, 52.00),
    PublishedInput("Detectron", True, _DETECTRON): (55.91, 47.48),
    PublishedInput("CPN", False, ("cpn",)): (55.96, 48.27),
    _TUNED_CPN: (49.65, 42.63),
    PublishedInput("MogaNet", False, ("moganet", "moganet-b-256")): (54.77, 48.52),
    PublishedInput("TransPose", False, ("transpose", "transpose-h-a4")): (66.20, 52.87),
    PublishedInput("PCT", False, ("pct", "pct-b")): (53.26, 46.61),
    PublishedInput("ViTPose", False, ("vitpose", "vitpose-h")): (52.61, 45.85),
    PublishedInput("Merge (WTA)", False, ("wta",)): (51.96, 45.78),
    PublishedInput("Merge (Average)", False, ("average",)): (52.53, 46.32),
    PublishedInput("Merge (Weighted Average)", False, ("weighted",)): (52.50, 45.54),
    PublishedInput("Merge (Concatenate)", False, ("concatenate",)): (52.13, 45.27),
}
"""MPJPE in mm on Human3.6M, for `MAIN_LIFTERS`."""
JOINTFORMER_TABLE_1 = {
    ("jointformer-base", _TUNED_CPN): 53.8,
    ("jointformer", _TUNED_CPN): 50.5,
    ("jointformer-refine", _TUNED_CPN): 50.1,
    ("jointformer", _TRUTH): 34.0,
    ("jointformer-refine", _TRUTH): 34.2,
}
"""MPJPE in mm on Human3.6M."""
JOINTFORMER_TABLE_2 = {
    "jointformer-base": (83.3, 81.6, 81.3, 82.1, 49.2),
    "jointformer": (83.8, 83.8, 81.4, 83.0, 51.2),
    "jointformer-refine": (84.2, 85.4, 81.4, 83.7, 52.4),
}
"""On MPI-INF-3DHP: PCK with the green screen, without it, outdoors and overall; then AUC."""
JOINTFORMER_TABLE_3 = {
    "jointformer-no-intermediate": (44.2, 33.7),
    "jointformer-no-error": (34.5, 26.5),
    "jointformer": (34.0, 26.5),
    "jointformer-spatial": (35.5, 27.1),
    "jointformer-frequency": (35.2, 27.0),
    "jointformer-depth-5": (34.6, 26.7),
    "jointformer-depth-6": (34.8, 26.9),
    "jointformer-width-128": (34.4, 26.9),
    "jointformer-width-256": (34.3, 26.5),
    "jointformer-linear": (38.1, 28.7),
}
"""MPJPE and P-MPJPE in mm on Human3.6M, from the true 2D joints."""


def published_tables(ours: Comparison) -> list[Table]:
    """The main paper's table, and Jointformer's where that lifter was run."""
    tables = [_main_table(ours)]
    if any(column.summary.lifter.startswith("jointformer") for column in ours.columns):
        tables += _jointformer_tables(ours)
    return [
        replace(table, notes=table.notes + ours.leaks()) if any(_OURS in title for title in table.header) else table
        for table in tables
    ]


def _measured(ours: Comparison, lifter: str, input_: PublishedInput) -> str:
    """Our figures for a published cell, each with its recipe; nothing unless we used the papers' test subjects."""
    if ours.study.kind != "h36m" or set(ours.study.test_subjects) != {"S9", "S11"}:
        return ""
    mpjpe = ours.study.scorer.metrics["mpjpe"]
    return "; ".join(
        f"{cell.score_by(mpjpe):.2f} ({', '.join([cell.column.summary.recipe, *cell.marks])})"
        for cell in ours.cells
        if cell.column.summary.lifter == lifter
        and cell.input.fine_tuned == input_.fine_tuned
        and re.sub(r"[-_](ft|fine-?tuned)$", "", cell.input.name.lower()) in input_.names
    )


def _table(caption: str, header: list[str], rows: list[list[str]], numbers_from: int, note: str) -> Table:
    """Leave out the columns for our figures where we have none."""
    kept = [index for index in range(len(header)) if any(row[index] for row in rows)]
    notes = [note]
    if len(kept) > sum(not title.endswith(_OURS) for title in header):
        notes.append("Rows are matched by name alone: check the weights, the boxes and the recipe before comparing.")
    rows = [[row[index] for index in kept] for row in rows]
    return Table(f"As published, not measured here. {caption}", [header[i] for i in kept], rows, numbers_from, notes)


def _main_table(ours: Comparison) -> Table:
    header = ["2D estimator", "fine-tuned"]
    header += [f"{label}, {source}" for label in MAIN_LIFTERS for source in ("published", "measured here")]
    rows = []
    for input_, figures in MAIN_TABLE_1.items():
        rows.append([input_.label, "yes" if input_.fine_tuned else "no"])
        for lifter, figure in zip(MAIN_LIFTERS.values(), figures, strict=True):
            rows[-1] += [f"{figure:.2f}", _measured(ours, lifter, input_)]
    note = "One unseeded run for each cell. The authors' code reports the epoch that is best on the test subjects."
    return _table(f"{MAIN_PAPER}, Table I: MPJPE in mm on Human3.6M.", header, rows, 2, note)


def _jointformer_tables(ours: Comparison) -> list[Table]:
    return [
        _table(
            f"{JOINTFORMER_PAPER}, Table I: MPJPE in mm on Human3.6M.",
            ["lifter", "input", "published", "measured here"],
            [
                [lifter, input_.label, f"{figure:.1f}", _measured(ours, lifter, input_)]
                for (lifter, input_), figure in JOINTFORMER_TABLE_1.items()
            ],
            2,
            "CPN is fine-tuned. The authors' code reports the epoch that is best on the test subjects.",
        ),
        _table(
            f"{JOINTFORMER_PAPER}, Table II: PCK and AUC in % on MPI-INF-3DHP.",
            ["lifter", "PCK, green screen", "PCK, no green screen", "PCK, outdoor", "PCK, all", "AUC, all"],
            [[lifter, *(f"{each:.1f}" for each in figures)] for lifter, figures in JOINTFORMER_TABLE_2.items()],
            1,
            "Trained on Human3.6M, and given the true 2D joints.",
        ),
        _table(
            f"{JOINTFORMER_PAPER}, Table III: the ablation, in mm on Human3.6M.",
            ["lifter", "P-MPJPE, published", "MPJPE, published", "MPJPE, measured here"],
            [
                [lifter, f"{aligned:.1f}", f"{plain:.1f}", _measured(ours, lifter, _TRUTH)]
                for lifter, (plain, aligned) in JOINTFORMER_TABLE_3.items()
            ],
            1,
            "From the true 2D joints; the mean of three trainings.",
        ),
    ]
