"""Human3.6M, from the official download or VideoPose3D's `data_3d_h36m.npz`, with our copy of the calibration."""

import json
import re
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np

from pipeline.datasets import Draft
from pipeline.datasets.archives import archives_in, first_file, folders, is_archive, unpack
from pipeline.datasets.kinds import VideoOptional
from pipeline.formats import binary_worker
from pipeline.formats.isolation import read_isolated
from pipeline.formats.markers import is_human_thigh, thigh_length
from pipeline.formats.videopose3d import read_entries
from pipeline.workspace.dataset import Role
from posecore.cameras import Camera
from posecore.errors import UserError, count, listing, reading

FILE_NAME = "data_3d_h36m.npz"
FRAME_RATE = 50.0
CDF_LIMIT = 100_000_000
SPLITS: dict[str, Role] = {
    **dict.fromkeys(("S1", "S5", "S6", "S7", "S8"), "train"),
    **dict.fromkeys(("S9", "S11"), "test"),
}
_JOINTS_OF_32 = [0, 1, 2, 3, 6, 7, 8, 12, 13, 14, 15, 17, 18, 19, 25, 26, 27]
_TAKES_A_SUBJECT, _CAMERAS = 30, 4
_CORRUPT_TAKE = ("S11", "Directions")
_DISPLACED_TAKES = {("S9", "Greeting"), ("S9", "SittingDown 1"), ("S9", "Waiting 1")}
_FOLDER = re.compile(r"(?<![^/])(?P<subject>S\d+)/(MyPoseFeatures/D3_Positions|(?P<videos>Videos))/", re.IGNORECASE)
_MEMBER = re.compile(_FOLDER.pattern + r"[a-z][\w ]*\.(cdf|\d+\.mp4)$", re.IGNORECASE)
_HOW_TO_GET = (
    "Human3.6M needs each subject's D3 Positions and, for `extract`, its Videos (Poses_D3_Positions_S1.tgz, "
    f"Videos_S1.tgz and so on, for {', '.join(SPLITS)}), packed or unpacked, or else VideoPose3D's {FILE_NAME}. "
    "Apply for them at http://vision.imar.ro/human3.6m. Meanwhile, `prepare aspset --download` fetches an open data "
    "set, `prepare lab` takes your own recordings, and `prepare studio --motion DIR` takes open motion capture."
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


def _take_name(name: str) -> str:
    """S1 spells two actions in its own way."""
    return name.replace("TakingPhoto", "Photo").replace("WalkingDog", "WalkDog")


@dataclass
class _Download:
    """Each subject's files, by the take (poses) and by "take.camera" (videos). The first one found stands."""

    poses: dict[str, dict[str, Path]] = field(default_factory=lambda: {subject: {} for subject in SPLITS})
    videos: dict[str, dict[str, Path]] = field(default_factory=lambda: {subject: {} for subject in SPLITS})

    def look_in(self, root: Path) -> None:
        for home in folders(root, 2):
            if (subject := home.absolute().name.upper()) not in SPLITS:
                continue
            for folder in folders(home, 2):
                # The exact ending keeps out D3_Positions_mono and D3_Positions_mono_universal.
                for ending, found, suffix in (("d3_positions", self.poses, "cdf"), ("videos", self.videos, "mp4")):
                    if folder.name.lower().endswith(ending):
                        for file in folder.glob(f"[!._]*.{suffix}"):  # The _ALL videos have no poses.
                            found[subject].setdefault(_take_name(file.stem), file)

    def is_whole(self, subject: str, of_videos: bool) -> bool:
        takes = len(self.videos[subject]) // _CAMERAS if of_videos else len(self.poses[subject])
        return takes >= _TAKES_A_SUBJECT - (subject == _CORRUPT_TAKE[0])


def read(request: VideoOptional) -> Draft:
    if request.path is None or not request.path.exists():
        cause = (
            f"{request.path} does not exist."
            if request.path
            else "Give the folder, as in `liftbench prepare h36m DIR`."
        )
        raise UserError(f"{cause} {_HOW_TO_GET}")
    draft, subjects = Draft("Human3.6M", licensed=True), request.chosen_subjects(SPLITS)
    is_npz = request.path.is_file() and not is_archive(request.path)
    download = _Download() if is_npz else _find(request, subjects, draft)
    if any(download.poses[subject] for subject in subjects):
        takes = {subject: _read_cdfs(subject, download.poses[subject], draft) for subject in subjects}
        if lacking := [f"{each} ({len(takes[each])})" for each in subjects if not download.is_whole(each, False)]:
            draft.notices.append(
                f"A subject has {_TAKES_A_SUBJECT} takes, but fewer were found of {listing(lacking, 7)}."
            )
    elif is_npz or (request.path / FILE_NAME).exists():
        takes = _read_npz(request.path if is_npz else request.path / FILE_NAME, subjects, draft)
    else:
        found = count(sum(map(len, download.videos.values())), "video")
        raise UserError(f"{request.path} holds {found} and no D3 Positions of {listing(subjects, 7)}. {_HOW_TO_GET}")
    for subject in subjects:
        for take, joints in sorted(takes[subject].items()):
            videos = [download.videos[subject].get(f"{_take_name(take)}.{camera.name}") for camera in cameras(subject)]
            action, displaced = _take_name(take).split(" ")[0], (subject, take) in _DISPLACED_TAKES
            draft.add(
                subject,
                take,
                action,
                SPLITS[subject],
                joints,
                FRAME_RATE,
                cameras(subject),
                videos,
                displaced=displaced,
            )
    if not draft.sequences:
        raise UserError(
            f"{request.path} has none of the subjects {', '.join(subjects)}. Check that it is the right file."
        )
    return draft


def _find(request: VideoOptional, subjects: list[str], draft: Draft) -> _Download:
    """Use what is unpacked, and unpack what only the archives have. Their names vary, so their content decides."""
    assert request.path is not None
    download = _Download()
    download.look_in(request.path)
    for archive in archives_in(request.path, 2):
        first = _FOLDER.search(first_file(archive))
        if first and archive != request.path:
            subject, of_videos = first["subject"].upper(), bool(first["videos"])
            is_of_one_subject = re.search(rf"{subject}(?!\d)", f"{archive.parent.name}/{archive.name}", re.IGNORECASE)
            is_needed = subject in subjects and not download.is_whole(subject, of_videos)
            if (is_of_one_subject and not is_needed) or (of_videos and request.no_video):
                continue
        if first or archive == request.path:
            folder = unpack(archive, request.unpack_folder, _MEMBER)
            download.look_in(folder)
            if next(folder.rglob("*.cdf"), None):
                draft.sources.append(archive)
    return download


def _read_cdfs(subject: str, cdfs: dict[str, Path], draft: Draft) -> dict[str, np.ndarray]:
    columns = [3 * joint + axis for axis in range(3) for joint in _JOINTS_OF_32]  # In the order of the stored arrays.
    takes = {}
    for take, path in sorted(cdfs.items()):
        if (subject, take) != _CORRUPT_TAKE:
            millimetres = read_isolated(
                path, "Human3.6M's D3 Positions", CDF_LIMIT, binary_worker.cdf_columns, "Pose", 96, columns
            )
            takes[take] = _checked(path, take, millimetres.reshape((-1, 17, 3), order="F") / 1000, "millimetres")
            draft.sources.append(path)
    return takes


def _read_npz(path: Path, subjects: list[str], draft: Draft) -> dict[str, dict[str, np.ndarray]]:
    stored = read_entries(path, "positions_3d")["positions_3d"]
    draft.sources.append(path)
    takes: dict[str, dict[str, np.ndarray]] = {subject: {} for subject in subjects}
    for subject in subjects:
        for take, values in stored.get(subject, {}).items():
            if (subject, take) == _CORRUPT_TAKE:
                continue
            with reading(path, "Human3.6M's poses"):
                name, joints = "/".join((subject, take)), np.asarray(values, np.float32)
            if joints.shape[1:] not in ((32, 3), (17, 3)) or not len(joints):
                raise UserError(f"{path}: {name} has the shape {joints.shape}, not (frames, 32, 3).")
            joints = joints[:, _JOINTS_OF_32] if joints.shape[1] == 32 else joints
            takes[subject][take] = _checked(path, name, joints, "metres")
    return takes


def _checked(path: Path, take: str, joints: np.ndarray, unit: str) -> np.ndarray:
    if not is_human_thigh(length := thigh_length(joints[::25])):
        raise UserError(f"{path}: a thigh of {take} would be {length:.3g} m long. The poses must be in {unit}.")
    if (np.abs(joints) > 100).any():
        raise UserError(f"{path}: a joint of {take} lies far outside the studio, so it is damaged. Copy it again.")
    return joints
