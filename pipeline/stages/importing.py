"""`import`: take keypoints that another tool made."""

from dataclasses import replace as changed
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from pipeline.console import count, progress_bar, say
from pipeline.formats.clips import Clip
from pipeline.formats.fitting import (
    SWAPS,
    Sample,
    first_number,
    in_pixels_of,
    in_square_pixels,
    is_elsewhere,
    subject_keypoints,
    swapped_order,
)
from pipeline.formats.keypoints import Detections, KeypointFormat
from pipeline.formats.matching import match_sequences
from pipeline.formats.sources import check_first_frame, check_pixels, choose_skeleton, find_format, open_clips
from pipeline.stages.common import publish, say_accuracy
from pipeline.workspace import Workspace
from pipeline.workspace.dataset import Dataset, Sequence
from pipeline.workspace.inputs import InputRecord
from pipeline.workspace.provenance import Provenance
from pipeline.workspace.storage import digest
from posecore.errors import UserError, listing, unknown_name
from posecore.skeletons import SKELETONS, Skeleton


def import_keypoints(
    workspace: Workspace,
    path: Path,
    name: str,
    format_name: str | None = None,
    skeleton_name: str | None = None,
    fine_tuned: bool = False,
    replace: bool = False,
    first_frame: int | None = None,
    swap: str | None = None,
) -> None:
    """Store the subject's keypoints as the input `name`. The same keypoints under the same name change nothing."""
    dataset = workspace.fresh_dataset()
    if swap is not None and swap not in SWAPS:
        raise unknown_name("--swap", swap, SWAPS)
    file_format = find_format(path, format_name)
    workspace.check_name(name, "imported")
    clips = _read(path, file_format, dataset, skeleton_name)
    skeleton = choose_skeleton(path, clips, skeleton_name)
    clips = [
        _checked(in_square_pixels(clip, skeleton, dataset, each), each, first_frame)
        for clip, each in zip(clips, dataset.sequences, strict=True)
    ]
    sample = Sample(path, dataset, clips)
    first = sample.first_frame(skeleton)
    sample.check_layout(skeleton, first, swap)
    remarks = _frame_remarks(dataset, clips, first)
    del sample  # So that each clip's memory is freed once it is used.
    keypoints = _subjects(path, clips, first, skeleton, dataset, swap)
    remarks += _misfits(dataset, keypoints, skeleton)
    settings = {"skeleton": skeleton.name, "content": digest(*keypoints)}
    if skeleton not in SKELETONS:
        settings["joints"] = digest(skeleton.joints)
    swapped = f", sides swapped: {swap}" if swap not in (None, "none") else ""
    record = InputRecord(
        name=name,
        kind="imported",
        skeleton=skeleton,
        channels=keypoints[0].shape[2],
        fine_tuned=fine_tuned,
        boxes="the other tool's own",
        origin=f"imported from {path.resolve().name} ({file_format.name}, {skeleton.name}{swapped})",
        provenance=Provenance.of("import", settings=settings),
    )
    if _store(workspace, record, keypoints, replace):
        say("\n".join([f"{name}: {record.origin}", *remarks]))
    else:
        say(f"'{name}' has these keypoints already.")
    say_accuracy(workspace.fresh_input(name))


def _read(path: Path, file_format: KeypointFormat, dataset: Dataset, skeleton_name: str | None) -> list[Clip]:
    """A clip for each of the data set's sequences."""
    detections: Detections | None = resolve_name(file_format.reader)(path, dataset) if file_format.reader else None
    if detections:
        facts = {"skeleton": detections.skeleton, "follows_subject": detections.follows_subject}
        return [
            Clip.of_array(f"{path}: {sequence.name}", people[:, :1] if detections.follows_subject else people, **facts)
            for sequence, people in detections.sequences
        ]
    clips = open_clips(path, file_format)
    if not path.is_dir():  # What a file is of matters more than what it is called.
        choose_skeleton(path, [read() for read in clips.values()], skeleton_name)
    names = match_sequences(path, clips, dataset.sequences)
    with progress_bar() as bar:
        return [clips[name]() for name in bar.track(names, description=f"Reading {path.name}")]


