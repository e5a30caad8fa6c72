"""An input's keypoints as a lifter reads them."""

from collections import Counter

import numpy as np
import torch

from lifters.network import Lifter
from lifters.windows import TrainingSet
from pipeline.workspace.dataset import Dataset, Sequence
from pipeline.workspace.inputs import Input
from posecore.series import resample, retime, sample


def lifter_keypoints(input_: Input, sequence: Sequence, channels: int) -> np.ndarray:
    """(frames, 17, channels) without gaps, in screen units. With 3 channels, a gap's score is 0."""
    keypoints = input_.h36m(sequence)
    pixels = input_.dataset.filled(keypoints[..., : 2 * input_.members], sequence)
    parts = [sequence.camera.pixels_to_screen(member) for member in np.split(pixels, input_.members, axis=-1)]
    if channels == 3:
        parts.append(np.nan_to_num(keypoints[..., 2:]) if input_.has_scores else np.ones_like(pixels[..., :1]))
    return np.concatenate(parts, axis=-1)


def evenly_spaced(values: np.ndarray, dataset: Dataset, sequence: Sequence) -> np.ndarray:
    """A sequence's values at its mean frame rate, which is what a lifter assumes. Most have that already."""
    if sequence.times is None:
        return values
    times = dataset.times(sequence)
    steps = np.arange(np.ceil(times[-1] * sequence.frame_rate - 1e-6) + 1) / sequence.frame_rate
    return retime(values, times, steps)


def at_own_times(values: np.ndarray, dataset: Dataset, sequence: Sequence) -> np.ndarray:
    """The way back from `evenly_spaced`."""
    return values if sequence.times is None else sample(values, dataset.times(sequence) * sequence.frame_rate)


def training_set(input_: Input, lifter: Lifter, device: torch.device) -> TrainingSet:
    """The training split, and nothing else, at the lifter's frame rate."""
    dataset, rate = input_.dataset, lifter.conventions.frame_rate

    def at_rate(values: np.ndarray, sequence: Sequence) -> np.ndarray:
        return resample(evenly_spaced(values, dataset, sequence), sequence.frame_rate, rate)

    sequences = (
        (at_rate(lifter_keypoints(input_, each, lifter.channels), each), at_rate(dataset.poses(each), each))
        for each in dataset.split("train")
    )
    return TrainingSet(sequences, lifter, device)


def usual_frame_rate(dataset: Dataset) -> float:
    """The rate of most training frames, which a lifter trained from scratch takes as its own."""
    frames: Counter[float] = Counter()
    for sequence in dataset.split("train"):
        frames[sequence.frame_rate] += sequence.frames
    return frames.most_common(1)[0][0]
