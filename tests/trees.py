"""Small stand-ins for the data sets' downloads, in their layouts and with their traps, and C3D files."""

import json
import tarfile

import cv2
import ezc3d
import h5py
import numpy as np
from cdflib import cdfwrite
from scipy.io import savemat

from pipeline.datasets import h36m
from posecore.skeletons import H36M
from tests.synthetic import CAMERA, TAKES, motion, render, write_video


def made(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def by_name(joints, names):
    """Human3.6M's joints in another order. A name that is none of theirs gets a point that must not be read."""
    junk = np.full_like(joints[:, 0], 7.0)
    return np.stack([joints[:, H36M.joints.index(name)] if name in H36M.joints else junk for name in names], axis=1)


def sided(side, parts):
    return [f"{side}_{part}" for part in parts.split()]


def pack(archive, root, *folders, prefix=""):
    with tarfile.open(made(archive), "w:gz", compresslevel=1) as tar:
        for folder in folders:
            tar.add(root / folder, prefix + folder)
    return archive


def write_c3d(path, positions, names, rate=50, unit="mm", first_frame=1, residuals=None):
    """`positions` is (frames, markers, 3) in `unit`."""
    content = ezc3d.c3d()
    for name, value in (("RATE", [rate]), ("UNITS", [unit]), ("LABELS", list(names))):
        content["parameters"]["POINT"][name]["value"] = value
    content["header"]["points"]["first_frame"] = first_frame - 1
    content["data"]["points"] = np.array(positions.T, np.float64)
    if residuals is not None:
        content["data"]["meta_points"]["residuals"] = np.array(residuals.T[None], np.float64)
    content.write(str(made(path)))
    return path


# Human3.6M

_LEG, _ARM = "hip knee ankle", "shoulder elbow wrist"
H36M_32 = [
    "pelvis", *sided("right", f"{_LEG} foot toe"), *sided("left", f"{_LEG} foot toe"), "-", "spine", "thorax", "neck",
    "head", "-", *sided("left", f"{_ARM} a b c d"), "-", *sided("right", f"{_ARM} a b c d"),
]  # fmt: skip


def write_cdf(path, values):
    """One record of (frames, values), as the data set has it."""
    file = cdfwrite.CDF(made(path), delete=True)
    layout = {"Variable": "Pose", "Data_Type": file.CDF_FLOAT, "Num_Elements": 1, "Rec_Vary": True, "Compress": 0}
    file.write_var(layout | {"Dim_Sizes": list(values.shape)}, var_data=np.float32(values)[None])
    file.close()
    return path


def write_h36m_take(folder, subject, take, joints):
    values = 1000 * by_name(joints, H36M_32).reshape(len(joints), 96)
    return write_cdf(folder / subject / "MyPoseFeatures/D3_Positions" / f"{take}.cdf", values)


def h36m_motion(subject, frames):
    return motion(frames, seed=frames + len(subject))


def write_h36m_download(folder, takes=TAKES, videos=True):
    """`takes` is {subject: {take: frames}}. The videos show `render`'s figure, and are two frames too long."""
    for subject, lengths in takes.items():
        for take, frames in lengths.items():
            write_h36m_take(folder, subject, take, h36m_motion(subject, frames))
            for other in ("D3_Positions_mono", "D2_Positions"):
                made(folder / subject / "MyPoseFeatures" / other / f"{take}.54138969.cdf").write_text("not read")
            for camera in h36m.cameras(subject) if videos else ():
                path = made(folder / subject / "Videos" / f"{take}.{camera.name}.mp4")
                if (subject, take, camera.name) == ("S11", "Directions", "54138969"):
                    path.write_text("corrupt")
                    continue
                filmed = camera.model_copy(update={"height": 1002})  # Also where the calibration says 1000.
                joints = h36m_motion(subject, frames)
                write_video(path, render(np.concatenate([joints, joints[[-1, -1]]]), filmed), fast=True)
        for name in ("_ALL.54138969.mp4", "_ALL 1.55011271.mp4") if videos else ():
            (folder / subject / "Videos" / name).write_text("has no poses")
    return folder


# MPI-INF-3DHP

MPI_17 = [
    "head", "thorax", *sided("right", _ARM), *sided("left", _ARM), *sided("right", _LEG), *sided("left", _LEG),
    "pelvis", "spine", "neck",
]  # fmt: skip
MPI_28 = [
    "-", "-", "-", "spine", "pelvis", "thorax", "neck", "head", *sided("left", f"clavicle {_ARM} hand"),
    *sided("right", f"clavicle {_ARM} hand"), *sided("left", f"{_LEG} foot toe"), *sided("right", f"{_LEG} foot toe"),
]  # fmt: skip
UNIVERSAL_SCALE = 1.1


def mpi_labels(joints, names, camera=CAMERA):
    seen = camera.world_to_camera(joints)
    labels = {"annot2": camera.project(joints), "annot3": 1000 * seen, "univ_annot3": 1000 * UNIVERSAL_SCALE * seen}
    return {key: by_name(values, names) for key, values in labels.items()}


def write_mpi_annotations(path, labels, valid):
    with h5py.File(made(path), "w", userblock_size=512) as file:  # As MATLAB v7.3 does.
        for key, values in labels.items():
            file.create_dataset(key, data=values[:, None], compression="gzip")
        file["valid_frame"] = np.float64(valid)[:, None]
        file["activity_annotation"] = 1.0 + np.arange(len(valid))[:, None] % 7
    return path


def write_3dhp(folder, frames=20, images=True, training=False):
    """TS1 to TS6, where TSn has `frames` + n frames, of which every third from the second on is valid."""
    for number in range(1, 7):
        home, joints = folder / "mpi_inf_3dhp_test_set" / f"TS{number}", motion(frames + number, number)
        write_mpi_annotations(home / "annot_data.mat", mpi_labels(joints, MPI_17), np.arange(len(joints)) % 3 == 1)
        for index, image in enumerate(render(joints) if images else (), 1):
            cv2.imwrite(str(made(home / "imageSequence" / f"img_{index:06d}.jpg")), image[..., ::-1])
    for number in (1, 2) if training else ():
        write_mpi_training(folder / "S1" / f"Seq{number}" / "annot.mat", motion(frames, 10 + number))
    return folder


def mpi_training_camera(index):
    changes = {"width": 2048, "height": 2048, "focal_length": (1490 + index, 1500), "center": (1024, 1030)}
    return CAMERA.model_copy(update=changes | {"translation": (index / 10, 0.9, 4)})


def write_mpi_training(path, joints):
    cells = {key: np.empty((14, 1), object) for key in ("annot2", "annot3", "univ_annot3")}
    for index in range(14):
        for key, values in mpi_labels(joints, MPI_28, mpi_training_camera(index)).items():
            cells[key][index, 0] = values.reshape(len(joints), -1)
    savemat(made(path), cells, do_compression=True)
    return path


# ASPset-510

ASPSET_17 = [
    *sided("right", "ankle knee hip wrist elbow shoulder"), *sided("left", "ankle knee hip wrist elbow shoulder"),
    "head", "neck", "thorax", "spine", "pelvis",
]  # fmt: skip
ASPSET_CLIPS = [("04ac", "0026", "train", "all"), ("1e28", "0001", "val", "all"), ("0012", "0091", "test", "mid")]


def aspset_camera(view):
    return CAMERA.model_copy(update={"translation": ({"left": 0, "mid": 0.1, "right": 0.2}[view], 0.9, 4)})


def write_aspset(folder, frames=12, videos=True):
    """The videos have `CAMERA`'s size, not 3840x2160. The world is the left camera's space, so Y points down."""
    made(folder / "splits.csv").write_text("".join(",".join(clip) + "\n" for clip in ASPSET_CLIPS))
    for seed, (subject, clip, split, available) in enumerate(ASPSET_CLIPS):
        half, joints = folder / ("test" if split == "test" else "trainval"), motion(frames, seed)
        world = 1000 * CAMERA.world_to_camera(joints)
        write_c3d(half / f"joints_3d/{subject}/{subject}-{clip}.c3d", by_name(world, ASPSET_17), ASPSET_17)
        for view in ("left", "mid", "right") if available == "all" else (available,):
            pose = np.eye(4)
            pose[0, 3] = 1000 * aspset_camera(view).translation[0]
            matrices = {
                "intrinsic_matrix": [400, 0, 80, 0, 0, 400, 120, 0, 0, 0, 1, 0],
                "extrinsic_matrix": [*pose.flat],
            }
            made(half / f"cameras/{subject}/{subject}-{view}.json").write_text(json.dumps(matrices))
            if videos:
                path = made(half / f"videos/{subject}/{subject}-{clip}-{view}.mkv")
                write_video(path, render(joints, aspset_camera(view)), fast=True)
    return folder
