"""From a workspace to the study that `results` reports on."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np

from merge.winner_take_all import WinnerTakeAll
from pipeline.workspace import Workspace
from pipeline.workspace.inputs import GROUND_TRUTH, Input
from pipeline.workspace.merges import stored_merge
from pipeline.workspace.runs import Run
from pipeline.workspace.speed import read_speed
from results.scores import FRAME_METRICS, score
from results.study import InputSummary, RunSummary, Study, Take, Throughput

MPJPE_COLUMN = FRAME_METRICS.index("mpjpe")
_THREADS = 4


class FreshWork:
    """The inputs and runs of a workspace that are up to date, each listed and checked once."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.dataset = workspace, workspace.dataset
        self.inputs = {each.name: each for each in workspace.inputs() if not workspace.input_problem(each)}
        self._problems: dict[str, str | None] = {}
        self.all_runs = workspace.runs()
        self.runs = [run for run in self.all_runs if not self.problem(run)]

    def problem(self, run: Run) -> str | None:
        """As `Workspace.run_problem`, which the lifters and seeds of one input need to ask only once."""
        origins = run.record.provenance.model_dump_json(exclude={"settings", "versions"})
        if origins not in self._problems:
            self._problems[origins] = self.workspace.run_problem(run)
        return self._problems[origins]

    def run_of(self, summary: RunSummary) -> Run:
        return next(run for run, each in zip(self.runs, self.study.runs, strict=True) if each is summary)

    @cached_property
    def study(self) -> Study:
        dataset, tested = self.dataset, self.dataset.split("test")
        actions, lengths = [each.action for each in tested], [each.frames for each in tested]
        takes = list(dict.fromkeys((each.subject, each.take, each.action) for each in tested))
        numbers = {take: number for number, take in enumerate(takes)}
        take_of = [numbers[each.subject, each.take, each.action] for each in tested]

        def take_sums(by_frame: np.ndarray) -> np.ndarray:
            return np.bincount(take_of, np.add.reduceat(by_frame, first_frames(lengths), dtype=np.float64))

        # Every run is scored on the same frames.
        known = ~np.isnan(self.runs[0].errors()[:, MPJPE_COLUMN])
        frames = take_sums(known)

        def summary(run: Run) -> RunSummary:
            record, errors = run.record, run.errors()
            by_take = take_sums(np.where(known, errors[:, MPJPE_COLUMN], 0))[frames > 0] / frames[frames > 0]
            names = record.input, record.lifter, record.recipe, record.seed, record.training, record.remark
            return RunSummary(*names, *score(errors, actions, lengths), by_take)

        with ThreadPoolExecutor(_THREADS) as pool:
            runs = list(pool.map(summary, self.runs))
        return Study(
            dataset.name,
            dataset.subjects("train"),
            dataset.subjects("test"),
            [self._summary(each) for each in self.inputs.values()],
            runs,
            [Take(subject, action, int(n)) for (subject, _, action), n in zip(takes, frames, strict=True) if n],
            dataset.record.kind,
            dataset.record.synthetic,
            dataset.record.notes,
        )

    def _summary(self, input_: Input) -> InputSummary:
        record, speed = input_.record, read_speed(input_)
        return InputSummary(
            input_.name,
            self.workspace.is_fine_tuned(input_),
            record.origin,
            record.boxes,
            {split: input_.errors_2d(split) for split in ("train", "test") if self.dataset.split(split)},
            merged=record.kind == "merged",
            uses_truth=self._uses_truth(input_),
            companion=self._companions.get(input_.name),
            winners=self._winners(input_),
            speed=Throughput(speed.frames, speed.seconds, speed.device) if speed else None,
        )

    @cached_property
    def _companions(self) -> dict[str, str]:
        """By the merge that each belongs to."""
        merges = {name: stored_merge(each) for name, each in self.inputs.items()}
        return {stored.companion_of: name for name, stored in merges.items() if stored and stored.companion_of}

    def _winners(self, input_: Input) -> list[str]:
        stored = stored_merge(input_)
        if stored is None or stored.strategy != "wta":
            return []
        return [stored.members[winner] for winner, *_ in WinnerTakeAll.model_validate(stored.fitted).ranking]

    def _uses_truth(self, input_: Input) -> bool:
        return input_.name == GROUND_TRUTH or any(map(self._uses_truth, self.workspace.members(input_)))


def first_frames(lengths: Sequence[int]) -> np.ndarray:
    """Where each sequence starts among a run's frames."""
    return np.cumsum([0, *lengths[:-1]])
