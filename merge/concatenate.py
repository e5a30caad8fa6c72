"""Every member's x, y side by side, for the lifter to weigh."""

from collections.abc import Sequence

import numpy as np

from merge.average import mean_of_found
from merge.strategy import Merge


class Concatenate(Merge):
    def apply(self, members: Sequence[np.ndarray]) -> np.ndarray:
        """A member's gap is filled with the mean of the others."""
        joined = np.concatenate([member[..., :2] for member in members], axis=-1)
        gaps = np.isnan(joined)
        if gaps.any():
            mean = mean_of_found(members)
            for axis in (0, 1):
                np.copyto(joined[..., axis::2], mean[..., axis, None], where=gaps[..., axis::2])
        return joined

    def channels(self, members: int) -> int:
        return 2 * members
