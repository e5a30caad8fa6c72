"""Telling from its name which sequence a file or folder belongs to."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path

import numpy as np

from pipeline.workspace.dataset import Dataset, Sequence
from posecore.errors import UserError, listing


def _same_spelling(name: str) -> str:
    """In lower case, and with the usual names of the two actions that Human3.6M spells otherwise for S1."""
    return name.lower().replace("takingphoto", "photo").replace("walkingdog", "walkdog")


def _words(text: str) -> str:
    """Words and numbers between spaces, so that `Cam_01` and `cam1` are alike, and `cam1` is no part of `cam10`."""
    words = re.findall(r"\d+|[^\W\d_]+", _same_spelling(text))
    return " " + " ".join(word.lstrip("0") or "0" for word in words) + " "


def _tidied(name: str) -> str:
    """Without what tools add to a video's name, in which numbers could pass for a take's or a camera's."""
    return re.sub(r"(DLC_|DeepCut_)[^/]*$|\.mp4\b", " ", name)


def _labels(sequence: Sequence) -> tuple[set[str], set[str]]:
    """The names that tell the view, and those that tell the performance."""
    video = sequence.video.path if sequence.video else None
    view = {sequence.camera.name, *([video.stem] if video else [])}
    performance = {sequence.subject, sequence.take, *([video.parent.name] if video else [])}
    return set(map(_words, view)), set(map(_words, performance))


def _finder(names: list[str]) -> Callable[[str], np.ndarray]:
    """Return a function that tells which of the names hold a label."""
    worded, by_word = [_words(_tidied(name)) for name in names], defaultdict(list)
    for index, words in enumerate(worded):
        for word in set(words.split()):
            by_word[word].append(index)

    @cache
    def holding(label: str) -> np.ndarray:
        rarest = min((by_word[word] for word in label.split()), key=len, default=[])
        return np.array([index for index in rarest if label in worded[index]], int)

    return holding


def _fitting(sequence: Sequence, holding: Callable[[str], np.ndarray], names: int, only_view: bool) -> np.ndarray:
    """For each name, the number of words that it has of the sequence's labels; 0 if it is for another."""
    view, performance = _labels(sequence)
    fit, shows_view, shows_subject = np.zeros(names, int), np.full(names, only_view), np.zeros(names, bool)
    for label in view | performance:
        fit[holding(label)] += len(label.split())
        shows_view[holding(label)] |= label in view
    # Where files are named by subject, another subject's file must not stand in for a missing one.
    shows_subject[holding(_words(sequence.subject))] = True
    return fit * shows_view * (shows_subject if shows_subject.any() and not sequence.subject.isdecimal() else 1)


def match_sequences(source: Path, names: Collection[str], sequences: list[Sequence]) -> list[str]:
    """Return the name that belongs to each sequence: the one that fits it best, and fits no other as well."""
    candidates = list(names)
    if len(candidates) == len(sequences) == 1:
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
    for index in range(len(sequences)):
        owned = np.flatnonzero(owners == index)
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
    alike = {_same_spelling(take): views for take, views in stored.items()}
    if missing := [take for take in takes if _same_spelling(take) not in alike]:
        raise UserError(
            f"{source} lacks {listing(missing)}; it has {listing(stored)}. An input needs every take: "
            "give the file for this data set, or prepare only the subjects and actions that it has."
        )
    chosen: dict[str, str] = {}
    for take, views in takes.items():
        if len(found := stored.get(take) or alike[_same_spelling(take)]) != len(views):
            raise UserError(f"{source}: {take} needs an array for each of its {len(views)} cameras, not {len(found)}.")
        chosen.update(zip(views, found, strict=True))
    return [chosen[sequence.name] for sequence in dataset.sequences]
