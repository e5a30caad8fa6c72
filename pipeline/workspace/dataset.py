"""The data set: its sequences, and their ground truth."""

from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from pipeline.workspace.provenance import FileStamp
from pipeline.workspace.storage import Record, digest, read_array, write_array
from posecore.cameras import Camera
from posecore.errors import UserError
from posecore.series import fill_gaps
from posecore.skeletons import H36M

Split = Literal["train", "test"]


class Sequence(Record):
    """A take seen by one camera. Frame i is the video's frame i."""

    subject: str
    take: str
    action: str
    split: Split
    camera: Camera
    frame_rate: float
    frames: int
    motion: str
    """The fingerprint of the world joints, (frames, 17, 3) in metres."""
    video: FileStamp | None = None
    """A video file, or a folder of numbered images."""
    target: str | None = None
    """The fingerprint of other world joints to train on and score against, where the data set's protocol has them."""
    times: str | None = None
    """The fingerprint of each frame's time in seconds, where the frame rate varies."""
    scored_every: int = 1
    """The protocol scores frame 0 and every so many from there."""
    displaced: bool = False
    """The ground truth is right in shape, but does not lie on the person in the video."""
    stretch: tuple[float, float] = (1, 1)
    """The factors from the video's stored pixels to the square ones of `camera`, in which all keypoints are kept."""
    mirrored: bool = False
    """The video's display matrix mirrors it. Keypoints from a release that ignored this have another key."""

    @property
    def name(self) -> str:
        return f"{self.subject}/{self.take}/{self.camera.name}"

    @cached_property
    def key(self) -> str:
        """Names this sequence's keypoints. Split and action are left out, so changing them keeps the work."""
        video = self.video and self.video.sha256
        rare = self.model_dump(include={"stretch", "mirrored"}, exclude_defaults=True)
        return digest(self.name, self.camera.model_dump(), self.frame_rate, self.motion, video, *rare.items())

    @property
    def is_stretched(self) -> bool:
        return self.stretch != (1, 1)

    @property
    def fingerprint_parts(self) -> tuple[object, ...]:
        """All that a score depends on."""
        rare = self.model_dump(include={"target", "times", "scored_every"}, exclude_defaults=True)
        return self.key, self.action, self.split, *rare.items()


class DatasetRecord(Record):
    name: str
    kind: str
    synthetic: bool = False
    """The procedural studio, on which a family's bare name means its miniature."""
    licensed: bool = Field(default_factory=lambda fields: fields.get("kind") == "h36m")
    """Its frames may not be passed on, so no report shows them."""
    notes: list[str] = Field(default_factory=list)
    """Sentences that a reader of the results must know."""
    sources: list[FileStamp]
    sequences: list[Sequence]


class Dataset:
    def __init__(self, record: DatasetRecord, motion_folder: Path) -> None:
        self.record = record
        self.name, self.sequences = record.name, record.sequences
        self._motion_folder = motion_folder

    @cached_property
    def fingerprint(self) -> str:
        return digest([sequence.fingerprint_parts for sequence in self.sequences])

    def split(self, split: Split) -> list[Sequence]:
        return [sequence for sequence in self.sequences if sequence.split == split]

    def subjects(self, split: Split) -> list[str]:
        return list(dict.fromkeys(sequence.subject for sequence in self.split(split)))

    def require(self, split: Split, purpose: str) -> None:
        if not self.split(split):
            raise UserError(
                f"The data set '{self.name}' has no {split} split, which {purpose} needs. "
                f"Run `liftbench prepare` again with {split} subjects."
            )

    def model_name(self, name: str, miniatures: Collection[str]) -> str:
        """What a model's name means here, given the names that exist."""
        miniature = f"{name.lower()}-mini"
        return miniature if self.record.synthetic and miniature in miniatures else name

    def motion_file(self, sequence: Sequence) -> Path:
        return self._array_file(sequence.motion)

    def _array_file(self, fingerprint: str) -> Path:
        return self._motion_folder / f"{fingerprint}.npy"

    def store(self, motions: Mapping[str, np.ndarray]) -> None:
        """Write those of `motions`, by fingerprint, that the sequences use and the workspace lacks."""
        for fingerprint in {name for each in self.sequences for name in (each.motion, each.target, each.times) if name}:
            if not self._array_file(fingerprint).exists():
                write_array(self._array_file(fingerprint), motions[fingerprint])

    def joints(self, sequence: Sequence) -> np.ndarray:
        """Camera-space joints, (frames, 17, 3) in metres; NaN where a marker was hidden."""
        return sequence.camera.world_to_camera(read_array(self.motion_file(sequence)))

    def poses(self, sequence: Sequence) -> np.ndarray:
        """What lifters predict: the joints measured from the pelvis. NaN where the data set has no valid label."""
        joints = sequence.camera.world_to_camera(self._target(sequence))
        return joints - joints[:, :1]

    def _target(self, sequence: Sequence) -> np.ndarray:
        return read_array(self._array_file(sequence.target or sequence.motion))

    def times(self, sequence: Sequence) -> np.ndarray:
        """Each frame's seconds from the first."""
        if sequence.times:
            return read_array(self._array_file(sequence.times))
        return np.arange(sequence.frames) / sequence.frame_rate

    def scored(self, sequence: Sequence) -> np.ndarray:
        """Which frames count in a score. The others are still there, as a lifter's context."""
        return has_ground_truth(self._target(sequence)) & (np.arange(sequence.frames) % sequence.scored_every == 0)

    def pixels(self, sequence: Sequence) -> np.ndarray:
        """The projected ground truth, (frames, 17, 2)."""
        return sequence.camera.camera_to_pixels(self.joints(sequence))

    def labelled_pixels(self, sequence: Sequence) -> np.ndarray:
        """What to measure detections against: `pixels`, but NaN in frames that are unscored or displaced."""
        pixels = self.pixels(sequence)
        if sequence.displaced or sequence.target or sequence.scored_every > 1:
            pixels[~self.scored(sequence) | sequence.displaced] = np.nan
        return pixels

    def filled(self, pixels: np.ndarray, sequence: Sequence) -> np.ndarray:
        """Fill the gaps of (frames, 17, 2 * members) pixels, so that missing a frame never helps an input."""
        fallback = np.zeros(pixels.shape[1:], pixels.dtype)
        if np.isnan(pixels).all(axis=0).any():
            fallback[:] = np.tile(sequence.camera.screen_to_pixels(self._mean_training_pose), pixels.shape[-1] // 2)
        return fill_gaps(pixels, fallback)

    @cached_property
    def _mean_training_pose(self) -> np.ndarray:
        """In screen units, and the same for every input. Without training frames it is the picture's centre."""
        total, frames = np.zeros((len(H36M), 2)), 0
        for sequence in self.split("train"):
            screen = sequence.camera.pixels_to_screen(self.pixels(sequence))
            screen = screen[has_ground_truth(screen)]
            total, frames = total + screen.sum(axis=0, dtype=np.float64), frames + len(screen)
        return total / max(frames, 1)


def has_ground_truth(joints: np.ndarray) -> np.ndarray:
    """Which frames of (frames, 17, ...) have every joint. Only those are trained on and scored."""
    return ~np.isnan(joints).any(axis=(1, 2))
