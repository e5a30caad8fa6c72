"""Train the shipped lifter: `python -m pipeline.prediction.rebuild CMU_FOLDER`."""

from pathlib import Path
from typing import Annotated

import torch
import typer

from lifters.network import Conventions, Lifter
from lifters.registry import LIFTERS, SHIPPED_LIFTER, SHIPPED_WEIGHTS
from lifters.simulation.views import RandomViews
from lifters.weights import load_lifter, new_lifter, save_lifter
from pipeline.console import progress_bar, say, show_table
from pipeline.datasets.studio.recorded import read_folder
from pipeline.workspace.outputs import check_outputs
from posecore import metrics
from posecore.devices import choose_device
from posecore.schedule import Schedule
from posecore.skeletons import H36M, LIMB_JOINTS
from posecore.training import train

HELD_OUT = ("cmu_003", "cmu_009", "cmu_086")
_CMU_FRAME_RATE = 50
_CONVENTIONS = Conventions(
    frame_rate=30,
    training_data="CMU motion capture before simulated cameras",
    licence=(
        "free for all uses. The data used in this project was obtained from mocap.cs.cmu.edu. "
        "The database was created with funding from NSF EIA-0196217."
    ),
)


def rebuild(
    motion: Annotated[Path, typer.Argument(help="An .npz for each CMU performer, at 50 Hz.")],
    out: Path = SHIPPED_WEIGHTS,
    overwrite: bool = False,
    steps: int = 7000,
    batch_size: int = 1024,
    device: str | None = None,
) -> None:
    """Train on all performers but three, save in half precision, and score the saved weights on those three."""
    check_outputs([out], overwrite)
    chosen, spec = choose_device(device), LIFTERS[SHIPPED_LIFTER]
    clips = {name: list(own.values()) for name, own in read_folder(motion).performers.items()}
    lifter = new_lifter(spec, 2, conventions=_CONVENTIONS)
    training, held_out = (
        RandomViews((clips[name] for name in clips if (name in HELD_OUT) == held), _CMU_FRAME_RATE, lifter, chosen)
        for held in (False, True)
    )
    if chosen.type == "cuda":
        lifter.get_submodule("blocks").compile()
    schedule = Schedule(batch_size, 2.5e-3, weight_decay=0.05, steps=steps, warmup=0.03, clip_norm=1.0, noise=1.5)
    with progress_bar() as progress:
        task = progress.add_task(spec.name, total=steps)
        train(lifter, training, schedule, seed=0, on_step=lambda done: progress.update(task, completed=done))
    save_lifter(lifter.half(), out)
    say(f"Wrote {out}. On the 12 limb joints of {', '.join(HELD_OUT)}:")
    saved = load_lifter(spec, out).to(chosen)
    rows = ([f"{noise:g}", *_errors(saved, held_out, noise, batch_size)] for noise in (0, 0.75, 1.5))
    show_table(["noise level up to", "MPJPE, mm", "P-MPJPE, mm"], rows, numbers_from=0)


@torch.inference_mode()
def _errors(lifter: Lifter, views: RandomViews, noise: float, windows: int) -> list[str]:
    torch.manual_seed(0)
    indices = torch.randint(len(views), (windows,), device=views.device)
    inputs, targets = views.batch(indices, indices % 2 == 1, noise)
    known, limbs = ~targets[:, :, 0, 0].isnan(), H36M.indices(LIMB_JOINTS)
    pair = lifter(inputs)[known][:, limbs].cpu(), targets[known][:, limbs].cpu()
    return [f"{1000 * error(*pair).mean():.1f}" for error in (metrics.mpjpe, metrics.p_mpjpe)]


if __name__ == "__main__":
    typer.run(rebuild)
