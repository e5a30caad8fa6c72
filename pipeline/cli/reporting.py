"""Commands that tell what a workspace holds."""

from typing import Annotated

from typer import Option, Typer

from pipeline.cli.options import DEFAULT_FOLDER, Folder, open_workspace

commands = Typer()


@commands.command()
def report(
    workspace: Folder = DEFAULT_FOLDER,
    figures: Annotated[bool, Option(help="Also draw the figures as PDF and PNG.")] = True,
    frames: Annotated[
        bool | None, Option(help="Show video frames in the page. By default not a licensed data set's, nor a lab's.")
    ] = None,
) -> None:
    """Give the verdict, and write report.html, the tables and the figures under the workspace's results/."""
    from pipeline.stages.report import report

    report(open_workspace(workspace), figures, frames)


@commands.command()
def status(workspace: Folder = DEFAULT_FOLDER) -> None:
    """Show what is done, stale and missing."""
    from pipeline.stages.status import status

    status(open_workspace(workspace))
