"""Every stage on the least data that it takes."""

from pipeline.cli import main

STAGES = {
    "prepare": "studio --people 2 --frames 3 --actions walking",
    "extract": "--model vitpose-mini,transpose-mini",
    "merge": "--strategy average",
    "lift": "--lifter poseformerv2-mini --input average,gt --steps 3 --batch-size 8 --seeds 1",
    "report": "--no-figures",
}


def arguments(stage, device="cpu"):
    return [stage, *STAGES[stage].split(), *["--device", device] * (stage in ("extract", "lift"))]


def run(workspace, stages=STAGES, device="cpu"):
    for stage in stages:
        try:
            main([*arguments(stage, device), "--workspace", str(workspace)])
        except SystemExit as stop:
            if stop.code:
                raise


def outcome(workspace):
    """The tables, and every array and network behind them."""
    patterns = ("results/*.csv", "results/table.md", "**/*.npy", "**/*.safetensors")
    return {str(path.relative_to(workspace)): path.read_bytes() for each in patterns for path in workspace.glob(each)}
