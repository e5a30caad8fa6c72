"""The files of VideoPose3D's Detectron scripts: everyone's box and keypoints in each frame of one video."""

from pathlib import Path

import numpy as np

from pipeline.formats.clips import Clip, Clips, file_clips, join_arrays
from pipeline.formats.containers import read_npz
from pipeline.formats.videopose3d import picture_size
from posecore.errors import reading

_KIND = "Detectron's keypoints"
_PERSON = 1
"""Detectron's class; 0 is the background."""


def clips(path: Path) -> Clips:
    return file_clips(path, (".npz",), _parse)


def _parse(path: Path) -> dict[str, Clip]:
    entries, source = read_npz(path, _KIND, ("boxes", "keypoints", "metadata")), str(path)
    with reading(path, _KIND):
        people, boxes = ([frame[_PERSON] for frame in entries[key].tolist()] for key in ("keypoints", "boxes"))
        counts = list(map(len, people))
        if counts != list(map(len, boxes)):
            raise ValueError("its boxes and its keypoints are not of the same people")
        points, ranks = (
            join_arrays(source, [np.asarray(each) for each in part if len(each)]) for part in (people, boxes)
        )
        if len(points):
            # Channels: x, y, logit, probability and, in some files, the finer x and y of a soft argmax.
            points, ranks = points[:, [4, 5, 3] if points.shape[1] == 6 else [0, 1, 3]].swapaxes(1, 2), ranks[:, 4]
        frames, size = np.arange(len(counts)), picture_size(entries.get("metadata"))
        facts = {"first": 0, "numbered": False, "ranks": ranks, "size": size}
        return {"": Clip.of_detections(source, points, frames.repeat(counts), frames, **facts)}
