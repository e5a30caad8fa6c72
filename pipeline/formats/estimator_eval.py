"""The per-video files that Mehraban et al. released with 2DEstimatorEval: pickled detections in COCO's skeleton."""

from pathlib import Path

import numpy as np

from pipeline.formats.clips import Clip, Clips, collector_paused, file_clips, join_arrays
from pipeline.formats.containers import read_array
from posecore.errors import reading
from posecore.skeletons import COCO

_KIND = "a pose sequence of 2DEstimatorEval"


def clips(path: Path) -> Clips:
    return file_clips(path, (".npy",), _parse)


def _parse(path: Path) -> dict[str, Clip]:
    with reading(path, _KIND), collector_paused():
        content, source = read_array(path, _KIND), str(path)
        if isinstance(content, dict):  # TransPose's: {frame: (people, 17, channels) or None}.
            found = {frame: people for frame, people in content.items() if people is not None and len(people)}
            points, frames, ranks = join_arrays(source, list(found.values())), list(content), None
            numbers = np.repeat(list(found), list(map(len, found.values())))
        else:
            detections = content.tolist()
            points, frames = join_arrays(source, [each["keypoints"] for each in detections]), None
            points = points.reshape(len(detections), len(COCO), points.shape[-1])
            numbers = np.array([each["frame"] for each in detections])
            ranks = np.array([each["bbox"][-1] for each in detections], np.float32)
        return {"": Clip.of_detections(source, points, numbers, frames, first=0, ranks=ranks, skeleton=COCO)}
