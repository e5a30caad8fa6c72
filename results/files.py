"""The report's tables as files."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from posecore.skeletons import H36M
from results import tables
from results.published import published_tables
from results.scores import SCORES
from results.statements import method, statements
from results.study import RunSummary
from results.text import Cell, Numbers, Table, as_csv, markdown_text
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
        "table": verdicts.table.numbers(),
        "scores": ((*_RUN_COLUMNS, *SCORES), scores),
        "actions": ((*_RUN_COLUMNS, "action", *SCORES), actions),
        "errors_2d": (("input", "split", "joint", "error_px"), errors_2d),
        "comparisons": _contrasts(verdicts, lambda verdict: verdict.contrasts),
    }


def protocol_files(name: str, table: Table, cells: Sequence[Sequence[Cell]]) -> dict[str, str | None]:
    """The scores by a data set's own protocol."""
    return {
        f"{name}.csv": as_csv(table.header, cells),
        f"{name}.md": table.markdown(),
        f"tables/{name}.tex": _latex([table]),
    }


def _run_cells(run: RunSummary) -> list[Cell]:
    return [run.input, run.lifter, run.recipe, run.seed]


def _contrasts(verdicts: Verdicts, contrasts_of: Callable[[Verdict], list[Contrast]]) -> Numbers:
    columns_of = Counter(verdict.column.lifter for verdict in verdicts.each)
    rows: list[list[Cell]] = []
    for verdict in verdicts.each:
        lifter = verdict.column.lifter if columns_of[verdict.column.lifter] == 1 else verdict.column.title
        for each in contrasts_of(verdict):
            low, high = each.interval or (None, None)
            significant = str(each.significant).lower()
            rows.append([lifter, each.input.name, each.baseline.name, each.difference, low, high, significant])
    return _CONTRAST_COLUMNS, rows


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
        "differences": tables.differences(verdicts, method(verdicts)),
        "actions": [tables.by_action(column, table) for column in table.columns],
        "errors_2d": [tables.by_joint(study, split) for split in tables.splits(study)],
        "winners": [tables.winners(each) for each in study.inputs if each.winners],
        "speed": tables.speed(study),
        "published": published_tables(table),
    }


def _latex(group: list[Table]) -> str | None:
    return "\n".join(["% Needs the packages booktabs and graphicx.", *map(Table.latex, group)]) if group else None
