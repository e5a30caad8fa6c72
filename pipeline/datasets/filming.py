"""Giving a draft's sequences their videos: rendered or checked, stamped, and shown with the ground truth on them."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from pipeline.console import complain, progress_bar, say
from pipeline.datasets import Draft
from pipeline.datasets.videos import check_footage, write_overlay
from pipeline.media.video import video_writer
from pipeline.workspace.dataset import Dataset, Sequence
from pipeline.workspace.stamps import FileStamp
from pipeline.workspace.storage import file_name
from posecore.errors import UserError, count, listing

_Result = TypeVar("_Result")


def with_videos(sequences: list[Sequence], draft: Draft, films: Path) -> list[Sequence]:
    """A video that is missing or bad is named, and its sequence has none. Drawings are rendered into `films`."""

    def stamp(sequence: Sequence) -> FileStamp | None:
        if drawing := draft.drawings.get(sequence.key):
            if not (film := films / f"{sequence.key}.mp4").exists():
                with video_writer(film, sequence.frame_rate) as append:
                    for image in drawing():
                        append(image)
            return FileStamp.of(film)
        if (path := draft.videos.get(sequence.key)) and not draft.is_users_own:
            check_footage(path, sequence)
        return FileStamp.of(path) if path else None

    stamps = _for_each(stamp, sequences, "Rendering" if draft.drawings else "Checking the videos")
    return [sequence.changed(video=video) for sequence, video in zip(sequences, stamps, strict=True)]


def without_stragglers(sequences: list[Sequence], draft: Draft) -> list[Sequence]:
    """Leave out the few that have no usable video among many that have, since they would hold up every estimator."""
    lacking = [each for each in sequences if each.video is None]
    filmed = {each.subject for each in sequences if each.video or each.key in draft.videos}
    is_few = 2 * len(lacking) <= len(sequences) and not draft.is_users_own
    if stragglers := [each.name for each in lacking if is_few and each.subject in filmed]:
        draft.notes.append(
            f"No usable video for {count(len(stragglers), 'sequence')}: {listing(stragglers)}. "
            "They are neither trained on nor scored, for any input."
        )
    if others := [each.name for each in lacking if each.name not in stragglers]:
        draft.notices.append(
            f"No usable video for {count(len(others), 'sequence')}: {listing(others)}. `import` works without; for "
            "`extract`, add the files and run `prepare` again, or leave them out with --subjects or --actions."
        )
    return [each for each in sequences if each.name not in stragglers]


def write_overlays(dataset: Dataset, folder: Path, of_every_take: bool) -> None:
    shown, tested = [each for each in dataset.sequences if each.video], {each.name for each in dataset.splits[0].test}
    if not of_every_take:
        kinds = {(s.name in tested, s.camera.name, s.camera.width): s for s in shown if not s.displaced}
        shown = list(kinds.values())
    if shown:
        _for_each(lambda each: write_overlay(folder / f"{file_name(each.name)}.jpg", dataset, each), shown, "Drawing")
        say(f"Look at the pictures in {folder}: the skeleton must lie on the person, with the left side in blue.")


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
