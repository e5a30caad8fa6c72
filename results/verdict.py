"""Which input to use with each lifter, or that the data cannot tell."""

from dataclasses import dataclass

import numpy as np

from results.comparison import Column, Comparison
from results.differences import Estimate, SeedNoise, Units, holm_intervals
from results.study import InputSummary


@dataclass(eq=False)
class Contrast:
    """One input's MPJPE minus another's, in mm: below 0 the input is the better."""

    input: InputSummary
    baseline: InputSummary
    difference: float
    by_subject: dict[str, float]
    estimate: Estimate | None
    """None where the noise is unknown: with one seed, or one take."""
    mostly_seeds: bool = False
    """Whether the seeds bring more of that noise than the data does."""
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

    @property
    def is_fair(self) -> bool:
        """False where only the input has seen the labels: its edge may not last on other footage."""
        return self.baseline.fine_tuned or not self.input.fine_tuned

    @property
    def finding(self) -> str:
        if self.interval is None:
            return "not judged"
        return "better" if self.better else "worse" if self.worse else "cannot tell"


def best(contrasts: list[Contrast]) -> Contrast | None:
    """The lowest of those that beat their baseline."""
    return min((each for each in contrasts if each.better), key=lambda each: each.difference, default=None)


@dataclass(frozen=True)
class Verdict:
    """For one column of the table."""

    column: Column
    baseline: InputSummary | None
    contrasts: list[Contrast]
    """Each other input against the baseline."""
    merging: list[Contrast]
    """Each merge that corrects its members, against its best member with the same correction."""

    def contrast_of(self, input_name: str) -> Contrast | None:
        return next((each for each in self.contrasts if each.input.name == input_name), None)

    @property
    def winner(self) -> Contrast | None:
        return best([each for each in self.contrasts if each.is_fair])

    @property
    def winner_at_home(self) -> Contrast | None:
        """A fine-tuned input that beats the baseline, and is ahead of any winner."""
        overall = best(self.contrasts)
        return None if overall is self.winner else overall

    @property
    def choice(self) -> str | None:
        """The input to go on with: the baseline, unless another has been shown to beat it."""
        if self.winner:
            return self.winner.input.name
        return self.baseline.name if self.baseline else None


class Verdicts:
    """Every column's verdict. The correction is for all the comparisons of the study together."""

    def __init__(self, table: Comparison) -> None:
        self.table, self.study, self.sample = table, table.study, Units(table.study.takes)
        self.each = [self._verdict(column) for column in table.columns]
        contrasts = [contrast for verdict in self.each for contrast in (*verdict.contrasts, *verdict.merging)]
        tested = [(each, each.estimate) for each in contrasts if each.estimate]
        self.comparisons = len(tested)
        for (contrast, _), interval in zip(tested, holm_intervals([each for _, each in tested]), strict=True):
            contrast.interval = interval

    @property
    def named_subjects(self) -> list[str]:
        """The test subjects where they are too few to stand for others, so that each one's difference is given."""
        return [] if self.sample.by_subject else self.sample.subjects

    def _verdict(self, column: Column) -> Verdict:
        inputs = {each.name: each for each in self.table.inputs if each.name in column.runs and not each.uses_truth}
        noise = SeedNoise({name: column.runs[name] for name in inputs})

        def contrast(first: InputSummary, second: InputSummary) -> Contrast:
            sides = column.runs[first.name], column.runs[second.name]
            ones, others = (np.mean([run.by_take for run in runs], axis=0) for runs in sides)
            difference, by_subject = self.sample.mean(ones - others), self.sample.subject_means(ones - others)
            if min(map(len, sides)) < 2 or self.sample.units < 2:
                return Contrast(first, second, difference, by_subject, None)
            data, seeds = self.sample.variance(ones - others), noise.variance(first.name, second.name)
            estimate = Estimate(difference, data + seeds)
            return Contrast(first, second, difference, by_subject, estimate, seeds.value > data.value)

        baseline = best_in_training([each for each in inputs.values() if each.is_estimator])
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
            is_flattered = bool(column.runs[each.name][0].seen) or not column.summary.is_comparable
            return standing, is_flattered, column.mean(each.name)

        return [(column, each) for _, column, each in sorted(cells, key=order)]


def best_in_training(estimators: list[InputSummary]) -> InputSummary | None:
    """The best in 2D on the training frames. One that was trained on those frames counts only if all were."""
    measured = [each for each in estimators if "train" in each.errors_2d]
    if not measured:  # The test frames must not choose, so the order of the table does.
        return min(estimators, key=lambda each: each.fine_tuned, default=None)
    return min(measured, key=lambda each: (each.fine_tuned, each.errors_2d["train"].mean()))
