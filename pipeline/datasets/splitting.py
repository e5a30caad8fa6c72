"""Which of a draft's sequences train and which test."""

from collections.abc import Mapping

from pipeline.workspace.dataset import Role, Sequence, SplitRecord
from posecore.errors import UserError

USUAL_FOLDS = 5


def splits_of(sequences: list[Sequence], roles: Mapping[str, Role | None], folds: int | None) -> list[SplitRecord]:
    """The data set's own split; or else folds, to which the subjects are dealt in turn."""
    subjects = list(dict.fromkeys(each.subject for each in sequences))
    if folds is None and any(roles[each.name] for each in sequences):
        train, test = ([each.name for each in sequences if roles[each.name] == role] for role in ("train", "test"))
        return [SplitRecord(train=train, test=test)]
    if folds and folds > len(subjects):
        raise UserError(f"--folds {folds} needs as many subjects, and there are {len(subjects)}. Give fewer.")
    folds = folds or min(USUAL_FOLDS, len(subjects))
    return [
        SplitRecord(
            train=[each.name for each in sequences if each.subject not in tested],
            test=[each.name for each in sequences if each.subject in tested],
        )
        for tested in (set(subjects[fold::folds]) for fold in range(folds))
    ]
