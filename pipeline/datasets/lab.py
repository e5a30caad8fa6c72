"""A lab's own recordings, described in a TOML file."""

import itertools
import math
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, field_validator

from pipeline.console import progress_bar
from pipeline.datasets import Draft, Request
from pipeline.datasets.projection import axes_matrix, check_projection
from pipeline.datasets.videos import shown_camera
from pipeline.formats.c3d import read_c3d
from pipeline.formats.calibration import read_calibration
from pipeline.formats.markers import JOINT_NAMES, METRES_PER_UNIT, Markers, h36m_joints, is_human_thigh, thigh_length
from pipeline.formats.toml import TOML_LIMIT, read_toml
from pipeline.formats.trc import read_trc
from pipeline.media import video
from pipeline.workspace.dataset import Role, has_ground_truth
from posecore.cameras import Camera
from posecore.errors import UserError, listing, reading, unknown_name
from posecore.series import between_pauses, sample
from posecore.skeletons import H36M

Axis = Literal["x", "y", "z", "-x", "-y", "-z"]
_FARTHEST_CAMERA = 100
"""Metres from the origin, past which a calibration of no stated unit is not believed to be in metres."""


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True, str_min_length=1)


class _Take(_Section):
    subject: str
    action: str
    name: str | None = None
    split: Role | None = None
    motion: Path
    axes: tuple[Axis, Axis, Axis] = ("x", "y", "z")
    offset: FiniteFloat | None = None
    upright: bool = True
    videos: dict[str, Path] = Field(min_length=1)

    @field_validator("split", "axes", mode="before")
    @classmethod
    def _any_case(cls, value: object) -> object:
        if isinstance(value, list):
            return [str(each).lower() for each in value]
        return str(value).lower()

    @field_validator("axes")
    @classmethod
    def _each_axis_once(cls, axes: tuple[Axis, Axis, Axis]) -> tuple[Axis, Axis, Axis]:
        if sorted(axis[-1] for axis in axes) != ["x", "y", "z"]:
            raise ValueError("name each of x, y and z once")
        return axes


class _Lab(_Section):
    name: str | None = None
    calibration: Path
    calibration_unit: Literal["m", "cm", "mm"] | None = None
    takes: list[_Take] = Field(min_length=1)
    joints: dict[str, list[str] | str] = {}


def read(request: Request) -> Draft:
    path = request.path
    if path is None:
        raise UserError("Give the TOML file that describes the recordings, as in `liftbench prepare lab lab.toml`.")
    with reading(path, "a lab's TOML file", TOML_LIMIT):
        lab = _Lab.model_validate(read_toml(path))
    assigned = {joint.lower(): [names] if isinstance(names, str) else names for joint, names in lab.joints.items()}
    for joint in assigned.keys() - set(JOINT_NAMES):
        raise UserError(f"{path}, under [joints]: {unknown_name('joint', joint, JOINT_NAMES)}")
    if len({take.split is None for take in lab.takes}) > 1:
        raise UserError(f"{path} gives only some takes a `split`. Give each one, or none to cross-validate by subject.")
    cameras = _cameras(path.parent / lab.calibration, lab.calibration_unit)
    draft = Draft(lab.name or path.stem, [path, path.parent / lab.calibration], is_users_own=True)
    takes, problems = list(zip(lab.takes, _take_names(path, lab.takes), strict=True)), []
    with progress_bar() as progress:
        for take, name in progress.track(takes, description="Reading"):
            try:
                _add_take(draft, path, take, name, cameras, assigned)
            except UserError as error:
                problems.append(str(error))
    if problems:
        raise UserError(listing(dict.fromkeys(problems), 20, "\n"))
    return draft


def _cameras(calibration: Path, unit: str | None) -> dict[str, Camera]:
    cameras = read_calibration(calibration, METRES_PER_UNIT[unit or "m"])
    distance = max(math.hypot(*camera.translation) for camera in cameras.values())
    if unit is None and distance > _FARTHEST_CAMERA:
        raise UserError(
            f"{calibration} puts a camera {distance:,.0f} from the origin, so it is likely not in metres. "
            'State its unit at the top of the lab\'s file, as in calibration_unit = "mm".'
        )
    return cameras


