"""CSV with a row for each frame, and columns like `left_knee_x`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import orjson

from pipeline.formats.clips import Clip, Clips, file_clips
from pipeline.formats.containers import TEXT_LIMIT
from pipeline.formats.prediction import Prediction
from pipeline.formats.spreadsheets import SUFFIXES, Sheet
from pipeline.workspace.dataset import Sequence
from pipeline.workspace.inputs import Input
from posecore.errors import UserError, listing, reading
from posecore.files import whole_file
from posecore.joint_names import skeleton_with
from posecore.skeletons import H36M, Skeleton
from results.text import as_csv

_KIND = "a table of keypoints"
_SEQUENCE_COLUMNS = ("subject", "take", "camera")
_SCORES = ("score", "confidence", "conf", "likelihood", "visibility")
_HEADING = re.compile(rf"(.+)[_ .](x|y|z|{'|'.join(_SCORES)})", re.IGNORECASE)


def clips(path: Path) -> Clips:
    return file_clips(path, SUFFIXES, _parse)


def _parse(path: Path) -> dict[str, Clip]:
    with reading(path, _KIND, TEXT_LIMIT):
        sheet = Sheet.open(path, r"\w[_ .]x\b.*\w[_ .]y\b|\w[_ .]y\b.*\w[_ .]x\b", "with headings like left_knee_x")
        headings = [cell.lower() for cell in sheet.head[-1]]
        joints, columns = _joint_columns(path, sheet.head[-1])
        frame = [headings.index(name) for name in ("frame", "frame_id", "frame_number") if name in headings][:1]
        naming = [headings.index(name) for name in (*_SEQUENCE_COLUMNS, "video") if name in headings]
        if not frame:
            raise UserError(f"{path} has no column `frame`. Add one that counts the video's frames from 0.")
        values, names = sheet.rows(frame + columns, naming)
        points = values[:, 1:].astype(np.float32).reshape(len(values), len(joints), len(columns) // len(joints))
        skeleton, found = skeleton_with(joints), {}
        for name, rows in _rows_by_name(names).items():
            source, numbers = f"{path}: {name}" if name else str(path), values[rows, 0]
            alone = len(np.unique(numbers)) == len(numbers) and not {"person", "person_id"} & set(headings)
            found[name] = Clip.of_detections(source, points[rows], numbers, skeleton=skeleton, follows_subject=alone)
        return found


def _joint_columns(path: Path, headings: list[str]) -> tuple[list[str], list[int]]:
    """The joints' names, and the columns of their x, y and, if they have one, their score."""
    joints: dict[str, dict[str, int]] = defaultdict(dict)
    for index, match in enumerate(map(_HEADING.fullmatch, headings)):
        if match:
            channel = "score" if match[2].lower() in _SCORES else match[2].lower()
            if joints[match[1]].setdefault(channel, index) != index:
                raise UserError(f"{path} has two columns for {match[0]}. Remove one.")
    points = {name: columns for name, columns in joints.items() if "x" in columns or "y" in columns}
    if any("z" in columns for columns in points.values()):
        raise UserError(f"{path} holds 3D points. Give 2D keypoints in pixels, without columns for z.")
    channels = ("x", "y", "score")[: 2 + any("score" in columns for columns in points.values())]
    if lacking := [f"{name}_{each}" for name, columns in points.items() for each in channels if each not in columns]:
        raise UserError(f"{path} has no column {listing(lacking)}. Give every point the same columns.")
    return list(points), [columns[channel] for columns in points.values() for channel in channels]


def _rows_by_name(cells: np.ndarray) -> dict[str, np.ndarray]:
    starts = [0, *np.flatnonzero((cells[1:] != cells[:-1]).any(axis=1)) + 1][: len(cells)]
    runs = defaultdict(list)
    for start, stop in zip(starts, [*starts[1:], len(cells)], strict=False):
        # An apostrophe keeps a spreadsheet from taking a name for a formula.
        runs["/".join(re.sub(r"^'(?=[-=+@])", "", cell) for cell in cells[start])].append(np.arange(start, stop))
    return {name: np.concatenate(parts) for name, parts in runs.items()}


def write(path: Path, input_: Input) -> None:
    channels = ["x", "y", "score"][: input_.record.channels]
    if input_.members > 1:
        channels = [f"{axis}{member + 1}" for member in range(input_.members) for axis in "xy"]
    _write(path, input_.record.skeleton, channels, ((each, input_.read(each)) for each in input_.dataset.sequences))


def write_prediction(path: Path, prediction: Prediction) -> None:
    _write(path, H36M, ["x", "y", "z"], prediction.poses)


def _write(path: Path, skeleton: Skeleton, channels: list[str], arrays: Iterable[tuple[Sequence, np.ndarray]]) -> None:
    headings = [*_SEQUENCE_COLUMNS, "frame", *(f"{joint}_{each}" for joint in skeleton.joints for each in channels)]
    with whole_file(path) as scratch, scratch.open("wb") as file:
        file.write(as_csv(headings, []).encode())
        for sequence, array in arrays:
            names = as_csv([sequence.subject, sequence.take, sequence.camera.name], [])[:-1].encode()
            # A JSON array has the shortest digits that give each number back, many times sooner than a CSV writer.
            values = np.ascontiguousarray(array.reshape(len(array), -1), np.float32)
            rows = orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)[2:-2].replace(b"null", b"").split(b"],[")
            file.writelines(b"%s,%d,%s\n" % (names, frame, row) for frame, row in enumerate(rows))
