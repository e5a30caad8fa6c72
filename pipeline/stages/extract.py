"""`extract`: run estimators over the videos, decoding each once for all of them."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import estimators
from estimators import Estimator, EstimatorSpec
from pipeline import video
from pipeline.console import complain, count, progress_bar, say
from pipeline.overlay import preview_frame
from pipeline.stages.common import publish, say_accuracy
from pipeline.subject_boxes import SubjectBoxes
from pipeline.workspace import Workspace
from pipeline.workspace.dataset import Sequence
from pipeline.workspace.inputs import Input, InputRecord
from pipeline.workspace.provenance import FileStamp, Provenance
from pipeline.workspace.storage import file_name
from posecore.errors import UserError, listing


@dataclass(frozen=True)
class ExtractOptions:
    models: list[str]
    weights: list[Path] = field(default_factory=list)
    """One file for each model, or one folder for all."""
    names: list[str] = field(default_factory=list)
    detector: str | None = None
    detector_weights: Path | None = None
    fine_tuned: bool = False
    flip: bool = True
    preview: bool = False
    device: str | None = None


@dataclass(frozen=True)
class _Extraction:
    estimator: Estimator
    input: Input
    missing: set[str]
    """The keys of the sequences still to do."""


def extract(workspace: Workspace, options: ExtractOptions) -> None:
    dataset = workspace.fresh_dataset()
    models = _models(workspace, options)
    if without := [sequence.name for sequence in dataset.sequences if sequence.video is None]:
        raise UserError(
            f"The data set has no video for {listing(without, 3)}. Use `liftbench import` for its keypoints."
        )
    files = [spec.weights.file(spec.input_name, given) for spec, given, _ in models]
    subject = SubjectBoxes(workspace, options.detector, options.detector_weights, options.device)
    jobs = [
        _load(workspace, spec, file, name, subject, options)
        for (spec, _, name), file in zip(models, files, strict=True)
    ]
    todo = [each for each in dataset.sequences if options.preview or any(each.key in job.missing for job in jobs)]
    if done := len(dataset.sequences) - len(todo):
        say(f"{count(done, 'sequence')} already done, {len(todo)} to do.")
    subject.prepare_for(todo)
    failed = _extract_all(workspace, todo, jobs, subject, options.preview)
    if failed:
        raise UserError(
            f"{len(failed)} of {count(len(todo), 'video')} failed: {listing(failed)}. The others are kept. "
            "Replace those files, or take them out of the data set, and run `extract` again."
        )
    for job in jobs:
        publish(workspace, job.input)
        say_accuracy(job.input)
    if options.preview:
        say(f"Previews are in {workspace.folder / 'previews'}.")


def _models(workspace: Workspace, options: ExtractOptions) -> list[tuple[EstimatorSpec, Path | None, str]]:
    specs = [estimators.find(name) for name in options.models]
    shared_folder = len(options.weights) == 1 and options.weights[0].is_dir()
    weights: list[Path | None] = [*options.weights] * (len(specs) if shared_folder else 1) or [None] * len(specs)
    names = options.names or [spec.input_name for spec in specs]
    if not specs or len(weights) != len(specs):
        raise UserError("Give --weights a file for each --model, in the same order, or one folder that holds them all.")
    if not len(set(names)) == len(names) == len(specs):
        raise UserError("Each --model needs a name of its own. List each model once, or give --name one for each.")
    for name in names:
        workspace.check_name(name, "extracted")
    return list(zip(specs, weights, names, strict=True))


def _load(
    workspace: Workspace, spec: EstimatorSpec, weights: Path, name: str, subject: SubjectBoxes, options: ExtractOptions
) -> _Extraction:
    estimator = estimators.load(spec.name, weights, options.device, options.flip)
    files = {"weights": FileStamp.of(weights)} | ({"config": FileStamp.of(spec.config)} if spec.config else {})
    settings = {"model": spec.input_name, "flip": options.flip, "boxes": subject.provenance.fingerprint}
    record = InputRecord(
        name=name,
        kind="extracted",
        skeleton=estimator.skeleton,
        channels=3,
        fine_tuned=options.fine_tuned,
        boxes=subject.label,
        origin=f"{spec.input_name} from {files['weights'].label}{'' if options.flip else ', without the flip test'}",
        provenance=Provenance.of("extract", settings=settings, files=files | subject.provenance.files),
    )
    input_ = workspace.new_input(record)
    return _Extraction(estimator, input_, {sequence.key for sequence in input_.missing()})


def _extract_all(
    workspace: Workspace, todo: list[Sequence], jobs: list[_Extraction], subject: SubjectBoxes, preview: bool
) -> list[str]:
    """Return the names of the videos that failed."""
    failed = []
    with progress_bar() as progress:
        task = progress.add_task("", total=sum(sequence.frames for sequence in todo))
        for sequence in todo:
            assert sequence.video is not None
            progress.update(task, description=sequence.name)
            try:
                previews = workspace.folder / "previews" if preview else None
                _extract_one(sequence, jobs, subject, previews, lambda frames: progress.advance(task, frames))
            except UserError as error:
                complain(str(error))
                failed.append(sequence.video.path.name)
                continue
            for job in jobs:  # From the first sequence on, `status` shows how far it got.
                if workspace.input_shelf(job.input.name).current != job.input.folder:
                    publish(workspace, job.input)
    return failed


def _extract_one(
    sequence: Sequence,
    jobs: list[_Extraction],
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
        seen, start = subject.follow(sequence, _frames(sequence)), 0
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


def _frames(sequence: Sequence) -> Iterator[np.ndarray]:
    """Exactly the sequence's frames: surplus video is cut from the end, and a shortfall is an error."""
    assert sequence.video is not None
    path, frames = sequence.video.path, 0
    if sequence.video.has_changed():
        raise UserError(f"{path} was cut or changed after `prepare`. Restore it, or run `liftbench prepare` again.")
    for image in itertools.islice(video.read_frames(path), sequence.frames):
        frames += 1
        yield image
    if frames < sequence.frames:
        raise UserError(f"{path} has {frames} frames, but its ground truth has {sequence.frames}. Copy it again.")
