"""How often the verdict is wrong, and how often it finds what is there. `-sv` prints the rates."""

import pytest

from tests.results.studies import World, takes_of

H36M, FEW, TEN_PEOPLE = takes_of(2, 59, 15), takes_of(2, 8, 4), takes_of(10, 60, 6)
NO_DIFFERENCE = {
    "59 takes": World(H36M),
    "8 takes": World(FEW),
    "ten subjects with favourites": World(TEN_PEOPLE, subject=5, take=0.5),
    "seeds spread more than the takes": World(H36M, take=0.2, seed=1.5),
}
HARDER = {
    "ten subjects, two inputs": World(TEN_PEOPLE, inputs=2, subject=5, take=0.5),
    "one unsteady input": World(H36M, take=0.2, unsteady={"i3": 5}),
    "an unsteady baseline": World(H36M, take=0.2, unsteady={"i0": 5}),
    "uneven seeds on a shared base": World(H36M, inputs=4, take=0.2, base=3, seeds={"i0": 2, "i1": 6}),
    "three lifters": World(FEW, inputs=4, lifters=3, seed=2),
}
A_DIFFERENCE = {"59 takes": World(H36M)}
HARDER_TO_FIND = {"mostly seeds": World(H36M, take=0.5, seed=1, base=3), "two lifters": World(H36M, lifters=2)}


def cases(quick, others):
    """300 studies of some worlds; among the slow tests, 2,000 of all."""
    return [pytest.param(world, 300, id=name) for name, world in quick.items()] + [
        pytest.param(world, 2000, id=f"{name}, long", marks=pytest.mark.slow)
        for name, world in (quick | others).items()
    ]


def any_difference(verdicts):
    """Stricter than a winner being declared: a loser counts too."""
    return any(contrast.significant for verdict in verdicts.each for contrast in verdict.contrasts)


@pytest.mark.parametrize(("world", "studies"), cases(NO_DIFFERENCE, HARDER))
def test_without_a_true_difference_few_studies_find_one(world, studies):
    rate = world.share(any_difference, studies)
    print(f"{rate:.1%}")
    assert rate <= 0.07


@pytest.mark.parametrize(("world", "studies"), cases(A_DIFFERENCE, HARDER_TO_FIND))
def test_four_standard_errors_are_found(world, studies):
    rate = world.share(lambda verdicts: verdicts.each[0].choice == "i1", studies, gain=4 * world.standard_error)
    print(f"{rate:.1%}")
    assert rate >= 0.75


def test_an_unsteady_input_does_not_hide_anothers_gain():
    world = World(H36M, unsteady={"i3": 20})
    assert world.share(lambda verdicts: verdicts.each[0].contrasts[0].better, 100, 5 * world.standard_error) >= 0.85


def test_a_lone_interval_covers_the_true_difference_95_times_in_100():
    def covers(verdicts):
        low, high = verdicts.each[0].contrasts[0].interval
        return low < -1.5 < high

    assert 0.93 <= World(H36M, inputs=2, seed=0.1).share(covers, 1000, gain=1.5) <= 0.98
