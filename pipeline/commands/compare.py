"""`compare`: one planned comparison."""

from typing import TYPE_CHECKING

from pipeline.commands import Command
from pipeline.commands.report import ByMetric
from pipeline.console import say
from pipeline.options import option
from pipeline.reporting.findings import Findings
from pipeline.workspace import Workspace

if TYPE_CHECKING:
    from results.planned import PlannedComparison


class Compare(Command, ByMetric):
    """Compare two cells that were chosen beforehand. No other cell changes the interval."""

    a: str = option(..., "INPUT, or INPUT@LIFTER where several lifters have run on it.", "bare")
    b: str = option(..., "The cell to compare it with.", "bare")

    def run(self, workspace: Workspace) -> "PlannedComparison":
        study = Findings.of(workspace).study
        from results.planned import compare  # Imports SciPy.

        found = compare(study, self.a, self.b, self.metric)
        say("\n".join([found.sentence, *found.notes]))
        return found
