"""The comparison table, as Table I of Mehraban et al.: a row for each input, a column for each lifter."""

import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass

from results.study import InputSummary, RunSummary, Study
from results.text import Cell, Numbers, Table

FIRST_NUMBER_COLUMN = 2


@dataclass(frozen=True)
class Column:
    title: str
    lifter: str
    recipe: str
    training: str
    runs: dict[str, list[RunSummary]]
    """By input, one for each seed."""

    def errors(self, input_name: str) -> list[float]:
        return [run.overall["mpjpe"] for run in self.runs.get(input_name, [])]

    def mean(self, input_name: str) -> float:
        return statistics.fmean(self.errors(input_name))


class Comparison:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.columns = _columns(study.runs)
        self.inputs = [each for each in study.inputs if any(each.name in column.runs for column in self.columns)]

    @property
    def caption(self) -> str:
        return f"MPJPE in mm on {self.study.dataset}; test subjects: {', '.join(self.study.test_subjects)}."

    @property
    def header(self) -> list[str]:
        return ["input", "fine-tuned", *(column.title for column in self.columns)]

    @property
    def rows(self) -> list[list[str]]:
        return [
            [*_label(each), *(_spread(column.errors(each.name)) for column in self.columns)] for each in self.inputs
        ]

    def numbers(self) -> Numbers:
        def mean(values: list[float]) -> Cell:
            return statistics.fmean(values) if values else None

        rows = [[*_label(each), *(mean(column.errors(each.name)) for column in self.columns)] for each in self.inputs]
        return self.header, rows

    def table(self) -> Table:
        return Table(self.caption, self.header, self.rows, FIRST_NUMBER_COLUMN, self.notes())

    def notes(self) -> list[str]:
        """All that a reader must know before comparing two cells."""
        origins = [f"Input {each.name}: {each.origin}." for each in self.inputs]
        return self.column_notes() + origins + self.caveats()

    def column_notes(self) -> list[str]:
        return [note for column in self.columns for note in _column_notes(column)]

    def caveats(self) -> list[str]:
        """What limits the whole table."""
        notes = []
        if marked := [each.name for each in self.inputs if each.fine_tuned and not each.uses_truth]:
            notes.append(f"Fine-tuned, so they have seen this data set's training labels: {', '.join(marked)}.")
        by_boxes = defaultdict(list)
        for each in self.inputs:
            if each.boxes:
                by_boxes[each.boxes].append(each.name)
        sources = "; ".join(f"{boxes} for {', '.join(names)}" for boxes, names in by_boxes.items())
        if by_boxes:
            notes.append(
                f"{'Boxes' if len(by_boxes) == 1 else 'The estimators did not see the same boxes'}: {sources}."
            )
        coverage = {run.input: run.overall["coverage"] for run in self.study.runs}
        if partial := [f"{name} {min(share, 99.9):.1f}%" for name, share in coverage.items() if share < 99.9999]:
            notes.append(f"Test joints found: {', '.join(partial)}. Gaps were filled, and every frame was scored.")
        if both := [name for name in self.study.test_subjects if name in self.study.train_subjects]:
            notes.append(f"In both the training and the test split, so the errors are optimistic: {', '.join(both)}.")
        notes += self.study.notes
        return notes + ["The data is synthetic, so this table ranks no real model."] * self.study.synthetic


def _columns(runs: list[RunSummary]) -> list[Column]:
    """Runs share a column only if they were trained alike."""
    groups: dict[tuple[str, str, str], dict[str, list[RunSummary]]] = defaultdict(dict)
    for run in runs:
        groups[run.lifter, run.recipe, run.training].setdefault(run.input, []).append(run)
    alike = Counter(key[:2] for key in groups)
    columns = []
    for (lifter, recipe, training), by_input in groups.items():
        title = f"{lifter} ({recipe}: {training})" if alike[lifter, recipe] > 1 else f"{lifter} ({recipe})"
        columns.append(Column(title, lifter, recipe, training, by_input))
    return columns


def _column_notes(column: Column) -> list[str]:
    fewest, most = (extreme(map(len, column.runs.values())) for extreme in (min, max))
    seeds = f"mean ± standard deviation of {most if fewest == most else f'{fewest} to {most}'} seeds"
    notes = [f"Column {column.title}: {column.training}; {seeds if most > 1 else 'one run each, so no error bars'}."]
    remarks = defaultdict(list)
    for name, (run, *_) in column.runs.items():
        if run.remark:
            remarks[run.remark].append(name)
    return notes + [f"Column {column.title}, for {', '.join(names)}: {remark}." for remark, names in remarks.items()]


def _label(each: InputSummary) -> list[str]:
    return [each.name, "yes" if each.fine_tuned else "no"]


def _spread(values: list[float]) -> str:
    if len(values) > 1:
        return f"{statistics.fmean(values):.1f} ± {statistics.stdev(values):.1f}"
    return f"{values[0]:.1f}" if values else ""
