"""Commands for using models outside a study."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from pipeline.cli.options import DEFAULT_FOLDER, Device, Folder, open_workspace

commands = Typer()
_for_keypoints = partial(Option, rich_help_panel="Another tool's keypoints")


@commands.command()
def predict(
    out: Annotated[list[Path], Option(help="A .csv, .npz, .trc, .c3d or .mp4 file. Can be repeated.")],
    video: Annotated[Path | None, Argument(help="A video, or a folder of videos.")] = None,
    person: Annotated[int, Option(help="Whom to follow, counted in the order of appearance.")] = 1,
    model: Annotated[str | None, Option(help="An estimator. By default the study's, or vitpose-b-simple.")] = None,
    weights: Annotated[Path | None, Option(help="The estimator's file, or a folder that holds it.")] = None,
    detector: Annotated[str | None, Option(help="As for `extract`. By default the study's, or RT-DETR.")] = None,
    detector_weights: Annotated[Path | None, Option(help="The checkpoint of an mmdet detector.")] = None,
    lifter: Annotated[str | None, Option(help="By default the study's best, or anyview, which is shipped.")] = None,
    lifter_weights: Annotated[Path | None, Option(help="The lifter's file.")] = None,
    input_: Annotated[str | None, Option("--input", help="The study's input. By default the recommended one.")] = None,
    keypoints: Annotated[Path | None, _for_keypoints(help="Lift this 2D file or folder, and run no estimator.")] = None,
    format_: Annotated[str | None, _for_keypoints("--format", help="By default it is recognised.")] = None,
    skeleton: Annotated[str | None, _for_keypoints(help="Where the file does not say.")] = None,
    clip: Annotated[str | None, _for_keypoints(help="A part of the video's name, where it holds several.")] = None,
    first_frame: Annotated[int | None, _for_keypoints(help="Its number for the video's first frame.")] = None,
    frame_rate: Annotated[float | None, _for_keypoints(help="Frames a second, where no video is given.")] = None,
    device: Device = None,
    workspace: Annotated[Path | None, Option(help="The study to take the models from. By default ./workspace.")] = None,
) -> None:
    """Find the 3D poses in a video that has no ground truth."""
    from pipeline.prediction.options import PredictOptions
    from pipeline.stages.predict import predict, predict_folder

    options = PredictOptions(
        workspace=workspace or _default_study(),
        input=input_,
        model=model,
        weights=weights,
        detector=detector,
        detector_weights=detector_weights,
        lifter=lifter,
        lifter_weights=lifter_weights,
        person=person,
        keypoints=keypoints,
        format=format_,
        skeleton=skeleton,
        clip=clip,
        first_frame=first_frame,
        frame_rate=frame_rate,
        device=device,
    )
    if video and video.is_dir():
        predict_folder(video, out, **options)
    else:
        predict(video, out, **options)


def _default_study() -> Path | None:
    """Whoever tries the demo and then a video of their own must not get the demo's miniatures."""
    from pipeline.console import say

    opened = open_workspace(DEFAULT_FOLDER) if DEFAULT_FOLDER.is_dir() else None
    if opened is None or not opened.is_prepared:
        return None
    if opened.dataset.record.synthetic:
        say(
            f"Passing over ./{DEFAULT_FOLDER}, whose models know only drawn people. Name it with --workspace to use it."
        )
        return None
    return DEFAULT_FOLDER


@commands.command()
def models(workspace: Folder = DEFAULT_FOLDER) -> None:
    """Show what is registered, and whether its weights are at hand."""
    from pipeline.stages.models import models

    models()
