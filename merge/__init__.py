"""Several keypoint arrays -> one: fit on the training frames, then apply."""

from merge.average import Average
from merge.concatenate import Concatenate
from merge.strategy import Merge, Strategy, Training
from merge.weighted import Weighted
from merge.winner_take_all import WinnerTakeAll
from posecore.registry import Registry

__all__ = ["STRATEGIES", "Merge", "Strategy", "Training"]

STRATEGIES = Registry(
    "strategy",
    "liftbench.merges",
    [
        Strategy("wta", WinnerTakeAll.fit, default_members=None),
        Strategy("average", lambda training: Average()),
        Strategy("weighted", Weighted.fit),
        Strategy("concatenate", lambda training: Concatenate()),
    ],
)
