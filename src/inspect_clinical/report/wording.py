"""Numbers and verdicts in words, the same in every format."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate

from inspect_clinical._messages import listed
from inspect_clinical.comparison.analysis import Analysis, Report
from inspect_clinical.comparison.arms import Arm
from inspect_clinical.comparison.pairs import Difference
from inspect_clinical.scorers.figures import Figure
from inspect_clinical.scorers.judged import JUDGED
from inspect_clinical.scorers.summary import Summary

UNTITLED = "Model comparison"
_NO_RIVAL, _NO_WINNER = "Nothing to compare", "No single winner"
_NAMES_LENGTH = 80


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


def with_span(figure: Figure | str | tuple[str, str] | None) -> str:
    """A value and its interval. Text stays as it is."""
    if isinstance(figure, tuple):
        return f"{figure[0]} ({figure[1]})" if figure[1] else figure[0]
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


def names(arms: Iterable[Arm], last: str = "and") -> str:
    """Some arms, for a sentence. Of many, the first few stand for all."""
    # A name's own comma would pass for the list's.
    labels = [f'"{arm.label}"' if "," in arm.label else arm.label for arm in arms]
    fitting = sum(total <= _NAMES_LENGTH for total in accumulate(len(x) + 2 for x in labels))
    if (rest := len(labels) - max(fitting, 1)) > 1:
        labels[-rest:] = [f"{rest} more"]
    return listed(labels, last)


def data_name(analysis: Analysis) -> str:
    """A section's data, for a sentence."""
    data = analysis.section.facts["data"]
    return "the site's own data" if data["name"] == "own" else str(data["name"])


def scope(analysis: Analysis) -> str:
    """What a section was measured on."""
    facts, headline = analysis.section.facts, analysis.headline
    direction = "lower" if headline.lower_is_better else "higher"
    return (
        f"{capitalised(headline.title)} ({direction} is better) on {data_name(analysis)}, "
        f"{facts['settings']['split']} split."
    )


def outcome(analysis: Analysis) -> tuple[str, list[str]]:
    """The verdict in a few words, and the sentences that qualify it."""
    verdict, sentences = verdict_of(analysis)
    if analysis.against_reference:
        sentences = [*_reference(analysis), *_lead(analysis), *_baseline(analysis)]
    if others := [arm for arm in analysis.section.arms if arm not in analysis.measured]:
        can_add = " `rescore` can add it." if isinstance(analysis.section.answer, Summary) else ""
        sentences.append(f"Not measured so: {names(others)}.{can_add}")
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


def rounded_up(samples: int) -> int:
    """A sample size to two figures, since it rests on a difference that is only estimated."""
    unit: int = 10 ** max(len(str(samples)) - 2, 0)
    return math.ceil(samples / unit) * unit


def would_tell(sizes: Iterable[int | None]) -> str:
    """The samples that some open pairs need; empty if no size would settle any."""
    known = sorted(map(rounded_up, filter(None, sizes)))
    return " to ".join(dict.fromkeys(f"{n:,}" for n in (known[0], known[-1]))) if known else ""


def in_brief(report: Report) -> list[str]:
    """A line for each task's deciding measure."""
    return [one_line(f"{x.title}. {outcome(x)[0]}.") for x in report.analyses]


def verdict_of(analysis: Analysis) -> tuple[str, list[str]]:
    """Which of the contenders is best on the headline, and how they stand to the baselines."""
    leader, contenders = analysis.leader(), analysis.contenders
    every = analysis.rivals(leader)
    rivals = {
        x.arm: every[x.arm] for x in analysis.ranked if x.arm in every and x.arm in contenders
    }
    if not rivals:
        return _NO_RIVAL, ["Only one model has this measure."]
    beaten = [arm for arm, pair in rivals.items() if pair.winner is leader]
    if len(beaten) == len(rivals):
        is_best = all(pair.winner is leader for pair in every.values())
        others = "all the others" if is_best and len(every) > 1 else names(beaten)
        verdict = f"{leader.label} is best" + ("" if is_best else ", baselines aside")
        return verdict, [f"It is better than {others}.", *_baseline(analysis)]
    open_pairs = {arm: pair for arm, pair in rivals.items() if pair.winner is not leader}
    level = [arm for arm, pair in open_pairs.items() if not pair.withheld and not pair.winner]
    sentences = [f"{leader.label} is better than {names(beaten)}."] if beaten else []
    if level:
        subject = "It" if beaten else leader.label
        sentences.append(f"{subject} cannot be told from {names(level, 'or')}.")
        sentences += _sample_size([open_pairs[arm] for arm in level])
    for reason in dict.fromkeys(pair.withheld for pair in open_pairs.values() if pair.withheld):
        others = names((arm for arm, pair in open_pairs.items() if pair.withheld == reason), "or")
        sentences.append(f"No verdict between {leader.label} and {others}: {reason}.")
    return _NO_WINNER, sentences + _baseline(analysis)


