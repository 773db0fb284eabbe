"""Numbers, verdicts and the methods paragraph in words, the same in every format."""

import math
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from inspect_clinical._messages import listed
from inspect_clinical.compare.analysis import Analysis, Comparison
from inspect_clinical.compare.identity import shown
from inspect_clinical.compare.summary import GROUP_REPLICATES, SMALLEST_GROUP, ArmSummary
from inspect_clinical.scorers.figures import Figure
from inspect_clinical.scorers.findings import FINDINGS
from inspect_clinical.scorers.judged import JUDGED
from inspect_clinical.solvers.names import model_name
from inspect_clinical.tasks.index import TASKS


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
        verdict = f"By {analysis.headline.title}: {verdict.replace('No single', 'no single')}"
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


def methods(report: Comparison) -> list[str]:
    """A paragraph on the whole, then one for each section."""
    sections = [analysis.section for analysis in report.analyses]
    specs = [log.header.eval for s in sections for arm in s.arms for log in arm.logs]
    ours, inspect = (
        listed(sorted({spec.packages.get(name, "unknown") for spec in specs}), "and")
        for name in ("inspect_clinical", "inspect_ai")
    )
    days = [spec.created[:10] for spec in specs]
    dates = f"on {days[0]}" if len(set(days)) == 1 else f"from {min(days)} to {max(days)}"
    sentences = [
        f"Models were run {dates} with inspect_clinical {ours} on Inspect AI {inspect}, and "
        f"compared with inspect_clinical {version('inspect_clinical')}."
    ]
    if followed := dict.fromkeys(TASKS[s.task].citation for s in sections if s.task in TASKS):
        sentences.append(
            f"The tasks follow {'; '.join(followed)}. The benchmarks are in English only."
        )
    if own := dict.fromkeys(s.task for s in sections if s.task not in TASKS):
        sentences.append(f"Defined by the site, and not a published benchmark: {', '.join(own)}.")
    sentences.append(
        "Intervals are 95% percentile intervals of a seeded "
        "bootstrap that resamples clusters (a patient, source document or drug, else the sample), "
        "and are not adjusted for multiple comparisons. Differences are paired on the samples "
        "that both models have. Their two-sided bootstrap p-values are corrected for small "
        "samples, then by Holm's method over the pairs of models on one task and measure, and a "
        f"verdict needs p < 0.05. Subgroup intervals use {GROUP_REPLICATES:,} resamples. "
        "Nothing is averaged across tasks. Decoding settings are those requested; some providers "
        "ignore the temperature."
    )
    if any(section.restricted for section in sections):
        small = f"groups of under {SMALLEST_GROUP} patients"
        sentences.append(f"For restricted data, {small} are withheld.")
    return [" ".join(sentences), *map(_section, report.analyses)]


def _section(analysis: Analysis) -> str:
    section, facts, data = analysis.section, analysis.section.facts, analysis.section.facts["data"]
    every = [log.metadata for arm in section.arms for log in arm.logs]
    # What the arms do not share is said of each.
    shared = {k: v for k, v in _asked(facts).items() if all(_asked(x).get(k) == v for x in every)}
    access = "restricted" if section.restricted else "open"
    citation = f" ({data['citation']})" if data["citation"] else ""
    sentences = [
        f"{analysis.title}: task version {facts['task_version']} ({', '.join(_shown(shared))}).",
        f"Data: {data['name']}, {access}, fingerprint {data['fingerprint'][:12]}, language "
        f"{_languages(analysis)}{citation}.",
    ]
    if data["synthetic"]:
        sentences.append("The data is invented.")
    if facts.get("excluded"):
        sentences.append(f"{facts['excluded']:,} rows could not be scored and were not sent.")
    if (used := max(x["total_samples"] for x in every)) < facts.get("split_samples", 0):
        sentences.append(f"A seeded {used:,} of {facts['split_samples']:,} samples were used.")
    if facts.get("has_training_split") is False:
        sentences.append(
            "There is no training split, so examples and baselines draw on the other samples."
        )
    models = {name: model for x in every for name, model in x["metric_models"].items()}
    sentences += [f"{name} used {model}." for name, model in models.items()]
    computed = {measure.name for measure in section.answer.measures}
    if left_out := [name for name in facts.get("metrics_left_out", ()) if name not in computed]:
        sentences.append(f"Not computed: {', '.join(left_out)}.")
    unit = " of rows, which ignores that a patient's rows are alike"
    by_row = facts.get("resample") == "row"
    sentences.append(f"Intervals use {section.answer.draws:,} resamples{unit if by_row else ''}.")
    sentences += [*_clinical(analysis), missing_rules(analysis)]
    return " ".join([*sentences, *(_arm(summary, shared) for summary in analysis.summaries)])


def _clinical(analysis: Analysis) -> list[str]:
    measures, sentences = analysis.section.answer.measures, []
    if FINDINGS.measures[0] in measures:
        sentences.append(
            "Findings were read by rules from the whole reply, the reference and the source. "
            "Finding F1 is pooled over abnormal findings against the reference, and a finding is "
            "invented only if the source lacks it too. These figures are not F1-CheXbert."
        )
    if analysis.judges:
        sentences.append(
            "A model that was not told who wrote a summary listed its errors with quotes. The "
            "judge's score is matched facts over those and significant errors, and leaves out the "
            "summaries that the judge failed on."
        )
    return [*sentences, *validity(analysis)]


def _asked(facts: Mapping[str, Any]) -> dict[str, Any]:
    return {**{x: facts[x] for x in ("prompt_version", "signature")}, **facts["settings"]}


def _shown(settings: Mapping[str, Any]) -> list[str]:
    return [shown(name, value) for name, value in settings.items() if value is not None]


def _languages(analysis: Analysis) -> str:
    """Those that may be named: a rare one is withheld like any small group."""
    found = next((x for x in analysis.breakdowns if x.by == "language"), None)
    if found is None:
        return str(analysis.section.facts["language"])
    names = [group.name for group in found.groups]
    return ", ".join([*names, "others"] if found.withheld else names)


def _arm(summary: ArmSummary, shared: Mapping[str, Any]) -> str:
    arm, prompt = summary.arm, _asked(summary.arm.logs[-1].metadata)
    settings = {**prompt, **arm.generation.settings}
    unread = ("max_tokens", "temperature", *prompt) if arm.is_baseline else ()
    asked = _shown({k: v for k, v in settings.items() if k not in (*shared, *unread)})
    model = model_name(arm.generation.model)
    if names := [name for name in summary.usage.served_by if not model.endswith(name)]:
        asked.insert(0, f"served as {listed(names, 'and')}")
    details = f" ({', '.join(asked)})" if asked else ""
    total = max(log.metadata["total_samples"] for log in arm.logs)
    return f"{arm.label}{details} was scored on {len(arm.ids):,} of {total:,} samples."