def _take_names(path: Path, takes: list[_Take]) -> list[str]:
    """A subject's second unnamed take of an action is "walk 1", as in Human3.6M."""
    used: dict[tuple[str, str], str] = {}
    for take in takes:
        numbered = itertools.chain([take.action], (f"{take.action} {number}" for number in itertools.count(1)))
        options = [take.name] if take.name else numbered
        name = next((each for each in options if (take.subject.lower(), each.lower()) not in used), None)
        if name is None:
            raise UserError(f"{path}: {take.subject} has two takes named '{take.name}'. Give each its own name.")
        used[take.subject.lower(), name.lower()] = name
    return list(used.values())


def _add_take(
    draft: Draft, path: Path, take: _Take, name: str, cameras: dict[str, Camera], assigned: dict[str, list[str]]
) -> None:
    markers = (read_c3d if take.motion.suffix.lower() == ".c3d" else read_trc)(path.parent / take.motion)
    draft.sources.append(markers.path)
    joints, turn = _joints(markers, assigned, take.subject), axes_matrix(take.axes)
    if markers.start_time * markers.frame_rate > 1.5:
        draft.notices.append(
            f"{markers.path} starts at {markers.start_time:g} s, and `offset` counts from its first row, which is "
            f"video time {0 - (take.offset or 0):g} s now. If the video starts at 0 s on the motion's clock, "
            f"set offset = {-markers.start_time:g}."
        )
    if np.linalg.det(turn) < 0:
        draft.notices.append(f"The `axes` of {markers.path} mirror it, which is right only if it is left-handed.")
    views = []
    for camera_name, relative in take.videos.items():
        if camera_name not in cameras:
            raise UserError(f"{path}: {unknown_name('camera', camera_name, cameras)}")
        facts = video.probe(file := path.parent / relative)
        camera = shown_camera(file, facts.picture, cameras[camera_name])
        if facts.picture.mirrored:
            draft.notices.append(f"{file} is mirrored by its tag, so {camera_name} must be calibrated as it is played.")
        if len(between_pauses(facts.times)) > 1:
            draft.notices.append(
                f"The time stamps of {file} pause for up to {np.diff(facts.times).max():,.1f} s. "
                "The frames before and after are lifted apart."
            )
        seen = _at_video_times(draft, markers, joints, file, facts, take.offset or 0)
        is_steady = np.allclose(facts.times * facts.frame_rate, np.arange(len(facts.times)), rtol=0, atol=0.25)
        times = None if is_steady else facts.times[: len(seen)]
        views.append((camera, seen))
        draft.add(
            take.subject,
            name,
            take.action,
            take.split,
            _turned(seen, turn),
            facts.frame_rate,
            [camera],
            file,
            times=times,
            recording=joints,
            stretch=facts.picture.stretch,
            mirrored=facts.picture.mirrored,
        )
    check_projection(markers.path, views, take.axes, take.upright)


def _joints(markers: Markers, assigned: dict[str, list[str]], subject: str) -> np.ndarray:
    joints = h36m_joints(markers, assigned, subject)
    if never := [H36M.joints[index] for index in np.flatnonzero(np.isnan(joints).all(axis=(0, 2)))]:
        raise UserError(f"{markers.path}: no frame shows {', '.join(never)}. Assign other markers under [joints].")
    if not is_human_thigh(length := thigh_length(joints)):
        raise UserError(f"{markers.path}: a thigh is {length:.3g} m long, so its Units are likely wrong. Correct them.")
    return joints


def _turned(joints: np.ndarray, turn: np.ndarray) -> np.ndarray:
    """Unlike a matrix product, this gives the same bits on every machine, and they go into a fingerprint."""
    return joints[..., np.abs(turn).argmax(axis=1)] * turn.sum(axis=1)


def _at_video_times(
    draft: Draft, markers: Markers, joints: np.ndarray, file: Path, facts: video.VideoFacts, offset: float
) -> np.ndarray:
    positions = (offset + facts.times) * markers.frame_rate
    covered = positions[positions < len(joints) - 1 + 0.5]  # Surplus video is cut from the end.
    seen = sample(joints, covered)
    seen[covered < -0.5] = np.nan
    if not (complete := has_ground_truth(seen)).any():
        raise UserError(f"{markers.path} has no complete pose during {file}. Check `offset`, which is in seconds.")
    if (shortfall := (len(joints) - 1 - positions[-1]) / markers.frame_rate) > 1.5 / facts.frame_rate:
        draft.notices.append(f"{file} ends {shortfall:.2f} s before {markers.path.name}; that motion is not used.")
    if not complete.all():
        draft.notices.append(
            f"{markers.path} has no complete pose in {(~complete).sum():,} of the {len(seen):,} frames of {file.name}; "
            "they are neither trained on nor scored."
        )
    return seen
