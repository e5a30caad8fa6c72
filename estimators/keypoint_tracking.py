"""Following one person through keypoints that another tool found, where a frame's people come in any order."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from estimators.subject import BACKGROUND_SHARE, prominence
from posecore.boxes import bounds, sizes

_FEWEST_JOINTS = 6
_REACH, _REACH_A_SECOND = 0.4, 2.0
"""How far a person's joints may have moved on average, in that person's size."""
_GROWTH, _GROWTH_A_SECOND = 0.6, 0.3
"""The same for the logarithm of the size."""
_IMPOSSIBLE = 1e6


def follow_keypoints(
    keypoints: np.ndarray, times: np.ndarray, picture: tuple[int, int] | None, person: int = 1
) -> tuple[np.ndarray, int]:
    """Pick one person from (frames, people, joints, channels); return those keypoints, and how many people appear.

    People count from 1 as for `follow_subject`: by their first frame, and within it by prominence.
    """
    boxes = bounds(keypoints)
    extents = sizes(boxes).max(axis=-1)
    is_person = ((~np.isnan(keypoints[..., 0])).sum(axis=-1) >= _FEWEST_JOINTS) & (extents > 0)
    followed = np.full_like(keypoints[:, 0], np.nan)
    tracks, numbered = _Tracks(keypoints.shape[2]), list[int]()
    for frame in np.flatnonzero(is_person.any(axis=1)):
        slots = np.flatnonzero(is_person[frame])
        owners = tracks.update(keypoints[frame, slots, :, :2], extents[frame, slots], times[frame])
        waiting = [index for index, owner in enumerate(owners) if owner not in numbered]
        while waiting:
            merit = prominence(np.column_stack([boxes[frame, slots[waiting]], np.ones(len(waiting))]), picture)
            owner = owners[waiting.pop(merit.argmax())]
            least = BACKGROUND_SHARE * tracks.extents[numbered[-1]] if numbered else 0
            if merit.max() > 0 and tracks.extents[owner] >= least:
                numbered.append(owner)
        if person <= len(numbered) and numbered[person - 1] in owners:
            followed[frame] = keypoints[frame, slots[owners.index(numbered[person - 1])]]
    return followed, len(numbered)


class _Tracks:
    """Everyone's last pose. Whoever has been away for long can come back anywhere, so their number stays small."""

    def __init__(self, joints: int) -> None:
        self.extents, self._seen_at, self._poses = np.empty(0), np.empty(0), np.empty((0, joints, 2))

    def update(self, poses: np.ndarray, extents: np.ndarray, time: float) -> list[int]:
        """Return the track that each of a frame's (people, joints, 2) continues or begins."""
        owners = np.full(len(poses), -1)
        costs = self._costs(poses, extents, time)
        rows, columns = linear_sum_assignment(costs)
        owners[rows] = np.where(costs[rows, columns] < _IMPOSSIBLE, columns, -1)
        if new := np.count_nonzero(owners < 0):
            owners[owners < 0] = len(self.extents) + np.arange(new)
            self.extents, self._seen_at, self._poses = (
                np.concatenate([each, np.zeros((new, *each.shape[1:]))])
                for each in (self.extents, self._seen_at, self._poses)
            )
        self.extents[owners], self._seen_at[owners], self._poses[owners] = extents, time, poses
        return owners.tolist()

    def _costs(self, poses: np.ndarray, extents: np.ndarray, time: float) -> np.ndarray:
        steps = np.linalg.norm(poses[:, None] - self._poses, axis=-1)
        shared = (~np.isnan(steps)).sum(axis=-1)
        moved = np.nansum(steps, axis=-1) / shared.clip(1) / np.maximum(extents[:, None], self.extents)
        grown, away = np.abs(np.log(extents[:, None] / self.extents)), time - self._seen_at
        possible = (moved <= _REACH + _REACH_A_SECOND * away) & (grown <= _GROWTH + _GROWTH_A_SECOND * away)
        # Among equals, the person who was there a moment ago is the likelier.
        return np.where(possible & (shared > 0), moved + 0.5 * grown + 0.2 * np.minimum(away, 1), _IMPOSSIBLE)
