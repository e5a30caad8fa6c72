"""`prepare`: register the data set."""

from collections.abc import Collection
from dataclasses import fields

from pipeline.console import count, progress_bar, say
from pipeline.datasets import DATASETS, Draft, Request
from pipeline.workspace import Workspace
from pipeline.workspace.dataset import Dataset, DatasetRecord, Sequence
from pipeline.workspace.provenance import FileStamp
from posecore.errors import UserError, listing, unknown_name


def prepare(
    workspace: Workspace, kind: str, request: Request, subjects: Collection[str] = (), actions: Collection[str] = ()
) -> None:
    reader = DATASETS[kind]
    for option in fields(request):
        if option.name not in reader.options and getattr(request, option.name) not in (option.default, []):
            given = "path" if option.name == "path" else f"--{option.name.replace('_', '-')}"
            raise UserError(f"`prepare {reader.name}` takes no {given}. See `liftbench prepare --help`.")
    draft = reader.read(request)
    sequences = _chosen(_chosen(draft.sequences, "subject", subjects), "action", actions)
    sources = [FileStamp.of(path) for path in dict.fromkeys(draft.sources)]
    if draft.drawings:
        with progress_bar() as progress:
            sequences = [_filmed(workspace, each, draft) for each in progress.track(sequences, description="Rendering")]
    record = DatasetRecord(
        name=draft.name, kind=reader.name, synthetic=draft.synthetic, sources=sources, sequences=sequences
    )
    workspace.set_dataset(record, draft.motions)
    for line in (*draft.notices, *describe(workspace.dataset)):
        say(line)
    if affected := [each.name for each in workspace.inputs() if workspace.input_problem(each)]:
        say(f"Kept, but not up to date with this data set: {listing(affected, 12)}. See `liftbench status`.")


def _filmed(workspace: Workspace, sequence: Sequence, draft: Draft) -> Sequence:
    from pipeline.video import video_writer  # `status` needs this module, but no video library.

    path = workspace.folder / "videos" / f"{sequence.key}.mp4"
    if not path.exists():
        with video_writer(path, sequence.frame_rate) as append:
            for image in draft.drawings[sequence.key]():
                append(image)
    return Sequence.model_validate(sequence.model_dump() | {"video": FileStamp.of(path)})


def _chosen(sequences: list[Sequence], attribute: str, wanted: Collection[str]) -> list[Sequence]:
    known = {getattr(sequence, attribute).lower(): getattr(sequence, attribute) for sequence in sequences}
    for name in wanted:
        if name.lower() not in known:
            raise unknown_name(attribute, name, known.values())
    keep = {name.lower() for name in wanted} or known.keys()
    return [sequence for sequence in sequences if getattr(sequence, attribute).lower() in keep]


def describe(dataset: Dataset) -> list[str]:
    lines = [f"Data set: {dataset.name}"]
    for split in ("train", "test"):
        sequences = dataset.split(split)
        size = f"{count(len(sequences), 'sequence')}, {count(sum(each.frames for each in sequences), 'frame')}"
        lines.append(
            f"  {split}: {size} of {listing(dataset.subjects(split), 8)}" if sequences else f"  {split}: nothing"
        )
    return lines
