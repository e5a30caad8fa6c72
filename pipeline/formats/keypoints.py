"""What a reader of another tool's keypoints provides, and the readers by name."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from pipeline.workspace.dataset import Dataset, Sequence
from posecore.registry import Registry
from posecore.skeletons import Skeleton


@dataclass(frozen=True)
class Detections:
    skeleton: Skeleton | None
    """None where the file does not say."""
    sequences: Iterable[tuple[Sequence, np.ndarray]]
    """Each of the data set's sequences with (frames, people, joints, 2 or 3), NaN where nothing was found."""
    follows_subject: bool
    """Whether the file holds only the subject, rather than everyone in the picture."""


@dataclass(frozen=True)
class KeypointFormat:
    name: str
    reader: str
    """ "module:function" of a function (path, data set) -> `Detections`."""
    recognises: Callable[[Path], bool]
    writer: str | None = None
    """ "module:function" of a function (path, input) -> None."""

    def read(self, path: Path, dataset: Dataset) -> Detections:
        return resolve_name(self.reader)(path, dataset)


FORMATS = Registry(
    "format",
    "liftbench.formats",
    [
        KeypointFormat("openpose", "pipeline.formats.openpose:read", Path.is_dir),
        KeypointFormat(
            "videopose3d",
            "pipeline.formats.videopose3d:read",
            lambda path: path.suffix.lower() == ".npz",
            "pipeline.formats.videopose3d:write",
        ),
    ],
)
