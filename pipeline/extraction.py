"""Running estimators over one video, which is decoded once for all of them."""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from estimators import Estimator
from pipeline.footage import sequence_frames
from pipeline.media import video
from pipeline.media.overlay import preview_frame
from pipeline.media.prefetch import map_ahead
from pipeline.subject_boxes import SubjectBoxes
from pipeline.workspace.dataset import Sequence
from pipeline.workspace.inputs import Input
from pipeline.workspace.speed import Speed, write_speed
from pipeline.workspace.storage import file_name
from posecore.devices import keep_freed_memory


@dataclass(frozen=True)
class Extraction:
    estimator: Estimator
    input: Input
    missing: set[str]
    """The keys of the sequences still to do."""


def extract_sequence(
    sequence: Sequence,
    jobs: list[Extraction],
    subject: SubjectBoxes,
    previews: Path | None,
    advance: Callable[[int], None],
) -> None:
    running = [job for job in jobs if sequence.key in job.missing]
    results = {
        job.input: np.empty((sequence.frames, len(job.estimator.skeleton), 3), np.float32)
        if job in running
        else job.input.read(sequence)
        for job in jobs
    }
    for job in running:  # By the data set, not by what is left, so that a resumed extraction gives the same numbers.
        job.estimator.expect(sum(each.frames for each in job.input.dataset.sequences))

    def estimate(batch: Batch) -> tuple[Batch, list[float]]:
        times = [time.perf_counter()]
        for job in running:
            results[job.input][batch.span] = job.estimator.estimate(batch.images, batch.boxes)
            times.append(time.perf_counter())
        return batch, np.diff(times).tolist()

    keep_freed_memory()
    seconds, began = np.zeros(len(running)), time.perf_counter()
    with ExitStack() as stack:
        paths = [previews / file_name(job.input.name) / f"{file_name(sequence.name)}.mp4" for job in jobs if previews]
        writers = [stack.enter_context(video.video_writer(path, sequence.frame_rate)) for path in paths]
        seen = subject.follow(sequence, sequence_frames(sequence))
        batches = batches_of(seen, max(job.estimator.batch_size for job in jobs))
        for batch, taken in map_ahead(estimate, batches, min(job.estimator.concurrency for job in jobs)):
            for job, append in zip(jobs, writers, strict=False):
                for image, box, found in zip(batch.images, batch.boxes, results[job.input][batch.span], strict=True):
                    append(preview_frame(image, box, found, job.estimator.skeleton))
            seconds += taken
            advance(len(batch.images))
    seconds /= max(1, seconds.sum() / (time.perf_counter() - began))  # Batches that overlap share their time.
    for job, own in zip(running, seconds, strict=True):
        write_speed(job.input, sequence, Speed(frames=sequence.frames, seconds=own, device=job.estimator.device_name))
        job.input.write(sequence, results[job.input])


class Batch(NamedTuple):
    span: slice
    images: list[np.ndarray]
    boxes: np.ndarray


def batches_of(seen: Iterator[tuple[np.ndarray, np.ndarray]], size: int) -> Iterator[Batch]:
    start = 0
    while pairs := list(itertools.islice(seen, size)):
        span = slice(start, start := start + len(pairs))
        yield Batch(span, [image for image, _ in pairs], np.stack([box for _, box in pairs]))
