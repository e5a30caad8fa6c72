"""The subject's box in each frame: found once, stored, and shared by all estimators."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from estimators.detectors import DEFAULT_DETECTOR, Detector, DetectorSpec, find_detector
from pipeline.workspace import Workspace
from pipeline.workspace.dataset import Dataset, Sequence
from pipeline.workspace.inputs import GROUND_TRUTH
from pipeline.workspace.provenance import Provenance
from pipeline.workspace.stamps import FileStamp
from pipeline.workspace.storage import read_array, write_array
from posecore.boxes import person_boxes
from posecore.errors import UserError
from posecore.series import fill_gaps


def choose_detector(dataset: Dataset, name: str | None, weights: Path | None) -> DetectorSpec | None:
    """The detector that the options mean; None where the ground truth gives the boxes."""
    if name != GROUND_TRUTH and (name or not dataset.record.synthetic):
        return find_detector(name or DEFAULT_DETECTOR, weights)
    if weights:
        raise UserError("`--detector gt` takes boxes from the ground truth, so it needs no --detector-weights.")
    return None


class SubjectBoxes:
    def __init__(self, workspace: Workspace, detector: str | None, weights: Path | None, device: str | None) -> None:
        self._workspace, self._device = workspace, device
        self._detector: Detector | None = None
        self._spec = choose_detector(workspace.dataset, detector, weights)
        if self._spec is None:
            self.provenance = Provenance.of("extract", settings={"detector": GROUND_TRUTH})
        else:
            files = {f"detector_{role}": FileStamp.of(path) for role, path in self._spec.files.items()}
            self.provenance = Provenance.of("extract", files=files)
        self.name = self._spec.name if self._spec else GROUND_TRUTH

    def file(self, sequence: Sequence) -> Path:
        return self._workspace.folder / "boxes" / self.provenance.fingerprint / f"{sequence.footage_key}.npy"

    def prepare_for(self, sequences: Iterable[Sequence]) -> None:
        """Load the detector if any of these needs it, so that bad weights stop the command before it starts."""
        if self._spec and not self._detector and not all(self.file(sequence).exists() for sequence in sequences):
            self._detector = self._spec.load(self._device)

    def follow(self, sequence: Sequence, frames: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each frame with the subject's box, which is NaN where the subject is not found."""
        # A hidden marker must not shrink the box.
        truth = person_boxes(fill_gaps(self._workspace.dataset.pixels(sequence), np.full((17, 2), np.nan)))
        if self._spec is None or self.file(sequence).exists():
            yield from zip(frames, truth if self._spec is None else read_array(self.file(sequence)), strict=True)
            return
        from estimators.tracking import follow_subject  # Imports OpenCV, which a plan does without.

        assert self._detector is not None
        found = []
        for image, box in follow_subject(frames, self._detector, sequence.frame_rate, truth):
            found.append(box)
            yield image, box
        write_array(self.file(sequence), np.array(found, np.float32))
