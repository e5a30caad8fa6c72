"""`merge`: fit a strategy on the training frames, and apply it to every sequence."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from merge import STRATEGIES, Training
from pipeline.console import progress_bar, say
from pipeline.selection import usable
from pipeline.stages.common import publish
from pipeline.workspace import Workspace
from pipeline.workspace import dataset as data
from pipeline.workspace.inputs import Input, InputRecord
from pipeline.workspace.provenance import Provenance
from posecore.errors import UserError
from posecore.skeletons import H36M

_THREADS = 4
"""NumPy and the disk both let other threads run, so a few sequences at once hide the waits."""


def merge(workspace: Workspace, strategy_name: str, member_names: Sequence[str] = (), name: str | None = None) -> None:
    strategy = STRATEGIES[strategy_name]
    dataset = workspace.fresh_dataset()
    dataset.require("train", "a merge")
    name = strategy.name if name is None else name
    workspace.check_name(name, "merged")
    if member_names:
        members = _named_members(workspace, member_names, name)
    else:
        members = _best_estimators(workspace)[: strategy.default_members]
    names = [each.name for each in members]
    fitted = strategy.fit(
        Training(
            errors=np.stack([each.errors_2d("train") for each in members]),
            has_scores=[each.has_scores for each in members],
            keypoints=lambda index: map(members[index].h36m, dataset.split("train")),
        )
    )
    settings, origins = {"strategy": strategy.name, "members": names}, {each.name: each.fingerprint for each in members}
    record = InputRecord(
        name=name,
        kind="merged",
        skeleton=H36M,
        channels=fitted.channels(len(members)),
        origin=f"{strategy.name} of {', '.join(names)}",
        fitted=fitted.model_dump(),
        provenance=Provenance.of("merge", settings=settings, inputs=origins),
    )
    merged = workspace.new_input(record)

    def apply(sequence: data.Sequence) -> None:
        merged.write(sequence, fitted.apply([each.h36m(sequence) for each in members]))

    missing = merged.missing()
    with ThreadPoolExecutor(_THREADS) as pool, progress_bar() as progress:
        list(progress.track(pool.map(apply, missing), len(missing), description=f"Merging {name}"))
    publish(workspace, merged)
    for line in (f"{name}: {record.origin}.", *fitted.describe(names)):
        say(line)


def _named_members(workspace: Workspace, names: Sequence[str], merge_name: str) -> list[Input]:
    members = [workspace.fresh_input(name) for name in names]
    if len(members) < 2 or len(set(names)) < len(names):
        raise UserError(f"A merge needs two or more different members, not {', '.join(names)}. Correct --members.")
    for member in members:
        if member.members > 1:
            raise UserError(f"'{member.name}' is a concatenation, which cannot be merged again. Name its members.")
        if _comes_from(workspace, member, merge_name):
            raise UserError(f"'{merge_name}' would be a member of itself. Choose another --name.")
    return members


def _comes_from(workspace: Workspace, input_: Input, name: str) -> bool:
    return input_.name == name or any(_comes_from(workspace, each, name) for each in workspace.members(input_))


def _best_estimators(workspace: Workspace) -> list[Input]:
    """The default members, best on the training frames first."""
    estimators = [each for each in workspace.inputs() if each.record.kind in ("extracted", "imported")]
    members = usable(estimators, lambda each: "fine-tuned" if each.record.fine_tuned else workspace.input_problem(each))
    if len(members) < 2:
        raise UserError(
            f"A merge needs two or more members, and the workspace has {len(members)} to choose from. Run `liftbench "
            "extract` or `liftbench import`, or give --members: gt, merges and fine-tuned inputs are never chosen."
        )
    return sorted(members, key=lambda each: each.errors_2d("train").mean())
