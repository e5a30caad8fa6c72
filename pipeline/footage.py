"""The video frames of a data set's sequences."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from pipeline.media import video
from pipeline.media.images import read_images
from pipeline.workspace.dataset import Sequence
from posecore.errors import UserError, listing


def require_videos(sequences: Iterable[Sequence]) -> None:
    if without := [sequence.name for sequence in sequences if sequence.video is None]:
        raise UserError(
            f"The data set has no video for {listing(without, 3)}. Use `liftbench import` for its keypoints."
        )


def sequence_frames(sequence: Sequence) -> Iterator[np.ndarray]:
    """Exactly the sequence's frames: surplus video is cut from the end, and a shortfall is an error."""
    assert sequence.video is not None
    path, frames = sequence.video.path, 0
    if sequence.video.has_changed():
        raise UserError(f"{path} was cut or changed after `prepare`. Restore it, or run `liftbench prepare` again.")
    images = read_images(path) if path.is_dir() else video.read_frames(path)
    for image in itertools.islice(images, sequence.frames):
        frames += 1
        yield image
    if frames < sequence.frames:
        raise UserError(f"{path} has {frames} frames, but its ground truth has {sequence.frames}. Copy it again.")
