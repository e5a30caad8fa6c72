"""Simulated studies, whose true differences are known."""

from dataclasses import dataclass, field

import numpy as np

from results.comparison import Comparison
from results.scores import Take
from results.study import ColumnSummary, InputSummary, RunSummary, StudySummary
from results.verdict import Verdicts


def takes_of(subjects, takes, actions):
    """Takes of uneven length, dealt out to the subjects and actions in turn."""
    frames = np.random.default_rng(takes).integers(1000, 6000, takes)
    return [Take(f"P{n % subjects}", f"action{n // subjects % actions}", int(frames[n])) for n in range(takes)]


def table_weights(takes):
    """Each take's share in the mean of the actions' means."""
    totals = {take.action: sum(each.frames for each in takes if each.action == take.action) for take in takes}
    return np.array([take.frames / totals[take.action] / len(totals) for take in takes])


def estimator(name, error_2d=5.0, **more):
    errors = {split: np.full(17, error_2d) for split in ("train", "test")}
    return InputSummary(name, more.pop("fine_tuned", False), "made up", None, errors, **more)


def runs_of(name, by_take, weights, lifter="lifter", recipe="quick"):
    """A run for each row of (seeds, takes)."""
    scores = [{"mpjpe": float(weights @ row), "coverage": 100} for row in by_take]
    return [
        RunSummary(
            name,
            ColumnSummary(lifter + recipe, lifter, recipe, "10 steps"),
            seed,
            scores[seed],
            {"all": scores[seed]},
            row,
        )
        for seed, row in enumerate(by_take)
    ]


def verdicts_of(inputs, runs, takes, **more):
    subjects = list(dict.fromkeys(take.subject for take in takes))
    return Verdicts(Comparison(StudySummary("a set", ["T"], subjects, inputs, runs, takes, **more)))


@dataclass
class World:
    """The standard deviations, in mm, of all that moves an input's error. `i0` is the baseline."""

    takes: list
    inputs: int = 10
    lifters: int = 1
    take: float = 2.0
    """A take suits one input more than another."""
    subject: float = 0.0
    """A subject favours one input, chosen at random, by this much."""
    seed: float = 0.3
    base: float = 1.0
    """A seed's base training, which all inputs share."""
    jitter: float = 0.5
    """One run on one take."""
    seeds: dict = field(default_factory=dict)
    """The inputs that have another number of seeds than three."""
    unsteady: dict = field(default_factory=dict)
    """The inputs whose seeds spread by another amount than `seed`."""

    def __post_init__(self):
        self.weights = table_weights(self.takes)
        self.summaries = [estimator(f"i{index}", 5.0 + index) for index in range(self.inputs)]
        self.subject_of = np.unique([take.subject for take in self.takes], return_inverse=True)[1]

    @property
    def standard_error(self):
        """The true one, of a difference between two inputs with three seeds."""
        return np.sqrt(2 * (self.weights @ self.weights) * (self.take**2 + self.jitter**2 / 3) + 2 * self.seed**2 / 3)

    def study(self, random, gain=0.0):
        """One study, in which `i1` is truly better than all the others by `gain`."""
        count, runs = len(self.takes), []
        favourites = random.integers(self.inputs, size=self.subject_of.max() + 1)[self.subject_of]
        errors = random.normal(50, 10, count) + random.normal(0, self.take, (self.inputs, count))
        errors -= self.subject * (favourites == np.arange(self.inputs)[:, None])
        errors[1] -= gain
        for lifter in range(self.lifters):
            bases = random.normal(0, self.base, (9, 1))
            for each, row in zip(self.summaries, errors, strict=True):
                seeds = self.seeds.get(each.name, 3)
                luck = bases[:seeds] + random.normal(0, self.unsteady.get(each.name, self.seed), (seeds, 1))
                by_take = row + luck + random.normal(0, self.jitter, (seeds, count))
                runs += runs_of(each.name, by_take, self.weights, f"lifter{lifter}")
        return verdicts_of(self.summaries, runs, self.takes)

    def share(self, happened, studies, gain=0.0):
        random = np.random.default_rng(0)
        return np.mean([happened(self.study(random, gain)) for _ in range(studies)])
