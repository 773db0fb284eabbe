"""Numbers and verdicts in words, the same in every format."""

import math

from inspect_clinical._errors import listed
from inspect_clinical.compare.analysis import Analysis
from inspect_clinical.scorers.figures import Figure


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


def with_span(figure: Figure | None) -> str:
    """A value and its interval."""
    if figure is None:
        return "not computed"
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
    leader = analysis.leader()
    rivals = analysis.rivals(leader)
    if not rivals:
        return "Nothing to compare", ["Only one model has this measure."]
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
    return "No single winner", sentences + _baseline(analysis)


def _baseline(analysis: Analysis) -> list[str]:
    """How the other language models fare against the best baseline."""
    baselines, leader = [arm for arm in analysis.section.arms if arm.is_baseline], analysis.leader()
    if not baselines or (best := analysis.leader(baselines)) is leader:
        return []
    found: dict[str, list[str]] = {"Better than": [], "Worse than": [], "Cannot be told from": []}
    for arm, pair in analysis.rivals(best).items():
        if not arm.is_baseline and arm is not leader:
            relation = {arm: "Better than", best: "Worse than", None: "Cannot be told from"}
            found[relation[pair.winner]].append(arm.label)
    return [
        f"{relation} the best baseline ({best.label}): {', '.join(labels)}."
        for relation, labels in found.items()
        if labels
    ]
