"""Where a data set is scored by rules of its own: MPI-INF-3DHP's joints, settings and table."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pipeline.workspace.dataset import Dataset
from pipeline.workspace.runs import Run
from posecore.skeletons import H36M

SETTINGS = {"TS1": "GS", "TS2": "GS", "TS3": "noGS", "TS4": "noGS", "TS5": "Outdoor", "TS6": "Outdoor"}
_OFFICIAL_JOINTS = [index for index, joint in enumerate(H36M.joints) if joint not in ("pelvis", "spine", "neck")]
_THRESHOLDS = np.arange(0, 151, 5, dtype=np.float32) / 1000


@dataclass(frozen=True)
class ProtocolTable:
    name: str
    """The stem of its files."""
    caption: str
    header: list[str]
    rows: list[list[str | float]]


def pck_joints(dataset: Dataset) -> list[int] | slice:
    """The joints that PCK and AUC count."""
    return _OFFICIAL_JOINTS if dataset.record.kind == "3dhp" else slice(None)


def protocol_table(dataset: Dataset, runs: Iterable[Run]) -> ProtocolTable | None:
    """The table that the data set's papers print, with a row for each lifter, recipe and input; None if it has none."""
    if dataset.record.kind != "3dhp":
        return None
    tested = dataset.split("test")
    scored = np.concatenate([dataset.scored(each) for each in tested])
    truth = np.concatenate([dataset.poses(each) for each in tested])[scored]
    settings = np.repeat([SETTINGS[each.subject] for each in tested], [each.frames for each in tested])[scored]
    seeds = defaultdict(list)
    for run in runs:
        label = run.record.input, run.record.lifter, run.record.recipe, run.record.remark
        seeds[label].append(_scores(np.linalg.norm(run.poses(mapped=True)[scored] - truth, axis=-1), settings))
    columns = list(_scores(np.zeros(truth.shape[:2]), settings))
    caption = (
        f"MPI-INF-3DHP's protocol, on {len(truth):,} valid frames: PCK at 150 mm by setting and in all, and AUC, in % "
        "over 14 joints; both again over 17; MPJPE in mm over 17. Each is the mean of the seeds."
    )
    rows: list[list[str | float]] = [
        [*label[:-1], *(float(np.mean([seed[name] for seed in scores])) for name in columns), label[-1]]
        for label, scores in seeds.items()
    ]
    return ProtocolTable("3dhp", caption, ["Input", "Lifter", "Recipe", *columns, "Remark"], rows)


def _scores(errors: np.ndarray, settings: np.ndarray) -> dict[str, float]:
    """From each joint's error in metres, (frames, 17), and each frame's setting."""
    correct = 100.0 * (errors[..., None] < _THRESHOLDS)
    official = correct[:, _OFFICIAL_JOINTS]
    return {str(name): official[settings == name, :, -1].mean() for name in dict.fromkeys(settings)} | {
        "PCK": official[..., -1].mean(),
        "AUC": official.mean(),
        "PCK (17)": correct[..., -1].mean(),
        "AUC (17)": correct.mean(),
        "MPJPE": 1000 * errors.mean(dtype=np.float64),
    }
