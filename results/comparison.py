"""The comparison table, as Table I of Mehraban et al.: a row for each input, a column for each lifter."""

import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from results.study import ColumnSummary, InputSummary, RunSummary, StudySummary
from results.text import Numbers, Table, Value

FIRST_NUMBER_COLUMN = 2


@dataclass(frozen=True)
class Column:
    title: str
    summary: ColumnSummary
    runs: dict[str, list[RunSummary]]
    """By input, one for each seed."""

    @property
    def lifter(self) -> str:
        return self.summary.lifter

    @property
    def recipe(self) -> str:
        return self.summary.recipe

    def errors(self, input_name: str) -> list[float]:
        return [run.overall["mpjpe"] for run in self.runs.get(input_name, [])]

    def mean(self, input_name: str) -> float:
        return statistics.fmean(self.errors(input_name))


class Comparison:
    def __init__(self, study: StudySummary) -> None:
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
        return [[*_label(each), *(_spread(column, each.name) for column in self.columns)] for each in self.inputs]

    def numbers(self) -> Numbers:
        def mean(values: list[float]) -> Value:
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
        notes += self.leaks()
        notes += self.study.notes
        return notes + ["The data is synthetic, so this table ranks no real model."] * self.study.synthetic

    def leaks(self) -> list[str]:
        """Where a test subject had a part in the fitting. Every table of 3D errors says so."""
        notes, cells = [], defaultdict(list)
        if both := self.study.in_both_splits:
            notes.append(f"In both the training and the test split, so the errors are optimistic: {', '.join(both)}.")
        for column in self.columns:
            for name, (run, *_) in column.runs.items():
                if run.seen:
                    cells[column.title, run.seen].append(name)
        return notes + [
            f"Optimistic: {title} on {', '.join(names)} was fitted on the test subjects {', '.join(seen)}."
            for (title, seen), names in cells.items()
        ]


def _columns(runs: list[RunSummary]) -> list[Column]:
    summaries = {run.column.key: run.column for run in runs}
    by_key: dict[str, dict[str, list[RunSummary]]] = defaultdict(dict)
    for run in runs:
        by_key[run.column.key].setdefault(run.input, []).append(run)
    return [Column(column_title(each, summaries.values()), each, by_key[key]) for key, each in summaries.items()]


def column_title(column: ColumnSummary, everyone: Iterable[ColumnSummary]) -> str:
    """The lifter and its recipe, with the fewest settings that tell it from the others of that name."""
    alike = [each for each in everyone if (each.lifter, each.recipe) == (column.lifter, column.recipe)]
    names: list[str] = []

    def kinds(*chosen: str) -> int:
        return len({repr([each.settings.get(name) for name in chosen]) for each in alike})

    for name in dict.fromkeys(name for each in alike for name in each.settings):
        names += [name] * (kinds(*names, name) > kinds(*names))
    told = [f"{name} {column.settings[name]}" for name in names if column.settings.get(name) is not None]
    told += [column.key[:8]] * (kinds(*names) < len(alike))
    return f"{column.lifter} ({column.recipe}{': ' * bool(told)}{', '.join(told)})"


def _column_notes(column: Column) -> list[str]:
    fewest, most = (extreme(map(len, column.runs.values())) for extreme in (min, max))
    seeds = f"mean ± standard deviation of {most if fewest == most else f'{fewest} to {most}'} seeds"
    parts = [column.summary.training, column.summary.remark, seeds if most > 1 else "one run each, so no error bars"]
    return [f"Column {column.title}: {'; '.join(filter(None, parts))}."]


def _label(each: InputSummary) -> list[str]:
    return [each.name, "yes" if each.fine_tuned else "no"]


def _spread(column: Column, name: str) -> str:
    if not (values := column.errors(name)):
        return ""
    spread = f" ± {statistics.stdev(values):.1f}" if len(values) > 1 else ""
    return f"{statistics.fmean(values):.1f}{spread}{' (seen)' * bool(column.runs[name][0].seen)}"
