import numpy as np
import pytest

import estimators
from estimators.detectors import DetectorSpec
from pipeline.prediction import choice
from posecore.boxes import person_boxes
from posecore.skeletons import H36M
from tests.synthetic import write_video

_BITS, _CELL = 10, 16


class Oracle(estimators.Estimator):
    """Writes videos whose frames show only their number, and answers as their detector and estimator."""

    skeleton, batch_size = H36M, 4

    def video(self, path, pixels, **options):
        """`pixels` are (frames, 17, 2), NaN where nobody is there."""
        self._pixels = pixels
        bits = (np.arange(len(pixels))[:, None] >> np.arange(_BITS)) & 1
        rows = (255 * bits).astype(np.uint8).repeat(_CELL, axis=1)
        return write_video(path, (np.tile(row[:, None], (_CELL, 1, 3)) for row in rows), **options)

    def _joints(self, image):
        return self._pixels[(image[_CELL // 2, _CELL // 2 :: _CELL, 0] > 127) @ (1 << np.arange(_BITS))]

    def detect(self, image):
        found = np.append(person_boxes(self._joints(image)), 0.9)[None]
        return found[np.isfinite(found).all(axis=1)]

    def _estimate(self, images, boxes):
        return np.stack([np.column_stack([self._joints(image), np.ones(17)]) for image in images])


@pytest.fixture
def oracle(monkeypatch):
    """Takes the place of every estimator and detector. `asked` holds the names of those that were loaded."""
    oracle = Oracle()
    oracle.asked = []
    monkeypatch.setattr(estimators, "load", lambda name, *_: oracle.asked.append(name) or oracle)
    monkeypatch.setattr(choice, "find_detector", lambda name, _: DetectorSpec(name, {}))
    monkeypatch.setattr(DetectorSpec, "load", lambda spec, *_: oracle.asked.append(spec.name) or oracle.detect)
    return oracle
