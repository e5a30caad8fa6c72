"""What a report is made from."""

from dataclasses import dataclass, field

import numpy as np

from results.scores import Scores


@dataclass(frozen=True)
class Throughput:
    frames: int
    seconds: float
    device: str


@dataclass(frozen=True)
class InputSummary:
    name: str
    fine_tuned: bool
    """It has seen the data set's labels."""
    origin: str
    boxes: str | None
    """Whose boxes an estimator saw; None for `gt` and for merges."""
    errors_2d: dict[str, np.ndarray]
    """By split, the mean error of each of the 17 joints in pixels."""
    merged: bool = False
    uses_truth: bool = False
    """`gt`, or a merge of it: it reads the test labels, so nobody could use it."""
    companion: str | None = None
    """For a merge that corrects its members: the input that is its best member alone, corrected likewise."""
    winners: list[str] = field(default_factory=list)
    """For `wta`: the member that each joint comes from."""
    speed: Throughput | None = None

    @property
    def is_estimator(self) -> bool:
        return not self.merged and not self.uses_truth


@dataclass(frozen=True)
class Take:
    """One test performance, with all its cameras."""

    subject: str
    action: str
    frames: int
    """How many were scored."""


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
    by_take: np.ndarray
    """The MPJPE of each of the study's takes."""


@dataclass(frozen=True)
class Study:
    dataset: str
    train_subjects: list[str]
    test_subjects: list[str]
    inputs: list[InputSummary]
    runs: list[RunSummary]
    takes: list[Take]
    kind: str = ""
    synthetic: bool = False
    notes: list[str] = field(default_factory=list)
    """What the data set's reader has to say about it."""
