"""`report`: the tables, from every run that is up to date."""

import json

from pipeline.console import count, say, show_table
from pipeline.study import FreshWork
from pipeline.workspace import Workspace
from posecore.errors import UserError
from posecore.files import write_text
from results.comparison import FIRST_NUMBER_COLUMN, Comparison
from results.files import report_files

PROVENANCE_FILE = "provenance.json"


def report(workspace: Workspace) -> None:
    workspace.fresh_dataset()
    work = FreshWork(workspace)
    stale = len(work.all_runs) - len(work.runs)
    if not work.runs:
        cause = (
            f"All {count(stale, 'run')} are stale; `liftbench status` says why" if stale else "Nothing has been scored"
        )
        raise UserError(f"{cause}. Run `liftbench lift` first.")
    study = work.study
    # The provenance goes last: `status` takes it as the sign that the files before it are up to date.
    for name, text in (report_files(study) | {PROVENANCE_FILE: provenance_text(work)}).items():
        write_text(workspace.results / name, text)
    table = Comparison(study)
    say(f"\n{table.caption}")
    show_table(table.header, table.rows, FIRST_NUMBER_COLUMN)
    for note in table.notes():
        say(f"- {note}")
    if stale:
        say(f"Left out: {count(stale, 'stale run')}; `liftbench status` says why.")
    say(f"\nThe table and the scores are in {workspace.results}.")


def provenance_text(work: FreshWork) -> str:
    """What the report's numbers came from."""
    inputs = [each.record for each in work.inputs.values()]
    content = {
        "dataset": {"name": work.dataset.name, "fingerprint": work.dataset.fingerprint},
        "inputs": [record.model_dump(mode="json", exclude={"skeleton": {"joints"}}) for record in inputs],
        "runs": [run.record.model_dump(mode="json") for run in work.runs],
    }
    return json.dumps(content, indent=1) + "\n"
