"""Runs: one lifter, trained and scored on one input with one seed."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from pipeline.workspace.provenance import Provenance
from pipeline.workspace.storage import Record, read_array, write_array
from posecore.files import sweep

GIVEN = "given"
"""Stands as the recipe of a run that scored weights without training them."""


class RunRecord(Record):
    lifter: str
    input: str
    recipe: str
    seed: int
    training: str
    """The settings in words. Runs that differ in it never share a column."""
    remark: str = ""
    """What this run's row must say about how it was scored."""
    device: str
    provenance: Provenance


@dataclass(frozen=True)
class TrainingFolder:
    """Where one training keeps its files."""

    folder: Path

    @property
    def weights(self) -> Path:
        return self.folder / "weights.safetensors"

    @property
    def curve(self) -> Path:
        return self.folder / "curve.csv"

    @property
    def state(self) -> Path:
        """Present only while the training is unfinished."""
        return self.folder / "state.safetensors"

    @property
    def last_good(self) -> Path:
        return self.folder / "last-good.safetensors"

    def tidy(self) -> None:
        """Delete what a kill left behind. Only for the holder of this training's lock."""
        sweep(self.folder, only_writer=True)
        if self.weights.exists():
            self.state.unlink(missing_ok=True)


@dataclass(frozen=True)
class Run(TrainingFolder):
    @property
    def record_file(self) -> Path:
        return self.folder / "run.json"

    @property
    def is_done(self) -> bool:
        return self.record_file.exists()

    @cached_property
    def record(self) -> RunRecord:
        return RunRecord.read(self.record_file)

    def errors(self) -> np.ndarray:
        """A row for each test frame, in the data set's order; the columns are `results.scores.FRAME_METRICS`."""
        return read_array(self.folder / "errors.npy")

    def poses(self, mapped: bool = False) -> np.ndarray:
        """The predictions for those frames: (frames, 17, 3), camera space, metres from the pelvis."""
        return read_array(self.folder / "poses.npy", mapped)

    def finish(self, record: RunRecord, poses: np.ndarray, errors: np.ndarray) -> None:
        write_array(self.folder / "poses.npy", poses)
        write_array(self.folder / "errors.npy", errors)
        self.describe(record)  # Last, because it marks the run as done.

    def describe(self, record: RunRecord) -> None:
        record.write(self.record_file)
