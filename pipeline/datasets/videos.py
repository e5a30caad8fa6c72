"""A data set's footage when it is prepared: checked, stamped, and shown with the ground truth on it."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from pipeline.media import video
from pipeline.media.images import read_image, stamp_images
from pipeline.media.overlay import preview_frame
from pipeline.workspace.dataset import Dataset, Sequence
from pipeline.workspace.provenance import FileStamp
from posecore.cameras import Camera
from posecore.errors import UserError
from posecore.files import whole_file
from posecore.skeletons import H36M

_PADDING = 16
"""Pixels by which a video's size may differ from its calibration's: codecs pad to blocks."""


def check_size(file: Path, width: int, height: int, camera: Camera) -> None:
    def fits(width: int, height: int) -> bool:
        return abs(width - camera.width) <= _PADDING and abs(height - camera.height) <= _PADDING

    if not fits(width, height):
        cause = "they differ by a rotation" if fits(height, width) else "one was scaled or cropped"
        raise UserError(
            f"{file} is {width}x{height}, but {camera.name} is calibrated at {camera.width}x{camera.height}: {cause}. "
            "The calibration must be of upright pictures of the video's size."
        )


def checked_stamp(path: Path, sequence: Sequence, stamp: Callable[[Path], FileStamp]) -> FileStamp:
    """Stamp a video or a folder of images, if it has the sequence's size and at least its frames."""
    if path.is_dir():
        return stamp_images(path, sequence.frames)
    width, height, frames = video.survey(path)
    check_size(path, width, height, sequence.camera)
    if frames < sequence.frames:
        raise UserError(f"{path} has {frames} frames, but its ground truth has {sequence.frames}. Copy it again.")
    return stamp(path)


def write_overlay(path: Path, dataset: Dataset, sequence: Sequence) -> None:
    """Write the first, middle and last frame with ground truth side by side, with the projected joints on them."""
    known = np.flatnonzero(dataset.scored(sequence))
    if not len(known):
        raise UserError(f"{sequence.name} has no frame with all its joints, so it has no overlay.")
    assert sequence.video is not None
    shown, footage = dict.fromkeys(known[[0, len(known) // 2, -1]].tolist()), sequence.video.path
    images = (read_image(footage, at) for at in shown) if footage.is_dir() else video.read_frames_at(footage, shown)
    pixels, no_box = dataset.pixels(sequence), np.full(4, np.nan)
    pictures = [preview_frame(image, no_box, pixels[at], H36M) for at, image in zip(shown, images, strict=True)]
    if len({picture.shape for picture in pictures}) > 1:
        raise UserError(f"The frames of {footage} differ in size. Copy or export it again.")
    with whole_file(path) as scratch:
        scratch.write_bytes(cv2.imencode(".jpg", np.hstack(pictures)[..., ::-1])[1].tobytes())
