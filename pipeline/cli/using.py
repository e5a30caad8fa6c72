"""Commands for using models outside a study."""

from typer import Typer

from pipeline.cli.options import DEFAULT_FOLDER, Folder

commands = Typer()


@commands.command()
def models(workspace: Folder = DEFAULT_FOLDER) -> None:
    """Show what is registered, and whether its weights are at hand."""
    from pipeline.stages.models import models

    models()
