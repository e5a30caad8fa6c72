"""Recorded motion for the studio: a folder with an .npz for each performer."""

import csv
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipeline.formats.containers import read_npz
from pipeline.formats.markers import FARTHEST_MARKER, METRES_PER_UNIT, is_human_thigh, thigh_length
from pipeline.workspace.dataset import has_ground_truth
from posecore.errors import UserError, reading
from posecore.skeletons import H36M, H36M_PARENTS

_KIND = "a performer's motion"
_TEST_SHARE = 0.2
_LIMB_ENDS = H36M.indices(
    [f"{side}_{part}" for side in ("left", "right") for part in ("knee", "ankle", "elbow", "wrist")]
)
Clips = dict[str, np.ndarray]


class Recorded(NamedTuple):
    performers: dict[str, Clips]
    """World joints in metres, by performer and clip."""
    actions: dict[tuple[str, str], str]
    files: list[Path]


def read_folder(folder: Path) -> Recorded:
    files, index = sorted(folder.glob("[!.]*.[nN][pP][zZ]")), folder / "index.csv"
    if not files:
        raise UserError(f"{folder} holds no .npz files. Give a folder with one for each performer, an array a clip.")
    actions = _actions(index) if index.exists() else {}
    return Recorded({file.stem: _clips(file) for file in files}, actions, [*files, index] if actions else files)


def _clips(file: Path) -> Clips:
    with reading(file, _KIND):
        clips = {name: np.array(array, np.float64) for name, array in sorted(read_npz(file, _KIND).items())}
    if not clips:
        raise UserError(f"{file} holds no clips. Remove it, or save an array for each clip in it.")
    for name, joints in clips.items():
        if joints.shape[1:] != (len(H36M), 3) or np.isinf(joints).any() or not has_ground_truth(joints).any():
            raise UserError(f"{file}: '{name}' must hold poses as (frames, 17, 3); its shape is {joints.shape}.")
        length = thigh_length(joints)
        unit = next((metres for metres in METRES_PER_UNIT.values() if is_human_thigh(length * metres)), None)
        if unit is None:
            raise UserError(
                f"{file}: a thigh in '{name}' is {length:.3g} long, which is human in none of m, cm and mm."
            )
        joints *= unit
        for frame, joint, _ in np.argwhere(np.abs(joints) > FARTHEST_MARKER)[:1]:
            raise UserError(
                f"{file}: in '{name}', frame {frame}, {H36M.joints[joint]} is absurdly far away. Make it NaN."
            )
    trunk = np.nanmean(
        np.concatenate([clip[:, H36M.joints.index("thorax")] - clip[:, 0] for clip in clips.values()]), 0
    )
    if np.abs(trunk[:2]).max() > max(3 * trunk[2], 0) and abs(trunk[1]) > 0.15:
        raise UserError(f"{file}: the trunk points along Y. The studio needs Z up: exchange the axes.")
    return clips


def hold_out(folder: Path, performers: dict[str, Clips], seed: int) -> Collection[str]:
    """Choose test performers with about a fifth of the frames. Those who share one body stay on one side."""
    bodies: list[tuple[np.ndarray, list[str]]] = []
    for name, clips in performers.items():
        joints = next(iter(clips.values()))
        bones = joints[:, _LIMB_ENDS] - joints[:, np.array(H36M_PARENTS)[_LIMB_ENDS]]
        lengths = np.nanmedian(np.linalg.norm(bones, axis=-1), axis=0)
        twins = next((names for other, names in bodies if np.abs(other - lengths).max() < 0.002), None)
        if twins is None:
            bodies.append((lengths, [name]))
        else:
            twins.append(name)
    groups = [names for _, names in bodies] if len(bodies) > 1 else [[name] for name in performers]
    if len(groups) < 2:
        raise UserError(f"{folder} has one performer, and a split needs two. Add another .npz file.")
    frames = np.array([sum(len(clip) for name in names for clip in performers[name].values()) for names in groups])
    chosen: list[int] = []
    for index in np.random.default_rng(seed).permutation(len(groups)):
        if frames[chosen].sum() + frames[index] <= _TEST_SHARE * frames.sum():
            chosen.append(index)
    return [name for index in chosen or [int(frames.argmin())] for name in groups[index]]


def _actions(index: Path) -> dict[tuple[str, str], str]:
    """Each clip's action: its description up to the first comma, slash or dash."""
    with reading(index, "an index of clips", 100_000_000):
        lines = index.read_text(encoding="utf-8-sig").splitlines(keepends=True)
        wanted = ("performer", "clip", "description")
        for start, line in enumerate(lines[:50]):
            for separator in ",;\t|":
                header = [cell.strip().lower() for cell in next(csv.reader([line], delimiter=separator), [])]
                if set(wanted) <= set(header):
                    rows = csv.DictReader(lines[start + 1 :], header, restval="", delimiter=separator)
                    cells = ([row[column].strip() for column in wanted] for row in rows)
                    return {
                        (who, clip): re.split(r"[,/\n]|\s[-\u2013\u2014]\s", text)[0].strip().lower()
                        for who, clip, text in cells
                    }
    raise UserError(f"{index} needs the columns performer, clip and description. Add them, or remove the file.")
