"""Which estimators, detector and lifter the options and the workspace mean."""

from functools import cached_property
from pathlib import Path

import estimators
import lifters
from estimators.detectors import DEFAULT_DETECTOR, DetectorSpec, find_detector
from lifters.anyview import AnyView
from lifters.network import Lifter
from lifters.registry import LIFTERS, SHIPPED_LIFTER, SHIPPED_WEIGHTS
from lifters.weights import lifter_of
from pipeline.console import say
from pipeline.prediction.framing import HUMAN36M, Framing, usual_framing
from pipeline.prediction.lifting import ReadyLifter
from pipeline.prediction.options import PredictOptions, as_path
from pipeline.prediction.recipes import Model, Recipe, detector_of, first_estimator, recipe_of
from pipeline.reporting.recommendation import Cell, ranked
from pipeline.stages.extract import find_estimator
from pipeline.workspace import Workspace
from pipeline.workspace.dataset import Dataset
from pipeline.workspace.inputs import Input
from pipeline.workspace.runs import GIVEN
from posecore.devices import choose_device
from posecore.errors import UserError, listing
from posecore.skeletons import Skeleton

DEFAULT_MODEL = "vitpose-b-simple"


class Choice:
    def __init__(self, options: PredictOptions) -> None:
        self._options, self.device = options, str(choose_device(options.get("device")))
        folder = as_path(options.get("workspace"))
        self.workspace = Workspace(folder) if folder else None
        if self.workspace and not self.workspace.is_prepared and not options.get("input"):
            say(f"{folder} holds no study, so nothing is taken from it.")
            self.workspace = None
        if options.get("input") and not self.workspace:
            raise UserError("--input names an input of a study. Give its folder with --workspace.")
        if self.workspace and self.workspace.dataset.record.synthetic:
            say(f"The models of {folder} know only the studio's drawn people. For real ones, drop --workspace.")
        self._lifter_file = as_path(options.get("lifter_weights"))
        self._cells = self._usable_cells(self.workspace) if self.workspace and not self._lifter_file else []
        self._input: Input | None = None
        self._lifters: dict[Skeleton, ReadyLifter] = {}

    def _usable_cells(self, workspace: Workspace) -> list[Cell]:
        """The report's ranking, cut down to the lifter and the input that were asked for."""
        cells, name = ranked(workspace), self._options.get("lifter")
        if name:
            name = LIFTERS[workspace.dataset.model_name(name, [spec.name for spec in LIFTERS])].name
            cells = [cell for cell in cells if cell.lifter == name]
        if (input_ := self._options.get("input")) and name != SHIPPED_LIFTER:
            workspace.fresh_input(input_)
            cells = [cell for cell in cells if cell.input == input_]
            if not cells:
                raise UserError(
                    f"No {name or 'lifter'} is trained on '{input_}'. Run `liftbench lift`, or give --lifter-weights."
                )
        if not cells and not name:
            say(f"{workspace.folder} has no trained lifter that is up to date; `liftbench status` says more.")
        return cells

    # The keypoints

    def recipe(self) -> tuple[Recipe, str]:
        """What to run on a video, and its name."""
        name, weights = self._options.get("model"), as_path(self._options.get("weights"))
        if self.workspace and not (name or weights) and (found := self._recommended(self.workspace)):
            self._input, recipe = found
            members = "" if isinstance(recipe, Model) else f" ({self._input.record.origin})"
            return recipe, self._input.name + members
        if self.workspace and name:
            name = find_estimator(self.workspace.dataset, name, weights is not None).name
        spec = estimators.find(name or DEFAULT_MODEL)
        return Model(spec.name, weights), spec.input_name

    def _recommended(self, workspace: Workspace) -> tuple[Input, Recipe] | None:
        if name := self._options.get("input"):
            input_ = workspace.fresh_input(name)
            try:
                return input_, recipe_of(workspace, input_)
            except UserError as error:
                raise UserError(f"'{name}' cannot run on a new video: {error}.") from error
        lifter_is_given = self._lifter_file or (self._options.get("lifter") and not self._cells)
        cells = ranked(workspace) if lifter_is_given else self._cells
        for name in dict.fromkeys(cell.input for cell in cells if not cell.uses_truth):
            input_ = workspace.fresh_input(name)
            if lifter_is_given and input_.members != self._given_lifter.network.channels // 2:
                continue
            try:
                return input_, recipe_of(workspace, input_)
            except UserError as error:
                say(f"Passing over '{name}': {error}.")
        if not self._options.get("lifter"):  # The study's lifters have not met the default estimator.
            self._cells = []
        return None

    def detector(self) -> DetectorSpec:
        name, weights = self._options.get("detector"), as_path(self._options.get("detector_weights"))
        own = None
        if self.workspace and self._input and not (name or weights):
            own = detector_of(first_estimator(self.workspace, self._input))
        return own or find_detector(name or DEFAULT_DETECTOR, weights)

    # The lifter

    def lifter(self, skeleton: Skeleton, model: str | None = None) -> ReadyLifter:
        """The lifter for the recipe's input, or else for keypoints of this skeleton and estimator."""
        if skeleton not in self._lifters:
            cell = self._best_cell(self.workspace, skeleton, model) if self.workspace else None
            lifter = self._lifters[skeleton] = self._trained_lifter(cell) if cell else self._given_lifter
            needed, given = lifter.network.channels // 2, self._input.members if self._input else 1
            if needed != given:
                raise UserError(
                    f"{lifter.label} reads the keypoints of {needed} at once, but would get those of {given}. "
                    "Give the --workspace and --input that it was trained on."
                )
        return self._lifters[skeleton]

    def _best_cell(self, workspace: Workspace, skeleton: Skeleton, model: str | None) -> Cell | None:
        if self._input:
            return next((cell for cell in self._cells if cell.input == self._input.name), None)
        inputs = {name: workspace.fresh_input(name) for name in {cell.input for cell in self._cells}}

        def unlikeness(cell: Cell) -> tuple[bool, ...]:
            """A lifter has learned its input's habits, such as where it puts the head."""
            own = inputs[cell.input].record.provenance
            other_skeleton = first_estimator(workspace, inputs[cell.input]).record.skeleton.joints != skeleton.joints
            return cell.uses_truth, not (model and own and own.settings.get("model") == model), other_skeleton

        return min((cell for cell in self._cells if inputs[cell.input].members == 1), key=unlikeness, default=None)

    def _trained_lifter(self, cell: Cell) -> ReadyLifter:
        assert self.workspace is not None
        run = cell.runs[0]  # The first seed: to take the best would be to choose on the test subjects.
        file = run.record.provenance.files["weights"].path if cell.recipe == GIVEN else run.weights
        network = lifters.load(cell.lifter, file, self.device)
        label = f"{cell.lifter} ({cell.recipe}, {cell.mpjpe:.1f} mm on '{cell.input}' in {self.workspace.folder})"
        return ReadyLifter(network, _framing(network, file, self.workspace.dataset), label)

    @cached_property
    def _given_lifter(self) -> ReadyLifter:
        name, file = self._options.get("lifter"), self._lifter_file
        if file is None and name and LIFTERS[name].name != SHIPPED_LIFTER:
            runs = self.workspace.runs() if self.workspace else []
            trained = listing(dict.fromkeys([*(run.record.lifter for run in runs), SHIPPED_LIFTER]))
            raise UserError(
                f"No weights of {name} are at hand for these keypoints. Give --lifter-weights, or train it with "
                f"`liftbench lift`. There are weights of: {trained}."
            )
        if file is None:
            network = lifters.load(SHIPPED_LIFTER, SHIPPED_WEIGHTS, self.device)
            return ReadyLifter(network, None, f"{SHIPPED_LIFTER} (shipped)")
        network = lifters.load(name or lifter_of(file).name, file, self.device)
        framing = _framing(network, file, _training_data(network, file, self.workspace))
        return ReadyLifter(network, framing, f"{network.name} ({file.name})")


def _training_data(network: Lifter, file: Path, named: Workspace | None) -> Dataset | None:
    """The data set that the weights were last trained on, if the workspace around them or the named one has it."""
    around = (Workspace(folder) for folder in file.resolve().parents if (folder / "workspace.json").is_file())
    datasets = (each.dataset for each in (*around, named) if each and each.is_prepared)
    return next((each for each in datasets if network.conventions.training_data.endswith(each.name)), None)


def _framing(network: Lifter, file: Path, dataset: Dataset | None) -> Framing | None:
    if isinstance(network, AnyView):
        return None
    if stated := network.conventions.framing:
        return stated
    if dataset:
        return usual_framing(dataset)
    if "Human3.6M" not in network.conventions.training_data:
        raise UserError(
            f"{file} does not say how large people were in its training pictures. "
            f"Give the --workspace that holds its data set, '{network.conventions.training_data}'."
        )
    return HUMAN36M
