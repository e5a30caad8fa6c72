"""`merge`: fit a strategy on the training frames, and apply it to every sequence."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter

import numpy as np

from merge import STRATEGIES, Example, Strategy, Training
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


def made_names(strategy: Strategy, name: str | None = None) -> list[str]:
    """The inputs that a merge makes: itself, and its companion if it has one."""
    name = strategy.name if name is None else name
    return [name, f"{name}-single"] if strategy.corrects else [name]


def merge(workspace: Workspace, strategy_name: str, member_names: Sequence[str] = (), name: str | None = None) -> None:
    strategy = STRATEGIES[strategy_name]
    workspace.fresh_dataset().require("train", "a merge")
    name, *companions = made = made_names(strategy, name)
    for each in made:
        workspace.check_name(each, "merged")
    if member_names:
        members = _named_members(workspace, member_names, made)
    else:
        members = _best_estimators(workspace)[: strategy.default_members]
    _make(workspace, strategy, members, name, f"{strategy.name} of {', '.join(each.name for each in members)}")
    for companion in companions:
        best = min(members, key=_training_error)
        origin = f"{best.name} alone, corrected as in {name}"
        _make(workspace, strategy, [best], companion, origin, companion_of=name)


def _make(workspace: Workspace, strategy: Strategy, members: list[Input], name: str, origin: str, **marks: str) -> None:
    names = [each.name for each in members]
    provenance = Provenance.of(
        "merge",
        settings={"strategy": strategy.name, "members": names, **marks},
        inputs={each.name: each.fingerprint for each in members},
    )
    current = workspace.find_input(name)
    if current and current.folder.name == provenance.fingerprint and not current.missing() and strategy.stored_as:
        fitted = strategy.stored_as.model_validate(current.record.fitted)
    else:
        group = _grouping(workspace.dataset)
        fitted = strategy.fit(_training(workspace.dataset, members, group))
        record = InputRecord(
            name=name,
            kind="merged",
            skeleton=H36M,
            channels=fitted.channels(len(members)),
            fine_tuned=strategy.corrects,
            origin=origin,
            fitted=fitted.model_dump(mode="json"),
            provenance=provenance,
        )
        merged = workspace.new_input(record)

        def apply(sequence: data.Sequence) -> None:
            chosen = fitted.unaware_of(group(sequence)) if sequence.split == "train" else fitted
            merged.write(sequence, chosen.apply([each.h36m(sequence) for each in members]))

        missing = merged.missing()
        with ThreadPoolExecutor(_THREADS) as pool, progress_bar() as progress:
            list(progress.track(pool.map(apply, missing), len(missing), description=f"Merging {name}"))
        publish(workspace, merged)
    for line in (f"{name}: {origin}.", *fitted.describe(names)):
        say(line)


def _grouping(dataset: data.Dataset) -> Callable[[data.Sequence], str]:
    """By subject, as the test is; by sequence where only one subject trains."""
    return attrgetter("subject" if len(dataset.subjects("train")) > 1 else "name")


def _training(dataset: data.Dataset, members: list[Input], group: Callable[[data.Sequence], str]) -> Training:
    sequences = dataset.split("train")

    def example(sequence: data.Sequence) -> Example:
        return Example([each.h36m(sequence) for each in members], dataset.labelled_pixels(sequence), group(sequence))

    return Training(
        errors=np.stack([each.errors_2d("train") for each in members]),
        has_scores=[each.has_scores for each in members],
        keypoints=lambda index: map(members[index].h36m, sequences),
        examples=lambda: map(example, sequences),
        frames=sum(each.frames for each in sequences),
    )


def _training_error(input_: Input) -> float:
    return input_.errors_2d("train").mean()


def _named_members(workspace: Workspace, names: Sequence[str], made: Sequence[str]) -> list[Input]:
    members = [workspace.fresh_input(name) for name in names]
    if len(members) < 2 or len(set(names)) < len(names):
        raise UserError(f"A merge needs two or more different members, not {', '.join(names)}. Correct --members.")
    for member in members:
        if member.members > 1:
            raise UserError(f"'{member.name}' is a concatenation, which cannot be merged again. Name its members.")
        for name in made:
            if _comes_from(workspace, member, name):
                raise UserError(f"'{name}' would be a member of itself. Choose another --name.")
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
    return sorted(members, key=_training_error)
