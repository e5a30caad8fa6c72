"""Commands that exchange keypoints with other tools."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from pipeline.cli.options import DEFAULT_FOLDER, FineTuned, Folder, open_workspace

commands = Typer()


@commands.command("import")
def import_(
    path: Annotated[Path, Argument(help="A VideoPose3D 2D file, or a folder of OpenPose's JSON.")],
    name: Annotated[str, Option(help="What to call the input.")],
    format_: Annotated[str | None, Option("--format", help="Needed only where the path leaves it open.")] = None,
    skeleton: Annotated[str | None, Option(help="The joint layout, where the file does not say.")] = None,
    fine_tuned: FineTuned = False,
    replace: Annotated[bool, Option("--replace", help="Take the name over from an earlier import.")] = False,
    workspace: Folder = DEFAULT_FOLDER,
) -> None:
    """Take keypoints that another tool made."""
    from pipeline.stages.importing import import_keypoints

    import_keypoints(open_workspace(workspace), path, name, format_, skeleton, fine_tuned, replace)


@commands.command()
def export(
    name: Annotated[str, Argument(help="The input.")],
    out: Annotated[Path, Option(help="The file to write.")],
    format_: Annotated[str, Option("--format")] = "videopose3d",
    workspace: Folder = DEFAULT_FOLDER,
) -> None:
    """Write an input for other tools, as pixels in its own skeleton."""
    from pipeline.stages.exporting import export

    export(open_workspace(workspace), name, format_, out)
