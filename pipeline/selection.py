"""Choosing a stage's default inputs."""

from collections.abc import Callable, Iterable

from pipeline.console import say
from pipeline.workspace.inputs import Input


def usable(inputs: Iterable[Input], problem_of: Callable[[Input], str | None]) -> list[Input]:
    """Return the inputs without a problem, and say why each other one is left out."""
    kept = []
    for each in inputs:
        if problem := problem_of(each):
            say(f"Leaving out '{each.name}', which is {problem}.")
        else:
            kept.append(each)
    return kept
