"""The report's numbers as data frames."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from results.files import number_tables
from results.statements import statements
from results.verdict import Verdicts


@dataclass(frozen=True)
class Results:
    """The frames have the columns of the CSV files of their names, unrounded."""

    table: pd.DataFrame
    scores: pd.DataFrame
    actions: pd.DataFrame
    errors_2d: pd.DataFrame
    comparisons: pd.DataFrame
    verdict: dict[str, str]
    """The closing sentence for each lifter."""

    @classmethod
    def of(cls, verdicts: Verdicts) -> Self:
        frames = {name: pd.DataFrame(rows, columns=header) for name, (header, rows) in number_tables(verdicts).items()}
        frames["comparisons"] = frames["comparisons"].astype({"low": float, "high": float})
        frames["comparisons"]["significant"] = frames["comparisons"]["significant"] == "true"
        return cls(**frames, verdict={each.lifter: each.sentence for each in statements(verdicts)})
