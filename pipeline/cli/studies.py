"""Commands that run a whole study."""

from typing import Annotated

from typer import Option, Typer

from pipeline.cli.options import DEFAULT_FOLDER, Folder, open_workspace

commands = Typer()


@commands.command()
def demo(
    seeds: Annotated[int, Option(min=1, max=1000, help="Each more takes about as long again.")] = 1,
    workspace: Folder = DEFAULT_FOLDER,
) -> None:
    """Run every stage on the built-in studio, offline."""
    from pipeline.stages.demo import demo

    demo(open_workspace(workspace), seeds)
