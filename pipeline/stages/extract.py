"""`extract`: run estimators over the videos."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import estimators
from estimators import ESTIMATORS, Estimator, EstimatorSpec
from pipeline.console import count, say
from pipeline.extraction import Extraction, extract_sequence
from pipeline.footage import require_videos
from pipeline.jobs.board import Do, Job, labels
from pipeline.jobs.options import Slurm
from pipeline.jobs.placement import Placement, run_here, run_in_workers
from pipeline.stages.common import publish, say_accuracy
from pipeline.subject_boxes import SubjectBoxes
from pipeline.workspace import Workspace
from pipeline.workspace.dataset import Dataset, Sequence
from pipeline.workspace.inputs import GROUND_TRUTH, Input, InputRecord
from pipeline.workspace.provenance import FileStamp, Provenance
from pipeline.workspace.storage import digest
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
    """One device, or a comma-separated list with a worker for each. By default every GPU."""
    slurm: Slurm | None = None


def extract(workspace: Workspace, options: ExtractOptions) -> None:
    dataset = workspace.fresh_dataset()
    where = Placement.of(options.device, options.slurm)
    # Where workers do the work, loading here only checks the weights and tells what the inputs will be.
    extractor = _Extractor(workspace, options, str(where.device) if where.is_here else "cpu")
    inputs, todo = extractor.inputs, extractor.todo
    if done := len(dataset.sequences) - len(todo):
        say(f"{count(done, 'sequence')} already done, {len(todo)} to do.")
    jobs = [_job(workspace, key, sequence, inputs) for key, sequence in todo.items()]
    if where.is_here:
        extractor.subject.prepare_for(todo.values())
        failed = run_here(workspace, jobs, extractor.do)
    else:
        del extractor  # The estimators' memory is not needed while this process only watches.
        versions = [workspace.key(each.folder) for each in inputs]
        name = f"extract-{digest(versions, dataset.fingerprint, options.preview)[:10]}"
        failed = run_in_workers(workspace, jobs, partial(_start_extractor, options, versions), where, name)
    if failed:
        raise UserError(
            f"{len(failed)} of {count(len(todo), 'video')} failed, as said above: {labels(failed)}. The others are "
            "kept. Put the cause right, or take those videos out of the data set, and run `extract` again."
        )
    for each in inputs:
        publish(workspace, each)
        say_accuracy(each)
    if options.preview:
        say(f"Previews are in {workspace.folder / 'previews'}.")


class _Extractor:
    """The estimators on one device, and the sequences that they have yet to do."""

    def __init__(self, workspace: Workspace, options: ExtractOptions, device: str) -> None:
        sequences, models = workspace.fresh_dataset().sequences, _models(workspace, options)
        require_videos(sequences)
        files = [spec.weights.file(spec.input_name, given) for spec, given, _ in models]
        self._workspace, self._previews = workspace, workspace.folder / "previews" if options.preview else None
        self.subject = SubjectBoxes(workspace, options.detector, options.detector_weights, device)
        self._extractions = [
            _load(workspace, spec, file, name, self.subject, replace(options, device=device))
            for (spec, _, name), file in zip(models, files, strict=True)
        ]
        self.inputs = [each.input for each in self._extractions]
        # A job is named by its boxes, so that commands with other estimators wait for them and see the same.
        self._sequences = {
            workspace.key(workspace.boxes_file(self.subject.provenance, each)): each for each in sequences
        }
        self.todo = {
            key: sequence
            for key, sequence in self._sequences.items()
            if options.preview or any(sequence.key in each.missing for each in self._extractions)
        }

    def do(self, key: str, advance: Callable[[float], None]) -> None:
        if key not in self._sequences:
            raise UserError("the data set changed after the command began.")
        sequence, frames = self._sequences[key], 0
        extractions = [  # Another command may have done some of it by now.
            replace(each, missing=set() if each.input.has(sequence) else {sequence.key}) for each in self._extractions
        ]

        def on_frames(more: int) -> None:
            nonlocal frames
            frames += more
            advance(frames / sequence.frames)

        if self._previews or any(each.missing for each in extractions):
            self.subject.prepare_for([sequence])
            extract_sequence(sequence, extractions, self.subject, self._previews, on_frames)
        for each in extractions:
            if each.missing:
                self._workspace.note_arithmetic(each.input, each.estimator.arithmetic, each.estimator.device_name)


def _start_extractor(options: ExtractOptions, versions: list[str], workspace: Workspace, device: str) -> Do:
    extractor = _Extractor(workspace, options, device)
    if [workspace.key(each.folder) for each in extractor.inputs] != versions:
        raise UserError("The weights or the data set changed after the command began. Run it again.")
    extractor.subject.prepare_for(extractor.todo.values())
    return extractor.do


def _job(workspace: Workspace, key: str, sequence: Sequence, inputs: list[Input]) -> Job:
    def finish() -> None:  # From the first sequence on, `status` shows how far it got.
        for each in inputs:
            if workspace.input_shelf(each.name).current != each.folder:
                publish(workspace, each)

    return Job(key, sequence.name, sequence.frames, lambda: all(each.has(sequence) for each in inputs), finish)


def find_estimator(dataset: Dataset, name: str, has_weights: bool) -> EstimatorSpec:
    return estimators.find(name if has_weights else dataset.model_name(name, [spec.name for spec in ESTIMATORS]))


def _models(workspace: Workspace, options: ExtractOptions) -> list[tuple[EstimatorSpec, Path | None, str]]:
    specs = [find_estimator(workspace.dataset, name, bool(options.weights)) for name in options.models]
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
) -> Extraction:
    estimator = estimators.load(spec.name, weights, options.device, options.flip)
    files = {"weights": FileStamp.of(weights)} | ({"config": FileStamp.of(spec.config)} if spec.config else {})
    settings = {"model": spec.input_name, "flip": options.flip, "boxes": subject.provenance.fingerprint}
    tuned = _is_fine_tuned(workspace.dataset, estimator, weights, spec)
    # Its training subjects must not turn into test subjects unnoticed, so any change of the data set makes it stale.
    truth = {GROUND_TRUTH: workspace.fresh_input(GROUND_TRUTH).fingerprint} if tuned else {}
    record = InputRecord(
        name=name,
        kind="extracted",
        skeleton=estimator.skeleton,
        channels=3,
        fine_tuned=options.fine_tuned or tuned,
        boxes=subject.label,
        origin=f"{spec.input_name} from {files['weights'].label}{'' if options.flip else ', without the flip test'}",
        provenance=Provenance.of("extract", settings=settings, inputs=truth, files=files | subject.provenance.files),
    )
    input_ = workspace.new_input(record)
    if (begun := workspace.stored_record(input_)) and begun.fine_tuned:  # Resuming without --fine-tuned keeps the mark.
        input_ = workspace.new_input(record.model_copy(update={"fine_tuned": True}))
    return Extraction(estimator, input_, {sequence.key for sequence in input_.missing()})


def _is_fine_tuned(dataset: Dataset, estimator: Estimator, weights: Path, spec: EstimatorSpec) -> bool:
    """All that `finetune` makes is, but for a shipped miniature on people whom it never saw."""
    if estimator.trained_on is None:
        return False
    name, subjects = estimator.trained_on
    seen = set(subjects) & set(dataset.subjects("test")) - set(dataset.subjects("train"))
    if name == dataset.name and seen:
        raise UserError(
            f"{weights} was trained on {listing(sorted(seen))}, now in the test split. Run `finetune` again."
        )
    return name == dataset.name or weights != spec.weights.bundled
