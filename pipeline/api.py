"""liftbench from Python. Each method takes the options of the command of its name, and `docs/python.md` has the rest.

A mistake raises `UserError` with the message that the command would print.
"""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.commands import Command
from pipeline.commands.compare import Compare
from pipeline.commands.demo import Demo
from pipeline.commands.export import Export
from pipeline.commands.extract import Extract
from pipeline.commands.finetune import Finetune
from pipeline.commands.importing import Import
from pipeline.commands.lift import Lift
from pipeline.commands.merging import MergeInputs
from pipeline.commands.predict import Predict
from pipeline.commands.prepare import Prepare
from pipeline.commands.report import Report
from pipeline.commands.status import Status
from pipeline.experiments.command import RunExperiment
from pipeline.jobs.options import Hardware, Slurm
from pipeline.prediction.poses import Poses
from pipeline.reporting.findings import Findings
from pipeline.workspace import open_workspace
from posecore.errors import UserError

if TYPE_CHECKING:
    from results.frames import Results
    from results.planned import PlannedComparison
    from results.verdict import Verdicts

__all__ = ["Poses", "Slurm", "Study", "UserError", "predict", "predict_folder"]

File = Path | str
Names = str | Sequence[str]
"""One name, or several."""


def predict(
    video: File | None = None, out: File | Sequence[File] = (), *, workspace: File | None = None, **options: Any
) -> Poses:
    """Return one person's 3D poses in `video`, and write each file of `out` in the format of its extension."""
    return Predict.of({"video": video, "out": out, **options}).one(_folder(workspace))


def predict_folder(
    folder: File, out: File | Sequence[File], *, workspace: File | None = None, **options: Any
) -> dict[Path, list[Path]]:
    """Predict each video in `folder` with models that are loaded once, and return the files written for each."""
    return Predict.of({"video": folder, "out": out, **options}).each(_folder(workspace))


class Study:
    """A workspace. `device` and `slurm` say where its networks run, and `quiet` stops the printing."""

    def __init__(
        self, folder: File = "workspace", *, device: str | None = None, slurm: Slurm | None = None, quiet: bool = False
    ) -> None:
        self.folder, self.device, self.slurm, self.quiet = Path(folder).expanduser(), device, slurm, quiet

    def _printing(self) -> Any:
        return redirect_stdout(io.StringIO()) if self.quiet else nullcontext()

    def _do(self, command: type[Command], **given: Any) -> Any:
        if "hardware" in command.fields():
            given["hardware"] = Hardware.of({"device": self.device, "slurm": self.slurm})
        with self._printing():
            return command.of(given).carry_out(self.folder)

    def prepare(self, kind: str, path: File | None = None, **options: Any) -> None:
        self._do(Prepare, kind=kind, path=path, **options)

    def extract(self, model: Names | None = None, **options: Any) -> None:
        self._do(Extract, model=model, **options)

    def finetune(self, model: str | None = None, **options: Any) -> None:
        self._do(Finetune, model=model, **options)

    def import_keypoints(self, path: File, name: str, **options: Any) -> None:
        """The command `import`."""
        self._do(Import, path=path, name=name, **options)

    def merge(self, strategy: str | None = None, **options: Any) -> None:
        self._do(MergeInputs, strategy=strategy, **options)

    def lift(self, lifter: Names | None = None, **options: Any) -> "Results":
        return _results(self._do(Lift, lifter=lifter, **options))

    def report(self, **options: Any) -> "Results":
        return _results(self._do(Report, **options))

    def compare(self, a: str, b: str, **options: Any) -> "PlannedComparison":
        return self._do(Compare, a=a, b=b, **options)

    def run(self, experiment: File, *, paths: Mapping[str, File] | None = None, **options: Any) -> None:
        """`paths` says where entries of the file's `[paths]` are."""
        given = [f"{name}={path}" for name, path in (paths or {}).items()]
        self._do(RunExperiment, **{"experiment": experiment, "path": given} | options)

    def demo(self, seeds: int | None = None, **options: Any) -> "Results":
        return _results(self._do(Demo, seeds=seeds, **options))

    def export(self, name: str, out: File, **options: Any) -> None:
        self._do(Export, name=name, out=out, **options)

    def predict(self, video: File | None = None, out: File | Sequence[File] = (), **options: Any) -> Poses:
        """`predict`, with the input and the lifter that this study recommends."""
        own: dict[str, Any] = {"workspace": self.folder, "device": self.device and self.device.split(",")[0]}
        with self._printing():
            return predict(video, out, **own | options)

    def status(self) -> dict[str, str]:
        """Print what is done, stale and missing. Return each input's state: "done", or what is wrong with it."""
        return self._do(Status)

    def results(self, metric: str = "mpjpe") -> "Results":
        """The numbers of the runs that are up to date. It writes no report."""
        return _results(Findings.of(open_workspace(self.folder)).verdicts(metric))

    def keypoints(self, name: str) -> Iterator[tuple[str, np.ndarray]]:
        """Each sequence's name with an input's (frames, 17, channels): pixels in Human3.6M's joints, NaN in gaps."""
        workspace = open_workspace(self.folder)
        return ((each.name, input_.h36m(each)) for each, input_ in workspace.held_out(name))


def _folder(given: File | None) -> Path | None:
    return None if given is None else Path(given).expanduser()


def _results(verdicts: "Verdicts") -> "Results":
    from results.frames import Results  # Imports pandas.

    return Results.of(verdicts)
