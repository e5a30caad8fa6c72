"""What a merge sees when it is fitted, and what it does afterwards."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel


@dataclass(frozen=True)
class Training:
    """The members on the training frames. A merge is never shown anything else, so test subjects decide nothing."""

    errors: np.ndarray
    """(members, 17): the mean error of each joint, in pixels."""
    has_scores: Sequence[bool]
    keypoints: Callable[[int], Iterable[np.ndarray]]
    """Gives one member's training sequences, as `Merge.apply` gets them."""


class Merge(BaseModel, ABC):
    """A fitted merge. Its fields are what it learned, and are stored with its result."""

    @abstractmethod
    def apply(self, members: Sequence[np.ndarray]) -> np.ndarray:
        """Merge one sequence of each member, (frames, 17, 2 or 3), into pixels (frames, 17, channels).

        A joint is NaN only where it is in every member.
        """

    def channels(self, members: int) -> int:
        return 2

    def describe(self, names: Sequence[str]) -> list[str]:
        """Lines that tell the user what was fitted."""
        return []


@dataclass(frozen=True)
class Strategy:
    name: str
    fit: Callable[[Training], Merge]
    default_members: int | None = 3
    """How many of the best estimators it takes unless told; None for all."""
