"""Poses as NPZ and CSV."""

from pathlib import Path

import numpy as np

from pipeline.prediction.poses import Poses
from posecore.files import whole_file

_STORED = ("poses", "times", "frame_rate", "joints", "unit", "axes", "origin", "found", "keypoints", "boxes", "method")
# The names say what the numbers mean, since a row of comments would stop many programs from reading the table.
_COLUMNS = ("x_m_right_of_pelvis", "y_m_below_pelvis", "z_m_beyond_pelvis")
_ROWS_AT_ONCE = 1000


def write_npz(result: Poses, path: Path) -> None:
    with whole_file(path) as scratch, scratch.open("wb") as file:
        np.savez(file, **{name: getattr(result, name) for name in _STORED})


def write_csv(result: Poses, path: Path) -> None:
    names = [f"{joint}_{column}" for joint in result.joints for column in _COLUMNS]
    header = ",".join(["frame", "time_s", "frame_rate_hz", "found", *names])
    leading = np.column_stack([np.arange(len(result.times)), result.times, result.found])
    write_rows(path, f"{header}\n", f"%d,%.6f,{result.frame_rate:.6g},%d", leading, result.poses, ",")


def write_rows(path: Path, header: str, pattern: str, leading: np.ndarray, poses: np.ndarray, separator: str) -> None:
    """Write a line for each frame: its `leading` columns as `pattern` says, then metres to a tenth of a millimetre."""
    line = pattern + f"{separator}%.4f" * poses[0].size + "\n"
    with whole_file(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.write(header)
        for start in range(0, len(poses), _ROWS_AT_ONCE):
            some = slice(start, start + _ROWS_AT_ONCE)
            rows = np.column_stack([leading[some], poses[some].reshape(-1, poses[0].size)])
            file.write((line * len(rows) % tuple(rows.ravel().tolist())).replace("nan", "NaN"))
