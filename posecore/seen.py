"""Whom something was fitted on. It travels with weights and keypoints, so that no score on them goes unmarked."""

from collections.abc import Iterable
from typing import Self

from pydantic import BaseModel, ConfigDict

ANY_DATASET = "*"


class Seen(BaseModel):
    model_config = ConfigDict(frozen=True)

    subjects: tuple[tuple[str, str], ...] = ()
    """Each with the name of its data set."""
    takes: tuple[str, ...] = ()
    """Fingerprints of the motion, which hold under any name."""

    @classmethod
    def of(cls, dataset: str, subjects: Iterable[str], takes: Iterable[str] = ()) -> Self:
        return cls(subjects=tuple(sorted({(dataset, each) for each in subjects})), takes=tuple(sorted(set(takes))))

    def __or__(self, other: "Seen") -> "Seen":
        subjects, takes = {*self.subjects, *other.subjects}, {*self.takes, *other.takes}
        return Seen(subjects=tuple(sorted(subjects)), takes=tuple(sorted(takes)))

    def __bool__(self) -> bool:
        return bool(self.subjects or self.takes)

    def subjects_of(self, dataset: str) -> set[str]:
        """In lower case."""
        return {subject.casefold() for name, subject in self.subjects if name in (dataset, ANY_DATASET)}
