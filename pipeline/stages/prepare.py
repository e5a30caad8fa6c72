"""`prepare`: register the data set."""

import os
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import TypeVar

from pipeline.console import complain, count, progress_bar, say
from pipeline.datasets import DATASETS, Draft, Request, Task, chosen
from pipeline.workspace import Workspace
from pipeline.workspace.dataset import Dataset, DatasetRecord, Sequence
from pipeline.workspace.provenance import FileStamp
from pipeline.workspace.storage import file_name
from posecore.errors import UserError, listing

_Result = TypeVar("_Result")
Stamper = Callable[[Path], FileStamp]


def prepare(
    workspace: Workspace, kind: str, request: Request, subjects: Collection[str] = (), actions: Collection[str] = ()
) -> None:
    reader = DATASETS[kind]
    for option in fields(request):
        if option.name not in reader.options and getattr(request, option.name) not in (option.default, []):
            given = "path" if option.name == "path" else f"--{option.name.replace('_', '-')}"
            raise UserError(f"`prepare {reader.name}` takes no {given}. See `liftbench prepare --help`.")
    draft = reader.read(Task(**vars(request), unpack_folder=workspace.folder / "unpacked", subjects=subjects))
    sequences, stamp = _chosen(_chosen(draft.sequences, "subject", subjects), "action", actions), _stamper(workspace)
    if draft.drawings:
        with progress_bar() as progress:
            sequences = [_filmed(workspace, each, draft) for each in progress.track(sequences, description="Rendering")]
    elif draft.videos and not request.no_video:
        sequences = _with_videos(sequences, draft, stamp)
    record = DatasetRecord(
        name=draft.name,
        kind=reader.name,
        synthetic=draft.synthetic,
        licensed=draft.licensed,
        notes=[*draft.notes, *_displacement_note(sequences)],
        sources=[stamp(path) for path in dict.fromkeys(draft.sources)],
        sequences=sequences,
    )
    workspace.set_dataset(record, draft.motions)
    for line in (*draft.notices, *record.notes, *describe(workspace.dataset)):
        say(line)
    if draft.videos and not request.no_video:
        _write_overlays(workspace, draft.is_users_own)
    if affected := [each.name for each in workspace.inputs() if workspace.input_problem(each)]:
        say(f"Kept, but not up to date with this data set: {listing(affected, 12)}. See `liftbench status`.")


def _stamper(workspace: Workspace) -> Stamper:
    """Stamps files, without reading again those that the last `prepare` read: they can be tens of gigabytes."""
    known: dict[Path, FileStamp] = {}
    with suppress(UserError):  # There may be no data set yet, or a damaged one that this replaces.
        known = {each.video.path: each.video for each in workspace.dataset.sequences if each.video}

    def stamp(path: Path) -> FileStamp:
        earlier, status = known.get(path.parent.resolve() / path.name), path.stat()
        is_same = earlier and (earlier.size, earlier.modified) == (status.st_size, status.st_mtime_ns)
        return earlier if earlier and is_same else FileStamp.of(path)

    return stamp


def _for_each(work: Callable[[Sequence], _Result], sequences: list[Sequence], description: str) -> list[_Result | None]:
    """Work on several sequences at once. One with a bad file is reported and gives None, and the rest go on."""
    problems = []

    def attempt(sequence: Sequence) -> _Result | None:
        try:
            return work(sequence)
        except UserError as error:
            problems.append(str(error))
            return None

    pool = ThreadPoolExecutor(min(8, os.cpu_count() or 1))
    try:
        with progress_bar() as progress:
            results = list(progress.track(pool.map(attempt, sequences), len(sequences), description=description))
    finally:
        pool.shutdown(cancel_futures=True)
    if problems:
        complain(listing(sorted(problems), 20, "\n"))
    return results


def _with_videos(sequences: list[Sequence], draft: Draft, stamp: Stamper) -> list[Sequence]:
    from pipeline.datasets.videos import checked_stamp

    def stamped(sequence: Sequence) -> FileStamp | None:
        if (path := draft.videos.get(sequence.key)) is None:
            return None
        return stamp(path) if draft.is_users_own else checked_stamp(path, sequence, stamp)

    stamps = _for_each(stamped, sequences, "Checking the videos")
    if without := [sequence.name for sequence, video in zip(sequences, stamps, strict=True) if video is None]:
        draft.notices.append(
            f"No usable video for {count(len(without), 'sequence')}: {listing(without)}. `import` works without; for "
            "`extract`, add the files and run `prepare` again, or leave them out with --subjects or --actions."
        )
    return [_with_video(sequence, video) for sequence, video in zip(sequences, stamps, strict=True)]


def _with_video(sequence: Sequence, video: FileStamp | None) -> Sequence:
    return Sequence.model_validate(sequence.model_dump() | {"video": video})  # A copy would keep the cached key.


def _write_overlays(workspace: Workspace, of_every_take: bool) -> None:
    from pipeline.datasets.videos import write_overlay

    folder, shown = workspace.folder / "overlays", [each for each in workspace.dataset.sequences if each.video]
    if not of_every_take:
        shown = list(
            {(each.split, each.camera.name, each.camera.width): each for each in shown if not each.displaced}.values()
        )
    if shown:
        dataset = workspace.dataset
        _for_each(lambda each: write_overlay(folder / f"{file_name(each.name)}.jpg", dataset, each), shown, "Drawing")
        say(f"Look at the pictures in {folder}: the skeleton must lie on the person, with the left side in blue.")


def _displacement_note(sequences: Iterable[Sequence]) -> list[str]:
    takes = dict.fromkeys(f"{each.subject} {each.take}" for each in sequences if each.displaced)
    note = (
        f"The ground truth of {', '.join(takes)} lies beside the person in the video. These takes are scored in 3D "
        "like any other, since poses are measured from the pelvis, but they are left out of the 2D errors."
    )
    return [note] if takes else []


def _filmed(workspace: Workspace, sequence: Sequence, draft: Draft) -> Sequence:
    from pipeline.media.video import video_writer  # `status` needs this module, but no video library.

    path = workspace.folder / "videos" / f"{sequence.key}.mp4"
    if not path.exists():
        with video_writer(path, sequence.frame_rate) as append:
            for image in draft.drawings[sequence.key]():
                append(image)
    return _with_video(sequence, FileStamp.of(path))


def _chosen(sequences: list[Sequence], attribute: str, wanted: Collection[str]) -> list[Sequence]:
    keep = set(chosen(attribute, (getattr(sequence, attribute) for sequence in sequences), wanted))
    return [sequence for sequence in sequences if getattr(sequence, attribute) in keep]


def describe(dataset: Dataset) -> list[str]:
    lines = [f"Data set: {dataset.name}"]
    for split in ("train", "test"):
        sequences = dataset.split(split)
        size = f"{count(len(sequences), 'sequence')}, {count(sum(each.frames for each in sequences), 'frame')}"
        lines.append(
            f"  {split}: {size} of {listing(dataset.subjects(split), 8)}" if sequences else f"  {split}: nothing"
        )
    return lines
