"""The report's tables as files."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from posecore.skeletons import H36M
from results import tables
from results.comparison import Column, Comparison
from results.published import published_tables
from results.statements import method, statements
from results.study import RunSummary, StudySummary
from results.text import Numbers, Table, Value, as_csv, markdown_text
from results.verdict import Contrast, Verdict, Verdicts

FIGURES, FIGURE_FORMATS = ("differences", "joints", "poses", "2d-against-3d", "actions"), ("pdf", "png")
FIGURE_FILES = [f"{name}.{suffix}" for name in FIGURES for suffix in FIGURE_FORMATS]
_RUN_COLUMNS = ("input", "lifter", "recipe", "seed")
_CONTRAST_COLUMNS = ("lifter", "input", "baseline", "difference", "low", "high", "significant")


def report_files(verdicts: Verdicts, protocol: Sequence[Table] = ()) -> dict[str, str | None]:
    """Return each file's text by its name; None for a file that this study has nothing for."""
    numbers, merging = number_tables(verdicts), _contrasts(verdicts, lambda verdict: verdict.merging)
    return {
        "table.md": _markdown(verdicts, protocol),
        **{f"{name}.csv": as_csv(*table) for name, table in numbers.items()},
        "merging.csv": as_csv(*merging) if merging[1] else None,
        **{f"tables/{name}.tex": _latex(group) for name, group in _latex_tables(verdicts).items()},
    }


def number_tables(verdicts: Verdicts) -> dict[str, Numbers]:
    study = verdicts.study
    table, metrics = verdicts.table, list(study.runs[0].overall)
    runs = [(column, run) for column in table.columns for seeds in column.runs.values() for run in seeds]
    by_action = [(column, run, *each) for column, run in runs for each in run.by_action.items()]
    scores = [[*_run_cells(run), *run.overall.values()] for _, run in runs]
    actions = [[*_run_cells(run), action, *values.values()] for _, run, action, values in by_action]
    errors_2d: list[list[Value]] = [
        [each.name, split, joint, float(error)]
        for each in study.inputs
        for split, errors in each.errors_2d.items()
        for joint, error in zip(H36M.joints, errors, strict=True)
    ]
    rows = [
        [column.runs[each.name][0] for column in table.columns if each.name in column.runs] for each in table.inputs
    ]
    return {
        "table": _marked(table.numbers(), study, rows),
        "scores": _of_runs(((*_RUN_COLUMNS, *metrics), scores), table, runs),
        "actions": _of_runs(((*_RUN_COLUMNS, "action", *metrics), actions), table, [each[:2] for each in by_action]),
        "errors_2d": (("input", "split", "joint", "error_px"), errors_2d),
        "comparisons": _contrasts(verdicts, lambda verdict: verdict.contrasts),
    }


def _of_runs(numbers: Numbers, table: Comparison, runs: list[tuple[Column, RunSummary]]) -> Numbers:
    if len({(column.lifter, column.recipe) for column in table.columns}) < len(table.columns):
        numbers = _with_column(numbers, "column", [column.title for column, _ in runs])
    return _marked(numbers, table.study, [[run] for _, run in runs])


def _marked(numbers: Numbers, study: StudySummary, runs: list[list[RunSummary]]) -> Numbers:
    """Add the test subjects that each row's runs were fitted on, if there are any."""
    seen = [sorted({*study.in_both_splits, *(name for run in row for name in run.seen)}) for row in runs]
    return _with_column(numbers, "seen", [", ".join(names) for names in seen]) if any(seen) else numbers


def _with_column(numbers: Numbers, title: str, values: list[str]) -> Numbers:
    return [*numbers[0], title], [[*row, value] for row, value in zip(numbers[1], values, strict=True)]


def protocol_files(name: str, table: Table, cells: Sequence[Sequence[Value]]) -> dict[str, str | None]:
    """The scores by a data set's own protocol."""
    return {
        f"{name}.csv": as_csv(table.header, cells),
        f"{name}.md": table.markdown(),
        f"tables/{name}.tex": _latex([table]),
    }


def _run_cells(run: RunSummary) -> list[Value]:
    return [run.input, run.column.lifter, run.column.recipe, run.seed]


def _contrasts(verdicts: Verdicts, contrasts_of: Callable[[Verdict], list[Contrast]]) -> Numbers:
    columns_of = Counter(verdict.column.lifter for verdict in verdicts.each)
    rows: list[list[Value]] = []
    runs = []
    for verdict in verdicts.each:
        lifter = verdict.column.lifter if columns_of[verdict.column.lifter] == 1 else verdict.column.title
        for each in contrasts_of(verdict):
            low, high = each.interval or (None, None)
            significant = str(each.significant).lower()
            rows.append([lifter, each.input.name, each.baseline.name, each.difference, low, high, significant])
            runs.append([verdict.column.runs[side.name][0] for side in (each.input, each.baseline)])
    return _marked((_CONTRAST_COLUMNS, rows), verdicts.study, runs)


def _markdown(verdicts: Verdicts, protocol: Sequence[Table]) -> str:
    parts = [table.markdown() for table in (verdicts.table.table(), *protocol)]
    if differences := tables.differences(verdicts):
        parts += ["## Differences\n", *(table.markdown() for table in differences)]
    parts += ["## Verdict\n", *(f"{markdown_text(note)}\n" for note in [" ".join(method(verdicts))] if note)]
    for each in statements(verdicts):
        details = "".join(f"  - {markdown_text(detail)}\n" for detail in each.details)
        parts.append(f"- **{markdown_text(each.lifter)}**: {markdown_text(each.sentence)}\n{details}")
    return "\n".join(parts)


def _latex_tables(verdicts: Verdicts) -> dict[str, list[Table]]:
    study, table = verdicts.study, verdicts.table
    return {
        "table": [replace(table.table(), notes=table.column_notes() + table.caveats())],
        "differences": tables.differences(verdicts, method(verdicts) + table.leaks()),
        "actions": [replace(tables.by_action(column, table), notes=table.leaks()) for column in table.columns],
        "errors_2d": [tables.by_joint(study, split) for split in tables.splits(study)],
        "winners": [tables.winners(each) for each in study.inputs if each.winners],
        "speed": tables.speed(study),
        "published": published_tables(table),
    }


def _latex(group: list[Table]) -> str | None:
    return "\n".join(["% Needs the packages booktabs and graphicx.", *map(Table.latex, group)]) if group else None
