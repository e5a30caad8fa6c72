"""MMPose's predictions, as its demo scripts and its inferencer write them for a video or for each image."""

import itertools
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.formats.clips import (
    Clip,
    Clips,
    collector_paused,
    file_clips,
    frame_files,
    stack_numbers,
    walk,
    with_scores,
)
from pipeline.formats.containers import opened_json, read_frames, starts_with
from posecore.errors import UserError
from posecore.joint_names import skeleton_with
from posecore.skeletons import Skeleton

_KIND = "MMPose's predictions"
_LEAST_SCORE = 0.3
"""Below it, MMPose itself does not draw a joint."""


def clips(path: Path) -> Clips:
    if path.is_dir() and _holds_images(path):
        return {name: partial(_images, files) for name, files in frame_files(path).items()}
    return file_clips(path, (".json",), _parse)


def _holds_images(folder: Path) -> bool:
    files = (Path(parent, name) for parent, names in walk(folder) for name in names if name.lower().endswith(".json"))
    # The joints' description comes first in the demo scripts' files, and can fill more than their start.
    for file in filter(starts_with((".json",), rb'"(meta_info|instance_info|frame_id|keypoints)"'), files):
        with opened_json(file, _KIND) as content:
            return not _is_video(_entries(content))
    return False


def _entries(content: Any) -> list[Any]:
    return list(content["instance_info"] if isinstance(content, dict) else content)


def _is_video(entries: list[Any]) -> bool:
    return bool(entries) and "frame_id" in entries[0]


def _skeleton(content: Any) -> Skeleton | None:
    names = isinstance(content, dict) and content.get("meta_info", {}).get("keypoint_id2name")
    return skeleton_with([names[key] for key in sorted(names, key=int)]) if names else None


def _parse(path: Path) -> dict[str, Clip]:
    with opened_json(path, _KIND) as content:
        entries = _entries(content)
        frames: list[Any] = entries if _is_video(entries) else [{"frame_id": 0, "instances": entries}]
        ids, people = [frame["frame_id"] for frame in frames], [frame["instances"] for frame in frames]
        # The demo scripts, which write a dictionary, count from 1. The inferencer writes a list, and counts from 0.
        first = int(isinstance(content, dict) and min(ids) > 0)
        instances = list(itertools.chain.from_iterable(people))
        numbers = np.repeat(ids, list(map(len, people)))
        return {"": _clip(str(path), instances, numbers, ids, first=first, skeleton=_skeleton(content))}


def _images(files: dict[int, str]) -> Clip:
    first_file = Path(files[min(files)])
    with collector_paused():
        instances, numbers = read_frames(files, _KIND, _entries)
    with opened_json(first_file, _KIND) as content:
        return _clip(str(first_file.parent), instances, numbers, list(files), skeleton=_skeleton(content))


def _clip(source: str, instances: list[Any], numbers: Any, frames: list[int], **facts: Any) -> Clip:
    points = [instance["keypoints"] for instance in instances]
    if points and len(points[0][0]) == 3:
        raise UserError(
            f"{source} holds 3D points, which a lifter has made already. Give the predictions of a 2D model."
        )
    scores = stack_numbers(source, [instance["keypoint_scores"] for instance in instances])
    if set(map(len, points)) - {scores.shape[1]}:
        raise UserError(f"{source} does not have one score for each point. Give one model's output at a time.")
    pairs = stack_numbers(source, list(itertools.chain.from_iterable(points)))
    keypoints = with_scores(pairs.reshape(*scores.shape, 2), scores)
    ranks = np.array([instance.get("bbox_score", 0) for instance in instances], np.float32)
    if (is_nobody := _is_nobody(instances, scores)).any():
        keypoints, numbers, ranks = keypoints[~is_nobody], np.asarray(numbers)[~is_nobody], ranks[~is_nobody]
    return Clip.of_detections(source, keypoints, numbers, frames, ranks=ranks, **facts)


def _is_nobody(instances: list[Any], scores: np.ndarray) -> np.ndarray:
    """Where its detector finds nobody, MMPose estimates a pose all the same, with the whole picture as the box.

    A close-up, or a run without a detector, has that box too. So the surest quarter of the joints decides.
    """
    is_whole = np.array([_has_whole_picture(each) for each in instances], bool)
    if not is_whole.any():
        return is_whole
    sureness = np.quantile(np.nan_to_num(scores), 0.75, axis=1, method="higher")
    # Models' scores differ in scale, so the people who were detected set the bar where there are any.
    least = _LEAST_SCORE if is_whole.all() else np.median(sureness[~is_whole]) / 2
    return is_whole & (sureness < least)


def _has_whole_picture(instance: dict[str, Any]) -> bool:
    box = instance.get("bbox") or [None]
    box = box[0] if isinstance(box[0], list) else box
    return box[:2] == [0, 0] and box[2] % 1 == box[3] % 1 == 0 and instance.get("bbox_score", 1) == 1
