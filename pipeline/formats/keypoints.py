"""What a format of another tool's keypoints provides, and the formats by name."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline.formats.containers import Recogniser, npz_with, starts_with
from pipeline.workspace.dataset import Sequence
from posecore.registry import Registry
from posecore.skeletons import Skeleton


@dataclass(frozen=True)
class Detections:
    """The content of a file that is laid out by the data set's takes."""

    skeleton: Skeleton | None
    """None where the file does not say."""
    sequences: Iterable[tuple[Sequence, np.ndarray]]
    """Each of the data set's sequences with (frames, people, joints, 2 or 3), NaN where nothing was found."""
    follows_subject: bool
    """Whether the file holds only the subject, rather than everyone in the picture."""


@dataclass(frozen=True)
class KeypointFormat:
    """Functions are named as "module:function". A format needs `clips`, a `reader`, or both."""

    name: str
    reader: str | None
    """(path, data set) -> `Detections`, or None to have the `clips` matched to the sequences by name."""
    recognises: Recogniser
    """Is given the user's path and, if that is a folder and the format has `clips`, some of the files in it."""
    writer: str | None = None
    """(path, input) -> None."""
    clips: str | None = None
    """(path) -> `Clips`, which need no data set."""
    prediction_writer: str | None = None
    """(path, `Prediction`) -> None."""


def _built_in(
    name: str, module: str, recognises: Recogniser, reader: bool = False, writes: bool = False
) -> KeypointFormat:
    def function(name: str, present: bool = True) -> str | None:
        return f"pipeline.formats.{module}:{name}" if present else None

    return KeypointFormat(
        name,
        function("read", reader),
        recognises,
        function("write", writes),
        function("clips"),
        function("write_prediction", writes),
    )


def _either(*recognisers: Recogniser) -> Recogniser:
    return lambda path: any(recognises(path) for recognises in recognisers)


def _is_videopose3d(entries: set[str]) -> bool:
    return bool(entries & {"positions_2d", "positions_3d"})


def _is_detectron(entries: set[str]) -> bool:
    return entries >= {"boxes", "keypoints", "segments"}


def _is_hdf5(path: Path) -> bool:
    return path.suffix.lower() == ".h5"


_JSON, _TABLE = (".json",), (".csv", ".tsv", ".txt")
_PICKLED = rb"'descr': '\|O'"
_MMPOSE = rb'"(meta_info|instance_info|instances|keypoint_scores)"\s*:'
_NAMED_IMAGE, _ANY_IMAGE, _IMAGE_LIST = rb'"image_id"\s*:\s*"', rb'"image_id"\s*:', rb'"(images|annotations)"\s*:'
_COCO = _ANY_IMAGE + b"|" + _IMAGE_LIST
_BODYPARTS = rb"(?i)\bbodyparts\b"

FORMATS = Registry(
    "format",
    "liftbench.formats",
    [
        _built_in("videopose3d", "videopose3d", npz_with(_is_videopose3d), reader=True, writes=True),
        _built_in("detectron", "detectron", npz_with(_is_detectron)),
        _built_in("2destimatoreval", "estimator_eval", starts_with((".npy",), _PICKLED)),
        _built_in("mmpose", "mmpose", starts_with(_JSON, _MMPOSE, without=_COCO)),
        _built_in("openpose", "openpose", starts_with(_JSON, rb'"people"\s*:')),
        _built_in("alphapose", "coco", starts_with(_JSON, _NAMED_IMAGE, without=_IMAGE_LIST)),
        _built_in(
            "coco",
            "coco",
            _either(starts_with(_JSON, _IMAGE_LIST), starts_with(_JSON, _ANY_IMAGE, without=_NAMED_IMAGE)),
            writes=True,
        ),
        _built_in("deeplabcut", "deeplabcut", _either(starts_with(_TABLE, _BODYPARTS), _is_hdf5)),
        _built_in("csv", "table", starts_with(_TABLE, rb"(?i)\w[_ .]x\b", without=_BODYPARTS), writes=True),
        _built_in(
            "array",
            "arrays",
            _either(
                starts_with((".npy",), rb"NUMPY", without=_PICKLED),
                npz_with(lambda entries: not _is_videopose3d(entries) and not _is_detectron(entries)),
            ),
        ),
    ],
)
