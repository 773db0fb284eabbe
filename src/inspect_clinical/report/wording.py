"""Numbers and verdicts in words, the same in every format."""

import math

from inspect_clinical._messages import listed
from inspect_clinical.comparison.analysis import Analysis
from inspect_clinical.scorers.figures import Figure
from inspect_clinical.scorers.judged import JUDGED

_NO_RIVAL, _NO_WINNER = "Nothing to compare", "No single winner"


def number(value: float) -> str:
    """Three decimals for a share, and fewer as the number grows."""
    if math.isnan(value):
        return "undefined"
    size = abs(value)
    digits = ".3f" if size < 10 else ".1f" if size < 1000 else ",.0f" if size < 1e7 else ".2e"
    return format(value, "z" + digits)


def span(figure: Figure) -> str:
    """An interval; empty if there is none."""
    return "" if math.isnan(figure.low) else f"{number(figure.low)} to {number(figure.high)}"


def with_span(figure: Figure | str | None) -> str:
    """A value and its interval. Text stays as it is."""
    if not isinstance(figure, Figure):
        return "not computed" if figure is None else figure
    return number(figure.value) + (f" ({span(figure)})" if span(figure) else "")


def p_text(p: float) -> str:
    """A p-value."""
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def share(value: float) -> str:
    """A share that rounds neither a few to none nor most to all."""
    return f"{value:.0%}" if value in (0, 1) else f"{min(max(value, 0.001), 0.999):.1%}"


def one_line(text: str) -> str:
    """Text without line breaks or the control characters that steer a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def capitalised(title: str) -> str:
    """A title as the start of a sentence."""
    return title[0].upper() + title[1:]


def scope(analysis: Analysis) -> str:
    """What a section was measured on."""
    facts, headline = analysis.section.facts, analysis.headline
    data = {"own": "the site's own data"}.get(facts["data"]["name"], facts["data"]["name"])
    direction = "lower" if headline.lower_is_better else "higher"
    return (
        f"{capitalised(headline.title)} ({direction} is better) on {data}, "
        f"{facts['settings']['split']} split."
    )


def outcome(analysis: Analysis) -> tuple[str, list[str]]:
    """The verdict in a few words, and the sentences that qualify it."""
    verdict, sentences = _verdict(analysis)
    if others := [arm.label for arm in analysis.section.arms if arm not in analysis.measured]:
        sentences.append(f"Not measured so: {listed(others, 'and')}. `rescore` can add it.")
    if analysis.headline in JUDGED.measures:
        sentences += validity(analysis)
    if len(analysis.by_measure) > 1:
        words = verdict.lower() if verdict in (_NO_RIVAL, _NO_WINNER) else verdict
        verdict = f"By {analysis.headline.title}: {words}"
    return verdict, sentences


def validity(analysis: Analysis) -> list[str]:
    """What is known of each judge's agreement with people."""
    sentences = []
    for label, validations in analysis.judges.items():
        if not validations:
            sentences.append(
                f"The judge {label} is unvalidated: `inspect-clinical agreement` measures it "
                "against people's ratings, and --agreement gives the result to a report."
            )
        for x in validations:
            failed = (
                f", leaving out {x.left_out:,} that it gave no verdict on" if x.left_out else ""
            )
            sentences.append(
                f"Against {x.ratings}, the judge {label} has a {x.statistic} of "
                f"{with_span(x.figure)}, and ROUGE-L {with_span(x.rouge)}, on {x.figure.n:,} "
                f"summaries{failed}."
            )
            if not x.figure.low > 0:
                sentences.append("That does not show that it agrees with people at all.")
    return sentences


def disagreement(analysis: Analysis) -> str:
    """That the headline's overlap ranks the arms otherwise than their errors do, if it does."""
    if not (reversals := analysis.reversals):
        return ""
    overlap, errors = reversals[0]
    others = f", and so for {len(reversals) - 1} more of {len(analysis.headline_pairs)} pairs"
    advice = "Go by the errors." if errors.winner else "The errors' difference may be chance."
    return (
        f"Overlap and clinical errors rank the arms differently. {overlap.leader.label} is ahead "
        f"of {errors.leader.label} by {overlap.measure.title}, but behind it by "
        f"{errors.measure.title}{others if len(reversals) > 1 else ''}. {advice}"
    )


def missing_rules(analysis: Analysis) -> str:
    """What a missing answer costs, under each leading measure."""
    if len(rules := {x.headline.missing: x.headline for x in reversed(analysis.by_measure)}) == 1:
        return analysis.headline.missing.sentence
    return " ".join(f"For {x.title}: {rule.sentence}" for rule, x in reversed(rules.items()))


def _verdict(analysis: Analysis) -> tuple[str, list[str]]:
    leader = analysis.leader()
    rivals = analysis.rivals(leader)
    if not rivals:
        return _NO_RIVAL, ["Only one model has this measure."]
    beaten = [arm.label for arm, pair in rivals.items() if pair.winner is leader]
    if len(beaten) == len(rivals):
        others = "all the others" if len(beaten) > 1 else beaten[0]
        return f"{leader.label} is best", [f"It is better than {others}.", *_baseline(analysis)]
    open_pairs = {arm.label: pair for arm, pair in rivals.items() if pair.winner is not leader}
    level = [label for label, pair in open_pairs.items() if not pair.withheld]
    sentences = [f"{leader.label} is better than {listed(beaten, 'and')}."] if beaten else []
    if level:
        sentences.append(f"{'It' if beaten else leader.label} cannot be told from {listed(level)}.")
        sizes = [size for x in level if not math.isnan(size := open_pairs[x].detectable)]
        if sizes and min(sizes) >= 1 and not analysis.headline.lower_is_better:
            sentences.append("The sample is too small to show any difference.")
        elif sizes:
            extent = " to ".join(dict.fromkeys(map(number, (min(sizes), max(sizes)))))
            sentences.append(f"The sample could have shown a difference of about {extent}.")
    for reason in dict.fromkeys(pair.withheld for pair in open_pairs.values() if pair.withheld):
        labels = [label for label, pair in open_pairs.items() if pair.withheld == reason]
        sentences.append(f"No verdict between {leader.label} and {listed(labels)}: {reason}.")
    return _NO_WINNER, sentences + _baseline(analysis)


def _baseline(analysis: Analysis) -> list[str]:
    """How the other language models fare against the best baseline."""
    baselines, leader = [arm for arm in analysis.measured if arm.is_baseline], analysis.leader()
    if not baselines or (best := analysis.leader(baselines)) is leader:
        return []
    found: dict[str, list[str]] = {"Better than": [], "Worse than": [], "Cannot be told from": []}
    unjudged = []
    for arm, pair in analysis.rivals(best).items():
        if not arm.is_baseline and arm is not leader and pair.withheld:
            unjudged.append(f"No verdict between {arm.label} and {best.label}: {pair.withheld}.")
        elif not arm.is_baseline and arm is not leader:
            relation = {arm: "Better than", best: "Worse than", None: "Cannot be told from"}
            found[relation[pair.winner]].append(arm.label)
    return [
        f"{relation} the best baseline ({best.label}): {', '.join(labels)}."
        for relation, labels in found.items()
        if labels
    ] + unjudged
