"""Running estimators over one video, which is decoded once for all of them."""

import itertools
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from estimators import Estimator
from pipeline import video
from pipeline.footage import sequence_frames
from pipeline.overlay import preview_frame
from pipeline.subject_boxes import SubjectBoxes
from pipeline.workspace.dataset import Sequence
from pipeline.workspace.inputs import Input
from pipeline.workspace.storage import file_name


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
    running = [sequence.key in job.missing for job in jobs]
    results = [
        np.empty((sequence.frames, len(job.estimator.skeleton), 3), np.float32) if runs else job.input.read(sequence)
        for job, runs in zip(jobs, running, strict=True)
    ]
    with ExitStack() as stack:
        paths = [previews / file_name(job.input.name) / f"{file_name(sequence.name)}.mp4" for job in jobs if previews]
        writers = [stack.enter_context(video.video_writer(path, sequence.frame_rate)) for path in paths]
        seen, start = subject.follow(sequence, sequence_frames(sequence)), 0
        while batch := list(itertools.islice(seen, max(job.estimator.batch_size for job in jobs))):
            images, boxes = [image for image, _ in batch], np.stack([box for _, box in batch])
            span = slice(start, start := start + len(batch))
            for job, result in itertools.compress(zip(jobs, results, strict=True), running):
                result[span] = job.estimator.estimate(images, boxes)
            for job, result, append in zip(jobs, results, writers, strict=False):
                for image, box, keypoints in zip(images, boxes, result[span], strict=True):
                    append(preview_frame(image, box, keypoints, job.estimator.skeleton))
            advance(len(batch))
    for job, result in itertools.compress(zip(jobs, results, strict=True), running):
        job.input.write(sequence, result)
