"""What a cell costs to run on new footage: every estimator behind its input, and its lifter."""

from dataclasses import dataclass
from typing import Self

from posecore.errors import count
from results.cells import Cell
from results.study import InputSummary, StudySummary
from results.wording import listed


@dataclass(frozen=True)
class Cost:
    cell: Cell
    estimators: int
    seconds: float | None
    """The estimators' together, for a frame; None unless all were timed."""
    devices: frozenset[str]

    @classmethod
    def of(cls, cell: Cell, study: StudySummary) -> Self:
        inputs = {each.name: each for each in study.inputs}

        def sources(name: str) -> dict[str, InputSummary | None]:
            if name in inputs and (members := inputs[name].members):
                return {key: each for member in members for key, each in sources(member).items()}
            return {name: inputs.get(name)}

        estimators = sources(cell.input.name).values()
        speeds = [each.speed for each in estimators if each and each.speed and each.speed.frames]
        seconds = sum(each.seconds / each.frames for each in speeds) if len(speeds) == len(estimators) else None
        return cls(cell, len(estimators), seconds, frozenset(each.device for each in speeds))

    @property
    def words(self) -> str:
        """To follow "it runs"."""
        column = self.cell.column.summary
        timed = "not timed" if self.seconds is None else f"{_time(self.seconds)} on {listed(sorted(self.devices))}"
        lifter = [f"{column.parameters:,} parameters"] if column.parameters else []
        lifter += [_time(column.seconds_per_frame)] if column.seconds_per_frame else []
        details = f" ({', '.join(lifter)})" * bool(lifter)
        return f"{count(self.estimators, 'estimator')} ({timed}) and the lifter{details}"


def cheapest(costs: list[Cost]) -> Cost:
    """By what is known of them all: the time on one device, or else the estimators' number; then the lifter's size.

    Of equals, the first.
    """
    columns = [each.cell.column.summary for each in costs]
    are_timed = all(each.seconds is not None and each.devices == costs[0].devices for each in costs)
    lifters_timed, sized = all(each.seconds_per_frame for each in columns), all(each.parameters for each in columns)

    def price(cost: Cost) -> tuple[float, ...]:
        column = cost.cell.column.summary
        lifting, size = (column.seconds_per_frame or 0) * lifters_timed, (column.parameters or 0) * sized
        return ((cost.seconds or 0) + lifting, size) if are_timed else (cost.estimators, lifting, size)

    return min(costs, key=price)


def _time(seconds: float) -> str:
    return f"{float(f'{1000 * seconds:.2g}'):,g} ms a frame"
