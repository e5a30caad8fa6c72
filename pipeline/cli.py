"""The command line. Each command imports its stage when it runs, so that the light ones start at once."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

if TYPE_CHECKING:
    from pipeline.workspace import Workspace

app = typer.Typer(
    help="Find which 2D pose estimator, or merge of several, should feed a 2D-to-3D lifter. Lists are comma-separated.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Folder = Annotated[Path, Option("--workspace", help="The folder that holds the study.")]
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:N. By default the GPU, if there is one.")]
FineTuned = Annotated[bool, Option("--fine-tuned", help="The estimator was trained on this data set.")]
_DEFAULT = Path("workspace")


def _open(folder: Path) -> "Workspace":
    from pipeline.workspace import Workspace

    return Workspace(folder)


def _items(text: str | None) -> list[str]:
    return [item.strip() for item in (text or "").split(",") if item.strip()]


@app.command()
def demo(
    seeds: Annotated[int, Option(min=1, max=1000, help="Each more takes about as long again.")] = 1,
    workspace: Folder = _DEFAULT,
) -> None:
    """Run every stage on the built-in studio, offline."""
    from pipeline.stages.demo import demo

    demo(_open(workspace), seeds)


@app.command()
def prepare(
    kind: Annotated[str, Argument(help="h36m, lab or studio.")],
    path: Annotated[Path | None, Argument(help="h36m: data_3d_h36m.npz. lab: the TOML file.")] = None,
    subjects: Annotated[str | None, Option(help="Keep only these subjects.")] = None,
    actions: Annotated[str | None, Option(help="Keep only these actions.")] = None,
    motion: Annotated[Path | None, Option(help="studio: recorded motion, an .npz for each performer.")] = None,
    test_subjects: Annotated[str | None, Option(help="studio: the performers to hold out.")] = None,
    seed: Annotated[int | None, Option(min=0, help="studio: decides people, motion and cameras.")] = None,
    people: Annotated[int | None, Option(min=2, max=1000, help="studio: how many people.")] = None,
    frames: Annotated[int | None, Option(min=1, max=100_000, help="studio: the length of each take.")] = None,
    frame_rate: Annotated[
        float | None, Option(min=1, max=1000, help="studio: by default 25, or 50 with --motion.")
    ] = None,
    no_video: Annotated[bool, Option("--no-video", help="studio: skip the rendering.")] = False,
    workspace: Folder = _DEFAULT,
) -> None:
    """Register the data set."""
    from pipeline.datasets import Request
    from pipeline.stages.prepare import prepare

    prepare(
        _open(workspace),
        kind,
        Request(path, motion, _items(test_subjects), seed, people, frames, frame_rate, no_video),
        _items(subjects),
        _items(actions),
    )


@app.command()
def extract(
    model: Annotated[str, Option(help="Estimators, as `models` lists them.")] = "vitpose",
    weights: Annotated[str | None, Option(help="A file for each model, or one folder for all.")] = None,
    name: Annotated[str | None, Option(help="A name for each input. By default the model's.")] = None,
    detector: Annotated[
        str | None, Option(help="A Hugging Face detector or its folder, mmdet:CONFIG, or gt. By default RT-DETR.")
    ] = None,
    detector_weights: Annotated[Path | None, Option(help="The checkpoint of an mmdet detector.")] = None,
    fine_tuned: FineTuned = False,
    flip: Annotated[bool, Option(help="Average each crop with its mirror image.")] = True,
    preview: Annotated[bool, Option("--preview", help="Also write videos with the keypoints drawn.")] = False,
    device: Device = None,
    workspace: Folder = _DEFAULT,
) -> None:
    """Run estimators over the videos."""
    from pipeline.stages.extract import ExtractOptions, extract

    files = (
        [Path(weights)] if weights and Path(weights).exists() else [Path(each).expanduser() for each in _items(weights)]
    )
    options = ExtractOptions(
        _items(model), files, _items(name), detector, detector_weights, fine_tuned, flip, preview, device
    )
    extract(_open(workspace), options)


@app.command()
def finetune(
    model: Annotated[str, Option(help="A ViTPose, PCT, MogaNet, TransPose or CPN.")] = "vitpose",
    weights: Annotated[Path | None, Option(help="Start from these instead of the published weights.")] = None,
    from_scratch: Annotated[bool, Option("--from-scratch", help="Start from random weights.")] = False,
    epochs: Annotated[float | None, Option(help="The training's length. By default 5.")] = None,
    steps: Annotated[int | None, Option(help="The same in steps.")] = None,
    batch_size: Annotated[int | None, Option(help="By default 32.")] = None,
    learning_rate: Annotated[float | None, Option(help="By default 1e-4; 4e-3 from scratch.")] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    name: Annotated[str | None, Option(help="What to call the input. By default MODEL-finetuned.")] = None,
    detector: Annotated[str | None, Option(help="As for `extract`.")] = None,
    detector_weights: Annotated[Path | None, Option(help="As for `extract`.")] = None,
    out: Annotated[Path | None, Option(help="Write the weights here, and extract nothing.")] = None,
    device: Device = None,
    workspace: Folder = _DEFAULT,
) -> None:
    """Train an estimator on the training subjects, then extract with it."""
    from pipeline.stages.extract import ExtractOptions
    from pipeline.stages.finetune import FinetuneOptions, finetune

    schedule = {"epochs": epochs, "steps": steps, "batch_size": batch_size, "learning_rate": learning_rate}
    extraction = ExtractOptions([], [], _items(name), detector, detector_weights, device=device)
    finetune(_open(workspace), FinetuneOptions(model, weights, from_scratch, schedule, seed, out, extraction))


@app.command("import")
def import_(
    path: Annotated[Path, Argument(help="A VideoPose3D 2D file, or a folder of OpenPose's JSON.")],
    name: Annotated[str, Option(help="What to call the input.")],
    format_: Annotated[str | None, Option("--format", help="Needed only where the path leaves it open.")] = None,
    skeleton: Annotated[str | None, Option(help="The joint layout, where the file does not say.")] = None,
    fine_tuned: FineTuned = False,
    replace: Annotated[bool, Option("--replace", help="Take the name over from an earlier import.")] = False,
    workspace: Folder = _DEFAULT,
) -> None:
    """Take keypoints that another tool made."""
    from pipeline.stages.importing import import_keypoints

    import_keypoints(_open(workspace), path, name, format_, skeleton, fine_tuned, replace)


@app.command()
def merge(
    strategy: Annotated[str, Option(help="wta, average, weighted or concatenate.")] = "wta",
    members: Annotated[str | None, Option(help="By default all estimators for wta, else the best three.")] = None,
    name: Annotated[str | None, Option(help="What to call the input. By default the strategy.")] = None,
    workspace: Folder = _DEFAULT,
) -> None:
    """Merge several inputs into a new one."""
    from pipeline.stages.merging import merge

    merge(_open(workspace), strategy, _items(members), name)


@app.command()
def lift(
    lifter: Annotated[str | None, Option(help="By default poseformerv2 and motionagformer.")] = None,
    input_: Annotated[str | None, Option("--input", help="By default all inputs.")] = None,
    recipe: Annotated[str | None, Option(help="quick (the default) or paper.")] = None,
    epochs: Annotated[float | None, Option(help="The length of each input's training.")] = None,
    steps: Annotated[int | None, Option(help="The same in steps.")] = None,
    seeds: Annotated[
        int | None, Option(min=1, max=1000, help="How many. By default 3 under quick, 1 under paper.")
    ] = None,
    batch_size: Annotated[int | None, Option(help="In place of the recipe's.")] = None,
    learning_rate: Annotated[float | None, Option(help="In place of the recipe's.")] = None,
    init: Annotated[Path | None, Option(help="Start from these trained weights.")] = None,
    weights: Annotated[Path | None, Option(help="Score these weights instead of training.")] = None,
    device: Device = None,
    workspace: Folder = _DEFAULT,
) -> None:
    """Train and score lifters on inputs, then report."""
    opened = _open(workspace)
    opened.fresh_dataset()  # Before the wait for torch.
    from pipeline.lifting.plan import LiftOptions
    from pipeline.stages.lift import lift

    options = LiftOptions(
        _items(lifter), _items(input_), recipe, epochs, steps, seeds, batch_size, learning_rate, init, weights, device
    )
    lift(opened, options)


@app.command()
def report(workspace: Folder = _DEFAULT) -> None:
    """Write the tables under the workspace's results/."""
    from pipeline.stages.report import report

    report(_open(workspace))


@app.command()
def export(
    name: Annotated[str, Argument(help="The input.")],
    out: Annotated[Path, Option(help="The file to write.")],
    format_: Annotated[str, Option("--format")] = "videopose3d",
    workspace: Folder = _DEFAULT,
) -> None:
    """Write an input for other tools, as pixels in its own skeleton."""
    from pipeline.stages.exporting import export

    export(_open(workspace), name, format_, out)


@app.command()
def status(workspace: Folder = _DEFAULT) -> None:
    """Show what is done, stale and missing."""
    from pipeline.stages.status import status

    status(_open(workspace))


@app.command()
def models(workspace: Folder = _DEFAULT) -> None:
    """Show what is registered, and whether its weights are at hand."""
    from pipeline.stages.models import models

    models()


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A terminal that lacks a name's letters must not stop the work.
    try:
        app(arguments, prog_name="liftbench")
    except Exception as error:
        from pipeline.console import complain
        from posecore.errors import UserError

        if not isinstance(error, UserError | OSError):
            raise
        complain(f"Error: {error}" if isinstance(error, UserError) else f"Error: {error}. Finished work is kept.")
        sys.exit(2)
