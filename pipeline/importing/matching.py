"""Telling from its name which sequence a file or folder belongs to."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path

import numpy as np

from pipeline.formats.names import is_anothers, same_spelling, videos_in, words
from pipeline.workspace.dataset import Dataset, Sequence
from posecore.errors import UserError, listing


def _labels(sequence: Sequence) -> tuple[set[str], set[str]]:
    """The names that tell the view, and those that tell the performance."""
    video = sequence.video.path if sequence.video else None
    view = {sequence.camera.name, *([video.stem] if video else [])}
    return view, {sequence.subject, sequence.take, *([video.parent.name] if video else [])}


def _may_be_of(name: str, sequence: Sequence, videos: Callable[[Path], list[str]]) -> bool:
    """A take that is not in the data set, too, must not stand in for one whose file is missing."""
    video = sequence.video.path if sequence.video else None
    own = {sequence.take, *([video.stem] if video else [])}
    return not is_anothers(name, own, set.union(*_labels(sequence)), videos(video.parent) if video else ())


def _finder(names: list[str]) -> Callable[[str], np.ndarray]:
    """Return a function that tells which of the names hold a label."""
    worded, by_word = [words(name) for name in names], defaultdict(list)
    for index, name in enumerate(worded):
        for word in set(name.split()):
            by_word[word].append(index)

    @cache
    def holding(label: str) -> np.ndarray:
        rarest = min((by_word[word] for word in label.split()), key=len, default=[])
        return np.array([index for index in rarest if label in worded[index]], int)

    return holding


def _fitting(sequence: Sequence, holding: Callable[[str], np.ndarray], names: int, only_view: bool) -> np.ndarray:
    """For each name, the number of words that it has of the sequence's labels; 0 if it is for another."""
    view, performance = (set(map(words, each)) for each in _labels(sequence))
    fit, shows_view, shows_subject = np.zeros(names, int), np.full(names, only_view), np.zeros(names, bool)
    for label in view | performance:
        fit[holding(label)] += len(label.split())
        shows_view[holding(label)] |= label in view
    # Where files are named by subject, another subject's file must not stand in for a missing one.
    shows_subject[holding(words(sequence.subject))] = True
    return fit * shows_view * (shows_subject if shows_subject.any() and not sequence.subject.isdecimal() else 1)


def match_sequences(source: Path, names: Collection[str], sequences: list[Sequence]) -> list[str]:
    """Return the name that belongs to each sequence: the one that fits it best, and fits no other as well."""
    candidates, videos = list(names), cache(videos_in)
    if len(candidates) == len(sequences) == 1 and (source.is_file() or _may_be_of(candidates[0], sequences[0], videos)):
        return candidates
    if set(candidates).issuperset(own := [sequence.name for sequence in sequences]):
        return own
    holding, views = _finder(candidates), Counter((each.subject, each.take) for each in sequences)
    best, owners = np.zeros(len(candidates), int), np.full(len(candidates), -1)
    for index, sequence in enumerate(sequences):
        fit = _fitting(sequence, holding, len(candidates), views[sequence.subject, sequence.take] == 1)
        owners[fit == best], owners[fit > best] = -1, index
        best = np.maximum(best, fit)
    chosen = []
    for index, sequence in enumerate(sequences):
        owned = np.flatnonzero(owners == index)
        owned = owned[[_may_be_of(candidates[each], sequence, videos) for each in owned]]
        chosen.append([candidates[each] for each in owned[best[owned] == best[owned].max(initial=0)]])
    if unclear := [name for name, found in zip(own, chosen, strict=True) if not found]:
        raise UserError(
            f"{source}: nothing there is clearly named after {listing(unclear)}. It holds {listing(candidates)}. "
            f"Give each sequence one file or folder, named like its video or as subject/take/camera: {unclear[0]}."
        )
    for name, found in zip(own, chosen, strict=True):
        if len(found) > 1:
            raise UserError(f"{source}: {listing(found)} are all named after {name}. Keep one of them there.")
    return [found[0] for found in chosen]


def match_camera_order(source: Path, names: Collection[str], dataset: Dataset) -> list[str] | None:
    """The same for names like subject/take/0, which count a take's cameras. None if the names are of another kind."""
    stored, takes = defaultdict(list), defaultdict(list)
    for name in names:
        if counted := re.fullmatch(r"(.*/.*)/\d+", name):
            stored[counted[1]].append(name)
    if names and not stored:
        return None
    for sequence in dataset.record.sequences:  # One that is left out keeps its place.
        takes[f"{sequence.subject}/{sequence.take}"].append(sequence.name)
    alike = {same_spelling(take): views for take, views in stored.items()}
    if missing := [take for take in takes if same_spelling(take) not in alike]:
        raise UserError(
            f"{source} lacks {listing(missing)}; it has {listing(stored)}. An input needs every take: "
            "give the file for this data set, or prepare only the subjects and actions that it has."
        )
    chosen: dict[str, str] = {}
    for take, views in takes.items():
        if len(found := stored.get(take) or alike[same_spelling(take)]) != len(views):
            raise UserError(f"{source}: {take} needs an array for each of its {len(views)} cameras, not {len(found)}.")
        chosen.update(zip(views, found, strict=True))
    return [chosen[sequence.name] for sequence in dataset.sequences]
