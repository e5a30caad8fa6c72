"""Commands that tell what a workspace holds."""

from typer import Typer

from pipeline.cli.options import DEFAULT_FOLDER, Folder, open_workspace

commands = Typer()


@commands.command()
def report(workspace: Folder = DEFAULT_FOLDER) -> None:
    """Write the tables under the workspace's results/."""
    from pipeline.stages.report import report

    report(open_workspace(workspace))


@commands.command()
def status(workspace: Folder = DEFAULT_FOLDER) -> None:
    """Show what is done, stale and missing."""
    from pipeline.stages.status import status

    status(open_workspace(workspace))
