"""Poses as TRC and C3D, with the upright axes and the steady frame rate that motion-capture programs expect."""

import errno
import shutil
import tempfile
from pathlib import Path

import numpy as np

from pipeline.prediction.poses import Poses
from pipeline.prediction.tables import write_rows
from posecore.errors import UserError
from posecore.files import whole_file
from posecore.series import retime

# Those programs take a marker at exactly 0, 0, 0 for a hidden one.
_ORIGIN = "1 m below the pelvis"
_C3D_FRAME_LIMIT = 65534
"""The count has 16 bits, and readers take its highest value for "unknown"."""


def _right_up_away(result: Poses) -> np.ndarray:
    """(3, frames, 17) in metres from the origin, at evenly spaced times."""
    steady = np.arange(len(result.times)) / result.frame_rate
    right, down, away = np.moveaxis(retime(result.poses, result.times, steady), -1, 0)
    return np.stack([right, 1 - down, away])


def write_trc(result: Poses, path: Path) -> None:
    right, up, away = _right_up_away(result)
    frames, rate = len(right), f"{result.frame_rate:.9g}"
    settings = {"DataRate": rate, "CameraRate": rate, "NumFrames": frames, "NumMarkers": len(result.joints)}
    settings |= {"Units": "m", "OrigDataRate": rate, "OrigDataStartFrame": 1, "OrigNumFrames": frames}
    rows = [
        ["PathFileType", "4", "(X/Y/Z)", f"X right, Y up, Z towards the camera; origin {_ORIGIN}"],
        list(settings),
        list(map(str, settings.values())),
        ["Frame#", "Time", *(cell for joint in result.joints for cell in (joint, "", ""))],
        ["", "", *(f"{axis}{number}" for number in range(1, len(result.joints) + 1) for axis in "XYZ")],
    ]
    header = "".join("\t".join(row) + "\n" for row in rows)
    leading = np.column_stack([np.arange(frames) + 1, np.arange(frames) / result.frame_rate])
    write_rows(path, header, "%d\t%.6f", leading, np.stack([right, up, -away], axis=-1), "\t")


def write_c3d(result: Poses, path: Path) -> None:
    import ezc3d  # Slow to import.

    if len(result.times) > _C3D_FRAME_LIMIT:
        raise UserError(f"{path}: C3D counts only up to {_C3D_FRAME_LIMIT:,} frames. Write TRC, or cut the video.")
    right, up, away = 1000 * _right_up_away(result).mT
    file = ezc3d.c3d()
    file["data"]["points"] = np.stack([right, away, up]).astype(np.float64)
    file["data"]["meta_points"]["residuals"] = np.where(np.isnan(right), -1.0, 0.0)[None]
    point = {"RATE": [result.frame_rate], "LABELS": list(result.joints), "UNITS": ["mm"]}
    for name, value in point.items():
        file["parameters"]["POINT"][name]["value"] = value
    file.add_parameter("POINT", "X_SCREEN", "+X")
    file.add_parameter("POINT", "Y_SCREEN", "+Z")
    file.add_parameter("LIFTBENCH", "AXES", "X right, Y away from the camera, Z up")
    file.add_parameter("LIFTBENCH", "ORIGIN", _ORIGIN)
    # ezc3d writes only to names that end in .c3d, and does not notice a full disk.
    with tempfile.TemporaryDirectory() as folder, whole_file(path) as scratch:
        written = Path(folder, "poses.c3d")
        file.write(str(written))
        if written.stat().st_size < 16 * right.size + 1024 or written.stat().st_size % 512:
            raise OSError(errno.ENOSPC, f"the temporary folder {Path(folder).parent} is full")
        shutil.copyfile(written, scratch)
