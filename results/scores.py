"""From a metric's totals in each part of the test frames to its score in any group of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from results.metrics import Metric

VIEWS = ("front", "oblique", "side", "back")
Scores = dict[str, float]


class Part(NamedTuple):
    """The scored frames of one test sequence that show the person from one of the `VIEWS`."""

    subject: str
    take: str
    action: str
    camera: str
    view: str
    frames: int


class Totals(NamedTuple):
    """One metric in one run, (parts, 17) each: the sum of its values, and how many there were."""

    sums: np.ndarray
    counts: np.ndarray


@dataclass(frozen=True)
class Take:
    """One test performance, with all its cameras."""

    subject: str
    action: str
    frames: int
    """How many were scored."""


class Scorer:
    def __init__(self, parts: Sequence[Part], metrics: Sequence[Metric]) -> None:
        self.parts, self.metrics = parts, {metric.name: metric for metric in metrics}
        self._actions, self._action_of = np.unique([part.action for part in parts], return_inverse=True)
        numbers: dict[tuple[str, str, str], int] = {}
        self._take_of = np.array([numbers.setdefault(part[:3], len(numbers)) for part in parts])
        self._take_names = list(numbers)

    @cached_property
    def takes(self) -> list[Take]:
        frames = np.bincount(self._take_of, [part.frames for part in self.parts]).astype(int).tolist()
        return [Take(subject, action, n) for (subject, _, action), n in zip(self._take_names, frames, strict=True)]

    def score(self, metric: Metric, totals: Totals, chosen: np.ndarray | None = None) -> float:
        """Over the `chosen` parts, or all. NaN where they have no value: single frames have no velocity."""
        sums, counts = _grouped(metric, totals, self._action_of, chosen)
        if not counts.any():
            return np.nan
        return float(
            sums.sum() / counts.sum() if metric.pools_frames else np.mean(sums[counts > 0] / counts[counts > 0])
        )

    def overall(self, totals: Mapping[str, Totals]) -> Scores:
        return {name: self.score(metric, totals[name]) for name, metric in self.metrics.items()}

    def by_action(self, totals: Mapping[str, Totals]) -> dict[str, Scores]:
        means = {name: _means(metric, totals[name], self._action_of) for name, metric in self.metrics.items()}
        return {
            str(action): {name: float(each[row]) for name, each in means.items()}
            for row, action in enumerate(self._actions)
        }

    def by_take(self, metric: Metric, totals: Totals) -> np.ndarray:
        return _means(metric, totals, self._take_of)


def _grouped(metric: Metric, totals: Totals, group_of: np.ndarray, chosen: np.ndarray | None = None) -> Totals:
    """The totals of each group, over the joints that count."""
    joints, weights = list(metric.joints) if metric.joints else slice(None), 1 if chosen is None else chosen
    return Totals(*(np.bincount(group_of, each[:, joints].sum(axis=1) * weights) for each in totals))


def _means(metric: Metric, totals: Totals, group_of: np.ndarray) -> np.ndarray:
    sums, counts = _grouped(metric, totals, group_of)
    return sums / np.where(counts > 0, counts, np.nan)
