"""`demo`: the paper's whole grid on the synthetic studio, with miniatures of every network."""

from pipeline.console import say
from pipeline.datasets import Request
from pipeline.jobs.options import Slurm
from pipeline.lifting.plan import LiftOptions
from pipeline.stages.extract import ExtractOptions, extract
from pipeline.stages.lift import lift
from pipeline.stages.merging import merge
from pipeline.stages.prepare import prepare
from pipeline.stages.report import illustrate
from pipeline.workspace import Workspace
from posecore.errors import UserError

ESTIMATORS = ["vitpose-mini", "pct-mini", "moganet-mini", "transpose-mini"]
MERGES = ["wta", "average", "weighted", "concatenate", "robust", "learned"]
LIFTERS = ["poseformerv2-mini", "motionagformer-mini", "jointformer-mini"]
STEPS = 100


def demo(workspace: Workspace, seeds: int = 1, device: str | None = None, slurm: Slurm | None = None) -> None:
    if workspace.is_prepared and not workspace.dataset.record.synthetic:
        raise UserError(f"{workspace.folder} holds {workspace.dataset.name}. Give the demo a --workspace of its own.")
    say("1/4 Filming the studio")
    prepare(workspace, "studio", Request())
    say("\n2/4 Extracting keypoints")
    extract(workspace, ExtractOptions(ESTIMATORS, device=device, slurm=slurm))
    say("\n3/4 Merging them")
    for strategy in MERGES:
        merge(workspace, strategy)
    say("\n4/4 Training and scoring the lifters")
    lift(workspace, LiftOptions(LIFTERS, steps=STEPS, seeds=seeds, device=device, slurm=slurm))
    illustrate(workspace)
