"""Scoring an extraction's first sequences, since wrong weights or conventions would otherwise show only after hours."""

import numpy as np

from pipeline.importing.fitting import exchanged_parts, is_elsewhere
from pipeline.workspace.dataset import Dataset, Sequence
from pipeline.workspace.inputs import Input
from posecore.errors import listing
from posecore.skeletons import H36M, LIMB_JOINTS

_MOST_SEQUENCES = 3
_LONG_FRAMES, _LONG_SECONDS = 2000, 1200
_FEWEST_FOUND = 0.1


def first_sequences(dataset: Dataset) -> list[Sequence]:
    """A few short ones of different takes and cameras, of the training split if there is one."""
    usable = [each for each in dataset.final.train or dataset.sequences if not each.displaced]
    chosen: list[Sequence] = []
    while usable and len(chosen) < min(_MOST_SEQUENCES, max(1, len(dataset.sequences) // 4)):
        takes, cameras = {(each.subject, each.take) for each in chosen}, {each.camera.name for each in chosen}
        likeness = [(((s.subject, s.take) in takes) + (s.camera.name in cameras), s.frames) for s in usable]
        chosen.append(usable.pop(likeness.index(min(likeness))))
    return chosen


def is_long(inputs: list[Input], frames_left: int) -> bool:
    speeds = filter(None, (each.speed() for each in inputs))
    return (
        frames_left > _LONG_FRAMES or sum(frames_left * each.seconds / each.frames for each in speeds) > _LONG_SECONDS
    )


def misfits(inputs: list[Input], sequences: list[Sequence]) -> list[str]:
    """A sentence for each input that is grossly wrong in most of these sequences."""
    sentences = []
    for input_ in inputs:
        if not (done := [each for each in sequences if input_.has(each)]):
            continue
        pairs = [(input_.h36m(each)[..., :2], input_.dataset.labelled_pixels(each)) for each in done]
        found, truth = (np.concatenate(each) for each in zip(*pairs, strict=True))
        where, advice = listing(each.name for each in done), "Check its weights, its skeleton and the overlays."
        if np.isfinite(found).mean() < _FEWEST_FOUND:
            sentences.append(f"'{input_.name}' finds almost nobody in {where}. Check the detector and the overlays.")
        elif parts := exchanged_parts(found, truth[:, H36M.indices(LIMB_JOINTS)], H36M):
            sentences.append(f"'{input_.name}' has left and right {' and '.join(parts)} exchanged in {where}. {advice}")
        elif np.mean([is_elsewhere(keypoints, H36M, labels) for keypoints, labels in pairs]) > 0.5:
            sentences.append(
                f"'{input_.name}' is over a quarter of the person's size from the ground truth in {where}. {advice}"
            )
    return sentences
