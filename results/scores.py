"""From a run's errors per frame to its scores, overall and by action."""

from collections.abc import Sequence

import numpy as np

FRAME_METRICS = ("mpjpe", "p_mpjpe", "n_mpjpe", "mpjve", "pck", "auc", "coverage")
"""The columns of a run's errors, in mm and %. A frame without ground truth is NaN throughout."""
SCORES = ("mpjpe", "mpjpe_frames", "p_mpjpe", "n_mpjpe", "mpjve", "pck", "auc", "coverage")
_MEANS_OF_ACTIONS = ("mpjpe", "p_mpjpe", "n_mpjpe", "mpjve")
Scores = dict[str, float]


def score(errors: np.ndarray, actions: Sequence[str], lengths: Sequence[int]) -> tuple[Scores, dict[str, Scores]]:
    """Return the scores of (frames, FRAME_METRICS), overall and by action. Each sequence has an action and a length.

    Distances are means of the actions' means, so that a long action weighs no more than a short one.
    `mpjpe_frames` and the percentages pool all frames.
    """
    names, action_of = np.unique(actions, return_inverse=True)
    sums, counts = np.zeros((2, len(names), len(FRAME_METRICS)))
    # One sequence at a time stays in the processor's cache.
    for row, block in zip(action_of, np.split(errors, np.cumsum(lengths[:-1], dtype=int)), strict=True):
        columns = np.array(block.T, np.float64, order="C")
        gaps = np.isnan(columns)
        columns[gaps] = 0
        sums[row] += columns.sum(axis=1)
        counts[row] += len(block) - gaps.sum(axis=1)
    by_action = {str(name): _scores(sums[[row]], counts[[row]]) for row, name in enumerate(names) if counts[row, 0]}
    return _scores(sums, counts), by_action


def _scores(sums: np.ndarray, counts: np.ndarray) -> Scores:
    with np.errstate(invalid="ignore"):  # An action of single frames has no velocity.
        pooled = dict(zip(FRAME_METRICS, sums.sum(axis=0) / counts.sum(axis=0), strict=True))
        balanced = dict(zip(FRAME_METRICS, np.nansum(sums / counts, axis=0) / (counts > 0).sum(axis=0), strict=True))
    values = pooled | {name: balanced[name] for name in _MEANS_OF_ACTIONS} | {"mpjpe_frames": pooled["mpjpe"]}
    return {name: float(values[name]) for name in SCORES}
