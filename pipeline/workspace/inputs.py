"""Inputs: a named set of 2D keypoints for every sequence."""

import os
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field, JsonValue

from pipeline.workspace.dataset import Dataset, Sequence, Split, has_ground_truth
from pipeline.workspace.provenance import Provenance
from pipeline.workspace.storage import Record, digest, read_array, write_array
from posecore.skeletons import H36M, Skeleton, to_h36m

GROUND_TRUTH = "gt"
InputKind = Literal["projected", "extracted", "imported", "merged"]


class InputRecord(Record):
    name: str
    kind: InputKind
    skeleton: Skeleton
    channels: int
    """2 for x, y; 3 with a score; twice the members for a concatenation."""
    fine_tuned: bool = False
    boxes: str | None = None
    """The detector whose boxes the estimator saw."""
    origin: str
    """One line for people: the weights, the file or the members."""
    fitted: dict[str, JsonValue] = Field(default_factory=dict)
    """What a merge learned from the training frames."""
    provenance: Provenance | None


class Input:
    """One version of an input: a folder with its record and a file for each sequence."""

    def __init__(self, record: InputRecord, folder: Path, dataset: Dataset) -> None:
        self.record, self.folder, self.dataset = record, folder, dataset
        self.name = record.name

    @property
    def has_scores(self) -> bool:
        return self.record.channels == 3

    @property
    def members(self) -> int:
        """How many x, y pairs each joint has."""
        return self.record.channels // 2

    @property
    def fingerprint(self) -> str:
        return digest(self.folder.name, self.dataset.fingerprint)

    def _file(self, sequence: Sequence) -> Path:
        return self.folder / f"{sequence.key}.npy"

    def has(self, sequence: Sequence) -> bool:
        return self._file(sequence).exists()

    def missing(self) -> list[Sequence]:
        present = set(os.listdir(self.folder) if self.folder.is_dir() else ())  # noqa: PTH208 - pathlib is far slower
        return [sequence for sequence in self.dataset.sequences if f"{sequence.key}.npy" not in present]

    def write(self, sequence: Sequence, keypoints: np.ndarray) -> None:
        write_array(self._file(sequence), np.asfortranarray(keypoints, np.float32))

    def read(self, sequence: Sequence) -> np.ndarray:
        """(frames, joints, channels): pixels in the input's own skeleton, NaN where nothing was found."""
        return read_array(self._file(sequence))

    def h36m(self, sequence: Sequence) -> np.ndarray:
        return to_h36m(self.read(sequence), self.record.skeleton)

    def errors_2d(self, split: Split) -> np.ndarray:
        """Each joint's mean distance in pixels from the projected ground truth, with gaps filled.

        Sequences whose ground truth is displaced are left out; with no others, it is NaN.
        """
        totals = self._sums[[each.split == split and not each.displaced for each in self.dataset.sequences]].sum(axis=0)
        return totals[:-2] / (totals[-1] or np.nan)

    def coverage(self, split: Split) -> float:
        """The percentage of joints that were found, in the frames that have ground truth."""
        totals = self._sums[[each.split == split for each in self.dataset.sequences]].sum(axis=0)
        return float(100 * totals[-2] / max(totals[-1], 1))

    @cached_property
    def _sums(self) -> np.ndarray:
        """A row for each sequence: the summed errors of the 17 joints, the summed share found, and the frame count."""
        path = self.folder / f"errors-{self.dataset.fingerprint}.npy"
        if not path.exists():
            write_array(path, np.stack([self._measure(sequence) for sequence in self.dataset.sequences]))
        return read_array(path)

    def _measure(self, sequence: Sequence) -> np.ndarray:
        pixels, truth = self.h36m(sequence)[..., : 2 * self.members], self.dataset.pixels(sequence)
        scored = has_ground_truth(truth) & self.dataset.scored(sequence)
        filled = self.dataset.filled(pixels, sequence)
        distances = np.hypot(filled[..., 0::2] - truth[..., :1], filled[..., 1::2] - truth[..., 1:]).mean(axis=2)
        errors = distances.sum(axis=0, dtype=np.float64, where=scored[:, None])
        return np.append(errors, [share_found(pixels)[scored].sum(), scored.sum()])


class GroundTruth(Input):
    """The projected motion capture, which is computed when it is read."""

    def __init__(self, folder: Path, dataset: Dataset) -> None:
        origin = "the projected ground truth"
        record = InputRecord(
            name=GROUND_TRUTH, kind="projected", skeleton=H36M, channels=2, origin=origin, provenance=None
        )
        super().__init__(record, folder / GROUND_TRUTH, dataset)

    def missing(self) -> list[Sequence]:
        return []

    def read(self, sequence: Sequence) -> np.ndarray:
        return self.dataset.pixels(sequence)

    def errors_2d(self, split: Split) -> np.ndarray:
        return np.zeros(len(H36M))

    def coverage(self, split: Split) -> float:
        return 100.0


def share_found(keypoints: np.ndarray) -> np.ndarray:
    """For each frame of (frames, joints, channels), the share of joints that were found."""
    return 1 - np.isnan(keypoints[..., 0]).mean(axis=1)
