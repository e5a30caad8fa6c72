"""Telling from its name which sequence a file or folder belongs to."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

from pipeline.workspace.dataset import Sequence
from posecore.errors import UserError, listing


def _words(text: str) -> str:
    """Words and numbers between spaces, so that `Cam_01` and `cam1` are alike, and `cam1` is no part of `cam10`."""
    return " " + " ".join(word.lstrip("0") or "0" for word in re.findall(r"\d+|[^\W\d_]+", text.lower())) + " "


def _labels(sequence: Sequence) -> tuple[set[str], set[str]]:
    """The names that tell the view, and those that tell the performance."""
    video = sequence.video.path if sequence.video else None
    view = {sequence.camera.name, *([video.stem] if video else [])}
    performance = {sequence.subject, sequence.take, *([video.parent.name] if video else [])}
    return set(map(_words, view)), set(map(_words, performance))


def match_sequences(source: Path, names: Collection[str], sequences: list[Sequence]) -> list[str]:
    """Return the name that belongs to each sequence: the one that fits it best, and fits no other as well."""
    candidates = list(names)
    if len(candidates) == len(sequences) == 1:
        return candidates
    worded = [_words(name) for name in candidates]
    fit = np.zeros((len(sequences), len(candidates)), int)
    for row, (view, performance) in zip(fit, map(_labels, sequences), strict=True):
        for column, words in enumerate(worded):
            if any(label in words for label in view):
                row[column] = sum(label.count(" ") - 1 for label in view | performance if label in words)
    best_for_name = (fit > 0) & (fit == fit.max(axis=0))
    fit[~best_for_name | (best_for_name.sum(axis=0) > 1)] = 0
    chosen = (fit > 0) & (fit == fit.max(axis=1, keepdims=True))
    if unclear := [sequence.name for sequence, row in zip(sequences, chosen, strict=True) if row.sum() != 1]:
        raise UserError(
            f"{source}: nothing there is clearly named after {listing(unclear)}. It holds {listing(candidates)}. "
            f"Give each sequence one folder, named like its video or as subject/take/camera: {unclear[0]}."
        )
    return [candidates[column] for column in chosen.argmax(axis=1)]
