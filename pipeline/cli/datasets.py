"""The command that registers a data set."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from pipeline.cli.options import DEFAULT_FOLDER, Folder, items, open_workspace

commands = Typer()


@commands.command()
def prepare(
    kind: Annotated[str, Argument(help="h36m, 3dhp, aspset, lab or studio.")],
    path: Annotated[Path | None, Argument(help="The data set's folder. lab: the TOML file.")] = None,
    subjects: Annotated[str | None, Option(help="Keep only these subjects.")] = None,
    actions: Annotated[str | None, Option(help="Keep only these actions.")] = None,
    download: Annotated[bool, Option("--download", help="aspset: fetch the archives that are missing.")] = False,
    motion: Annotated[Path | None, Option(help="studio: recorded motion, an .npz for each performer.")] = None,
    test_subjects: Annotated[str | None, Option(help="studio: the performers to hold out.")] = None,
    seed: Annotated[int | None, Option(help="studio: decides people, motion and cameras.")] = None,
    people: Annotated[int | None, Option(help="studio: how many people.")] = None,
    frames: Annotated[int | None, Option(help="studio: the length of each take.")] = None,
    frame_rate: Annotated[
        float | None, Option(help="studio: by default 25, or 50 with --motion. 3dhp: of the test set.")
    ] = None,
    no_video: Annotated[bool, Option("--no-video", help="Do not render, fetch or unpack videos.")] = False,
    workspace: Folder = DEFAULT_FOLDER,
) -> None:
    """Register the data set."""
    from pipeline.datasets import Request
    from pipeline.stages.prepare import prepare

    prepare(
        open_workspace(workspace),
        kind,
        Request(path, motion, items(test_subjects), seed, people, frames, frame_rate, no_video, download),
        items(subjects),
        items(actions),
    )
