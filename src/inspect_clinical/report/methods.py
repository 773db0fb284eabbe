"""The methods section, the same in every format."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

from inspect_clinical._messages import listed
from inspect_clinical.comparison.analysis import Analysis, Report
from inspect_clinical.comparison.breakdowns import GROUP_REPLICATES
from inspect_clinical.comparison.identity import shown
from inspect_clinical.comparison.summary import ArmSummary
from inspect_clinical.comparison.suppression import SMALLEST_GROUP
from inspect_clinical.report import ward
from inspect_clinical.report.wording import missing_rules, validity
from inspect_clinical.scorers.findings import FINDINGS
from inspect_clinical.scorers.token_risk import asks_tokens
from inspect_clinical.solvers.names import model_name
from inspect_clinical.tasks.index import TASKS


def methods(report: Report) -> list[str]:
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
        "that both arms have. A p-value is two-sided: the difference over its paired bootstrap "
        "standard error is read from Student's t, with floors for small samples. On each task and "
        "measure, Holm's method corrects the comparisons among the study's arms as one family, and "
        "those with automatic baselines as another. Where there is a reference, the first family "
        "is each arm against it; other pairs take Bonferroni's correction, and are tested only if "
        "one of the two differs from the reference. A verdict needs a corrected p < 0.05. "
        f"Subgroup intervals use {GROUP_REPLICATES:,} resamples. "
        "Nothing is averaged across tasks. Decoding settings are those requested; some providers "
        "ignore the temperature."
    )
    if any(section.restricted for section in sections):
        small = f"groups of under {SMALLEST_GROUP} patients"
        sentences.append(
            f"For restricted data, {small} are withheld, with any that would give them away."
        )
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
    if section.aim.name:
        sentences[0] = sentences[0].replace(": task version", f": {section.task}, task version", 1)
    if section.reference:
        sentences.append(f"The reference is {section.reference.label}.")
    sentences += [
        f"Non-inferiority in {name}, with a margin of {margin:g}, is tested one-sided at 2.5%, "
        "with Holm's correction."
        for name, margin in section.margins.items()
    ]
    if data["synthetic"]:
        sentences.append("The data is invented.")
    if facts.get("excluded"):
        sentences.append(f"{facts['excluded']:,} rows could not be scored and were not sent.")
    if (used := max(x["total_samples"] for x in every)) < facts.get("split_samples", 0):
        sentences.append(f"A seeded {used:,} of {facts['split_samples']:,} samples were used.")
    sentences += [f"{x.arm.label} was fitted on {x.source}." for x in analysis.externals]
    if facts.get("has_training_split") is False:
        sentences.append(
            "There is no training split, so any examples, and baselines that were not fitted "
            "elsewhere, draw on the other samples."
        )
    models = {name: model for x in every for name, model in x["metric_models"].items()}
    sentences += [f"{name} used {model}." for name, model in models.items()]
    computed = {measure.name for measure in section.answer.measures}
    if left_out := [name for name in facts.get("metrics_left_out", ()) if name not in computed]:
        sentences.append(f"Not computed: {', '.join(left_out)}.")
    unit = " of rows, which ignores that a patient's rows are alike"
    by_row = facts.get("resample") == "row"
    sentences.append(f"Intervals use {section.answer.draws:,} resamples{unit if by_row else ''}.")
    sentences += [*_clinical(analysis), *_risks(every), *ward.method(analysis)]
    sentences.append(missing_rules(analysis))
    return " ".join([*sentences, *(_arm(summary, shared) for summary in analysis.summaries)])


def _risks(every: Sequence[Mapping[str, Any]]) -> list[str]:
    sentences = []
    if any(asks_tokens(facts["settings"]) for facts in every):
        sentences.append(
            "With risk=tokens, a model was asked for Yes or No, and its risk is the probability "
            "of Yes over that of both, each summed over its spellings among the likeliest tokens."
        )
    unused = [facts.get("demographics_unused") for facts in every]
    if all(unused):
        sentences.append(
            f"The cohort has {listed(unused[0] or (), 'and')}, which no model was given."
        )
    return sentences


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
    settings = {**prompt, **arm.generation.settings, **arm.generation.named}
    unread = ("max_tokens", "temperature", *prompt) if arm.is_baseline else ()
    asked = _shown({k: v for k, v in settings.items() if k not in (*shared, *unread)})
    model = model_name(arm.generation.model)
    if names := [name for name in summary.usage.served_by if not model.endswith(name)]:
        asked.insert(0, f"served as {listed(names, 'and')}")
    if not arm.label.startswith(model):
        asked.insert(0, model)
    details = f" ({', '.join(asked)})" if asked else ""
    total = max(log.metadata["total_samples"] for log in arm.logs)
    return f"{arm.label}{details} was scored on {len(arm.ids):,} of {total:,} samples."
