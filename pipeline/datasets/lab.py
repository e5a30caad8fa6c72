"""A lab's own recordings, described in a TOML file."""

import itertools
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, field_validator

from pipeline import video
from pipeline.datasets import Draft, Request
from pipeline.formats.calibration import TOML_LIMIT, read_calibration, read_toml
from pipeline.formats.markers import JOINT_NAMES, Markers, h36m_joints, is_human_thigh, thigh_length
from pipeline.formats.trc import read_trc
from pipeline.workspace.dataset import Split, has_ground_truth
from posecore.cameras import Camera
from posecore.errors import UserError, listing, reading, unknown_name
from posecore.series import sample
from posecore.skeletons import H36M

Axis = Literal["x", "y", "z", "-x", "-y", "-z"]
_PADDING = 16
"""Pixels by which a video's size may differ from its calibration's: codecs pad to blocks."""


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True, str_min_length=1)


class _Take(_Table):
    subject: str
    action: str
    name: str | None = None
    split: Split
    motion: Path
    axes: tuple[Axis, Axis, Axis] = ("x", "y", "z")
    offset: FiniteFloat | None = None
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


class _Lab(_Table):
    name: str | None = None
    calibration: Path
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
    cameras = read_calibration(path.parent / lab.calibration)
    draft = Draft(lab.name or path.stem, [path, path.parent / lab.calibration])
    problems = []
    for take, name in zip(lab.takes, _take_names(path, lab.takes), strict=True):
        try:
            _add_take(draft, path, take, name, cameras, assigned)
        except UserError as error:
            problems.append(str(error))
    if problems:
        raise UserError(listing(dict.fromkeys(problems), 20, "\n"))
    return draft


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
    if take.motion.suffix.lower() == ".c3d":
        raise UserError(f"{path.parent / take.motion}: C3D files are not read. Export the markers as TRC.")
    markers = read_trc(path.parent / take.motion)
    draft.sources.append(markers.path)
    joints = _world_joints(markers, take.axes, assigned)
    if take.offset is None and markers.start_time * markers.frame_rate > 1.5:
        draft.notices.append(
            f"{markers.path} starts at {markers.start_time:g} s, and its first row was taken as the first video frame. "
            f"If the video starts at 0 s on that clock, set offset = {-markers.start_time:g}."
        )
    for camera_name, relative in take.videos.items():
        if camera_name not in cameras:
            raise UserError(f"{path}: {unknown_name('camera', camera_name, cameras)}")
        camera, file = cameras[camera_name], path.parent / relative
        facts = video.probe(file)
        _check_size(file, facts, camera)
        positions = ((take.offset or 0) + facts.times) * markers.frame_rate
        covered = positions[positions < len(joints) - 1 + 0.5]  # Surplus video is cut from the end.
        seen = sample(joints, covered)
        seen[covered < -0.5] = np.nan
        if not has_ground_truth(seen).any():
            raise UserError(f"{markers.path} has no complete pose during {file}. Check `offset`, which is in seconds.")
        if (shortfall := (len(joints) - 1 - positions[-1]) / markers.frame_rate) > 1.5 / facts.frame_rate:
            draft.notices.append(f"{file} ends {shortfall:.2f} s before {markers.path.name}; that motion is not used.")
        _check_projection(markers.path, seen, camera)
        draft.add(take.subject, name, take.action, take.split, seen, facts.frame_rate, [camera], file)


def _world_joints(markers: Markers, axes: tuple[Axis, ...], assigned: dict[str, list[str]]) -> np.ndarray:
    joints = h36m_joints(markers, assigned)
    if never := [H36M.joints[index] for index in np.flatnonzero(np.isnan(joints).all(axis=(0, 2)))]:
        raise UserError(f"{markers.path}: no frame shows {', '.join(never)}. Assign other markers under [joints].")
    if not is_human_thigh(length := thigh_length(joints)):
        raise UserError(f"{markers.path}: a thigh is {length:.3g} m long, so its Units are likely wrong. Correct them.")
    return joints[..., ["xyz".index(axis[-1]) for axis in axes]] * [-1 if axis[0] == "-" else 1 for axis in axes]


def _check_size(file: Path, facts: video.VideoFacts, camera: Camera) -> None:
    def fits(width: int, height: int) -> bool:
        return abs(width - camera.width) <= _PADDING and abs(height - camera.height) <= _PADDING

    if not fits(facts.width, facts.height):
        rotated = fits(facts.height, facts.width)
        cause = "they differ by a rotation" if rotated else "one was scaled or cropped"
        raise UserError(
            f"{file} is {facts.width}x{facts.height}, but {camera.name} is calibrated at "
            f"{camera.width}x{camera.height}: {cause}. Calibrate on upright pictures of this video's size."
        )


def _check_projection(motion: Path, joints: np.ndarray, camera: Camera) -> None:
    pixels = camera.project(joints[has_ground_truth(joints)])
    inside = ((pixels >= 0) & (pixels < (camera.width, camera.height))).all(axis=-1)
    if (distance := np.linalg.norm(camera.translation)) > 100:
        raise UserError(f"{camera.name} stands {distance:,.0f} m from the origin. Give the calibration in metres.")
    if inside.mean() < 0.25:
        raise UserError(
            f"{motion} projects outside the picture of {camera.name}. The likely cause is `axes`: for Y-up motion "
            'and a Z-up calibration, Pose2Sim\'s files need axes = ["z", "x", "y"].'
        )
