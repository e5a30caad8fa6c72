"""The options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from pipeline.workspace import Workspace

Folder = Annotated[Path, Option("--workspace", help="The folder that holds the study.")]
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:N. By default the GPU, if there is one.")]
FineTuned = Annotated[bool, Option("--fine-tuned", help="The estimator was trained on this data set.")]
DEFAULT_FOLDER = Path("workspace")


def open_workspace(folder: Path) -> "Workspace":
    from pipeline.workspace import Workspace

    return Workspace(folder)


def items(text: str | None) -> list[str]:
    return [item.strip() for item in (text or "").split(",") if item.strip()]
