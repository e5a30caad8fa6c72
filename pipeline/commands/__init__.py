"""One home for each command: its options, its plan and its work. Importing one loads no torch."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from pipeline.formats.clips import walk
from pipeline.options import Options
from pipeline.workspace import Workspace, open_workspace
from pipeline.workspace.dataset import Dataset
from pipeline.workspace.root import DEFAULT_FOLDER
from pipeline.workspace.storage import digest

DONE, TO_DO = "done", "to do"


@dataclass(frozen=True)
class Work:
    """A line of a plan."""

    title: str
    left: str = TO_DO
    seconds: Callable[[], float] = float
    """On one device; 0 where it cannot be told. It times a few batches, so only a dry run asks."""


class Command(Options, ABC):
    """The first line of a command's docstring is its help. Each checks all that it can before it writes anything."""

    changes_inputs: ClassVar[bool] = False

    @abstractmethod
    def run(self, workspace: Workspace) -> Any: ...

    def plan(self, workspace: Workspace, coming: Collection[str] = ()) -> list[Work]:
        """What `run` has left to do, once the inputs that are `coming` have been made anew. It changes nothing."""
        return [Work(self.title)]

    @property
    def title(self) -> str:
        return type(self).__name__.lower()

    def makes(self, dataset: Dataset | None) -> list[str]:
        """The names of its inputs. On the studio, a model's name can mean its miniature."""
        return []

    @property
    def reads(self) -> list[str]:
        """The inputs that it names."""
        return []

    def check(self, dataset: Dataset | None) -> None:
        """Refuse now what would stop it, since an experiment may come to it only after days."""
        return

    def carry_out(self, folder: Path | None) -> Any:
        """Run it in that workspace, and leave no report standing that it has made stale."""
        workspace = open_workspace(folder or DEFAULT_FOLDER)
        if not self.changes_inputs:
            return self.run(workspace)
        before = _changes(workspace)
        try:
            return self.run(workspace)
        finally:
            if _changes(workspace) != before:
                Workspace(workspace.folder).withdraw_stale_report()


def _changes(workspace: Workspace) -> list[tuple[Path, int]]:
    patterns = ("dataset.json", "inputs/*/current", "inputs/*/*/input.json")
    return [(path, path.stat().st_ino) for each in patterns for path in sorted(workspace.folder.glob(each))]


def request_fingerprint(options: Options, *leaving_out: str) -> str:
    """Tells that nothing has changed without reading the files, which can be gigabytes, and wherever they lie."""
    settings = {name: value for name, value in options if not isinstance(value, Path) and name not in leaving_out}
    return digest(repr(settings), [list(_sizes_and_times(path)) for path in options.files])


def _sizes_and_times(path: Path) -> Iterable[tuple[str, int, int]]:
    below = (Path(parent, name) for parent, names in walk(path) for name in names)
    for file in below if path.is_dir() else [path]:
        if file.is_file():
            yield file.name, (status := file.stat()).st_size, status.st_mtime_ns
