"""`status`: what is done, stale and missing."""

from itertools import groupby

from pipeline.console import count, say, show_table
from pipeline.reporting.origins import PROVENANCE_FILE, provenance_text
from pipeline.reporting.study import FreshWork
from pipeline.stages.prepare import describe
from pipeline.workspace import Workspace


def status(workspace: Workspace) -> None:
    if not workspace.is_prepared:
        say(f"{workspace.folder} holds no data set. Start with `liftbench prepare`.")
        return
    for line in describe(workspace.dataset):
        say(line)
    if problem := workspace.dataset_problem():
        say(f"Everything is stale: {problem}.")
        return
    inputs, work = workspace.inputs(), FreshWork(workspace)
    show_table(
        ["input", "kind", "skeleton", "state"],
        (
            [each.name, each.record.kind, each.record.skeleton.name, workspace.input_problem(each) or "done"]
            for each in inputs
        ),
    )
    _show_runs(work, [each.name for each in inputs])
    for folder in workspace.unfinished_trainings():
        say(f"Unfinished; the command that began it resumes it: {folder}")
    for each in inputs:
        for folder in workspace.input_shelf(each.name).earlier:
            size = sum(path.stat().st_size for path in folder.glob("[!.]*"))
            say(f"Kept, and not in use: another version of '{each.name}', {size / 1e6:,.1f} MB in {folder}")
    say(f"Report: {_report_state(work)}")


def _show_runs(work: FreshWork, inputs: list[str]) -> None:
    rows = []
    for column, runs in groupby(work.all_runs, lambda run: (run.record.lifter, run.record.recipe)):
        by_input = {name: list(seeds) for name, seeds in groupby(runs, lambda run: run.record.input)}
        for name in inputs:
            seeds = by_input.get(name)
            state = (work.problem(seeds[0]) or f"done, {count(len(seeds), 'seed')}") if seeds else "missing"
            rows.append([*column, name, state])
    if rows:
        show_table(["lifter", "recipe", "input", "state"], rows)
    else:
        say("Runs: missing. Run `liftbench lift`.")


def _report_state(work: FreshWork) -> str:
    written = work.workspace.results / PROVENANCE_FILE
    if not written.exists():
        return "missing."
    if written.read_text(encoding="utf-8") != provenance_text(work):
        return "stale. Run `liftbench report`."
    return f"done, in {written.parent}."
