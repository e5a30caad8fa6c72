"""COCO's JSON: a list of results, or images with annotations. AlphaPose's results have file names as image ids."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import orjson

from pipeline.formats.clips import Clip, Clips, file_clips, name_and_number, stack_numbers, stack_triples
from pipeline.formats.containers import opened_json
from pipeline.formats.exports import POSE_UNITS, Exported, ExportedSequence
from posecore import boxes
from posecore.errors import UserError
from posecore.files import whole_file
from posecore.joint_names import skeleton_with
from posecore.skeletons import H36M, H36M_PARENTS, Skeleton

_KIND = "COCO or AlphaPose keypoints"
_EXTENSION = re.compile(r"\.(jpe?g|jp2|png|bmp|tiff?|webp)$", re.IGNORECASE)
_Place = tuple[str, int]
"""An image's video, and its frame number there."""


def clips(path: Path) -> Clips:
    return file_clips(path, (".json",), _parse)


def _parse(path: Path) -> dict[str, Clip]:
    with opened_json(path, _KIND) as content:
        is_list = isinstance(content, list)
        detections = content if is_list else content["annotations"]
        detections = [each for each in detections if each.get("keypoints")]
        images, info = ([], {}) if is_list else (content.get("images", []), content.get("info") or {})
        ids = [each["image_id"] for each in detections]
        places = {image["id"]: _image_place(path, image) for image in images} or {
            each: _place(path, each) for each in dict.fromkeys(ids)
        }
        sizes = {places[each["id"]][0]: (each["width"], each["height"]) for each in images if each.get("width")}
        seen = {places[each["id"]][0] for each in images if each.get("seen") is True}
        frames, rows = defaultdict(list), defaultdict(list)
        for video, number in places.values():
            frames[video].append(number)
        for row, image_id in enumerate(ids):
            rows[places[image_id][0]].append(row)
        points = _points(str(path), detections, are_labels=not is_list)
        numbers = np.array([places[each][1] for each in ids])
        ranks = np.array([each.get("score", 0) for each in detections], np.float32)
        skeleton = None if is_list else _skeleton(content)
        return {
            video: Clip.of_detections(
                f"{path}: {video}" if len(frames) > 1 else str(path),
                points[chosen := np.array(rows[video], int)],
                numbers[chosen],
                frames[video],
                ranks=ranks[chosen],
                skeleton=skeleton,
                size=(int(sizes[video][0]), int(sizes[video][1])) if video in sizes else None,
                follows_subject=info.get("follows_subject") is True and len(np.unique(numbers[chosen])) == len(chosen),
                fine_tuned=info.get("fine_tuned") is True,
                seen=video in seen,
            )
            for video in frames
        } or {"": Clip.of_detections(str(path), points, [])}


def _image_place(path: Path, image: dict[str, Any]) -> _Place:
    if "video" in image and "frame" in image:
        return str(image["video"]), image["frame"]
    return _place(path, image.get("file_name", image["id"]))


def _place(path: Path, image: int | str) -> _Place:
    if not isinstance(image, str):
        return "", image
    if image[:-4].isdecimal() and image[-4] == ".":  # A video's frame, as AlphaPose names it.
        return "", int(image[:-4])
    if parts := name_and_number(_EXTENSION.sub("", image)):
        return parts
    raise UserError(f"{path}: the image '{image[:80]}' has no frame number in its name. Name frames like 000123.jpg.")


def _points(source: str, detections: list[Any], are_labels: bool) -> np.ndarray:
    points = stack_triples(source, [each["keypoints"] for each in detections])
    if not (are_labels and np.isin(points[..., 2], (0, 1, 2)).all()):
        return points
    # In labels the third value is no score: 0 is unlabelled, 1 hidden and 2 visible.
    labelled = np.where(points[..., 2:] > 0, points, np.float32(np.nan))
    if not (detections and "keypoint_scores" in detections[0]):
        return labelled[..., :2]
    labelled[..., 2] = stack_numbers(source, [each["keypoint_scores"] for each in detections])
    return labelled


