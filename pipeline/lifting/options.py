"""The options of `lift`."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from lifters.recipes import RECIPE_SEEDS
from lifters.registry import LIFTERS, SHIPPED_LIFTER, SHIPPED_WEIGHTS
from pipeline.jobs.options import OnHardware
from pipeline.options import Location, Names, Trains, flag, known, one_of, one_or_more, option


def _shipped_by_name(given: Any) -> Any:
    return SHIPPED_WEIGHTS if isinstance(given, str | Path) and str(given).lower() == SHIPPED_LIFTER else given


LifterName = Annotated[str, known(LIFTERS.__getitem__)]
LifterWeights = Annotated[Location, BeforeValidator(_shipped_by_name)]


class Trial(Trains):
    """What decides how long all of a study's trainings take."""

    recipe: Annotated[str, one_of("recipe", RECIPE_SEEDS)] | None = option(None, "quick (the default) or paper.")
    seeds: int | None = option(None, "How many. By default 3 under quick, 1 under paper.", ge=1, le=1000)


class LiftOptions(OnHardware, Trial):
    lifter: Annotated[list[LifterName], one_or_more] = option([], "By default poseformerv2 and motionagformer.")
    input: Names = option([], "By default all inputs.")
    init: LifterWeights | None = option(None, "Start from these trained weights: a file, or anyview.")
    weights: LifterWeights | None = option(None, "Score these weights instead of training: a file, or anyview.")

    @model_validator(mode="after")
    def _trains_or_scores(self) -> Self:
        for name in (*Trial.model_fields, "init"):
            if self.weights and getattr(self, name) is not None:
                raise ValueError(
                    f"--weights are scored as they are, so {flag(name)} does not apply. To train them, use --init."
                )
        return self
