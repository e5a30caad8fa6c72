"""Commands that run networks over the data set."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from pipeline.cli.options import (
    DEFAULT_FOLDER,
    Account,
    Devices,
    FineTuned,
    Folder,
    Partition,
    Sbatch,
    Tasks,
    TimeLimit,
    UseSlurm,
    items,
    open_workspace,
    slurm_options,
)

commands = Typer()


@commands.command()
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
    device: Devices = None,
    slurm: UseSlurm = False,
    partition: Partition = None,
    time: TimeLimit = None,
    account: Account = None,
    tasks: Tasks = None,
    sbatch: Sbatch = None,
    workspace: Folder = DEFAULT_FOLDER,
) -> None:
    """Run estimators over the videos."""
    cluster = slurm_options(slurm, partition, time, account, tasks, sbatch)
    from pipeline.stages.extract import ExtractOptions, extract

    files = (
        [Path(weights)] if weights and Path(weights).exists() else [Path(each).expanduser() for each in items(weights)]
    )
    options = ExtractOptions(
        items(model), files, items(name), detector, detector_weights, fine_tuned, flip, preview, device, cluster
    )
    extract(open_workspace(workspace), options)


@commands.command()
def finetune(
    model: Annotated[str, Option(help="A ViTPose, PCT, MogaNet, TransPose or CPN.")] = "vitpose",
    weights: Annotated[Path | None, Option(help="Start from these instead of the published weights.")] = None,
    from_scratch: Annotated[bool, Option("--from-scratch", help="Start from random weights.")] = False,
    epochs: Annotated[float | None, Option(help="The training's length. By default 5.")] = None,
    steps: Annotated[int | None, Option(help="The same in steps.")] = None,
    batch_size: Annotated[int | None, Option(help="By default 32.")] = None,
    learning_rate: Annotated[float | None, Option(help="By default 1e-4; 4e-3 from scratch.")] = None,
    seed: Annotated[int, Option(help="Decides the random weights and the order of the frames.")] = 0,
    name: Annotated[str | None, Option(help="What to call the input. By default MODEL-finetuned.")] = None,
    detector: Annotated[str | None, Option(help="As for `extract`.")] = None,
    detector_weights: Annotated[Path | None, Option(help="As for `extract`.")] = None,
    out: Annotated[Path | None, Option(help="Write the weights here, and extract nothing.")] = None,
    device: Devices = None,
    workspace: Folder = DEFAULT_FOLDER,
) -> None:
    """Train an estimator on the training subjects, then extract with it."""
    from pipeline.stages.extract import ExtractOptions
    from pipeline.stages.finetune import FinetuneOptions, finetune

    schedule = {"epochs": epochs, "steps": steps, "batch_size": batch_size, "learning_rate": learning_rate}
    extraction = ExtractOptions([], [], items(name), detector, detector_weights, device=device)
    finetune(open_workspace(workspace), FinetuneOptions(model, weights, from_scratch, schedule, seed, out, extraction))


@commands.command()
def lift(
    lifter: Annotated[str | None, Option(help="By default poseformerv2 and motionagformer.")] = None,
    input_: Annotated[str | None, Option("--input", help="By default all inputs.")] = None,
    recipe: Annotated[str | None, Option(help="quick (the default) or paper.")] = None,
    epochs: Annotated[float | None, Option(help="The length of each input's training.")] = None,
    steps: Annotated[int | None, Option(help="The same in steps.")] = None,
    seeds: Annotated[int | None, Option(help="How many. By default 3 under quick, 1 under paper.")] = None,
    batch_size: Annotated[int | None, Option(help="In place of the recipe's.")] = None,
    learning_rate: Annotated[float | None, Option(help="In place of the recipe's.")] = None,
    init: Annotated[Path | None, Option(help="Start from these trained weights.")] = None,
    weights: Annotated[Path | None, Option(help="Score these weights instead of training.")] = None,
    device: Devices = None,
    slurm: UseSlurm = False,
    partition: Partition = None,
    time: TimeLimit = None,
    account: Account = None,
    tasks: Tasks = None,
    sbatch: Sbatch = None,
    workspace: Folder = DEFAULT_FOLDER,
) -> None:
    """Train and score lifters on inputs, then report."""
    cluster = slurm_options(slurm, partition, time, account, tasks, sbatch)
    opened = open_workspace(workspace)
    opened.fresh_dataset()  # Before the wait for torch.
    from pipeline.lifting.plan import LiftOptions
    from pipeline.stages.lift import lift

    options = LiftOptions(
        items(lifter), items(input_), recipe, epochs, steps, seeds, batch_size, learning_rate, init, weights, device
    )
    lift(opened, replace(options, slurm=cluster))
