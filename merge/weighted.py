"""The members' mean, weighted by their scores."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel

from merge.average import mean_of_found
from merge.strategy import Merge, Training

_LEAST_WEIGHT = 1e-6
"""Keeps a joint that was found with a score of 0 from becoming a gap."""


class ScoreScale(BaseModel):
    """Maps a member's scores to weights whose mean over the training frames is 1, so that none wins by its scale."""

    floor: float
    """0, or the lowest score where scores go below that."""
    spread: float

    @classmethod
    def fit(cls, sequences: Iterable[np.ndarray]) -> Self | None:
        """Return None for scores that say nothing: all alike, or all missing."""
        lowest, highest, total, count = np.inf, -np.inf, 0.0, 0
        for keypoints in sequences:
            scores = keypoints[..., 2].ravel("K")
            if not np.isfinite(subtotal := scores.sum()):
                scores = scores[np.isfinite(scores)]
                subtotal = scores.sum()
            lowest, highest = scores.min(initial=lowest), scores.max(initial=highest)
            total, count = total + float(subtotal), count + scores.size
        floor = min(float(lowest), 0.0)
        return cls(floor=floor, spread=total / count - floor) if highest > lowest else None

    def weights(self, keypoints: np.ndarray) -> np.ndarray:
        weights = ((keypoints[..., 2] - self.floor) / self.spread).clip(_LEAST_WEIGHT)
        np.copyto(weights, 1, where=~np.isfinite(weights))
        return weights


class Weighted(Merge):
    scales: list[ScoreScale | None]

    @classmethod
    def fit(cls, training: Training) -> Self:
        scored = enumerate(training.has_scores)
        return cls(scales=[ScoreScale.fit(training.keypoints(index)) if has else None for index, has in scored])

    def apply(self, members: Sequence[np.ndarray]) -> np.ndarray:
        pairs = zip(self.scales, members, strict=True)
        return mean_of_found(
            members, [scale.weights(each) if scale else np.ones_like(each[..., 0]) for scale, each in pairs]
        )

    def describe(self, names: Sequence[str]) -> list[str]:
        unscored = [name for name, scale in zip(names, self.scales, strict=True) if scale is None]
        return [f"No scores, or none that vary, so equal weights: {', '.join(unscored)}."] if unscored else []