def _sample_size(pairs: Sequence[Difference]) -> list[str]:
    sizes = [pair.detectable for pair in pairs if not math.isnan(pair.detectable)]
    sentences = []
    if sizes and min(sizes) >= 1 and not pairs[0].measure.lower_is_better:
        sentences.append("The sample is too small to show any difference.")
    elif sizes:
        extent = " to ".join(dict.fromkeys(map(number, (min(sizes), max(sizes)))))
        sentences.append(f"The sample could have shown a difference of about {extent}.")
    if needed := would_tell(pair.n_needed for pair in pairs):
        rest = "" if all(pair.n_needed for pair in pairs) else ", except for the closest"
        sentences.append(f"About {needed} samples would tell{rest}.")
    elif not any(pair.has_leader for pair in pairs):
        sentences.append("They are level, so no number of samples can be given that would tell.")
    return sentences


def _baseline(analysis: Analysis) -> list[str]:
    """How the user's arms fare against the best automatic baseline."""
    baselines = [arm for arm in analysis.measured if arm.automatic]
    if not baselines or any(arm.automatic for arm in analysis.contenders):
        return []
    best = analysis.leader(baselines)
    return _standing_to(analysis, best, f"the best baseline ({best.label})")


def _reference(analysis: Analysis) -> list[str]:
    """How the user's arms fare against the reference, and against its margin."""
    reference, pairs = analysis.section.reference, analysis.against_reference
    assert reference
    sentences = _standing_to(analysis, reference, f"the reference ({reference.label})")
    if level := [pair for pair in pairs if not pair.winner and not pair.withheld]:
        sentences += _sample_size(level)
    asked = [pair for pair in pairs if pair.margin and pair.winner is not pair.a]
    margin = f"the margin of {asked[0].margin:g}" if asked else ""
    if shown := [pair.a for pair in asked if pair.within_margin]:
        sentences.append(f"No worse than the reference, within {margin}: {names(shown)}.")
    if not_shown := [x for x in asked if x.within_margin is False and not x.winner]:
        needed = would_tell(pair.n_for_margin for pair in not_shown)
        more = f" About {needed} samples could rule that out." if needed else ""
        sentences.append(
            f"May trail the reference by more than {margin}: {names(x.a for x in not_shown)}.{more}"
        )
    for reason in dict.fromkeys(pair.margin_withheld for pair in asked if pair.margin_withheld):
        arms = names(pair.a for pair in asked if pair.margin_withheld == reason)
        sentences.append(f"No verdict on the margin for {arms}: {reason}.")
    return sentences


def _lead(analysis: Analysis) -> list[str]:
    """Which of the user's other arms the leader beats, the reference aside."""
    leader, reference = analysis.leader(), analysis.section.reference
    won = (arm for arm, pair in analysis.rivals(leader).items() if pair.winner is leader)
    beaten = [arm for arm in won if not arm.automatic and reference not in (arm, leader)]
    return [f"{leader.label} is better than {names(beaten)}."] if beaten else []


def _standing_to(analysis: Analysis, other: Arm, title: str) -> list[str]:
    rivals = analysis.rivals(other)
    groups: dict[tuple[int, str, str], list[Arm]] = {}
    for arm in (x.arm for x in analysis.ranked if x.arm in rivals and not x.arm.automatic):
        pair = rivals[arm]
        relation = (2, "Cannot be told from", "")
        if pair.withheld:
            relation = (3, "No verdict against", f", as {pair.withheld}")
        elif pair.winner:
            relation = (0, "Better than", "") if pair.winner is arm else (1, "Worse than", "")
        groups.setdefault(relation, []).append(arm)
    return [f"{key[1]} {title}{key[2]}: {names(groups[key])}." for key in sorted(groups)]
