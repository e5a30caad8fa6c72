"""Commands that run a whole study."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from pipeline.cli.options import (
    DEFAULT_FOLDER,
    Account,
    Devices,
    Folder,
    Partition,
    Sbatch,
    Tasks,
    TimeLimit,
    UseSlurm,
    open_workspace,
    slurm_options,
)

commands = Typer()


@commands.command()
def demo(
    seeds: Annotated[int, Option(min=1, max=1000, help="Each more takes about as long again.")] = 1,
    device: Devices = None,
    slurm: UseSlurm = False,
    partition: Partition = None,
    time: TimeLimit = None,
    account: Account = None,
    tasks: Tasks = None,
    sbatch: Sbatch = None,
    workspace: Folder = DEFAULT_FOLDER,
) -> None:
    """Run every stage on the built-in studio, offline."""
    from pipeline.stages.demo import demo

    demo(open_workspace(workspace), seeds, device, slurm_options(slurm, partition, time, account, tasks, sbatch))


@commands.command()
def run(
    experiment: Annotated[Path, Argument(help="The experiment's TOML file.")],
    path: Annotated[
        list[str] | None, Option(help="NAME=PATH: where an entry of the file's paths is. Can be repeated.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the plan and its cost, and change nothing.")] = False,
    recipe: Annotated[str | None, Option(help="quick or paper, in place of the file's.")] = None,
    epochs: Annotated[float | None, Option(help="The length of each training, in place of the file's.")] = None,
    steps: Annotated[int | None, Option(help="The same in steps.")] = None,
    seeds: Annotated[int | None, Option(help="How many, in place of the file's.")] = None,
    batch_size: Annotated[int | None, Option(help="In place of the file's, or the recipe's.")] = None,
    device: Devices = None,
    slurm: UseSlurm = False,
    partition: Partition = None,
    time: TimeLimit = None,
    account: Account = None,
    tasks: Tasks = None,
    sbatch: Sbatch = None,
    workspace: Folder = DEFAULT_FOLDER,
) -> None:
    """Run all stages of an experiment, skipping what is done."""
    from pipeline.experiments.file import Experiment
    from pipeline.experiments.steps import Hardware
    from pipeline.stages.experiment import run

    hardware = Hardware(device, slurm_options(slurm, partition, time, account, tasks, sbatch))
    overrides = {"recipe": recipe, "epochs": epochs, "steps": steps, "seeds": seeds, "batch_size": batch_size}
    run(open_workspace(workspace), Experiment.read(experiment, path or [], overrides), hardware, dry_run)
