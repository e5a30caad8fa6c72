"""`extract`: run estimators over the videos."""

from dataclasses import dataclass, field
from pathlib import Path

import estimators
from estimators import ESTIMATORS, Estimator, EstimatorSpec
from pipeline.console import complain, count, progress_bar, say
from pipeline.extraction import Extraction, extract_sequence
from pipeline.footage import require_videos
from pipeline.jobs.options import Slurm
from pipeline.stages.common import publish, say_accuracy
from pipeline.subject_boxes import SubjectBoxes
from pipeline.workspace import Workspace
from pipeline.workspace.dataset import Dataset, Sequence
from pipeline.workspace.inputs import GROUND_TRUTH, InputRecord
from pipeline.workspace.provenance import FileStamp, Provenance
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
    models = _models(workspace, options)
    require_videos(dataset.sequences)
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
    labels = {GROUND_TRUTH: workspace.fresh_input(GROUND_TRUTH).fingerprint} if tuned else {}
    record = InputRecord(
        name=name,
        kind="extracted",
        skeleton=estimator.skeleton,
        channels=3,
        fine_tuned=options.fine_tuned or tuned,
        boxes=subject.label,
        origin=f"{spec.input_name} from {files['weights'].label}{'' if options.flip else ', without the flip test'}",
        provenance=Provenance.of("extract", settings=settings, inputs=labels, files=files | subject.provenance.files),
    )
    input_ = workspace.new_input(record)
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


def _extract_all(
    workspace: Workspace, todo: list[Sequence], jobs: list[Extraction], subject: SubjectBoxes, preview: bool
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
                extract_sequence(sequence, jobs, subject, previews, lambda frames: progress.advance(task, frames))
            except UserError as error:
                complain(str(error))
                failed.append(sequence.video.path.name)
                continue
            for job in jobs:  # From the first sequence on, `status` shows how far it got.
                if workspace.input_shelf(job.input.name).current != job.input.folder:
                    publish(workspace, job.input)
    return failed
