"""The options that several commands share."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from pipeline.jobs.options import Slurm
    from pipeline.workspace import Workspace

Folder = Annotated[Path, Option("--workspace", help="The folder that holds the study.")]
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:N. By default the GPU, if there is one.")]
Devices = Annotated[
    str | None, Option("--device", help="cpu, cuda, cuda:N, or a list with a worker for each. By default every GPU.")
]
FineTuned = Annotated[bool, Option("--fine-tuned", help="The estimator was trained on this data set.")]
DEFAULT_FOLDER = Path("workspace")

_cluster = partial(Option, rich_help_panel="On a cluster")
UseSlurm = Annotated[bool, _cluster("--slurm", help="Submit the work to Slurm as job arrays, and follow it.")]
Partition = Annotated[str | None, _cluster("--partition", help="By default the cluster's own default.")]
TimeLimit = Annotated[
    str | None, _cluster("--time", help="Each task's limit, then it is requeued. By default 4:00:00.")
]
Account = Annotated[str | None, _cluster("--account", help="The account to charge.")]
Tasks = Annotated[int | None, _cluster("--tasks", help="The most tasks in the queue at once. By default 64.")]
Sbatch = Annotated[
    list[str] | None, _cluster("--sbatch", help="Any other option of sbatch, as in mem=64G. Can be repeated.")
]


def open_workspace(folder: Path) -> "Workspace":
    from pipeline.workspace import Workspace

    return Workspace(folder)


def slurm_options(
    slurm: bool,
    partition: str | None,
    time: str | None,
    account: str | None,
    tasks: int | None,
    sbatch: list[str] | None,
) -> "Slurm | None":
    from pipeline.jobs.options import Slurm
    from posecore.errors import UserError

    others = dict(each.removeprefix("--").partition("=")[::2] for each in sbatch) if sbatch else None
    named: dict[str, Any] = {"partition": partition, "time": time, "account": account, "tasks": tasks, "sbatch": others}
    given = {name: value for name, value in named.items() if value is not None}
    if given and not slurm:
        raise UserError(f"--{next(iter(given))} is for a cluster. Give --slurm with it.")
    return Slurm(**given) if slurm else None


def items(text: str | None) -> list[str]:
    return [item.strip() for item in (text or "").split(",") if item.strip()]
