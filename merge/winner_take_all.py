"""Each joint from the member that places it best on the training frames."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from merge.strategy import Merge, Training
from posecore.skeletons import H36M


class WinnerTakeAll(Merge):
    ranking: list[list[int]]
    """For each joint, the members from best to worst. The next one stands in where the winner has a gap."""

    @classmethod
    def fit(cls, training: Training) -> Self:
        return cls(ranking=np.argsort(training.errors, axis=0, kind="stable").T.tolist())

    def apply(self, members: Sequence[np.ndarray]) -> np.ndarray:
        merged = np.empty_like(members[0][..., :2])
        for joint, (winner, *_) in enumerate(self.ranking):
            merged[:, joint] = members[winner][:, joint, :2]
        joints, frames = np.divmod(np.flatnonzero(np.isnan(merged[..., 0].T)), len(merged))
        if frames.size:
            gaps = np.arange(len(frames))
            by_rank = np.stack([member[frames, joints, :2] for member in members])[
                np.array(self.ranking)[joints].T, gaps
            ]
            merged[frames, joints] = by_rank[np.isnan(by_rank[..., 0]).argmin(axis=0), gaps]
        return merged

    def describe(self, names: Sequence[str]) -> list[str]:
        won: dict[str, list[str]] = {name: [] for name in names}
        for joint, (winner, *_) in zip(H36M.joints, self.ranking, strict=True):
            won[names[winner]].append(joint)
        return [f"{name} wins {', '.join(joints) or 'no joint'}." for name, joints in won.items()]
