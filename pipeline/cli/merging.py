"""The command that merges inputs."""

from typing import Annotated

from typer import Option, Typer

from pipeline.cli.options import DEFAULT_FOLDER, Folder, items, open_workspace

commands = Typer()


@commands.command()
def merge(
    strategy: Annotated[str, Option(help="wta, average, weighted, concatenate, robust or learned.")] = "wta",
    members: Annotated[
        str | None, Option(help="By default all estimators; the best three for average, weighted and concatenate.")
    ] = None,
    name: Annotated[str | None, Option(help="What to call the input. By default the strategy.")] = None,
    workspace: Folder = DEFAULT_FOLDER,
) -> None:
    """Merge several inputs into a new one."""
    from pipeline.stages.merging import merge

    merge(open_workspace(workspace), strategy, items(members), name)
