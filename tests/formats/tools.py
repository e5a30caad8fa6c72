"""Files as each tool writes them, made without liftbench's own writers.

A writer takes a path without its ending, a list with each frame's (people, joints, 3), and the joints' names.
"""

import json
import pickle
from collections.abc import Callable
from typing import NamedTuple

import h5py
import numpy as np

from posecore.skeletons import COCO, H36M, LIMB_JOINTS

LIMBS = H36M.indices(LIMB_JOINTS)


def in_skeleton(truth, skeleton):
    """(frames, joints, 3) with the true limb joints, the other joints on the head, and scores of 0.5."""
    points = np.repeat(truth[:, 10:11], len(skeleton), axis=1)
    points[:, skeleton.indices(LIMB_JOINTS)] = truth[:, LIMBS]
    return np.dstack([points, np.full(points.shape[:2], 0.5)]).astype(np.float32)


def _file(stem, ending):
    stem.parent.mkdir(parents=True, exist_ok=True)
    return stem.with_name(stem.name + ending)


def _json(path, content, **options):
    path.write_text(json.dumps(content, **options))
    return path


def _box(person):
    """Its score is that of the person's first joint."""
    return np.array([*person[:, :2].min(axis=0), *person[:, :2].max(axis=0), person[0, 2]], np.float32)


def _padded(frames):
    array = np.full((len(frames), max(map(len, frames)), *frames[0].shape[1:]), np.nan, np.float32)
    for row, people in zip(array, frames, strict=True):
        row[: len(people)] = people
    return array


def _csv(path, header, rows):
    lines = [*header, *(["" if cell != cell else cell for cell in row] for row in rows)]
    path.write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    return path


def openpose(stem, frames, names):
    folder = _file(stem, "_json")
    folder.mkdir()
    for frame, people in enumerate(frames):
        rows = [{"person_id": [-1], "pose_keypoints_2d": each.ravel().tolist()} for each in people]
        _json(folder / f"{stem.name}_{frame:012}_keypoints.json", {"version": 1.3, "people": rows})
    return folder


def _instances(people):
    return [
        {
            "keypoints": each[:, :2].tolist(),
            "keypoint_scores": each[:, 2].tolist(),
            "bbox": [_box(each)[:4].tolist()],
            "bbox_score": float(each[0, 2]),
        }
        for each in people
    ]


def mmpose_demo(stem, frames, names):
    info = [{"frame_id": frame, "instances": _instances(people)} for frame, people in enumerate(frames, 1)]
    content = {"meta_info": {"keypoint_id2name": dict(enumerate(names))}, "instance_info": info}
    return _json(_file(stem.with_name(f"results_{stem.name}"), ".json"), content, indent="\t")


def mmpose_inferencer(stem, frames, names):
    content = [{"frame_id": frame, "instances": _instances(people)} for frame, people in enumerate(frames)]
    return _json(_file(stem, ".json"), content, indent=2)


def mmpose_images(stem, frames, names):
    stem.mkdir(parents=True)
    for frame, people in enumerate(frames, 1):
        _json(stem / f"img_{frame:04}.json", _instances(people))
    return stem


def _results(frames, image_id):
    return [
        {"image_id": image_id(frame), "category_id": 1, "keypoints": each.ravel().tolist(), "score": float(each[0, 2])}
        for frame, people in enumerate(frames)
        for each in people
    ]


def alphapose(stem, frames, names):
    return _json(_file(stem / "alphapose-results", ".json"), _results(frames, "{}.jpg".format))


def coco_results(stem, frames, names):
    return _json(_file(stem, ".json"), _results(frames, int))


def _deeplabcut_table(frames, names):
    array = _padded(frames)
    people = [(f"person{each}",) for each in range(array.shape[1])] if array.shape[1] > 1 else [()]
    columns = [("DLC", *who, name, axis) for who in people for name in names for axis in ("x", "y", "likelihood")]
    return columns, array.reshape(len(array), -1).astype(float)


def deeplabcut(stem, frames, names):
    columns, values = _deeplabcut_table(frames, names)
    levels = ["scorer", *["individuals"] * (len(columns[0]) == 4), "bodyparts", "coords"]
    rows = ([frame, *row] for frame, row in enumerate(values.tolist()))
    return _csv(_file(stem, "DLC_resnet50_gaitJan2shuffle1_9500.csv"), zip(levels, *columns, strict=True), rows)


