"""ASPset-510, by Nibali, Millward, He and Morgan (2021): outdoor sports, in the public domain."""

import csv
import re
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, TypeAdapter

from pipeline.console import progress_bar, say
from pipeline.datasets import Draft
from pipeline.datasets.archives import archives_in, folders, unpack
from pipeline.datasets.kinds import AspsetRequest
from pipeline.formats.c3d import read_c3d
from pipeline.formats.markers import is_human_thigh, thigh_length
from posecore.cameras import Camera
from posecore.downloads import Checksum, cache_folder, download
from posecore.errors import UserError, reading

URL = "https://archive.org/download/aspset510"
MD5 = {
    "common-splits": "ca539550f46762741d8239ed4ac16b8e",
    "trainval-cameras": "1dca82253524fa6f379616851c8e9356",
    "trainval-joints_3d": "f848dc688c3d8536063515fff5349b98",
    "test-cameras": "b93bd9d41206172361cec8ae0d3434d5",
    "test-joints_3d": "cc725af311f45d6b203cce05c5b94208",
    "test-videos": "797eca0da0ac76746a8df7beaf8d2ab6",
    "trainval-videos": "917a7b4724d7fb8e1db80783466e339d",
}
"""The archives that are needed, smallest first, with the checksums that the authors publish."""
TEXT_LIMIT = 1_000_000
ACTION = "mixed"
"""The clips have no action labels."""
VIDEO_SIZE = (3840, 2160)
_AS_H36M = [16, 2, 1, 0, 8, 7, 6, 15, 14, 13, 12, 11, 10, 9, 5, 4, 3]
_VIEWS = ("left", "mid", "right")
_MEMBER = re.compile(r"(?<![^/])(splits\.csv|(trainval|test)/(videos|joints_3d|cameras)/\w+/[\w-]+\.(mkv|c3d|json))$")
_NOTE = (
    "ASPset-510 (Nibali, Millward, He and Morgan, 2021; CC0): its test split is scored on every fifth frame, as by its "
    "authors, and its validation clips are trained on. Its head is the top of the scalp, unlike Human3.6M's."
)


class _SplitRow(NamedTuple):
    subject: str
    number: str
    split: Literal["train", "val", "test"]
    camera: Literal["all", "left", "mid", "right"]


class _Matrices(BaseModel):
    intrinsic_matrix: list[float] | list[list[float]]
    extrinsic_matrix: list[float] | list[list[float]]


def archive_name(part: str) -> str:
    return f"aspset510_v1_{part}.tar.gz"


def read(request: AspsetRequest) -> Draft:
    roots = _roots(request)

    def find(relative: str) -> Path | None:
        return next((root / relative for root in roots if (root / relative).is_file()), None)

    def require(relative: str, part: str) -> Path:
        if found := find(relative):
            return found
        raise UserError(
            f"{_home(request)} lacks ASPset-510's {relative}, which is in {archive_name(part)}. "
            f"Add --download to fetch what is missing from {URL}."
        )

    @cache
    def camera(half: str, subject: str, view: str) -> Camera:
        draft.sources.append(require(f"{half}/cameras/{subject}/{subject}-{view}.json", f"{half}-cameras"))
        return _read_camera(draft.sources[-1], view)

    splits = require("splits.csv", "common-splits")
    clips, draft = _read_splits(splits), Draft("ASPset-510", [splits], notes=[_NOTE])
    subjects = request.chosen_subjects(sorted({clip.subject for clip in clips}))
    with progress_bar() as progress:
        for clip in progress.track([each for each in clips if each.subject in subjects], description="Reading"):
            half, stem = "test" if clip.split == "test" else "trainval", f"{clip.subject}/{clip.subject}-{clip.number}"
            views = _VIEWS if clip.camera == "all" else (clip.camera,)
            markers = read_c3d(require(f"{half}/joints_3d/{stem}.c3d", f"{half}-joints_3d"))
            if len(markers.names) != 17 or not is_human_thigh(thigh_length(markers.positions[::10, _AS_H36M])):
                raise UserError(f"{markers.path} does not hold ASPset-510's 17 joints. Download it again.")
            draft.sources.append(markers.path)
            draft.add(
                clip.subject,
                clip.number,
                ACTION,
                "test" if half == "test" else "train",
                markers.positions[:, _AS_H36M],
                markers.frame_rate,
                [camera(half, clip.subject, view) for view in views],
                [find(f"{half}/videos/{stem}-{view}.mkv") for view in views],
                scored_every=5 if half == "test" else 1,
            )
    return draft


def _home(request: AspsetRequest) -> Path:
    return request.path or cache_folder() / "aspset510"


def _roots(request: AspsetRequest) -> list[Path]:
    """The folders that hold the data set between them: those that the user unpacked, and one for each archive."""
    home = _home(request)
    roots = [
        each for each in folders(home, 1) if any((each / name).exists() for name in ("splits.csv", "trainval", "test"))
    ]
    archives = {archive.name: archive for archive in archives_in(home, 1)}
    for part, md5 in MD5.items():
        name, inside = archive_name(part), "splits.csv" if part == "common-splits" else part.replace("-", "/")
        if any((root / inside).exists() for root in roots) or (request.no_video and part.endswith("videos")):
            continue
        if name not in archives and request.download:
            say(f"Fetching {name} into {home}. If it is interrupted, the same command resumes.")
            archives[name] = download(f"{URL}/{name}", Checksum("MD5", md5), home)
        if name in archives:
            roots.append(unpack(archives[name], request.unpack_folder, _MEMBER))
    return roots


def _read_splits(path: Path) -> list[_SplitRow]:
    with reading(path, "ASPset-510's splits.csv (subject, clip, split, camera)", TEXT_LIMIT):
        lines = re.sub(r"[;\t]", ",", path.read_text(encoding="utf-8-sig").lower()).splitlines()
        rows = [cells for row in csv.reader(lines) if (cells := [cell.strip() for cell in row if cell.strip()])]
        for cells in (cells for cells in rows if len(cells) != len(_SplitRow._fields)):
            raise UserError(f"{path}: {cells} is not a subject, clip, split and camera. Restore the original file.")
        clips = TypeAdapter(list[_SplitRow]).validate_python(rows)
    for clip in clips:
        if not re.fullmatch(r"\w{4}", clip.subject, re.ASCII) or not re.fullmatch(r"\d{4}", clip.number):
            raise UserError(
                f"{path} names the subject '{clip.subject}' and the clip '{clip.number}', but each has four "
                "characters, as in 04ac and 0026. A spreadsheet takes them for numbers: restore the original file."
            )
    if not clips or len({clip[:2] for clip in clips}) < len(clips):
        raise UserError(f"{path} must list each clip once. Restore the original file.")
    return clips


def _read_camera(path: Path, name: str) -> Camera:
    with reading(path, "an ASPset-510 camera", TEXT_LIMIT):
        matrices = _Matrices.model_validate_json(path.read_text(encoding="utf-8-sig"))
        lens, pose = np.reshape(matrices.intrinsic_matrix, (3, 4)), np.reshape(matrices.extrinsic_matrix, (4, 4))
        return Camera(
            name=name,
            width=VIDEO_SIZE[0],
            height=VIDEO_SIZE[1],
            rotation=pose[:3, :3].tolist(),
            translation=(pose[:3, 3] / 1000).tolist(),
            focal_length=(lens[0, 0], lens[1, 1]),
            center=(lens[0, 2], lens[1, 2]),
        )
