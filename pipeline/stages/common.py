"""What the stages that make inputs share."""

from pipeline.console import say
from pipeline.workspace import Workspace
from pipeline.workspace.inputs import Input


def publish(workspace: Workspace, input_: Input) -> None:
    """Make this version the one that its name means, and say where the one before it is."""
    before = workspace.input_shelf(input_.name).current
    workspace.publish(input_)
    if before not in (None, input_.folder):
        say(f"The earlier '{input_.name}' is kept in {before}. Delete that folder when you no longer need it.")


def say_accuracy(input_: Input) -> None:
    """Print the error against the ground truth, in which a wrong layout or person shows at once."""
    parts = [
        f"{split} {input_.errors_2d(split).mean():.1f} px, {input_.coverage(split):.1f}% found"
        for split in ("train", "test")
        if input_.dataset.split(split)
    ]
    say(f"{input_.name}: mean 2D error: {'; '.join(parts)}")
