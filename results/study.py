"""What a report is made from."""

from dataclasses import dataclass

import numpy as np

from results.scores import Scores


@dataclass(frozen=True)
class InputSummary:
    name: str
    fine_tuned: bool
    origin: str
    boxes: str | None
    """Whose boxes an estimator saw; None for `gt` and for merges."""
    errors_2d: dict[str, np.ndarray]
    """By split, the mean error of each of the 17 joints in pixels."""


@dataclass(frozen=True)
class RunSummary:
    input: str
    lifter: str
    recipe: str
    seed: int
    training: str
    remark: str
    overall: Scores
    by_action: dict[str, Scores]


@dataclass(frozen=True)
class Study:
    dataset: str
    train_subjects: list[str]
    test_subjects: list[str]
    inputs: list[InputSummary]
    runs: list[RunSummary]
    synthetic: bool = False
