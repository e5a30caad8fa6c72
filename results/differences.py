"""Differences in MPJPE between inputs, with intervals that cover the test data's noise and the seeds'."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from results.scores import Take
from results.study import RunSummary

ERROR_RATE = 0.05
SUBJECTS_TO_GENERALISE = 6
"""From this many test subjects on the subject is the unit; with fewer, the take."""
_UNSTEADY_LEVEL = 0.01
"""How often an input whose seeds spread like the others' is taken for one whose seeds spread more."""
_LEAST_VARIANCE = 1e-6
"""In mm². Equal inputs differ by rounding, which must not count as evidence."""


@dataclass(frozen=True)
class Variance:
    """An estimate, with its degrees of freedom."""

    value: float
    freedom: float

    def __add__(self, other: "Variance") -> "Variance":
        """Satterthwaite's approximation."""
        total = self.value + other.value
        spread = self.value**2 / self.freedom + other.value**2 / other.freedom
        return Variance(total, total**2 / spread if spread else self.freedom + other.freedom)

    def __mul__(self, factor: float) -> "Variance":
        return Variance(self.value * factor, self.freedom)


@dataclass(frozen=True)
class Estimate:
    difference: float
    variance: Variance

    @property
    def standard_error(self) -> float:
        return math.sqrt(self.variance.value + _LEAST_VARIANCE)

    @property
    def p_value(self) -> float:
        return float(2 * special.stdtr(self.variance.freedom, -abs(self.difference) / self.standard_error))

    def interval(self, error_rate: float) -> tuple[float, float]:
        margin = float(special.stdtrit(self.variance.freedom, 1 - error_rate / 2)) * self.standard_error
        return self.difference - margin, self.difference + margin


class Units:
    """The test takes, as independent units. Frames and cameras of one take are never counted apart."""

    def __init__(self, takes: Sequence[Take]) -> None:
        self.subjects = list(dict.fromkeys(take.subject for take in takes))
        self.by_subject = len(self.subjects) >= SUBJECTS_TO_GENERALISE
        self._frames = np.array([take.frames for take in takes], float)
        self._action_of = np.unique([take.action for take in takes], return_inverse=True)[1]
        self._subject_of = np.array([self.subjects.index(take.subject) for take in takes])
        self._unit_of = self._subject_of if self.by_subject else np.arange(len(takes))
        self.units = len(self.subjects) if self.by_subject else len(takes)
        self._weights = self._weights_among(np.ones(len(takes), bool))

    def _weights_among(self, chosen: np.ndarray) -> np.ndarray:
        """Each take's share in the mean of the actions' means over the chosen takes."""
        frames = self._frames * chosen
        of_action = np.bincount(self._action_of, frames)
        return frames / of_action[self._action_of].clip(1) / np.count_nonzero(of_action)

    def mean(self, by_take: np.ndarray) -> float:
        return float(self._weights @ by_take)

    def subject_means(self, by_take: np.ndarray) -> dict[str, float]:
        return {
            subject: float(self._weights_among(self._subject_of == index) @ by_take)
            for index, subject in enumerate(self.subjects)
        }

    def variance(self, by_take: np.ndarray) -> Variance:
        """That of `mean`. With equal weights it is the t-test's; a unit that outweighs the rest costs freedom."""
        weights = np.bincount(self._unit_of, self._weights)
        residuals = np.bincount(self._unit_of, self._weights * by_take) / weights - self.mean(by_take)
        squares = weights**2
        # A unit pulls the mean towards itself, which shrinks its residual's variance by this factor.
        shrinkage = 1 - 2 * weights + squares.sum()
        freedom = squares.sum() ** 2 / (squares**2).sum() - 1
        return Variance(float(squares @ (residuals**2 / shrinkage)), max(float(freedom), 1))


class SeedNoise:
    """How much one lifter's MPJPE varies from training to training, pooled over its inputs.

    Runs with the same seed share a base or their first weights. What that adds to all of them cancels in a difference,
    so it is told apart from what a seed does to one input alone.
    """

    def __init__(self, runs: Mapping[str, Sequence[RunSummary]]) -> None:
        self._errors = {
            name: {run.seed: run.overall["mpjpe"] for run in seeds} for name, seeds in runs.items() if len(seeds) > 1
        }
        self._pool = list(self._errors)
        while len(self._pool) > 2 and (unsteady := self._unsteady()):
            self._pool.remove(unsteady)
        self._pooled = self._parts(self._pool) if len(self._pool) > 1 else None

    def variance(self, first: str, second: str) -> Variance:
        """That of the difference of two inputs' means over their seeds."""
        steady = first in self._pool and second in self._pool
        alone, common = self._pooled if steady and self._pooled else self._parts([first, second])
        ones, others = self._errors[first].keys(), self._errors[second].keys()
        # A seed that only one side has does not cancel.
        unshared = sum(((seed in ones) / len(ones) - (seed in others) / len(others)) ** 2 for seed in ones | others)
        return alone * (1 / len(ones) + 1 / len(others)) + common * unshared

    def _parts(self, names: Collection[str]) -> tuple[Variance, Variance]:
        """The variance of what a seed does to one input alone, and of what it does to all alike."""
        alone, whole = self._residual(names), self._residual(names, common_effects=False)
        seeds = {seed for name in names for seed in self._errors[name]}
        return alone, Variance(max(whole.value - alone.value, 0), len(seeds) - 1)

    def _residual(self, names: Collection[str], common_effects: bool = True) -> Variance:
        """What is left after each input's mean and, where seeds are common, each seed's effect."""
        cells = [(row, seed, error) for row, name in enumerate(names) for seed, error in self._errors[name].items()]
        rows, seeds, errors = map(np.array, zip(*cells, strict=True))
        factors = (rows, seeds) if common_effects else (rows,)
        design = np.hstack([factor[:, None] == np.unique(factor) for factor in factors]).astype(float)
        effects, _, rank, _ = np.linalg.lstsq(design, errors, rcond=1e-9)
        if rank == len(errors):
            return self._residual(names, common_effects=False)
        freedom = int(len(errors) - rank)
        return Variance(float(((errors - design @ effects) ** 2).sum()) / freedom, freedom)

    def _unsteady(self) -> str | None:
        """An input whose seeds spread far more than the rest. Pooled, it would blur them and flatter itself."""
        whole, chances = self._residual(self._pool), {}
        for name in self._pool:
            rest = self._residual([each for each in self._pool if each != name])
            if (freedom := whole.freedom - rest.freedom) > 0:
                own = max(whole.value * whole.freedom - rest.value * rest.freedom, 0) / freedom
                chances[name] = special.fdtrc(freedom, rest.freedom, own / (rest.value + _LEAST_VARIANCE))
        suspect = min(chances, key=chances.__getitem__, default=None)
        return suspect if suspect and chances[suspect] * len(chances) < _UNSTEADY_LEVEL else None


def holm_intervals(estimates: Sequence[Estimate]) -> list[tuple[float, float]]:
    """Each interval at the level of its step in Holm's procedure, so it leaves out 0 just where that test rejects."""
    intervals, undecided = {}, len(estimates)
    for index in sorted(range(len(estimates)), key=lambda index: estimates[index].p_value):
        low, high = intervals[index] = estimates[index].interval(ERROR_RATE / undecided)
        undecided -= low > 0 or high < 0
    return [intervals[index] for index in range(len(estimates))]
