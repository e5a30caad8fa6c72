"""How long a plan will take, from a few timed steps."""

from dataclasses import dataclass

import torch

from lifters import costs
from lifters.windows import training_starts
from pipeline.lifting.plan import Plan
from pipeline.workspace.dataset import Sequence
from posecore.schedule import Schedule


@dataclass(frozen=True)
class PlanCost:
    """Seconds for one of each."""

    base: float
    training: float
    scoring: float

    def total(self, plan: Plan, runs: int) -> float:
        """Of so many runs, the plan's pending ones among them."""
        work = [each for run in plan.pending for each in run.work if not each.is_done()]
        more = (runs - len(plan.pending)) * len(plan.runs[0].work)
        trainings, bases = sum(not each.weights.exists() for each in work) + more, len(plan.pending_bases)
        return bases * self.base + trainings * self.training + (len(work) + more) * self.scoring


def cost_of(plan: Plan, device: torch.device | None) -> PlanCost:
    """Without a device to time, the figures only compare the jobs, by the frames that each handles."""
    lifter, split, schedule = plan.template, plan.runs[0].evaluations[0].split, plan.column.schedule()

    def lengths(sequences: list[Sequence]) -> list[int]:
        return [round(each.frames * lifter.conventions.frame_rate / each.frame_rate) for each in sequences]

    scored = sum(max(length, lifter.output_frames) for length in lengths(split.test))
    scoring = scored * (costs.seconds_per_frame(lifter, device) if device else 1)
    if schedule is None:
        return PlanCost(0, 0, scoring)
    samples = sum(len(training_starts(length, lifter.output_frames)) for length in lengths(split.train))
    batch = schedule.batch(samples)
    per_sample = costs.seconds_per_sample(lifter, batch, device) if device else lifter.output_frames * lifter.stages

    def seconds(schedule: Schedule | None) -> float:
        return schedule.total_steps(samples) * schedule.batch(samples) * per_sample if schedule else 0

    return PlanCost(seconds(plan.column.schedule("base")), seconds(schedule), scoring)
