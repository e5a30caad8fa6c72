"""The options of `predict`."""

from pathlib import Path
from typing import TypedDict

from posecore.errors import UserError, unknown_name

_MOST_PEOPLE = 100


class PredictOptions(TypedDict, total=False):
    """As on the command line. None is the same as leaving one out."""

    workspace: Path | str | None
    """The study whose recommended input and lifter to use. Without one, the default estimator and shipped lifter."""
    input: str | None
    """One of the workspace's inputs, in place of the recommended one."""
    model: str | None
    weights: Path | str | None
    """The estimator's."""
    detector: str | None
    detector_weights: Path | str | None
    lifter: str | None
    lifter_weights: Path | str | None
    person: int | None
    """Whom to follow, counted from 1 in the order of appearance."""
    keypoints: Path | str | None
    """Another tool's 2D file or folder, to lift in place of running an estimator."""
    format: str | None
    skeleton: str | None
    clip: str | None
    """A part of the video's name, where `keypoints` holds several videos."""
    first_frame: int | None
    frame_rate: float | None
    """Of `keypoints`, where there is no video to tell it."""
    device: str | None


_FOR_KEYPOINTS = ("format", "skeleton", "clip", "first_frame", "frame_rate")
_FOR_VIDEO = ("model", "weights", "detector", "detector_weights")


def check_options(options: PredictOptions) -> None:
    for name in options.keys() - PredictOptions.__annotations__.keys():
        raise unknown_name("option", name, PredictOptions.__annotations__)
    given = {name for name, value in options.items() if value is not None}
    for name in given.intersection(_FOR_VIDEO if "keypoints" in given else ()):
        raise UserError(f"--keypoints are lifted as they are, so {_flag(name)} does not apply. Drop one of them.")
    for name in given.intersection(() if "keypoints" in given else _FOR_KEYPOINTS):
        raise UserError(f"{_flag(name)} describes a file of keypoints. Give --keypoints with it.")
    for name in given.intersection(("model", "weights") if "input" in given else ()):
        raise UserError(f"--input has its own estimator, so {_flag(name)} does not apply. Drop one of them.")
    if (person := options.get("person")) is not None and not 1 <= person <= _MOST_PEOPLE:
        raise UserError(f"--person counts from 1, up to {_MOST_PEOPLE}; {person} is outside that.")
    if (rate := options.get("frame_rate")) is not None and not 1 <= rate <= 2000:
        raise UserError(f"--frame-rate must be between 1 and 2,000 frames a second, not {rate:g}.")


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def as_path(given: Path | str | None) -> Path | None:
    return None if given is None else Path(given).expanduser()
