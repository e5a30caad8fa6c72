"""What the report's numbers came from: in full for programs, and in short for the page."""

import json
from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter

from pipeline.reporting.study import FreshWork
from pipeline.workspace.provenance import Provenance
from results.text import Table

PROVENANCE_FILE = "provenance.json"


def provenance_text(work: FreshWork) -> str:
    inputs = [each.record for each in work.inputs.values()]
    content = {
        "dataset": {"name": work.dataset.name, "fingerprint": work.dataset.fingerprint},
        "inputs": [record.model_dump(mode="json", exclude={"skeleton": {"joints"}}) for record in inputs],
        "runs": [run.record.model_dump(mode="json") for run in work.runs],
    }
    return json.dumps(content, indent=1) + "\n"


def provenance_tables(work: FreshWork) -> list[Table]:
    """Files go by name and hash: a page that is passed on must not give away its maker's folders."""
    inputs = [
        [
            record.name,
            record.kind,
            _origin(record.origin, made),
            record.skeleton.name,
            record.boxes or "",
            made.fingerprint,
        ]
        for record in (each.record for each in work.inputs.values())
        if (made := record.provenance)
    ]
    records = [run.record for run in work.runs]
    lifters = []
    training = attrgetter("lifter", "recipe", "training")
    for labels, group in groupby(sorted(records, key=training), training):
        runs = list(group)
        seeds, devices = _listed(each.seed for each in runs), _listed(each.device for each in runs)
        lifters.append([*labels, seeds, devices])
    everything = [made for each in work.inputs.values() if (made := each.record.provenance)]
    everything += [each.provenance for each in records]
    notes = [
        f"The data set's fingerprint is {work.dataset.fingerprint}. {PROVENANCE_FILE} has every setting and hash.",
        f"Made with {_versions(everything)}.",
    ]
    tables = [
        Table("The inputs.", ["input", "kind", "origin", "skeleton", "boxes", "fingerprint"], inputs, 6),
        Table("The lifters.", ["lifter", "recipe", "training", "seeds", "device"], lifters, 5, notes),
    ]
    return [table for table in tables if table.rows]


def _origin(summary: str, provenance: Provenance) -> str:
    return "; ".join([summary, *(stamp.label for stamp in provenance.files.values() if stamp.label not in summary)])


def _listed(values: Iterable[int | str]) -> str:
    return ", ".join(map(str, sorted(set(values))))


def _versions(provenances: list[Provenance]) -> str:
    return _listed(f"{library} {version}" for each in provenances for library, version in each.versions.items())
