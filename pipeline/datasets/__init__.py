"""Readers of data sets: each turns a user's files into sequences with ground truth."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from pipeline.workspace.dataset import Sequence, Split
from pipeline.workspace.provenance import FileStamp
from pipeline.workspace.storage import digest
from posecore.cameras import Camera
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


@dataclass
class Draft:
    """A data set as its reader builds it up."""

    name: str
    sources: list[Path] = field(default_factory=list)
    """The files that the ground truth came from. A change in one asks for `prepare` again."""
    synthetic: bool = False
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
        video: Path | None = None,
    ) -> None:
        """Add world `joints` (frames, 17, 3), in metres, as each of `cameras` sees them."""
        joints = np.asfortranarray(joints, np.float32)
        motion = digest(joints)
        self.motions[motion] = joints
        self.sequences += [
            Sequence(
                subject=self._spelled("subject", subject),
                take=take,
                action=self._spelled("action", action),
                split=split,
                camera=camera,
                frame_rate=frame_rate,
                frames=len(joints),
                motion=motion,
                video=video and FileStamp.of(video),
            )
            for camera in cameras
        ]


@dataclass(frozen=True)
class DatasetKind:
    name: str
    reader: str
    """ "module:function" of a function `Request` -> `Draft`."""
    options: tuple[str, ...] = ("path",)
    """The fields of `Request` that it reads."""

    def read(self, request: Request) -> Draft:
        return resolve_name(self.reader)(request)


DATASETS = Registry(
    "kind of data set",
    "liftbench.datasets",
    [
        DatasetKind("h36m", "pipeline.datasets.h36m:read"),
        DatasetKind("lab", "pipeline.datasets.lab:read"),
        DatasetKind(
            "studio",
            "pipeline.datasets.studio:read",
            ("motion", "test_subjects", "seed", "people", "frames", "frame_rate", "no_video"),
        ),
    ],
)
