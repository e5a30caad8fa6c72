"""Several estimators over one video, which is decoded once for all of them."""

import itertools
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from estimators import Estimator
from pipeline.media.prefetch import map_ahead
from posecore.devices import keep_freed_memory


class Batch(NamedTuple):
    images: list[np.ndarray]
    boxes: np.ndarray
    keypoints: list[np.ndarray]
    """Each estimator's."""
    seconds: np.ndarray
    """What each took."""


def estimated(estimators: Sequence[Estimator], seen: Iterator[tuple[np.ndarray, np.ndarray]]) -> Iterator[Batch]:
    """`seen` yields each frame with the person's box."""

    def estimate(pairs: list[tuple[np.ndarray, np.ndarray]]) -> Batch:
        images, boxes = [image for image, _ in pairs], np.stack([box for _, box in pairs])
        keypoints, times = [], [time.perf_counter()]
        for each in estimators:
            keypoints.append(each.estimate(images, boxes))
            times.append(time.perf_counter())
        return Batch(images, boxes, keypoints, np.diff(times))

    keep_freed_memory()
    size = max((each.batch_size for each in estimators), default=1)
    batches = iter(lambda: list(itertools.islice(seen, size)), [])
    return map_ahead(estimate, batches, min((each.concurrency for each in estimators), default=1))
