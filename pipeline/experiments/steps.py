"""An experiment's steps. Each is a command, and its keys are that command's options."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    StringConstraints,
    model_validator,
)

import estimators
from estimators import EstimatorSpec
from lifters import LIFTERS
from lifters.recipes import RECIPE_SEEDS
from merge import STRATEGIES
from pipeline.cli.options import items
from pipeline.datasets import DATASETS, Request
from pipeline.jobs.options import Slurm
from pipeline.stages.merging import made_names, merge
from pipeline.stages.prepare import prepare
from pipeline.workspace import Workspace
from pipeline.workspace.dataset import Dataset
from posecore.errors import UserError, unknown_name

if TYPE_CHECKING:
    from pipeline.lifting.plan import LiftOptions
    from pipeline.stages.extract import ExtractOptions


def _known(find: Callable[[str], object]) -> AfterValidator:
    """A misspelt name must show now, beside the file's other mistakes, and not after days of work."""

    def check(name: str) -> str:
        try:
            find(name)
        except UserError as error:
            raise ValueError(str(error)) from error
        return name

    return AfterValidator(check)


def _find_recipe(name: str) -> None:
    if name not in RECIPE_SEEDS:
        raise unknown_name("recipe", name, RECIPE_SEEDS)


_commas = BeforeValidator(lambda value: items(value) if isinstance(value, str) else value)
Names = Annotated[list[str], _commas]
Location = Annotated[Path, AfterValidator(lambda path, info: info.context.locate(path))]
Model = Annotated[str, _known(estimators.find)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


@dataclass(frozen=True)
class Hardware:
    device: str | None = None
    slurm: Slurm | None = None


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True, str_min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _any_spelling(cls, table: Any) -> Any:
        """`fine-tuned`, as on the command line, is `fine_tuned`."""
        if not isinstance(table, dict):
            return table
        spelled = {key.lower().replace("-", "_"): value for key, value in table.items()}
        if len(spelled) < len(table):
            raise ValueError("a key is given twice, in different spellings")
        return spelled


class Step(Table, ABC):
    @property
    @abstractmethod
    def title(self) -> str: ...

    @abstractmethod
    def carry_out(self, workspace: Workspace, hardware: Hardware) -> None: ...

    def makes(self, dataset: Dataset | None) -> list[str]:
        """The names of its inputs. On the studio, a model's name can mean its miniature."""
        return []

    @property
    def reads(self) -> list[str]:
        """The inputs that it names."""
        return []

    @property
    def files(self) -> list[Path]:
        values = [value for _, value in self]
        values += [each for value in values if isinstance(value, dict) for each in value.values()]
        return [value for value in values if isinstance(value, Path)]


class Prepare(Step):
    kind: Annotated[str, _known(DATASETS.__getitem__)]
    path: Location | None = None
    subjects: Names = []
    actions: Names = []
    motion: Location | None = None
    test_subjects: Names = []
    seed: NonNegativeInt | None = None
    people: Annotated[int, Field(ge=2, le=1000)] | None = None
    frames: Annotated[int, Field(ge=1, le=100_000)] | None = None
    frame_rate: Annotated[float, Field(ge=1, le=1000)] | None = None
    no_video: bool = False
    download: bool = False

    @property
    def title(self) -> str:
        return f"prepare {self.kind}"

    def carry_out(self, workspace: Workspace, hardware: Hardware) -> None:
        request = Request(**self.model_dump(exclude={"kind", "subjects", "actions"}))
        prepare(workspace, self.kind, request, self.subjects, self.actions)


class Import(Step):
    path: Location
    name: str
    format: str | None = None
    skeleton: str | None = None
    fine_tuned: bool = False
    first_frame: NonNegativeInt | None = None
    swap: str | None = None

    @property
    def title(self) -> str:
        return f"import {self.name}"

    def makes(self, dataset: Dataset | None) -> list[str]:
        return [self.name]

    def carry_out(self, workspace: Workspace, hardware: Hardware) -> None:
        from pipeline.stages.importing import import_keypoints

        options = self.model_dump(exclude={"format", "skeleton"})
        import_keypoints(workspace, format_name=self.format, skeleton_name=self.skeleton, replace=True, **options)


class OnVideo(Step):
    detector: str | None = None
    detector_weights: Location | None = None

    @abstractmethod
    def specs(self, dataset: Dataset | None) -> list[tuple[EstimatorSpec, Path | None]]:
        """Each model, with its weights if they are given."""

    def _options(self, hardware: Hardware, **options: Any) -> "ExtractOptions":
        from pipeline.stages.extract import ExtractOptions

        return ExtractOptions(
            detector=self.detector, detector_weights=self.detector_weights, **options, **vars(hardware)
        )


def _spec(model: str, weights: Path | None, dataset: Dataset | None) -> tuple[EstimatorSpec, Path | None]:
    from pipeline.stages.extract import find_estimator

    return find_estimator(dataset, model, weights is not None) if dataset else estimators.find(model), weights


class Extract(OnVideo):
    model: Annotated[list[Model], _commas, Field(min_length=1)]
    weights: dict[str, Location] = {}
    """By model. The others' are downloaded."""
    name: Names = []
    fine_tuned: bool = False
    flip: bool = True

    @model_validator(mode="after")
    def _matches_the_models(self) -> Self:
        if strays := self.weights.keys() - set(self.model):
            raise ValueError(f"`weights` names {', '.join(sorted(strays))}, which `model` does not list")
        if self.name and len(self.name) != len(self.model):
            raise ValueError("give `name` one name for each model")
        return self

    @property
    def title(self) -> str:
        return f"extract {', '.join(self.name or self.model)}"

    def specs(self, dataset: Dataset | None) -> list[tuple[EstimatorSpec, Path | None]]:
        return [_spec(model, self.weights.get(model), dataset) for model in self.model]

    def makes(self, dataset: Dataset | None) -> list[str]:
        return self.name or [spec.input_name for spec, _ in self.specs(dataset)]

    def carry_out(self, workspace: Workspace, hardware: Hardware) -> None:
        from pipeline.footage import require_videos
        from pipeline.stages.extract import extract

        require_videos(workspace.dataset.sequences)  # Before any download.
        specs = self.specs(workspace.dataset)
        files = [spec.weights.file(spec.input_name, given) for spec, given in specs]
        options = {"names": self.name, "fine_tuned": self.fine_tuned, "flip": self.flip}
        extract(workspace, self._options(hardware, models=[spec.name for spec, _ in specs], weights=files, **options))


class Trains(Table):
    epochs: Positive | None = None
    steps: PositiveInt | None = None
    batch_size: PositiveInt | None = None
    learning_rate: Positive | None = None

    @model_validator(mode="after")
    def _one_length(self) -> Self:
        if self.epochs and self.steps:
            raise ValueError("give epochs or steps, not both")
        return self


class Finetune(OnVideo, Trains):
    model: Model
    weights: Location | None = None
    from_scratch: bool = False
    seed: NonNegativeInt = 0
    name: str | None = None

    @property
    def title(self) -> str:
        return f"finetune {self.model}"

    def specs(self, dataset: Dataset | None) -> list[tuple[EstimatorSpec, Path | None]]:
        return [_spec(self.model, self.weights, dataset)]

    def makes(self, dataset: Dataset | None) -> list[str]:
        return [self.name or f"{spec.name}-finetuned" for spec, _ in self.specs(dataset)]

    def carry_out(self, workspace: Workspace, hardware: Hardware) -> None:
        from pipeline.stages.finetune import FinetuneOptions, finetune

        schedule = self.model_dump(include=set(Trains.model_fields))
        extraction = self._options(hardware, models=[], names=self.makes(workspace.dataset))
        start = (self.model, self.weights, self.from_scratch)
        finetune(workspace, FinetuneOptions(*start, schedule, self.seed, None, extraction))


class Merging(Step):
    strategy: Annotated[str, _known(STRATEGIES.__getitem__)]
    members: Names = []
    name: str | None = None

    @property
    def title(self) -> str:
        return f"merge {self.name or self.strategy}"

    def makes(self, dataset: Dataset | None) -> list[str]:
        return made_names(STRATEGIES[self.strategy], self.name)

    @property
    def reads(self) -> list[str]:
        return self.members

    def carry_out(self, workspace: Workspace, hardware: Hardware) -> None:
        merge(workspace, self.strategy, self.members, self.name)


class Lift(Step, Trains):
    lifter: Annotated[list[Annotated[str, _known(LIFTERS.__getitem__)]], _commas] = []
    input: Names = []
    recipe: Annotated[str, StringConstraints(to_lower=True), _known(_find_recipe)] | None = None
    seeds: Annotated[int, Field(ge=1, le=1000)] | None = None
    init: Location | None = None
    weights: Location | None = None

    @property
    def title(self) -> str:
        return f"lift {', '.join(self.lifter)}".strip()

    @property
    def reads(self) -> list[str]:
        return self.input

    def options(self, hardware: Hardware) -> "LiftOptions":
        from pipeline.lifting.plan import LiftOptions

        return LiftOptions(self.lifter, self.input, **self.model_dump(exclude={"lifter", "input"}), **vars(hardware))

    def carry_out(self, workspace: Workspace, hardware: Hardware) -> None:
        from pipeline.stages.lift import lift

        lift(workspace, self.options(hardware))
