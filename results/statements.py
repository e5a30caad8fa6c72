"""The verdicts in plain words."""

from dataclasses import dataclass, field
from typing import Literal

from results.differences import SUBJECTS_TO_GENERALISE
from results.tables import interval_text
from results.verdict import Contrast, Verdict, Verdicts


@dataclass(frozen=True)
class Statement:
    lifter: str
    outcome: Literal["winner", "undecided", "untested", "alone"]
    headline: str
    sentence: str
    details: list[str] = field(default_factory=list)


def statements(verdicts: Verdicts) -> list[Statement]:
    return [_statement(verdict, verdicts) for verdict in verdicts.each]


def method(verdicts: Verdicts) -> list[str]:
    """How the intervals came about, and for whom they hold."""
    notes, sample = [], verdicts.sample
    if verdicts.comparisons:
        units = f"the {sample.units} test {'subjects' if sample.by_subject else 'takes'}"
        corrected = f", and are widened for {verdicts.comparisons} comparisons (Holm)" * (verdicts.comparisons > 1)
        notes.append(f"The 95% intervals cover the noise of {units} and of the seeds{corrected}.")
        if not sample.by_subject:
            notes.append(
                f"They hold for {_people(verdicts)}; a claim about people in general takes "
                f"{SUBJECTS_TO_GENERALISE} or more test subjects."
            )
    return notes


def _people(verdicts: Verdicts) -> str:
    people = len(verdicts.sample.subjects)
    return "this one person" if people == 1 else f"these {people} people"


def _statement(verdict: Verdict, verdicts: Verdicts) -> Statement:
    title, baseline = verdict.column.title, verdict.baseline
    details = [_merging(each, verdicts) for each in verdict.merging]
    if baseline is None or not verdict.contrasts:
        lifted = f"{baseline.name} is the only input to judge" if baseline else "no single estimator was lifted"
        return Statement(title, "alone", "Nothing to compare", f"Nothing to compare: {lifted}.", details)
    if not any(each.interval for each in verdict.contrasts):
        return Statement(title, "untested", "No winner yet", f"No winner: {_remedy(verdict, verdicts)}", details)
    if unjudged := [each for each in verdict.contrasts if each.interval is None]:
        details.append(f"Not judged, with one seed: {_names(unjudged)}. Train again with --seeds 3.")
    if baseline.fine_tuned:
        details.append("Every estimator here is fine-tuned, so other footage may rank them otherwise.")
    if at_home := verdict.winner_at_home:
        details.insert(
            0,
            f"On footage like this data set's, use {at_home.input.name}: {_gain(at_home, verdicts)}. "
            "It has seen this data set's labels, so elsewhere it may lose that edge.",
        )
    outcome, headline, advice, more = _advice(verdict, baseline.name, verdicts)
    if at_home:
        headline = f"Use {at_home.input.name} on footage like this; elsewhere {verdict.choice}"
        outcome, advice = "winner", f"among the inputs that have not seen the labels, {advice}"
    sentence = advice if verdicts.sample.by_subject else f"for {_people(verdicts)}, {advice}"
    return Statement(title, outcome, headline, sentence[0].upper() + sentence[1:], more + details)


def _advice(
    verdict: Verdict, baseline: str, verdicts: Verdicts
) -> tuple[Literal["winner", "undecided"], str, str, list[str]]:
    """The outcome, a headline, the advice and more to say, on the inputs that compete on equal terms."""
    judged = [each for each in verdict.contrasts if each.is_fair and each.interval]
    if winner := verdict.winner:
        more = []
        if others := [each for each in judged if each.better and each is not winner]:
            more.append(f"Also better than {baseline}, and not tested against {winner.input.name}: {_names(others)}.")
        advice = f"use {winner.input.name}: {_gain(winner, verdicts)}."
        return "winner", f"Use {winner.input.name}", advice, more
    if not judged:
        return "undecided", f"Stay with {baseline}", f"stay with {baseline}: nothing was compared on equal terms.", []
    level = [each for each in judged if not each.worse]
    if not level:
        nearest = min(judged, key=lambda each: each.difference)
        advice = f"use {baseline}: it beats every input compared on equal terms. Next is {nearest.input.name}: "
        return "winner", f"Use {baseline}", f"{advice}{_gain(nearest, verdicts)}.", []
    lowest = min(level, key=lambda each: each.difference)
    wanted = "seeds" if lowest.mostly_seeds else "test subjects" if verdicts.sample.by_subject else "test takes"
    advice = f"the data cannot tell {baseline} from {_names(level, 'or')}; stay with {baseline}."
    more = [
        f"The lowest of these is {lowest.input.name}, at {_signed(lowest, verdicts)}. "
        f"More {wanted} would narrow that most."
    ]
    if worse := [each for each in judged if each.worse]:
        more.append(f"Worse than {baseline}: {_names(worse)}.")
    return "undecided", "The data cannot tell", advice, more


def _remedy(verdict: Verdict, verdicts: Verdicts) -> str:
    if verdicts.sample.units < 2:
        return "one test take cannot show how much the data varies. Put more takes in the test split."
    cause = "with one seed, a real difference cannot be told from the luck of one training."
    if not verdict.column.summary.is_trained:
        return f"{cause} Train from these weights with `liftbench lift --init FILE --seeds 3`."
    return f"{cause} Train again with --seeds 3; finished runs are kept."


def _gain(contrast: Contrast, verdicts: Verdicts) -> str:
    assert contrast.interval is not None
    least, most = sorted(map(abs, contrast.interval))
    sign = -1 if contrast.better else 1
    people = "".join(f"; {sign * contrast.by_subject[name]:.2f} for {name}" for name in verdicts.named_subjects)
    return (
        f"its error is {abs(contrast.difference):.2f} mm {'below' if contrast.better else 'above'} "
        f"that of {contrast.baseline.name} (95% interval {least:.2f} to {most:.2f}{people})"
    )


def _signed(contrast: Contrast, verdicts: Verdicts) -> str:
    parts = [f"95% interval {interval_text(contrast)}"] * bool(contrast.interval)
    parts += [f"{contrast.by_subject[name]:+.2f} for {name}" for name in verdicts.named_subjects]
    return f"{contrast.difference:+.2f} mm" + f" ({'; '.join(parts)})" * bool(parts)


def _merging(contrast: Contrast, verdicts: Verdicts) -> str:
    found = {
        "better": "merging helps",
        "worse": "merging hurts",
        "cannot tell": "the data cannot tell whether merging helps",
        "not judged": "too little to judge by",
    }[contrast.finding]
    return (
        f"What merging itself adds: {contrast.input.name} against {contrast.baseline.name}, its best member with the "
        f"same correction, is {_signed(contrast, verdicts)}; {found}."
    )


def _names(contrasts: list[Contrast], last: str = "and") -> str:
    *others, final = [each.input.name for each in sorted(contrasts, key=lambda each: each.difference)]
    return f"{', '.join(others)} {last} {final}" if others else final