def _checked(clip: Clip, sequence: Sequence, first_frame: int | None) -> Clip:
    if not clip.numbered and len(clip.span) < sequence.frames:
        raise UserError(
            f"{clip.source} has {len(clip.span)} frames, but the sequence has {sequence.frames}. The file does "
            "not number its frames, so it must hold them all: write NaN for those without a detection."
        )
    if first_frame is not None:
        check_first_frame(clip, first_frame)
        clip = changed(clip, first=first_frame)
    check_pixels(clip, clip.size or (sequence.camera.width, sequence.camera.height))
    return in_pixels_of(clip, sequence)


def _frame_remarks(dataset: Dataset, clips: list[Clip], first: int | None) -> list[str]:
    remarks = []
    if first is not None:
        remarks.append(
            f"The files have no frame 0. Their numbers were taken to count from {first}; "
            f"if that is wrong, give --first-frame {1 - first} --replace."
        )
    shortfalls = [
        f"{sequence.name} ({count(lacking, 'frame')})"
        for sequence, clip in zip(dataset.sequences, clips, strict=True)
        if (lacking := sequence.frames - max(0, clip.span.stop - first_number(clip, first))) > 0
    ]
    if shortfalls:
        remarks.append(f"The keypoints end early in {listing(shortfalls)}. Those frames count as not found.")
    return remarks


def _misfits(dataset: Dataset, keypoints: list[np.ndarray], skeleton: Skeleton) -> list[str]:
    """A mean over all sequences would hide the few whose files are mixed up."""
    pairs = zip(dataset.sequences, keypoints, strict=True)
    names = [each.name for each, array in pairs if is_elsewhere(array, skeleton, dataset.labelled_pixels(each))]
    advice = "Check the files' names, the order of the cameras and the size of the picture."
    return [f"The subject is absent or far from the ground truth in {listing(names)}. {advice}"] if names else []


def _subjects(
    path: Path, clips: list[Clip], first: int | None, skeleton: Skeleton, dataset: Dataset, swap: str | None
) -> list[np.ndarray]:
    """The subject's (frames, joints, channels) in each sequence. Empties `clips`."""
    example = next(clip for clip in clips if len(clip.points))
    shape, span, keypoints = example.points.shape[1:], example.span, []
    for sequence in reversed(dataset.sequences):
        clip = clips.pop()
        if not len(clip.points):
            clip = changed(clip, points=np.empty((0, *shape), np.float32))
        subject = subject_keypoints(clip, first_number(clip, first), skeleton, dataset, sequence)
        keypoints.append(subject[:, swapped_order(skeleton, swap)] if swap else subject)
    if all(np.isnan(each).all() for each in keypoints):
        raise UserError(
            f"{path} has nobody where the ground truth has the subject, in its frames {span[0]:,} to {span[-1]:,}. "
            "Check that it is for these videos, at their own size."
        )
    return keypoints[::-1]


def _store(workspace: Workspace, record: InputRecord, keypoints: list[np.ndarray], replace: bool) -> bool:
    """Return whether anything changed."""
    imported, earlier = workspace.new_input(record), workspace.find_input(record.name)
    if earlier is None or earlier.folder != imported.folder:
        workspace.check_name(record.name, "imported", replace)
    elif not replace:  # Forgetting --fine-tuned the second time must not take the mark off.
        marked = record.fine_tuned or earlier.record.fine_tuned
        if marked == earlier.record.fine_tuned and not earlier.missing():
            return False
        imported = workspace.new_input(record.model_copy(update={"fine_tuned": marked}))
    for sequence, array in zip(workspace.dataset.sequences, keypoints, strict=True):
        imported.write(sequence, array)
    publish(workspace, imported)
    return True
