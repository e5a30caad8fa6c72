"""What the report recommends, for the commands that act on it. It needs no torch and draws nothing."""

from dataclasses import dataclass

from pipeline.reporting.study import FreshWork
from pipeline.workspace import Workspace
from pipeline.workspace.runs import Run
from results.comparison import Comparison
from results.verdict import Verdicts


@dataclass(frozen=True)
class Cell:
    input: str
    lifter: str
    recipe: str
    mpjpe: float
    """In mm, the mean over the seeds."""
    runs: list[Run]
    """By seed."""
    fine_tuned: bool
    uses_truth: bool
    """`gt` or a merge of it, which a new video does not have."""


def ranked(workspace: Workspace) -> list[Cell]:
    """The table's fresh cells: each lifter's recommended input, then the others, the fine-tuned ones, and `gt`."""
    work = FreshWork(workspace)
    if not work.runs:
        return []
    return [
        Cell(
            each.name,
            column.lifter,
            column.recipe,
            column.mean(each.name),
            [work.run_of(summary) for summary in column.runs[each.name]],
            each.fine_tuned,
            each.uses_truth,
        )
        for column, each in Verdicts(Comparison(work.study)).ranked()
    ]
