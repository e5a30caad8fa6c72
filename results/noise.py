"""The two sources of noise in a difference between cells: the test data, and the training seeds."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from results.scores import Take, ratio
from results.study import StudySummary

SUBJECTS_TO_GENERALISE = 6
"""From this many test subjects on the subject is the unit; with fewer, the take."""
_WILD_LEVEL = 0.01
"""How often a column of equally steady cells has one taken out of its pool."""
_POOLED_UP_TO = 1.5
"""A cell's own variance counts where it is above this many times the pooled one. Less is mostly chance."""


@dataclass(frozen=True)
class Variance:
    """Estimates, which add up with Satterthwaite's degrees of freedom."""

    value: np.ndarray
    spread: np.ndarray
    """The sum of each term's square over its degrees of freedom."""

    @classmethod
    def of(cls, value: np.ndarray, freedom: np.ndarray | float) -> "Variance":
        return cls(value, value**2 / np.maximum(freedom, 1))

    @property
    def freedom(self) -> np.ndarray:
        return ratio(self.value**2, self.spread, 1)

    def __add__(self, other: "Variance") -> "Variance":
        return Variance(self.value + other.value, self.spread + other.spread)

    def __getitem__(self, index: tuple[int, int]) -> "Variance":
        return Variance(self.value[index], self.spread[index])

    def where(self, condition: np.ndarray, otherwise: "Variance") -> "Variance":
        value, spread = np.where(condition, (self.value, self.spread), (otherwise.value, otherwise.spread))
        return Variance(value, spread)

    def with_more(self, now: np.ndarray | int, then: np.ndarray | int) -> "Variance":
        """What it would be from `then` units or seeds instead of `now`."""
        return Variance.of(self.value * now / then, self.freedom * np.maximum(then - 1, 1) / np.maximum(now - 1, 1))

    def margin(self, tail: float) -> np.ndarray:
        """What the error exceeds on one side with the chance `tail`, by Student's t."""
        return special.stdtrit(self.freedom, 1 - tail) * np.sqrt(self.value)


class Units:
    """The test takes, as independent units. Frames and cameras of one take are never counted apart."""

    def __init__(self, study: StudySummary, takes: list[Take], weights: np.ndarray, fitted_in_folds: bool) -> None:
        """`weights` are the takes' shares in the score."""
        self.subjects = list(dict.fromkeys(take.subject for take in takes))
        # A subject's takes share their fold's fit, so they are not independent even as a sample of that subject.
        self.are_subjects = fitted_in_folds or len(self.subjects) >= SUBJECTS_TO_GENERALISE
        self.count = len(self.subjects) if self.are_subjects else len(takes)
        self.in_folds, self._weights = fitted_in_folds, weights
        self._unit_of = [self.subjects.index(take.subject) if self.are_subjects else n for n, take in enumerate(takes)]
        self._fold_of = [study.fold_of[take.subject] for take in takes] if fitted_in_folds else []

    def variance(self, by_take: np.ndarray) -> Variance:
        """That of the weighted mean over (..., takes)."""
        variance, freedom = self._between(self._unit_of, by_take)
        if (folds := len(set(self._fold_of))) > 1:
            # A fold's subjects share one fit. And the folds share most of their training data, whose luck no spread
            # between them shows: the factor is Nadeau and Bengio's.
            variance = np.maximum(variance, self._between(self._fold_of, by_take)[0]) * (1 + folds / (folds - 1))
        return Variance.of(variance, freedom)

    def _between(self, group_of: list[int], by_take: np.ndarray) -> tuple[np.ndarray, float]:
        """With equal weights these are the t-test's; a group that outweighs the rest costs freedom."""
        shares = (np.unique(group_of) == np.array(group_of)[:, None]) * self._weights[:, None]
        weights = shares.sum(axis=0)
        residuals, squares = by_take @ (shares / weights - self._weights[:, None]), weights**2
        # A group pulls the mean towards itself, which shrinks its residual's variance by this factor.
        shrinkage = 1 - 2 * weights + squares.sum()
        return residuals**2 @ ratio(squares, shrinkage, 0), squares.sum() ** 2 / (squares**2).sum() - 1


def seed_variance(scores: np.ndarray, column_of: np.ndarray, counts: np.ndarray, share_seeds: np.ndarray) -> Variance:
    """That of each pair's difference. `scores` are (cells, seeds), NaN where a cell lacks the seed.

    `counts[i, j]` is how many of i's seeds are used against j. Runs of one column with the same seed share a base or
    their first weights. What that adds to all of them cancels within the column, but not between columns.
    """
    terms = np.zeros((4, 2, len(scores)))
    for column in np.unique(column_of):
        rows = np.flatnonzero((column_of == column) & (np.isfinite(scores).sum(axis=1) > 1))
        if len(rows):
            terms[..., rows] = _seed_terms(scores[rows])
    weight = np.where(counts > 1, 1 / counts, 0)

    def of_first(term: np.ndarray, times: int = 1) -> Variance:
        return Variance.of(times * weight * term[0][:, None], term[1][:, None])

    def of_both(term: np.ndarray) -> Variance:
        first = of_first(term)
        return first + Variance(first.value.T, first.spread.T)

    pooled, of_mean, about_mean, excess = terms
    within = share_seeds & (column_of[:, None] == column_of)
    return of_first(pooled, 2).where(within, of_both(of_mean) + of_both(about_mean)) + of_both(excess)


def _seed_terms(scores: np.ndarray) -> np.ndarray:
    """(4, 2, cells): the variances of one column's runs, each with its degrees of freedom.

    They are of what a seed does to one cell alone, pooled; of the pool's mean; of a cell about that mean; and how far
    a cell's own goes beyond the pool's. A few seeds cannot prove a cell steadier than the rest, so none gets less.
    """
    (between_pairs, pair_freedom), (whole, freedom) = _variance(scores[:, None] - scores), _variance(scores)
    np.fill_diagonal(pair_freedom, 0)
    squares, pool = between_pairs * pair_freedom, np.ones(len(scores))
    while True:
        sums, counts = squares @ pool, pair_freedom @ pool
        pooled, pooled_freedom = ratio(sums @ pool, 2 * counts @ pool, 0), freedom @ pool - (freedom * pool).max()
        if pool.sum() < 3:
            break
        # One wild cell, such as a training that diverged, must not blur the differences between all the others.
        rest = ratio(sums @ pool - 2 * sums, 2 * (counts @ pool - 2 * counts), np.inf) + 1e-12
        excess = (ratio(sums, counts, 0) / rest - 1).clip(0)
        chances = np.where(pool, special.fdtrc(freedom, (pooled_freedom - freedom).clip(1), excess), 1)
        if chances.min() * pool.sum() >= _WILD_LEVEL:
            break
        pool[chances.argmin()] = 0
    about_mean = pooled * (1 - 1 / pool.sum())
    terms = [
        (pooled, pooled_freedom),
        (max(np.average(whole, weights=freedom * pool) - about_mean, 0), (freedom * pool).max()),
        (about_mean, pooled_freedom),
        ((ratio(sums, counts, 0) - (1 + _POOLED_UP_TO) * pooled).clip(0), freedom),
    ]
    return np.array([[np.broadcast_to(each, len(scores)) for each in term] for term in terms])


def _variance(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Along the last axis, without the NaNs; and its degrees of freedom."""
    count = np.isfinite(values).sum(axis=-1)
    residuals, freedom = values - ratio(np.nansum(values, axis=-1), count)[..., None], (count - 1).clip(0)
    return ratio(np.nansum(residuals**2, axis=-1), freedom, 0), freedom
