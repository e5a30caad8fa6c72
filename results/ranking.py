"""Multiple comparisons with the best: the cells that the data cannot rule out, and how far each is behind."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from results.cells import Cell
from results.differences import ERROR_RATE, Contrast, Differences

_RULING_OUT = 0.8
"""The share of a comparison's error rate that goes to the end of its interval that rules cells out."""


@dataclass(frozen=True)
class Standing:
    cell: Cell
    behind: Contrast | None
    """Against the best other cell; the interval allows for not knowing which that is. None without another."""
    contender: bool

    @property
    def gap(self) -> float:
        return round(self.behind.difference, 9) if self.behind else 0


class Ranker:
    """Everything in a ranking is right if the intervals of the true best against each other cell are, whichever cell
    that is. So the error rate is split among one comparison fewer than there are cells, not among all pairs.
    """

    def __init__(self, differences: Differences) -> None:
        self._differences, each = differences, ERROR_RATE / max(len(differences.cells) - 1, 1)
        # Of two equal cells, either could rule out the other.
        self.tail = min(_RULING_OUT * each, ERROR_RATE / 2)
        self._ruling_out, self._other_end = differences.margins(self.tail), differences.margins(each - self.tail)

    def ranking(self, cells: Sequence[Cell]) -> list[Standing]:
        """The recommended cell first. Cells with marks come last, and compete only if there is no other.

        Any part of the cells keeps the margins of the whole, so it never rules out a contender of the whole.
        """
        if not cells:
            return []
        differences, places = self._differences, [self._differences.place[cell] for cell in cells]
        values, ruling_out, other_end, for_weights = (
            each[np.ix_(places, places)]
            for each in (differences.values, self._ruling_out, self._other_end, differences.holds_for_weights)
        )
        competes = np.array([not cell.marks for cell in cells])
        competes |= not competes.any()
        rivals = competes & ~np.eye(len(cells), dtype=bool)
        contends = competes & ~(rivals & (values > ruling_out)).any(axis=1)
        if not contends.any():  # Pairs that are compared on different seeds can beat each other in a circle.
            contends = competes

        def behind(row: int) -> Contrast | None:
            if not len(others := np.flatnonzero(rivals[row])):
                return None
            value, near, far = values[row], ruling_out[row], other_end[row]
            nearest = others[value[others].argmax()]
            ends = [value[nearest]]
            if contends[row]:  # It may be the best,
                ends += [(value - near)[others].max(), np.minimum((value + far)[others].max(), 0)]
            if len(best := others[contends[others]]):  # or another contender is.
                floor = 0 if competes[row] else -np.inf
                ends += [np.maximum((value - far)[best].min(), floor), (value + near)[best].max()]
            low, high = float(np.min(ends)), float(np.max(ends))
            one_seed = bool(for_weights[row, others if contends[row] else best].any())
            return Contrast(cells[row], cells[nearest], float(ends[0]), low, high, one_seed)

        standings = [Standing(cell, behind(row), bool(contends[row])) for row, cell in enumerate(cells)]
        # A tie goes to the plainer input.
        standings.sort(key=lambda each: (each.gap, each.cell.input.fine_tuned, each.cell.input.merged))
        first = next(each for each in standings if each.contender)
        return sorted(standings, key=lambda each: (each is not first, bool(each.cell.marks)))