def deeplabcut_hdf5(stem, frames, names):
    columns, values = _deeplabcut_table(frames, names)
    rows = np.empty(len(values), [("index", "i8"), ("values_block_0", "f8", len(columns))])
    rows["index"], rows["values_block_0"] = range(len(values)), values
    with h5py.File(path := _file(stem, "DLC_resnet50_gaitJan2shuffle1_9500.h5"), "w") as file:
        table = file.create_dataset("df_with_missing/table", data=rows, chunks=True)
        table.attrs["values_block_0_kind"] = np.bytes_(pickle.dumps(columns, 0))
    return path


def table(stem, frames, names):
    header = ["frame", "person", *(f"{name}_{axis}" for name in names for axis in ("x", "y", "score"))]
    rows = ([frame, 0, *each.ravel().tolist()] for frame, people in enumerate(frames) for each in people)
    return _csv(_file(stem, ".csv"), [header], rows)


def detectron(stem, frames, names, size=(160, 240)):
    boxes, keypoints = np.empty((2, len(frames), 2), object)
    for frame, people in enumerate(frames):
        boxes[frame, 0], keypoints[frame, 0] = [], []
        boxes[frame, 1] = np.array([_box(each) for each in people]) if len(people) else []
        keypoints[frame, 1] = np.insert(people, 2, 0, axis=2).transpose(0, 2, 1) if len(people) else []
    metadata = dict(zip("wh", size, strict=True))
    path = _file(stem, ".mp4.npz")
    np.savez_compressed(path, boxes=boxes, segments=[None] * len(frames), keypoints=keypoints, metadata=metadata)
    return path


def pose_sequence(stem, frames, names):
    found = [
        {"frame": frame, "bbox": _box(each), "keypoints": each}
        for frame, people in enumerate(frames)
        for each in people
    ]
    np.save(path := _file(stem, "_pose_sequence.npy"), np.array(found))
    return path


def transpose_sequence(stem, frames, names):
    found = {frame: people if len(people) else None for frame, people in enumerate(frames)}
    np.save(path := _file(stem, "_pose_sequence.npy"), found)
    return path


def custom_set(stem, frames, names, size=(160, 240)):
    video = f"{stem.name}.mp4"
    metadata = {"layout_name": "coco", "video_metadata": {video: dict(zip("wh", size, strict=True))}}
    path = _file(stem.with_name(f"data_2d_custom_{stem.name}"), ".npz")
    np.savez_compressed(path, positions_2d={video: {"custom": [_padded(frames)[:, 0]]}}, metadata=metadata)
    return path


def array(stem, frames, names):
    padded = _padded(frames)
    np.save(path := _file(stem, ".npy"), padded[:, 0] if padded.shape[1] == 1 else padded)
    return path


def arrays(stem, frames, names):
    padded = _padded(frames)
    np.savez(path := _file(stem, ".npz"), keypoints=padded[..., :2], scores=padded[..., 2])
    return path


class Tool(NamedTuple):
    write: Callable
    format: str
    states_skeleton: bool = False
    several_people: bool = True

    @property
    def name(self):
        return self.write.__name__

    def __call__(self, stem, frames):
        return self.write(stem, frames, COCO.joints)


TOOLS = [
    Tool(openpose, "openpose"),
    Tool(mmpose_demo, "mmpose", states_skeleton=True),
    Tool(mmpose_inferencer, "mmpose"),
    Tool(mmpose_images, "mmpose"),
    Tool(alphapose, "alphapose"),
    Tool(coco_results, "coco"),
    Tool(deeplabcut, "deeplabcut", states_skeleton=True),
    Tool(deeplabcut_hdf5, "deeplabcut", states_skeleton=True),
    Tool(table, "csv", states_skeleton=True),
    Tool(detectron, "detectron"),
    Tool(pose_sequence, "2destimatoreval", states_skeleton=True),
    Tool(transpose_sequence, "2destimatoreval", states_skeleton=True),
    Tool(custom_set, "videopose3d", states_skeleton=True, several_people=False),
    Tool(array, "array"),
    Tool(arrays, "array"),
]


def random_frames(counts, seed=0, joints=17):
    """For each frame, that many people somewhere in a 160x240 picture."""
    random = np.random.default_rng(seed)
    return [random.uniform((5, 5, 0), (155, 235, 1), (people, joints, 3)).astype(np.float32) for people in counts]
