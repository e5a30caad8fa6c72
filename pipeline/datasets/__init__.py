"""Readers of data sets: each turns a user's files into sequences with ground truth."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from pipeline.workspace.dataset import Sequence, Split
from pipeline.workspace.storage import digest
from posecore.cameras import Camera
from posecore.errors import check_range, unknown_name
from posecore.registry import Registry


@dataclass(frozen=True)
class Request:
    """What the user asked `prepare` for."""

    path: Path | None = None
    motion: Path | None = None
    test_subjects: Collection[str] = ()
    seed: int | None = None
    people: int | None = None
    frames: int | None = None
    frame_rate: float | None = None
    no_video: bool = False
    download: bool = False

    def __post_init__(self) -> None:
        check_range("--seed", self.seed, 0, 2**63 - 1)
        check_range("--people", self.people, 2, 1000)
        check_range("--frames", self.frames, 1, 100_000)
        check_range("--frame-rate", self.frame_rate, 1, 1000)


@dataclass(frozen=True, kw_only=True)
class Task(Request):
    """A request as a reader gets it."""

    unpack_folder: Path
    """Where archives may be unpacked."""
    subjects: Collection[str] = ()
    """Only these will be kept, so a reader need not open the others' files."""

    def chosen_subjects(self, known: Iterable[str]) -> list[str]:
        return chosen("subject", known, self.subjects)


def chosen(kind: str, known: Iterable[str], wanted: Collection[str]) -> list[str]:
    """Those of `known` that are `wanted` in any letter case; all of them if none is named."""
    names = {name.lower(): name for name in known}
    for name in wanted:
        if name.lower() not in names:
            raise unknown_name(kind, name, names.values())
    return [name for key, name in names.items() if not wanted or key in map(str.lower, wanted)]


@dataclass
class Draft:
    """A data set as its reader builds it up."""

    name: str
    sources: list[Path] = field(default_factory=list)
    """The files that the ground truth came from. A change in one asks for `prepare` again."""
    synthetic: bool = False
    licensed: bool = False
    notes: list[str] = field(default_factory=list)
    """What a reader of the results must know. `notices` are only printed now."""
    videos: dict[str, Path] = field(default_factory=dict)
    """By a sequence's key. They are checked and stamped once it is known which sequences are kept."""
    is_users_own: bool = False
    """The user aligned motion and videos: the reader has checked each video, and each gets an overlay."""
    drawings: dict[str, Callable[[], Iterable[np.ndarray]]] = field(default_factory=dict)
    """By a sequence's key, the frames of a video that is yet to be written."""
    notices: list[str] = field(default_factory=list)
    sequences: list[Sequence] = field(default_factory=list)
    motions: dict[str, np.ndarray] = field(default_factory=dict)
    _spellings: dict[tuple[str, str], str] = field(default_factory=dict)

    def _spelled(self, kind: str, name: str) -> str:
        """The first spelling stands for all: "Walk" and "walk" as two actions would change the mean over actions."""
        tidy = " ".join(name.split())
        return self._spellings.setdefault((kind, tidy.casefold()), tidy)

    def add(
        self,
        subject: str,
        take: str,
        action: str,
        split: Split,
        joints: np.ndarray,
        frame_rate: float,
        cameras: Collection[Camera],
        video: Path | list[Path | None] | None = None,
        *,
        target: np.ndarray | None = None,
        times: np.ndarray | None = None,
        scored_every: int = 1,
        displaced: bool = False,
        stretch: tuple[float, float] = (1, 1),
        mirrored: bool = False,
    ) -> None:
        """Add world `joints` (frames, 17, 3), in metres, as each of `cameras` sees them.

        `video` is one for all cameras, or one for each. The keywords are fields of `Sequence`.
        """
        motion, videos = self._kept(joints), video if isinstance(video, list) else [video] * len(cameras)
        for camera, file in zip(cameras, videos, strict=True):
            sequence = Sequence(
                subject=self._spelled("subject", subject),
                take=take,
                action=self._spelled("action", action),
                split=split,
                camera=camera,
                frame_rate=frame_rate,
                frames=len(joints),
                motion=motion,
                target=None if target is None else self._kept(target),
                times=None if times is None else self._kept(times, np.float64),
                scored_every=scored_every,
                displaced=displaced,
                stretch=stretch,
                mirrored=mirrored,
            )
            self.sequences.append(sequence)
            if file:
                self.videos[sequence.key] = file

    def _kept(self, values: np.ndarray, dtype: type = np.float32) -> str:
        values = np.asfortranarray(values, dtype)
        self.motions[fingerprint := digest(values)] = values
        return fingerprint


@dataclass(frozen=True)
class DatasetKind:
    name: str
    reader: str
    """ "module:function" of a function `Task` -> `Draft`."""
    options: tuple[str, ...] = ("path",)
    """The fields of `Request` that it reads."""

    def read(self, task: Task) -> Draft:
        return resolve_name(self.reader)(task)


DATASETS = Registry(
    "kind of data set",
    "liftbench.datasets",
    [
        DatasetKind("h36m", "pipeline.datasets.h36m:read", ("path", "no_video")),
        DatasetKind("3dhp", "pipeline.datasets.mpi_inf_3dhp:read", ("path", "frame_rate", "no_video")),
        DatasetKind("aspset", "pipeline.datasets.aspset:read", ("path", "download", "no_video")),
        DatasetKind("lab", "pipeline.datasets.lab:read"),
        DatasetKind(
            "studio",
            "pipeline.datasets.studio.reader:read",
            ("motion", "test_subjects", "seed", "people", "frames", "frame_rate", "no_video"),
        ),
    ],
)
