"""The members' mean."""

from collections.abc import Sequence

import numpy as np

from merge.strategy import Merge


def mean_of_found(members: Sequence[np.ndarray], weights: Sequence[np.ndarray] | None = None) -> np.ndarray:
    """The mean x, y over the members that found each joint, with optional (frames, 17) weights above 0."""
    total = np.zeros_like(members[0][..., :2])
    weight_sum = np.zeros_like(total[..., :1])
    for index, member in enumerate(members):
        points, weight = member[..., :2], np.float32(1) if weights is None else weights[index][..., None]
        weighted = points if weights is None else points * weight
        found = ~np.isnan(points[..., :1])
        where = True if found.all() else found  # Masked arithmetic is several times slower.
        np.add(total, weighted, out=total, where=where)
        np.add(weight_sum, weight, out=weight_sum, where=where)
    with np.errstate(invalid="ignore"):  # 0 / 0 is the NaN of a joint that nobody found.
        return np.divide(total, weight_sum, out=total)


class Average(Merge):
    def apply(self, members: Sequence[np.ndarray]) -> np.ndarray:
        return mean_of_found(members)
