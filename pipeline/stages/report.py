"""`report`: the tables, from every run that is up to date."""

import json

from pipeline.console import count, say, show_table
from pipeline.workspace import Workspace
from pipeline.workspace.runs import Run
from posecore.errors import UserError
from posecore.files import write_text
from results.comparison import FIRST_NUMBER_COLUMN, Comparison
from results.files import report_files
from results.scores import score
from results.study import InputSummary, RunSummary, Study

PROVENANCE_FILE = "provenance.json"


def report(workspace: Workspace) -> None:
    workspace.fresh_dataset()
    runs = fresh_runs(workspace)
    stale = len(workspace.runs()) - len(runs)
    if not runs:
        cause = (
            f"All {count(stale, 'run')} are stale; `liftbench status` says why" if stale else "Nothing has been scored"
        )
        raise UserError(f"{cause}. Run `liftbench lift` first.")
    study = _study(workspace, runs)
    # The provenance goes last: `status` takes it as the sign that the files before it are up to date.
    for name, text in (report_files(study) | {PROVENANCE_FILE: provenance_text(workspace, runs)}).items():
        write_text(workspace.results / name, text)
    table = Comparison(study)
    say(f"\n{table.caption}")
    show_table(table.header, table.rows, FIRST_NUMBER_COLUMN)
    for note in table.notes():
        say(f"- {note}")
    if stale:
        say(f"Left out: {count(stale, 'stale run')}; `liftbench status` says why.")
    say(f"\nThe table and the scores are in {workspace.results}.")


def fresh_runs(workspace: Workspace) -> list[Run]:
    return [run for run in workspace.runs() if not workspace.run_problem(run)]


def provenance_text(workspace: Workspace, runs: list[Run]) -> str:
    """What the report's numbers came from."""
    inputs = [each.record for each in workspace.inputs() if not workspace.input_problem(each)]
    content = {
        "dataset": {"name": workspace.dataset.name, "fingerprint": workspace.dataset.fingerprint},
        "inputs": [record.model_dump(mode="json", exclude={"skeleton": {"joints"}}) for record in inputs],
        "runs": [run.record.model_dump(mode="json") for run in runs],
    }
    return json.dumps(content, indent=1) + "\n"


def _study(workspace: Workspace, runs: list[Run]) -> Study:
    dataset = workspace.dataset
    tested = dataset.split("test")
    actions, lengths = [each.action for each in tested], [each.frames for each in tested]
    inputs = [
        InputSummary(
            each.name,
            workspace.is_fine_tuned(each),
            each.record.origin,
            each.record.boxes,
            {split: each.errors_2d(split) for split in ("train", "test") if dataset.split(split)},
        )
        for each in workspace.inputs()
        if not workspace.input_problem(each)
    ]
    summaries = []
    for run in runs:
        record, scores = run.record, score(run.errors(), actions, lengths)
        summaries.append(
            RunSummary(record.input, record.lifter, record.recipe, record.seed, record.training, record.remark, *scores)
        )
    return Study(
        dataset.name, dataset.subjects("train"), dataset.subjects("test"), inputs, summaries, dataset.record.synthetic
    )
