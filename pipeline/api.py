"""liftbench from Python. Each method does what the command of its name does, and `docs/python.md` has the rest.

A mistake raises `UserError` with the message that the command would print.
"""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np

from pipeline.datasets import Request
from pipeline.jobs.options import Slurm
from pipeline.prediction.options import PredictOptions, as_path
from pipeline.prediction.poses import Poses
from pipeline.workspace import Workspace
from posecore.errors import UserError

if TYPE_CHECKING:
    from results.frames import Results

__all__ = ["Poses", "Slurm", "Study", "UserError", "predict", "predict_folder"]

File = Path | str
Names = str | Sequence[str]
"""One name, or several."""


def predict(video: File | None, out: File | Sequence[File] = (), **options: Unpack[PredictOptions]) -> Poses:
    """Return one person's 3D poses in `video`, and write each file of `out` in the format of its extension."""
    from pipeline.stages import predict as stage

    return stage.predict(video, out, **options)


def predict_folder(
    folder: File, out: File | Sequence[File], **options: Unpack[PredictOptions]
) -> dict[Path, list[Path]]:
    """Predict each video in `folder` with models that are loaded once, and return the files written for each."""
    from pipeline.stages import predict as stage

    return stage.predict_folder(folder, out, **options)


class Study:
    """A workspace. `device` and `slurm` say where its networks run, and `quiet` stops the printing."""

    def __init__(
        self, folder: File = "workspace", *, device: str | None = None, slurm: Slurm | None = None, quiet: bool = False
    ) -> None:
        self.folder, self.device, self.slurm, self.quiet = _path(folder), device, slurm, quiet

    @contextmanager
    def _opened(self) -> Iterator[Workspace]:
        # Anew for each call, since a command may have changed it meanwhile.
        with redirect_stdout(io.StringIO()) if self.quiet else nullcontext():
            yield Workspace(self.folder)

    def prepare(
        self,
        kind: str,
        path: File | None = None,
        *,
        subjects: Names = (),
        actions: Names = (),
        download: bool = False,
        no_video: bool = False,
        motion: File | None = None,
        test_subjects: Names = (),
        seed: int | None = None,
        people: int | None = None,
        frames: int | None = None,
        frame_rate: float | None = None,
    ) -> None:
        """Register the data set: h36m, 3dhp, aspset, lab or studio."""
        from pipeline.stages.prepare import prepare

        request = Request(
            as_path(path), as_path(motion), _names(test_subjects), seed, people, frames, frame_rate, no_video, download
        )
        with self._opened() as workspace:
            prepare(workspace, kind, request, _names(subjects), _names(actions))

    def extract(
        self,
        model: Names = "vitpose",
        *,
        weights: File | Sequence[File] = (),
        name: Names = (),
        detector: str | None = None,
        detector_weights: File | None = None,
        fine_tuned: bool = False,
        flip: bool = True,
        preview: bool = False,
    ) -> None:
        """Run estimators over the videos."""
        from pipeline.stages.extract import ExtractOptions, extract

        files = [_path(each) for each in ([weights] if isinstance(weights, File) else weights)]
        boxes = detector, as_path(detector_weights)
        options = ExtractOptions(
            _names(model), files, _names(name), *boxes, fine_tuned, flip, preview, self.device, self.slurm
        )
        with self._opened() as workspace:
            extract(workspace, options)

    def finetune(
        self,
        model: str = "vitpose",
        *,
        weights: File | None = None,
        from_scratch: bool = False,
        epochs: float | None = None,
        steps: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        seed: int = 0,
        name: str | None = None,
        detector: str | None = None,
        detector_weights: File | None = None,
        out: File | None = None,
    ) -> None:
        """Train an estimator on the training subjects, then extract with it or write its weights to `out`."""
        from pipeline.stages.extract import ExtractOptions
        from pipeline.stages.finetune import FinetuneOptions, finetune

        schedule = {"epochs": epochs, "steps": steps, "batch_size": batch_size, "learning_rate": learning_rate}
        extraction = ExtractOptions([], [], _names(name or ()), detector, as_path(detector_weights), device=self.device)
        options = FinetuneOptions(model, as_path(weights), from_scratch, schedule, seed, as_path(out), extraction)
        with self._opened() as workspace:
            finetune(workspace, options)

    def import_keypoints(
        self,
        path: File,
        name: str,
        *,
        format: str | None = None,
        skeleton: str | None = None,
        fine_tuned: bool = False,
        replace: bool = False,
        first_frame: int | None = None,
        swap: str | None = None,
    ) -> None:
        """The command `import`: take keypoints that another tool made."""
        from pipeline.stages.importing import import_keypoints

        with self._opened() as workspace:
            import_keypoints(workspace, _path(path), name, format, skeleton, fine_tuned, replace, first_frame, swap)

    def merge(self, strategy: str = "wta", *, members: Names = (), name: str | None = None) -> None:
        """Merge several inputs into a new one."""
        from pipeline.stages.merging import merge

        with self._opened() as workspace:
            merge(workspace, strategy, _names(members), name)

    def lift(
        self,
        lifter: Names = (),
        *,
        input: Names = (),
        recipe: str | None = None,
        epochs: float | None = None,
        steps: int | None = None,
        seeds: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        init: File | None = None,
        weights: File | None = None,
    ) -> "Results":
        """Train and score lifters on inputs, then report."""
        from pipeline.lifting.plan import LiftOptions
        from pipeline.stages.lift import lift

        training = recipe, epochs, steps, seeds, batch_size, learning_rate, as_path(init), as_path(weights)
        with self._opened() as workspace:
            lift(workspace, LiftOptions(_names(lifter), _names(input), *training, self.device, self.slurm))
        return self.results()

    def report(self, *, figures: bool = True, frames: bool | None = None) -> "Results":
        """Write the page, the tables and the figures under `results/`."""
        from pipeline.stages.report import report

        with self._opened() as workspace:
            report(workspace, figures, frames)
        return self.results()

    def run(
        self,
        experiment: File,
        *,
        paths: Mapping[str, File] | None = None,
        dry_run: bool = False,
        recipe: str | None = None,
        epochs: float | None = None,
        steps: int | None = None,
        seeds: int | None = None,
        batch_size: int | None = None,
    ) -> None:
        """Run all stages of an experiment's file, skipping what is done."""
        from pipeline.experiments.file import Experiment
        from pipeline.experiments.steps import Hardware
        from pipeline.stages.experiment import run

        given = [f"{name}={path}" for name, path in (paths or {}).items()]
        overrides = {"recipe": recipe, "epochs": epochs, "steps": steps, "seeds": seeds, "batch_size": batch_size}
        with self._opened() as workspace:
            run(
                workspace,
                Experiment.read(_path(experiment), given, overrides),
                Hardware(self.device, self.slurm),
                dry_run,
            )

    def demo(self, seeds: int = 1) -> "Results":
        """Run every stage on the built-in studio."""
        from pipeline.stages.demo import demo

        with self._opened() as workspace:
            demo(workspace, seeds, self.device, self.slurm)
        return self.results()

    def export(
        self,
        name: str,
        out: File,
        *,
        format: str | None = None,
        lifter: str | None = None,
        recipe: str | None = None,
        seed: int | None = None,
    ) -> None:
        """Write an input, or a lifter's poses for it, for other tools."""
        from pipeline.stages.exporting import export

        with self._opened() as workspace:
            export(workspace, name, format, _path(out), lifter, recipe, seed)

    def predict(self, video: File | None, out: File | Sequence[File] = (), **options: Unpack[PredictOptions]) -> Poses:
        """`predict`, with the input and the lifter that this study recommends."""
        own = PredictOptions(workspace=self.folder, device=self.device and self.device.split(",")[0])
        with self._opened():
            return predict(video, out, **own | options)

    def status(self) -> dict[str, str]:
        """Print what is done, stale and missing. Return each input's state: "done", or what is wrong with it."""
        from pipeline.stages.status import status

        with self._opened() as workspace:
            status(workspace)
            inputs = workspace.inputs() if workspace.is_prepared else []
            return {
                each.name: workspace.dataset_problem() or workspace.input_problem(each) or "done" for each in inputs
            }

    def results(self) -> "Results":
        """The numbers of the runs that are up to date. It writes no report."""
        from pipeline.stages.report import fresh_work
        from results.comparison import Comparison
        from results.frames import Results
        from results.verdict import Verdicts

        return Results.of(Verdicts(Comparison(fresh_work(Workspace(self.folder)).study)))

    def keypoints(self, name: str) -> Iterator[tuple[str, np.ndarray]]:
        """Each sequence's name with an input's (frames, 17, channels): pixels in Human3.6M's joints, NaN in gaps."""
        workspace = Workspace(self.folder)
        sequences, input_ = workspace.fresh_dataset().sequences, workspace.fresh_input(name)
        return ((sequence.name, input_.h36m(sequence)) for sequence in sequences)


def _path(given: File) -> Path:
    return Path(given).expanduser()


def _names(given: Names) -> list[str]:
    return [given] if isinstance(given, str) else list(given)