def _skeleton(content: dict[str, Any]) -> Skeleton | None:
    names = {tuple(each["keypoints"]) for each in content.get("categories", ()) if each.get("keypoints")}
    return skeleton_with(names.pop()) if len(names) == 1 else None


def write(path: Path, export: Exported) -> None:
    if export.members > 1:
        raise UserError(
            f"{export.description} has {export.members} points for each joint, which COCO's JSON cannot hold. "
            "Choose --format csv or videopose3d."
        )
    skeleton, sequences = export.skeleton, export.sequences
    lifted = f", and keypoints_3d lifted from it, in {POSE_UNITS}" if export.has_poses else ""
    info = {"description": f"{export.description}, in pixels{lifted}", "follows_subject": True}
    info |= {"fine_tuned": True} if export.fine_tuned else {}
    bones = [[parent + 1, joint + 1] for joint, parent in enumerate(H36M_PARENTS) if parent >= 0 and skeleton == H36M]
    category = {"id": 1, "name": "person", "supercategory": "person", "keypoints": skeleton.joints, "skeleton": bones}
    first_ids = np.cumsum([1, *(sequence.frames for sequence in sequences)]).tolist()
    placed = list(zip(sequences, first_ids, strict=False))
    with whole_file(path) as scratch, scratch.open("wb") as file:
        file.write(orjson.dumps({"info": info, "categories": [category]})[:-1])
        _write_list(file, b"images", (_images(sequence, first_id) for sequence, first_id in placed))
        _write_list(
            file, b"annotations", (_annotations(each.keypoints(), each.poses, first_id) for each, first_id in placed)
        )
        file.write(b"}\n")


def _write_list(file: IO[bytes], key: bytes, parts: Iterable[Iterable[dict[str, Any]]]) -> None:
    """A sequence at a time, so that memory does not grow with the data set."""
    texts = (orjson.dumps(list(part), option=orjson.OPT_SERIALIZE_NUMPY)[1:-1] for part in parts)
    file.write(b',\n"%s":[' % key)
    for index, text in enumerate(filter(None, texts)):
        file.writelines([b",\n" if index else b"", text])
    file.write(b"]")


def _images(sequence: ExportedSequence, first_id: int) -> Iterator[dict[str, Any]]:
    stem = re.sub(r"[^\w-]+", "_", sequence.name)
    shared = {"width": sequence.size[0], "height": sequence.size[1], "video": sequence.name}
    shared |= {"seen": True} if sequence.seen else {}
    for frame in range(sequence.frames):
        yield {"id": first_id + frame, "file_name": f"{stem}_{frame:06}.jpg", **shared, "frame": frame}


def _annotations(keypoints: np.ndarray, poses: np.ndarray | None, first_id: int) -> Iterator[dict[str, Any]]:
    found = ~np.isnan(keypoints[..., 0])
    counts, known, box = found.sum(axis=1), np.nan_to_num(keypoints), np.nan_to_num(boxes.bounds(keypoints))
    columns = {
        "keypoints": np.dstack([known[..., :2], 2 * found]),
        "bbox": np.hstack([box[:, :2], boxes.sizes(box)]),
        "area": boxes.sizes(box).prod(axis=1),
        "score": np.ones(len(found)),
    }
    if keypoints.shape[2] == 3:
        columns |= {"keypoint_scores": known[..., 2], "score": known[..., 2].sum(axis=1) / counts.clip(1)}
    if poses is not None:
        columns["keypoints_3d"] = np.dstack([poses, np.ones(found.shape)])
    rows = [
        np.ascontiguousarray(each.reshape(len(each), -1) if each.ndim > 1 else each, np.float32)
        for each in columns.values()
    ]
    for image_id, (count, *values) in enumerate(zip(counts.tolist(), *rows, strict=True), first_id):
        if count or poses is not None:
            annotation = {"id": image_id, "image_id": image_id, "category_id": 1, "iscrowd": 0, "num_keypoints": count}
            annotation.update(zip(columns, values, strict=True))
            yield annotation
