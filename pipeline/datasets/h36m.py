"""Human3.6M, from VideoPose3D's `data_3d_h36m.npz` and our copy of the calibration."""

import json
from functools import cache
from importlib.resources import files

import numpy as np

from pipeline.datasets import Draft, Request
from pipeline.formats.markers import is_human_thigh, thigh_length
from pipeline.formats.videopose3d import read_entries
from pipeline.workspace.dataset import Split
from posecore.cameras import Camera
from posecore.errors import UserError, reading

FILE_NAME = "data_3d_h36m.npz"
FRAME_RATE = 50.0
SPLITS: dict[str, Split] = {
    **dict.fromkeys(("S1", "S5", "S6", "S7", "S8"), "train"),
    **dict.fromkeys(("S9", "S11"), "test"),
}
_JOINTS_OF_32 = [0, 1, 2, 3, 6, 7, 8, 12, 13, 14, 15, 17, 18, 19, 25, 26, 27]
_CORRUPT_TAKE = ("S11", "Directions")
_HOW_TO_GET = (
    f"Human3.6M needs {FILE_NAME}, which VideoPose3D's `prepare_data_h36m.py` makes from the D3 Positions. Apply for "
    "those at http://vision.imar.ro/human3.6m. Meanwhile, `prepare lab` takes your own recordings, and "
    "`prepare studio --motion DIR` takes open motion capture."
)


@cache
def cameras(subject: str) -> list[Camera]:
    calibration = json.loads(files("pipeline.datasets").joinpath("h36m_cameras.json").read_text())
    poses = calibration["extrinsics"][subject]
    return [
        Camera(
            name=name,
            width=lens["width"],
            height=lens["height"],
            rotation=poses[name]["R"],
            translation=(np.array(poses[name]["t"]) / 1000).tolist(),
            focal_length=lens["focal_length"],
            center=lens["center"],
            lens="h36m",
            distortion=lens["radial"] + lens["tangential"],
        )
        for name, lens in calibration["intrinsics"].items()
    ]


def read(request: Request) -> Draft:
    if request.path is None:
        raise UserError(f"Give the file's path, as in `liftbench prepare h36m {FILE_NAME}`. {_HOW_TO_GET}")
    path = request.path / FILE_NAME if request.path.is_dir() else request.path
    if not path.exists():
        raise UserError(f"{path} does not exist. {_HOW_TO_GET}")
    subjects = read_entries(path, "positions_3d")["positions_3d"]
    draft = Draft("Human3.6M", [path])
    for subject, split in SPLITS.items():
        for take, stored in sorted(subjects.get(subject, {}).items()):
            if (subject, take) == _CORRUPT_TAKE:
                continue
            with reading(path, "Human3.6M's poses"):
                joints = np.asarray(stored, np.float32)
            if joints.shape[1:] not in ((32, 3), (17, 3)) or not len(joints):
                raise UserError(f"{path}: {subject}/{take} has the shape {joints.shape}, not (frames, 32, 3).")
            joints = joints[:, _JOINTS_OF_32] if joints.shape[1] == 32 else joints
            if not is_human_thigh(length := thigh_length(joints[::25])):
                raise UserError(
                    f"{path}: a thigh of {subject}/{take} is {length:.3g} long. The poses must be in metres."
                )
            draft.add(subject, take, take.split(" ")[0], split, joints, FRAME_RATE, cameras(subject))
    if not draft.sequences:
        raise UserError(f"{path} has none of the subjects {', '.join(SPLITS)}. Check that it is the right file.")
    return draft
