"""CSV with a row for each frame, and columns like `left_knee_x`."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import orjson

from pipeline.formats.clips import Clip, Clips, file_clips
from pipeline.formats.containers import TEXT_LIMIT
from pipeline.formats.exports import Exported
from pipeline.formats.spreadsheets import SUFFIXES, Sheet
from posecore.errors import UserError, check_decoded, listing, reading
from posecore.files import whole_file
from posecore.joint_names import skeleton_with
from results.text import as_csv

_KIND = "a table of keypoints"
_SEQUENCE_COLUMNS = ("subject", "take", "camera")
_MARKS = ("fine_tuned", "seen")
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
        marks = [headings.index(name) for name in _MARKS] if set(_MARKS) <= set(headings) else []
        values, texts = sheet.rows(frame + columns, naming + marks)
        points = values[:, 1:].astype(np.float32).reshape(len(values), len(joints), len(columns) // len(joints))
        skeleton, found = skeleton_with(joints), {}
        for name, rows in _rows_by_name(texts[:, : len(naming)]).items():
            check_decoded(path, [name, *joints])
            source, numbers = f"{path}: {name}" if name else str(path), values[rows, 0]
            alone = len(np.unique(numbers)) == len(numbers) and not {"person", "person_id"} & set(headings)
            facts = {"skeleton": skeleton, "follows_subject": alone, **_marks(source, texts[rows, len(naming) :])}
            found[name] = Clip.of_detections(source, points[rows], numbers, **facts)
        return found


def _marks(source: str, cells: np.ndarray) -> dict[str, bool]:
    """A video has a mark if any of its rows has it."""
    values = {mark: {cell.lower() for cell in set(column)} for mark, column in zip(_MARKS, cells.T, strict=False)}
    for mark, found in values.items():
        if unknown := found - {"true", "1", "false", "0", ""}:
            raise UserError(f"{source}: '{min(unknown)[:40]}' in the column {mark} is neither true nor false.")
    return {mark: bool(found & {"true", "1"}) for mark, found in values.items()}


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


def write(path: Path, export: Exported) -> None:
    channels = ["x", "y", "z"] if export.has_poses else ["x", "y", "score"][: export.channels]
    if export.members > 1:
        channels = [f"{axis}{member + 1}" for member in range(export.members) for axis in "xy"]
    marks = _MARKS if export.fine_tuned or any(each.seen for each in export.sequences) else ()
    columns = [f"{joint}_{each}" for joint in export.skeleton.joints for each in channels]
    with whole_file(path) as scratch, scratch.open("wb") as file:
        file.write(as_csv([*_SEQUENCE_COLUMNS, "frame", *columns, *marks], []).encode())
        for sequence in export.sequences:
            array = sequence.keypoints() if sequence.poses is None else sequence.poses
            names = as_csv([sequence.subject, sequence.take, sequence.camera], [])[:-1].encode()
            end = f",{export.fine_tuned},{sequence.seen}".lower().encode() if marks else b""
            # A JSON array has the shortest digits that give each number back, many times sooner than a CSV writer.
            values = np.ascontiguousarray(array.reshape(len(array), -1), np.float32)
            rows = orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)[2:-2].replace(b"null", b"").split(b"],[")
            file.writelines(b"%s,%d,%s%s\n" % (names, frame, row, end) for frame, row in enumerate(rows))
