"""How long a plan will take, from a few timed steps."""

from dataclasses import dataclass

import torch

from lifters import costs
from lifters.windows import training_starts
from pipeline.lifting.plan import Plan
from pipeline.workspace.dataset import Dataset
from posecore.schedule import Schedule


@dataclass(frozen=True)
class Estimate:
    """Seconds for one of each."""

    base: float
    training: float
    scoring: float

    def total(self, plan: Plan) -> float:
        return len(plan.pending_bases) * self.base + len(plan.pending) * (self.training + self.scoring)


def estimate(plan: Plan, dataset: Dataset, device: torch.device | None) -> Estimate:
    """Without a device to time, the figures only compare the jobs, by the frames that each handles."""
    if not plan.pending:
        return Estimate(0, 0, 0)
    lifter = plan.template
    frames = {
        split: [round(each.frames * lifter.conventions.frame_rate / each.frame_rate) for each in dataset.split(split)]
        for split in ("train", "test")
    }
    scored = sum(max(length, lifter.output_frames) for length in frames["test"])
    scoring = scored * (costs.seconds_per_frame(lifter, device) if device else 1)
    if plan.schedule is None:
        return Estimate(0, 0, scoring)
    samples = sum(len(training_starts(length, lifter.output_frames)) for length in frames["train"])
    batch = plan.schedule.batch(samples)
    per_sample = costs.seconds_per_sample(lifter, batch, device) if device else lifter.output_frames * lifter.stages

    def seconds(schedule: Schedule | None) -> float:
        return schedule.total_steps(samples) * schedule.batch(samples) * per_sample if schedule else 0

    return Estimate(seconds(plan.base_schedule), seconds(plan.schedule), scoring)
