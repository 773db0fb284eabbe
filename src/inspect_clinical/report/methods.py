"""A methods paragraph, written from the logs."""

from importlib.metadata import version

from inspect_clinical._errors import listed
from inspect_clinical.report.analysis import Analysis, Report
from inspect_clinical.report.groups import GROUP_REPLICATES, SMALLEST_GROUP
from inspect_clinical.report.names import shown

_BENCHMARKS = {
    "mimic_repsum": "the mimic_repsum task of lm-evaluation-harness (EleutherAI), version 1.4",
    "icu_": "the ICU benchmark of Harutyunyan et al. 2019 (doi:10.1038/s41597-019-0103-9)",
    "clinicbench_": "ClinicBench (Liu et al. 2024, arXiv 2405.00716), with our own prompts and "
    "matching rules, so the scores do not replicate that paper's",
}


def methods(report: Report) -> list[str]:
    """A paragraph on the whole, then one for each section."""
    sections = [analysis.section for analysis in report.analyses]
    specs = [part.header.eval for s in sections for run in s.runs for part in run.parts]
    ours, inspect = (
        listed(sorted({spec.packages.get(name, "unknown") for spec in specs}), "and")
        for name in ("inspect_clinical", "inspect_ai")
    )
    first, *_, last = sorted(spec.created[:10] for spec in specs * 2)
    followed = [
        text for name, text in _BENCHMARKS.items() if any(s.task.startswith(name) for s in sections)
    ]
    dates = f"on {first}" if first == last else f"from {first} to {last}"
    general = (
        f"Models were run {dates} with "
        f"inspect_clinical {ours} on Inspect AI {inspect}, and compared with inspect_clinical "
        f"{version('inspect_clinical')}. The tasks follow {'; '.join(followed)}. The benchmarks "
        "themselves are in English only. Intervals are 95% percentile intervals of a seeded "
        "bootstrap that resamples clusters (a patient, source document or drug, else the sample), "
        "and are not adjusted for multiple comparisons. Differences are paired on the samples "
        "that both models have. Their two-sided bootstrap p-values are corrected for small "
        "samples, then by Holm's method over the pairs of models on one task and measure, and a "
        f"verdict needs p < 0.05. Subgroup intervals use {GROUP_REPLICATES:,} resamples. "
        "Nothing is averaged across tasks. Decoding settings are those requested; some providers "
        "ignore the temperature."
    )
    if any(section.restricted for section in sections):
        general += f" For restricted data, groups of under {SMALLEST_GROUP} patients are withheld."
    return [general, *map(_section, report.analyses)]


def _section(analysis: Analysis) -> str:
    facts, data = analysis.section.facts, analysis.section.facts["data"]
    settings = [shown(name, x) for name, x in facts["settings"].items() if x is not None]
    by_language = next((b for b in analysis.breakdowns if b.by == "language"), None)
    language = facts["language"]
    if by_language:
        language = ", ".join(
            [g.name for g in by_language.groups] + ["others"] * bool(by_language.withheld)
        )
    left_out = [x for x in facts.get("metrics_left_out", ()) if x not in analysis.family.compared]
    access = "restricted" if analysis.section.restricted else "open"
    sentences = [
        f"{analysis.title}: task version {facts['task_version']}, prompt version "
        f"{facts['prompt_version']}, signature {facts['signature']} ({', '.join(settings)}).",
        f"Data: {data['name']}, {access}, fingerprint {data['fingerprint'][:12]}, language "
        f"{language}" + (f" ({data['citation']})." if data["citation"] else "."),
        data["synthetic"] and "The data is invented.",
        facts.get("excluded")
        and f"{facts['excluded']:,} rows could not be scored and were not sent.",
        facts.get("split_samples", 0) > facts["total_samples"]
        and f"A seeded {facts['total_samples']:,} of {facts['split_samples']:,} samples were used.",
        facts.get("has_training_split") is False
        and "There is no training split, so examples and baselines draw on the other samples.",
        *(f"{name} used {model}." for name, model in facts["metric_models"].items()),
        left_out and f"Not computed: {', '.join(left_out)}.",
        f"Intervals use {analysis.family.replicates:,} resamples"
        + (
            " of rows, which ignores that a patient's rows are alike."
            if facts.get("resample") == "row"
            else "."
        ),
        analysis.family.rule,
    ]
    for summary in analysis.summaries:
        run, served = summary.run, summary.usage.served_by
        asked = [
            shown(name, value)
            for name, value in run.settings.items()
            if not run.is_baseline or name not in ("max_tokens", "temperature")
        ]
        if names := [name for name in served if not run.label.split(" (")[0].endswith(name)]:
            asked.insert(0, f"served as {listed(names, 'and')}")
        details = f" ({', '.join(asked)})" if asked else ""
        sentences.append(
            f"{run.label}{details} was scored on "
            f"{len(run.ids):,} of {facts['total_samples']:,} samples."
        )
    return " ".join(sentence for sentence in sentences if isinstance(sentence, str))
