"""OpenPose's output: a JSON file for each frame."""

import json
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from pipeline.formats.keypoints import Detections
from pipeline.formats.matching import match_sequences
from pipeline.workspace.dataset import Dataset, Sequence
from posecore.errors import UserError, reading

FRAME_LIMIT = 5_000_000
PEOPLE_LIMIT = 200
_NUMBERED = re.compile(r"(.*?)(\d+)(\D*)\.json", re.IGNORECASE)


def read(path: Path, dataset: Dataset) -> Detections:
    clips = _clips(path)
    names = match_sequences(path, clips, dataset.sequences)
    sequences = (
        (sequence, _clip(clips[name], sequence)) for sequence, name in zip(dataset.sequences, names, strict=True)
    )
    return Detections(None, sequences, follows_subject=False)


def _clips(folder: Path) -> dict[str, dict[int, Path]]:
    """The files by clip, which is a folder and the text before the frame number, and by frame."""
    clips: dict[str, dict[int, Path]] = defaultdict(dict)
    for path in folder.rglob("[!.]*"):
        if match := _NUMBERED.fullmatch(path.name):
            frames = clips[(path.parent.relative_to(folder) / match[1]).as_posix()]
            if other := frames.get(int(match[2])):
                raise UserError(f"{other} and {path} are both frame {int(match[2])}. Remove one.")
            frames[int(match[2])] = path
    if not clips:
        raise UserError(f"{folder} holds no numbered JSON files. Give the folder of OpenPose's --write_json.")
    return dict(sorted(clips.items()))


def _clip(files: dict[int, Path], sequence: Sequence) -> np.ndarray:
    # OpenPose counts a video's frames from 0, but names an image's file after the image, often from 1.
    first = 1 if sorted(files) == list(range(1, sequence.frames + 1)) else 0
    wanted = {number - first: path for number, path in files.items() if number - first < sequence.frames}
    found = {frame: people for frame, path in wanted.items() if len(people := _people(path))}
    joints = {people.shape[1] for people in found.values()}
    if len(joints) > 1:
        raise UserError(f"{files[min(files)].parent} mixes models of {sorted(joints)} points. Run OpenPose with one.")
    most = max(map(len, found.values()), default=0)
    clip = np.full((sequence.frames, most, max(joints, default=0), 3), np.nan, np.float32)
    for frame, people in found.items():
        clip[frame, : len(people)] = people
    clip[(clip[..., :2] == 0).all(axis=-1)] = np.nan  # OpenPose's mark for a point that it did not find.
    return clip


def _people(path: Path) -> np.ndarray:
    with reading(path, "OpenPose's output", FRAME_LIMIT):
        content = json.loads(path.read_bytes())
        if not isinstance(content, dict) or "people" not in content:
            raise UserError(f'{path} has no "people", so OpenPose did not write it. Move it out of the folder.')
        if len(content["people"]) > PEOPLE_LIMIT:
            raise UserError(f"{path} has {len(content['people'])} people, past the limit of {PEOPLE_LIMIT}.")
        # Before version 1.3 the key had no suffix.
        rows = [person.get("pose_keypoints") or person["pose_keypoints_2d"] for person in content["people"] if person]
        rows = [row for row in rows if row]
        return np.array(rows, np.float32).reshape(len(rows), -1, 3) if rows else np.empty(0)
