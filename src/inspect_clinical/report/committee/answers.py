"""A task's question and its answer, as sentences."""

from collections.abc import Sequence

from inspect_clinical._messages import listed
from inspect_clinical.comparison.analysis import Analysis
from inspect_clinical.comparison.arms import Arm, Section
from inspect_clinical.comparison.pairs import Difference
from inspect_clinical.comparison.summary import count_text, too_few
from inspect_clinical.comparison.suppression import SMALLEST_GROUP
from inspect_clinical.report import wording
from inspect_clinical.report.committee.glossary import meaning, plain_name
from inspect_clinical.report.wording import names
from inspect_clinical.scorers.probability import Probability
from inspect_clinical.scorers.rows import Row, count_clusters


def question(analysis: Analysis) -> str:
    """What is asked of a task, and how it is decided."""
    section, headline, pairs = analysis.section, analysis.headline, analysis.against_reference
    if section.reference and pairs:
        subject = (
            listed(pair.a.label for pair in pairs)
            if len(pairs) < 3
            else f"any of the {len(pairs)} others"
        )
        margin = section.margins.get(headline.name)
        within = f", or at least no worse, within a margin of {margin:g}" if margin else ""
        asked = f"Is {subject} better than {section.reference.label}{within}?"
    elif (count := len(analysis.contenders)) > 1:
        asked = f"Which of {count} models does this best?"
    else:
        asked = f"How well does {analysis.contenders[0].label} do this?"
    cases = max((x.cases or [] for x in analysis.summaries), key=len)
    events = f", {count_text(section, cases)} of them with the outcome" if cases else ""
    data = "invented data" if section.synthetic else wording.data_name(analysis)
    decided = f"Decided by {meaning(headline)}, on {size_of(analysis)} cases of {data}{events}."
    return f"{asked} {decided} {_hours(section, cases)}".rstrip()


def _hours(section: Section, cases: Sequence[Row]) -> str:
    """A death makes up to 24 hourly cases, which must not pass for as many deaths."""
    if not (isinstance(section.answer, Probability) and section.answer.horizon and cases):
        return ""
    patients = f"under {SMALLEST_GROUP}" if too_few(section, cases) else count_clusters(cases)
    who = "one patient" if patients == 1 else f"{patients} patients"
    return f"A case is one hour of a stay, and those with the outcome are from {who}."


def answer(analysis: Analysis) -> tuple[str, str]:
    """The answer in a sentence, and what must be said with it."""
    reference, pairs = analysis.section.reference, analysis.against_reference
    if not reference or not pairs:
        verdict, sentences = wording.verdict_of(analysis)
        return f"{verdict}.", " ".join(sentences)
    groups: dict[tuple[int, str], list[Difference]] = {}
    for pair in pairs:
        groups.setdefault(_relation(pair), []).append(pair)
    sentences = []
    for (_, relation), members in sorted(groups.items()):
        verb, arms = "is" if len(members) == 1 else "are", names(pair.a for pair in members)
        sentences.append(f"{arms} {relation.format(be=verb, reference=reference.label)}.")
    first = sentences.pop(0)
    open_pairs = [pair for pair in pairs if not pair.winner and not pair.within_margin]
    if needed := wording.would_tell(pair.n_needed for pair in open_pairs):
        total = analysis.section.facts.get("split_samples", analysis.section.facts["total_samples"])
        short = any((pair.n_needed or 0) > total for pair in open_pairs)
        sentences.append(
            f"About {needed} cases would tell{f'; the data has {total:,}' if short else ''}."
        )
    if needed := wording.would_tell(pair.n_for_margin for pair in open_pairs):
        sentences.append(f"About {needed} cases could show that any loss is within the margin.")
    if unjudged := [pair for pair in open_pairs if pair.margin_withheld and not pair.withheld]:
        arms, reason = names(pair.a for pair in unjudged), unjudged[0].margin_withheld
        sentences.append(f"The margin cannot be judged for {arms}: {reason}.")
    adequate = [pair.a for pair in pairs if pair.winner is pair.a or pair.within_margin]
    return first, " ".join([*sentences, *_choice(analysis, adequate), *_baseline(analysis)])


def _choice(analysis: Analysis, arms: Sequence[Arm]) -> list[str]:
    """Which to take, of several arms that would all do."""
    if len(arms) < 2:
        return []
    rivals = analysis.rivals(leader := analysis.leader(arms))
    if level := [arm for arm in arms if arm in rivals and rivals[arm].winner is not leader]:
        return [f"{leader.label} is not shown to be better than {names(level, 'or')}."]
    return [f"Of those, {leader.label} is best."]


def warning(analysis: Analysis) -> str:
    """What likeness of wording, or the deciding measure, hides about clinical errors."""
    sentences: list[str] = []
    reversals = (both for view in analysis.by_measure for both in view.reversals)
    for overlap, errors in reversals:
        if errors.winner and errors.family != "baselines" and not sentences:
            sentences.append(
                f"{overlap.leader.label} sounds more like the original than {errors.leader.label} "
                f"does ({overlap.measure.title}), but is clinically worse."
            )
    told = {pair.a for pair in analysis.against_reference if pair.winner is pair.b}
    for view in (view for view in analysis.by_measure[1:] if view.headline.clinical):
        worse = [x for x in view.against_reference if x.winner is x.b and x.a not in told]
        if worse:
            told |= {pair.a for pair in worse}
            sentences.append(
                f"By {view.headline.title}, {names(pair.a for pair in worse)} "
                f"{'are' if worse[1:] else 'is'} worse than {worse[0].b.label}."
            )
    return " ".join(sentences)


def _relation(pair: Difference) -> tuple[int, str]:
    """An arm's standing to the reference, the best first, as the end of a sentence."""
    if pair.winner is pair.a:
        return 0, "{be} better than {reference}"
    if pair.within_margin:
        shown = "worse than {reference}, but" if pair.winner else "no worse than {reference},"
        return 1, f"{{be}} {shown} within the margin of {pair.margin:g}"
    if pair.winner:
        return 3, "{be} worse than {reference}"
    if pair.withheld:
        return 4, f"cannot be judged against {{reference}}: {pair.withheld}"
    return 2, "may be better or worse than {reference}: these cases cannot tell"


def _baseline(analysis: Analysis) -> list[str]:
    """Whether a classic method does as well as the best of the user's arms."""
    baselines = [arm for arm in analysis.measured if arm.automatic]
    if not baselines:
        return []
    best, leader = analysis.leader(baselines), analysis.leader()
    pair = analysis.rivals(leader)[best]
    if pair.winner is leader:
        return []
    if pair.winner:
        return [f"{row_name(best)} is better than {leader.label}."]
    if pair.has_leader and pair.leader is best:
        return [f"{row_name(best)} does better than {leader.label} here, but that may be chance."]
    return [f"{leader.label} is not shown to be better than {plain_name(best)}."]


def row_name(arm: Arm) -> str:
    """An arm's name, to begin a row or a sentence."""
    return wording.capitalised(plain_name(arm)) if arm.automatic else arm.label


def size_of(analysis: Analysis) -> str:
    """How many cases the contenders were scored on."""
    sizes = sorted(len(arm.ids) for arm in analysis.contenders)
    return " to ".join(dict.fromkeys(f"{size:,}" for size in (sizes[0], sizes[-1])))
