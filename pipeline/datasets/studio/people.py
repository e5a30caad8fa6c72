"""The studio's people: build and clothing."""

from dataclasses import dataclass
from typing import Self

import numpy as np

Colour = tuple[int, ...]
LEFT_BAND, RIGHT_BAND = (0, 210, 255), (255, 120, 0)
"""Everyone wears these on the joints of each side, so that left can be told from right."""

# From each Human3.6M joint's parent, for someone of 1.7 m who faces +Y with the arms hanging.
# fmt: off
_BONES = np.array([
    [0, 0, 0], [0.11, 0, 0], [0, 0, -0.43], [0, 0, -0.42], [-0.11, 0, 0], [0, 0, -0.43], [0, 0, -0.42],
    [0, 0, 0.24], [0, 0, 0.25], [0, 0.05, 0.1], [0, -0.04, 0.1],
    [-0.18, 0, -0.02], [0, 0, -0.29], [0, 0, -0.25], [0.18, 0, -0.02], [0, 0, -0.29], [0, 0, -0.25],
])
# fmt: on
_BONE_KINDS = [0, 1, 2, 3, 1, 2, 3, 4, 4, 5, 5, 6, 7, 8, 6, 7, 8]
_PALEST, _DARKEST = np.array([245, 205, 175]), np.array([110, 70, 50])


@dataclass(frozen=True)
class Person:
    bones: np.ndarray
    girth: float
    skin: Colour
    hair: Colour
    shirt: Colour
    trousers: Colour
    long_sleeves: bool
    long_trousers: bool

    @classmethod
    def random(cls, random: np.random.Generator) -> Self:
        proportions = random.uniform(0.93, 1.07) * random.uniform(0.96, 1.04, max(_BONE_KINDS) + 1)
        return cls(
            bones=_BONES * proportions[_BONE_KINDS, None],
            girth=random.uniform(0.85, 1.25),
            skin=_colour(_DARKEST + random.random() * (_PALEST - _DARKEST)),
            hair=_colour(random.uniform(0.1, 1) * np.array([120, 85, 45])),
            shirt=_colour(random.uniform(50, 190, 3)),
            trousers=_colour(random.uniform(25, 125, 3)),
            long_sleeves=bool(random.integers(2)),
            long_trousers=bool(random.integers(2)),
        )


def _colour(values: np.ndarray) -> Colour:
    return tuple(values.round().astype(int).tolist())
