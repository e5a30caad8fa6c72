"""Where the charts' marks lie. The page places them in percent, to fit any screen without scaling the text."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from results.comparison import Column, Comparison
from results.study import InputSummary
from results.verdict import Verdict


@dataclass(frozen=True)
class Axis:
    ticks: list[float]

    @classmethod
    def over(cls, values: Iterable[float], most_steps: int = 5) -> "Axis":
        """Round ticks that enclose `values`."""
        numbers = list(values)
        low, high = min(numbers), max(numbers)
        if high - low < 0.01:
            low, high = low - 0.5, high + 0.5
        rough = (high - low) / most_steps
        step = next(each for factor in (1, 2, 5, 10) if (each := factor * 10 ** math.floor(math.log10(rough))) >= rough)
        return cls([round(count * step, 6) for count in range(math.floor(low / step), math.ceil(high / step) + 1)])

    def at(self, value: float) -> float:
        return round(100 * (float(value) - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)


def difference_axis(verdict: Verdict) -> Axis:
    contrasts = [*verdict.contrasts, *verdict.merging]
    return Axis.over([0, *(end for each in contrasts for end in each.interval or [each.difference])], 7)


@dataclass(frozen=True)
class Point:
    input: InputSummary
    error_2d: float
    error_3d: float


def points_2d_3d(column: Column, table: Comparison) -> list[Point]:
    """Worst first. `gt` is left out, since it would squeeze all the others into a corner."""
    points = [
        Point(each, float(each.errors_2d["test"].mean()), column.mean(each.name))
        for each in table.inputs
        if each.name in column.runs and not each.uses_truth
    ]
    return sorted(points, key=lambda point: -point.error_3d) if len(points) > 1 else []


def shades(values: dict[str, np.ndarray], reference: str | None, unshaded: Iterable[str] = ()) -> np.ndarray:
    """For each value and each row's mean, from -1 where it is far below the reference's to 1 where it is far above."""
    grid = np.array([[*row, row.mean()] for row in values.values()])
    if reference not in values:
        return np.zeros_like(grid)
    differences = grid - grid[list(values).index(str(reference))]
    differences[np.isin(list(values), list(unshaded))] = 0
    # One wild input must not wash out the others.
    far = np.quantile(np.abs(differences[differences != 0]), 0.9) if differences.any() else 1
    return (differences / far).clip(-1, 1)
