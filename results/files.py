"""The report's files."""

from posecore.skeletons import H36M
from results.comparison import Comparison
from results.scores import SCORES
from results.study import RunSummary, Study
from results.text import Cell, as_csv

_RUN_COLUMNS = ("input", "lifter", "recipe", "seed")


def report_files(study: Study) -> dict[str, str]:
    """Return each file's text by its name."""
    comparison = Comparison(study)
    scores = [[*_run_cells(run), *run.overall.values()] for run in study.runs]
    actions: list[list[Cell]] = [
        [*_run_cells(run), action, *values.values()] for run in study.runs for action, values in run.by_action.items()
    ]
    errors_2d: list[list[Cell]] = [
        [each.name, split, joint, float(error)]
        for each in study.inputs
        for split, errors in each.errors_2d.items()
        for joint, error in zip(H36M.joints, errors, strict=True)
    ]
    return {
        "table.md": comparison.markdown(),
        "table.csv": comparison.csv(),
        "scores.csv": as_csv((*_RUN_COLUMNS, *SCORES), scores),
        "actions.csv": as_csv((*_RUN_COLUMNS, "action", *SCORES), actions),
        "errors_2d.csv": as_csv(("input", "split", "joint", "error_px"), errors_2d),
    }


def _run_cells(run: RunSummary) -> list[Cell]:
    return [run.input, run.lifter, run.recipe, run.seed]
