"""Which input to use with each lifter, or that the data cannot tell."""

from dataclasses import dataclass

import numpy as np

from results.comparison import Column, Comparison
from results.differences import Estimate, Sample, SeedNoise, holm_intervals
from results.study import InputSummary


@dataclass
class Contrast:
    """One input's MPJPE minus another's, in mm: below 0 the input is the better."""

    input: InputSummary
    baseline: InputSummary
    difference: float
    by_subject: dict[str, float]
    estimate: Estimate | None
    """None where the noise is unknown: with one seed, or one take."""
    interval: tuple[float, float] | None = None

    @property
    def better(self) -> bool:
        return self.interval is not None and self.interval[1] < 0

    @property
    def worse(self) -> bool:
        return self.interval is not None and self.interval[0] > 0

    @property
    def significant(self) -> bool:
        return self.better or self.worse


@dataclass(frozen=True)
class Verdict:
    """For one column of the table."""

    column: Column
    baseline: InputSummary | None
    contrasts: list[Contrast]
    """Each other input against the baseline."""
    merging: list[Contrast]
    """Each merge that corrects its members, against its best member with the same correction."""

    def winners(self, fine_tuned: bool) -> list[Contrast]:
        """Those that beat the baseline, best first, among the inputs that have or have not seen the labels."""
        found = [each for each in self.contrasts if each.better and each.input.fine_tuned == fine_tuned]
        return sorted(found, key=lambda each: each.difference)

    @property
    def rivals(self) -> list[Contrast]:
        """The inputs that may take the baseline's place: one that has seen the labels only if the baseline has too."""
        return [each for each in self.contrasts if each.baseline.fine_tuned or not each.input.fine_tuned]

    @property
    def winner(self) -> Contrast | None:
        return min((each for each in self.rivals if each.better), key=lambda each: each.difference, default=None)

    @property
    def choice(self) -> str | None:
        """The input to go on with: the baseline, unless another has been shown to beat it."""
        if self.winner:
            return self.winner.input.name
        return self.baseline.name if self.baseline else None


class Verdicts:
    """Every column's verdict. The correction is for all the comparisons of the study together."""

    def __init__(self, table: Comparison) -> None:
        self.table, self.study, self.sample = table, table.study, Sample(table.study.takes)
        self.each = [self._verdict(column) for column in table.columns]
        contrasts = [contrast for verdict in self.each for contrast in (*verdict.contrasts, *verdict.merging)]
        tested = [(each, each.estimate) for each in contrasts if each.estimate]
        self.comparisons = len(tested)
        for (contrast, _), interval in zip(tested, holm_intervals([each for _, each in tested]), strict=True):
            contrast.interval = interval

    def _verdict(self, column: Column) -> Verdict:
        inputs = {each.name: each for each in self.table.inputs if each.name in column.runs and not each.uses_truth}
        noise = SeedNoise({name: column.runs[name] for name in inputs})

        def contrast(first: InputSummary, second: InputSummary) -> Contrast:
            sides = column.runs[first.name], column.runs[second.name]
            ones, others = (np.mean([run.by_take for run in runs], axis=0) for runs in sides)
            by_take, estimate = ones - others, None
            difference = self.sample.mean(by_take)
            if min(map(len, sides)) > 1 and self.sample.units > 1:
                estimate = Estimate(difference, self.sample.variance(by_take) + noise.variance(first.name, second.name))
            return Contrast(first, second, difference, self.sample.subject_means(by_take), estimate)

        baseline = _baseline([each for each in inputs.values() if each.is_estimator])
        return Verdict(
            column,
            baseline,
            [contrast(each, baseline) for each in inputs.values() if baseline and each is not baseline],
            [contrast(each, inputs[each.companion]) for each in inputs.values() if each.companion in inputs],
        )

    def ranked(self) -> list[tuple[Column, InputSummary]]:
        """Every cell, in the order of recommendation. An edge from the data set's labels never buys a place."""
        cells = [
            ((each.uses_truth, each.fine_tuned, each.name != verdict.choice), verdict.column, each)
            for verdict in self.each
            for each in self.table.inputs
            if each.name in verdict.column.runs
        ]

        def order(cell: tuple[tuple[bool, ...], Column, InputSummary]) -> tuple[object, ...]:
            standing, column, each = cell
            # A remark says that the run was scored in its own way, so its error does not rank with the others'.
            return standing, bool(column.runs[each.name][0].remark), column.mean(each.name)

        return [(column, each) for _, column, each in sorted(cells, key=order)]


def _baseline(estimators: list[InputSummary]) -> InputSummary | None:
    """The best in 2D on the training frames. One that was trained on those frames counts only if all were."""
    measured = [each for each in estimators if "train" in each.errors_2d]
    if not measured:  # The test frames must not choose, so the order of the table does.
        return min(estimators, key=lambda each: each.fine_tuned, default=None)
    return min(measured, key=lambda each: (each.fine_tuned, each.errors_2d["train"].mean()))
