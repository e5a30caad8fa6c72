"""`finetune`: train an estimator on the training subjects' frames, against the projected ground truth."""

import math
import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch

from estimators import EstimatorSpec
from estimators.network import Finetuning
from estimators.samples import Crops
from estimators.topdown import load_network, new_network
from pipeline.console import progress_bar, say
from pipeline.footage import require_videos, sequence_frames
from pipeline.jobs.placement import Placement
from pipeline.stages.extract import ExtractOptions, extract, find_estimator
from pipeline.subject_boxes import choose_detector
from pipeline.training import memory_advice, train_into
from pipeline.workspace import Workspace
from pipeline.workspace.dataset import Dataset, Sequence, has_ground_truth
from pipeline.workspace.provenance import FileStamp, Provenance
from pipeline.workspace.runs import TrainingFolder
from posecore.checkpoints import save_tensors
from posecore.errors import UserError, check_range
from posecore.files import whole_file
from posecore.schedule import Schedule

FRAME_LIMIT = 50_000
"""Beyond this many training frames, every n-th is used: neighbours teach little, and all are held in memory."""
_SCHEDULE = Schedule(
    epochs=5, batch_size=32, learning_rate=1e-4, weight_decay=0.01, warmup=0.05, clip_norm=1.0, noise=1.0
)
_RATE_FROM_SCRATCH = 4e-3


@dataclass(frozen=True)
class FinetuneOptions:
    model: str
    weights: Path | None
    from_scratch: bool
    schedule: dict[str, float | None]
    seed: int
    out: Path | None
    extraction: ExtractOptions


def finetune(workspace: Workspace, options: FinetuneOptions) -> None:
    check_range("--seed", options.seed, 0, 2**63 - 1)
    dataset = workspace.fresh_dataset()
    dataset.require("train", "fine-tuning")
    require_videos(dataset.sequences)
    spec = find_estimator(dataset, options.model, options.weights is not None)
    if spec.network is None:
        raise UserError(f"{spec.input_name} cannot be trained here. Choose a ViTPose, PCT, MogaNet, TransPose or CPN.")
    if options.from_scratch and options.weights:
        raise UserError("--from-scratch and --weights both say where to start. Give one of them.")
    schedule = _SCHEDULE.adjusted(learning_rate=_RATE_FROM_SCRATCH if options.from_scratch else None).adjusted(
        **options.schedule
    )
    extraction = replace(
        options.extraction, models=[spec.name], names=options.extraction.names or [f"{spec.name}-finetuned"]
    )
    if options.out is None:  # Better now than after the training.
        workspace.check_name(",".join(extraction.names), "extracted")
        choose_detector(dataset, extraction.detector, extraction.detector_weights)
    start = None if options.from_scratch else FileStamp.of(spec.weights.file(spec.name, options.weights))
    settings = {
        "schedule": asdict(schedule),
        "seed": options.seed,
        "sequences": [each.key for each in dataset.split("train")],
    }
    folder = workspace.finetuning(
        spec.name, Provenance.of("finetune", settings=settings, files={"start": start} if start else {})
    )
    device = Placement.of(extraction.device).devices[0]
    with workspace.lock(workspace.key(folder.folder), f"fine-tuning {spec.name}"):
        folder.tidy()
        if not folder.weights.exists():
            workspace.begin_writing()
            _train(dataset, spec, start, schedule, options.seed, device, folder)
    say(f"{spec.name}, fine-tuned on {dataset.name}: weights in {options.out or folder.weights}")
    if options.out:
        with whole_file(options.out) as scratch:
            shutil.copyfile(folder.weights, scratch)
    else:
        extract(workspace, replace(extraction, weights=[folder.weights]))


def _train(
    dataset: Dataset,
    spec: EstimatorSpec,
    start: FileStamp | None,
    schedule: Schedule,
    seed: int,
    device: torch.device,
    folder: TrainingFolder,
) -> None:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network, before = load_network(spec, start.path, to_train=True) if start else (new_network(spec), None)
    seen_before = before.training_subjects if before and before.training_data == dataset.name else []
    label = Finetuning(
        model=spec.name,
        details=network.details,
        training_data=dataset.name,
        training_subjects=list(dict.fromkeys(seen_before + dataset.subjects("train"))),
        source=f"liftbench finetune, from {start.label if start else 'scratch'}",
        licence=f"that of the training data{f', and {spec.weights.licence}' if start else ''}",
    )

    def save(path: Path) -> None:
        save_tensors(network.state_dict(), path, label)

    sequences = dataset.split("train")
    stride = math.ceil(sum(each.frames for each in sequences) / FRAME_LIMIT)
    with progress_bar() as progress, memory_advice(device):
        reading = progress.track(sequences, description="Reading the training videos")
        data = Crops(
            (person for each in reading for person in _people(dataset, each, stride)), network, device, spec.mirrors
        )
        task = progress.add_task(f"Training {spec.name}", total=schedule.total_steps(len(data)))
        train_into(folder, network, data, schedule, seed, save, lambda done: progress.update(task, completed=done))


def _people(dataset: Dataset, sequence: Sequence, stride: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    truth = dataset.pixels(sequence)
    wanted = has_ground_truth(truth) & (np.arange(len(truth)) % stride == 0)
    return (
        (image, joints) for image, joints, keep in zip(sequence_frames(sequence), truth, wanted, strict=True) if keep
    )
