"""The tables beside Table I: differences, actions, joints, winners and speed."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from posecore.skeletons import H36M
from results.comparison import Column, Comparison
from results.study import InputSummary, StudySummary
from results.text import Table
from results.verdict import Contrast, Verdict, Verdicts

JOINT_LABELS = [joint.replace("_", " ") for joint in H36M.joints]
SPLIT_LABELS = {"train": "training", "test": "test"}


def interval_text(contrast: Contrast) -> str:
    return "{:+.2f} to {:+.2f}".format(*contrast.interval) if contrast.interval else ""


def marked_name(input_: InputSummary) -> str:
    return input_.name + " (fine-tuned)" * input_.fine_tuned


def labelled_contrasts(verdict: Verdict) -> dict[str, Contrast]:
    against_companions = {f"{each.input.name} minus {each.baseline.name}": each for each in verdict.merging}
    return {marked_name(each.input): each for each in verdict.contrasts} | against_companions


def baseline_text(verdict: Verdict) -> str:
    assert verdict.baseline is not None
    if "train" not in verdict.baseline.errors_2d:
        return f"{verdict.baseline.name}, the first estimator by name, as there are no training frames to choose by"
    passed_over = any(each.input.is_estimator and not each.is_fair for each in verdict.contrasts)
    return (
        f"{verdict.baseline.name}, the estimator with the least 2D error on the training frames"
        + " of those that are not fine-tuned" * passed_over
    )


def differences(verdicts: Verdicts, notes: Sequence[str] = ()) -> list[Table]:
    """A table for each lifter that has something to compare."""
    return [_differences(each, verdicts.named_subjects, list(notes)) for each in verdicts.each if each.contrasts]


def _differences(verdict: Verdict, subjects: list[str], notes: list[str]) -> Table:
    def row(label: str, each: Contrast) -> list[str]:
        by_subject = [f"{each.by_subject[subject]:+.2f}" for subject in subjects]
        return [label, each.finding, f"{each.difference:+.2f}", interval_text(each), *by_subject]

    rows = [row(label, each) for label, each in labelled_contrasts(verdict).items()]
    caption = f"{verdict.column.title}: MPJPE in mm minus that of {baseline_text(verdict)}."
    return Table(caption, ["input", "finding", "difference", "95% interval", *subjects], rows, 2, notes)


def action_errors(column: Column, table: Comparison) -> tuple[list[str], dict[str, np.ndarray]]:
    """The actions, and for each input its MPJPE on them, as a mean over the seeds."""
    actions = list(next(iter(column.runs.values()))[0].by_action)
    return actions, {
        each.name: np.mean([[run.by_action[name]["mpjpe"] for name in actions] for run in column.runs[each.name]], 0)
        for each in table.inputs
        if each.name in column.runs
    }


def by_action(column: Column, table: Comparison) -> Table:
    actions, errors = action_errors(column, table)
    return _grid(f"{column.title}: MPJPE in mm by action.", actions, errors, table.study)


def joint_errors(study: StudySummary, split: str) -> dict[str, np.ndarray]:
    return {each.name: each.errors_2d[split] for each in study.inputs if not each.uses_truth}


def by_joint(study: StudySummary, split: str) -> Table:
    caption = f"2D error in pixels by joint, on the {SPLIT_LABELS[split]} frames."
    return _grid(caption, JOINT_LABELS, joint_errors(study, split), study)


def _grid(caption: str, titles: list[str], values: dict[str, np.ndarray], study: StudySummary) -> Table:
    labels = {each.name: marked_name(each) for each in study.inputs}
    rows = [[labels[name], *(f"{value:.1f}" for value in (*row, row.mean()))] for name, row in values.items()]
    return Table(caption, ["input", *titles, "mean"], rows)


def splits(study: StudySummary) -> list[str]:
    """Those with 2D errors to show: none where `gt` is the only input."""
    return next((list(each.errors_2d) for each in study.inputs if not each.uses_truth), [])


def joints_won(merge: InputSummary) -> dict[str, list[str]]:
    won = defaultdict(list)
    for joint, member in zip(JOINT_LABELS, merge.winners, strict=True):
        won[member].append(joint)
    return dict(sorted(won.items(), key=lambda each: -len(each[1])))


def winners(merge: InputSummary) -> Table:
    rows = [[joint, member] for joint, member in zip(JOINT_LABELS, merge.winners, strict=True)]
    caption = f"The member from which {merge.name} takes each joint: the best on the training frames."
    return Table(caption, ["joint", "member"], rows, 2)


def speed(study: StudySummary) -> list[Table]:
    """One table, or none where no estimator was timed."""
    estimators = [each for each in study.inputs if each.is_estimator]
    rows = [
        [each.name, timed.device, f"{timed.frames / timed.seconds:,.1f}", f"{timed.frames:,}"]
        for each in estimators
        if (timed := each.speed) and timed.seconds
    ]
    notes = [
        "Cropping, the network and decoding, as measured during the extraction; without the video and the detector."
    ]
    if untimed := [each.name for each in estimators if each.name not in [row[0] for row in rows]]:
        notes.append(f"Not timed here: {', '.join(untimed)}.")
    header = ["estimator", "device", "frames per second", "frames timed"]
    return [Table("Each estimator's speed.", header, rows, 2, notes)] * bool(rows)
