"""OpenPose's output: a JSON file for each frame."""

from functools import partial
from pathlib import Path
from typing import Any

from pipeline.formats.clips import Clip, Clips, collector_paused, frame_files, stack_triples
from pipeline.formats.containers import read_frames
from posecore.errors import reading

_KIND = "OpenPose's output"


def clips(path: Path) -> Clips:
    return {name: partial(_clip, files) for name, files in frame_files(path).items()}


def _clip(files: dict[int, str]) -> Clip:
    first_file = Path(files[min(files)])
    source = str(first_file.parent if len(files) > 1 else first_file)
    with collector_paused():
        rows, numbers = read_frames(files, _KIND, _people)
    try:
        return Clip.of_detections(source, stack_triples(source, rows), numbers, list(files))
    except (TypeError, ValueError, OverflowError):
        with reading(first_file, _KIND):
            raise


def _people(content: Any) -> list[list[float]]:
    if "people" not in content:
        raise ValueError('it has no "people"')
    # Before version 1.3 the key had no suffix.
    rows = (person.get("pose_keypoints") or person["pose_keypoints_2d"] for person in content["people"] if person)
    return [row for row in rows if row]
