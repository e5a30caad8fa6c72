"""Commands that exchange keypoints with other tools."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from pipeline.cli.options import DEFAULT_FOLDER, FineTuned, Folder, open_workspace

commands = Typer()


@commands.command("import")
def import_(
    path: Annotated[Path, Argument(help="Another tool's file, or a folder with its output for each video.")],
    name: Annotated[str, Option(help="What to call the input.")],
    format_: Annotated[str | None, Option("--format", help="Needed only where the path leaves it open.")] = None,
    skeleton: Annotated[str | None, Option(help="The joint layout, where the file does not say.")] = None,
    fine_tuned: FineTuned = False,
    replace: Annotated[bool, Option("--replace", help="Take the name over from an earlier import.")] = False,
    first_frame: Annotated[
        int | None, Option(min=0, help="The number that the files give a video's first frame, usually 0 or 1.")
    ] = None,
    swap: Annotated[str | None, Option(help="Exchange left and right: legs, arms, all or none.")] = None,
    workspace: Folder = DEFAULT_FOLDER,
) -> None:
    """Take keypoints that another tool made."""
    from pipeline.stages.importing import import_keypoints

    import_keypoints(open_workspace(workspace), path, name, format_, skeleton, fine_tuned, replace, first_frame, swap)


@commands.command()
def export(
    name: Annotated[str, Argument(help="The input.")],
    out: Annotated[Path, Option(help="The file to write.")],
    format_: Annotated[
        str | None, Option("--format", help="videopose3d, coco or csv. By default, the one that --out's ending means.")
    ] = None,
    lifter: Annotated[str | None, Option(help="Write this lifter's 3D poses for the input instead.")] = None,
    recipe: Annotated[str | None, Option(help="The lifter's recipe, where it has run with several.")] = None,
    seed: Annotated[int | None, Option(help="The lifter's seed. By default the first.")] = None,
    workspace: Folder = DEFAULT_FOLDER,
) -> None:
    """Write an input, as pixels in its own skeleton, or a lifter's poses for it, for other tools."""
    from pipeline.stages.exporting import export

    export(open_workspace(workspace), name, format_, out, lifter, recipe, seed)
